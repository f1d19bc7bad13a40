import type { RunOptions } from '../../api/options.js';
import { WHOLE_CLUSTER } from '../../run/ledger.js';
import type { Operation } from '../../run/operation.js';
import {
  type EnsureCertManagerInput,
  ensureCertManagerSchema,
  type ProvidersDetails,
  type ProvidersUndo,
  type RollbackUpgradeInput,
  rollbackUpgradeSchema,
  type UpgradeProvidersInput,
  upgradeProvidersSchema,
} from './input.js';
import type { ProvidersPin } from './pinned.js';
import { planCertManagerAlone, planProviders } from './plan/plan.js';
import { areControllersDown, judgeUndo, planRollback } from './undo.js';

type ProvidersOperation<Input extends RunOptions> = Operation<Input, ProvidersDetails, ProvidersPin, ProvidersUndo>;

const shared = {
  waivable: [
    ...['dry-run', 'permissions', 'kubernetes-version', 'contract', 'skip-limit', 'schema', 'owner-references'],
    ...['clusterclass-patches', 'gitops', 'image-pull', 'cert-manager-probe'],
  ],
  scopeOf: () => WHOLE_CLUSTER,
  judgeUndo,
  controllersDown: areControllersDown,
};

export const upgradeProviders: ProvidersOperation<UpgradeProvidersInput> = {
  ...shared,
  type: 'upgradeProviders',
  input: upgradeProvidersSchema,
  plan: planProviders,
};

export const ensureCertManager: ProvidersOperation<EnsureCertManagerInput> = {
  ...shared,
  type: 'ensureCertManager',
  input: ensureCertManagerSchema,
  plan: planCertManagerAlone,
};

export const rollbackUpgrade: ProvidersOperation<RollbackUpgradeInput> = {
  ...shared,
  type: 'rollbackUpgrade',
  input: rollbackUpgradeSchema,
  plan: planRollback,
};
