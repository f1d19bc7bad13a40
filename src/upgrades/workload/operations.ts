import { workloadScope } from '../../run/lock/table.js';
import type { Upgrade } from '../kind.js';
import { leaveAddons, moveAddons } from './addons/steps.js';
import { checkWorkloadCluster } from './check.js';
import { WAIVABLE } from './checks/waivable.js';
import { readOwnerRules } from './cluster/owner.js';
import { faultsOf, narrow, notInFleet, workloads } from './fleet.js';
import {
  checkTemplatesSchema,
  checkWorkloadClusterSchema,
  guardTemplatesSchema,
  type UpgradeWorkloadClusterInput,
  upgradeWorkloadClusterSchema,
  type WorkloadDetails,
  type WorkloadUndo,
} from './input.js';
import type { Pinned } from './pinned.js';
import { planWorkload } from './plan/plan.js';
import { withdrawFromGit } from './steps/git.js';
import { leaveCluster, prepareHop, rollControlPlane, rollWorkers, tidyTemplates } from './steps/steps.js';
import { checkTemplates } from './templates/check.js';
import { guardTemplates } from './templates/guard.js';
import { judgeUndo } from './undo.js';

const upgrade: Upgrade<UpgradeWorkloadClusterInput, WorkloadDetails, Pinned, WorkloadUndo> = {
  type: 'upgradeWorkloadCluster',
  input: upgradeWorkloadClusterSchema,
  waivable: WAIVABLE,
  scopeOf: ({ namespace, name }) => workloadScope(namespace, name),
  plan: planWorkload,
  whyWorkersCannotWait: ({ topology, hops }) =>
    topology && hops.some(({ changesVersion }) => !changesVersion)
      ? 'under a ClusterClass, Cluster API can hold the workers back from a new version, but from no other change'
      : undefined,
  judgeUndo,
  readOwnerRules,
  faultsOf,
  narrow,
  notInFleet,
  workloads,
};

export { readWorkloads as estate } from './estate.js';
export { reportWorkloads as report } from './report/report.js';

export const operations = [upgrade];

export const steps = {
  prepareHop,
  rollControlPlane,
  rollWorkers,
  tidyTemplates,
  leaveCluster,
  withdrawFromGit,
  moveAddons,
  leaveAddons,
};

export const oneShots = {
  inspectTemplates: { type: 'checkTemplates', input: checkTemplatesSchema, run: checkTemplates },
  inspectWorkloadCluster: {
    type: 'checkWorkloadCluster',
    input: checkWorkloadClusterSchema,
    run: checkWorkloadCluster,
  },
  setTemplateGuard: { type: 'guardTemplates', input: guardTemplatesSchema, run: guardTemplates },
};
