import type { Refused } from '../api/frame.js';
import { gateIssuers, noteIssuers } from '../upgrades/providers/cert-manager/issuer-gate.js';
import { planUpgradeSchema, type Survey } from '../upgrades/providers/input.js';
import { ensureCertManager, rollbackUpgrade, upgradeProviders } from '../upgrades/providers/operations.js';
import type { Context } from '../upgrades/providers/pinned.js';
import { surveyProviders } from '../upgrades/providers/plan/survey.js';
import * as certManager from '../upgrades/providers/steps/cert-manager.js';
import * as hold from '../upgrades/providers/steps/hold.js';
import * as pause from '../upgrades/providers/steps/pause.js';
import * as release from '../upgrades/providers/steps/release.js';
import * as scale from '../upgrades/providers/steps/scale.js';
import type { Dependencies, Domain } from './dependencies.js';
import { beforeSteps } from './opening.js';

export const providers = {
  operations: [upgradeProviders, ensureCertManager, rollbackUpgrade],
  steps: {
    ...certManager,
    noteIssuers,
    gateIssuers: (context: Context) => gateIssuers(context, context.pinned.ignoreIssuers),
    ...pause,
    ...scale,
    ...release,
    ...hold,
  },
} satisfies Domain;

export function surveyActivities(dependencies: Dependencies) {
  return {
    surveyProviders: (input: unknown): Promise<Survey | Refused> =>
      beforeSteps(dependencies, { schema: planUpgradeSchema, input }, surveyProviders),
  };
}
