import type { RunOptions } from '../../api/options.js';
import { WHOLE_CLUSTER } from '../../run/lock/table.js';
import type { PlanContext } from '../../run/operation.js';
import type { Upgrade } from '../kind.js';
import { gateIssuers, noteIssuers } from './cert-manager/issuers.js';
import { faultsOf, narrowCertManager, narrowProviders, narrowRollback, splitVersions } from './fleet.js';
import {
  type EnsureCertManagerInput,
  ensureCertManagerSchema,
  type PlanUpgradeInput,
  type ProvidersDetails,
  type ProvidersUndo,
  planUpgradeSchema,
  type RollbackUpgradeInput,
  rollbackUpgradeSchema,
  type UpgradeProvidersInput,
  upgradeProvidersSchema,
} from './input.js';
import { pullImages } from './install/verify/pull.js';
import { askOperator, withdrawOperatorChanges } from './operator/steps.js';
import type { ProvidersPin } from './pinned.js';
import { withNoReturnStep } from './plan/no-return.js';
import { surveyProviders } from './plan/overview.js';
import { planCertManagerAlone, planProviders } from './plan/plan.js';
import * as certManager from './steps/cert-manager.js';
import * as hold from './steps/hold.js';
import * as pause from './steps/pause.js';
import { withRecovery } from './steps/recovery.js';
import * as release from './steps/release.js';
import * as scale from './steps/scale.js';
import { areControllersDown, judgeUndo, planRollback } from './undo.js';

type ProvidersUpgrade<Input extends RunOptions> = Upgrade<Input, ProvidersDetails, ProvidersPin, ProvidersUndo>;

const shared = {
  waivable: [
    ...['dry-run', 'permissions', 'kubernetes-version', 'contract', 'skip-limit', 'schema', 'owner-references'],
    ...['clusterclass-patches', 'gitops', 'owner', 'image-pull', 'cert-manager-probe', 'leader-election'],
    ...['pods', 'scheduling', 'rollback', 'arguments', 'operator-limits', 'finalizers', 'credentials'],
    ...[
      'render',
      'operator-source',
      'image-tag',
      'cert-manager-version',
      'cert-manager-support',
      'workload-support',
      'api-versions',
    ],
  ],
  scopeOf: () => WHOLE_CLUSTER,
  judgeUndo,
  controllersDown: areControllersDown,
  faultsOf,
  splitVersions,
};

/** Up to release 0.2.0, only a patch release rolled unless it was asked to. */
function withEarlierDefaults<Input extends RollbackUpgradeInput>(input: Input): Input | undefined {
  return input.strategy ? undefined : { ...input, strategy: 'recreate' };
}

const upgrade: ProvidersUpgrade<UpgradeProvidersInput> = {
  ...shared,
  type: 'upgradeProviders',
  input: upgradeProvidersSchema,
  plan: (context, input) => planProviders(context, input).then(withNoReturnStep),
  withEarlierDefaults,
  narrow: narrowProviders,
};

const ensureCertManager: ProvidersUpgrade<EnsureCertManagerInput> = {
  ...shared,
  type: 'ensureCertManager',
  input: ensureCertManagerSchema,
  plan: (context, input) => planCertManagerAlone(context, input).then(withNoReturnStep),
  narrow: narrowCertManager,
};

const rollback: ProvidersUpgrade<RollbackUpgradeInput> = {
  ...shared,
  type: 'rollbackUpgrade',
  input: rollbackUpgradeSchema,
  plan: (context, input) => planRollback(context, input).then(withNoReturnStep),
  withEarlierDefaults,
  narrow: narrowRollback,
  notOnSchedule: 'A schedule cannot roll back, since it would undo whichever upgrade came last.',
};

export { readProviders as estate } from './estate.js';
export { reportProviders as report } from './report.js';

export const operations = [upgrade, ensureCertManager, rollback];

export const steps = {
  ...certManager,
  pullImages,
  noteIssuers,
  gateIssuers,
  ...pause,
  ...scale,
  ...release,
  ...withRecovery({
    scaleDown: scale.scaleDown,
    deleteDropped: release.deleteDropped,
    installProviders: release.installProviders,
    verifyProviders: release.verifyProviders,
  }),
  ...hold,
  askOperator,
  withdrawOperatorChanges,
};

export const oneShots = {
  surveyProviders: {
    type: 'planUpgrade',
    input: planUpgradeSchema,
    run: (context: PlanContext, input: PlanUpgradeInput) => surveyProviders(upgrade, context, input),
  },
};
