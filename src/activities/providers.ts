import type { Refused } from '../api/frame.js';
import { planUpgradeSchema, type Survey } from '../api/providers.js';
import { gateIssuers, noteIssuers } from '../cert-manager/issuer-gate.js';
import { ensureCertManager, rollbackUpgrade, upgradeProviders } from '../providers/operations.js';
import type { Context } from '../providers/pinned.js';
import * as certManager from '../providers/steps/cert-manager.js';
import * as hold from '../providers/steps/hold.js';
import * as pause from '../providers/steps/pause.js';
import * as release from '../providers/steps/release.js';
import * as scale from '../providers/steps/scale.js';
import { surveyProviders } from '../providers/survey.js';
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
