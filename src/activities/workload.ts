import type { Refused } from '../api/frame.js';
import { workloadScope } from '../run/ledger.js';
import type { Operation } from '../run/operation.js';
import { WAIVABLE } from '../upgrades/workload/checks/findings.js';
import {
  checkTemplatesSchema,
  type GuardResult,
  guardTemplatesSchema,
  type TemplateReport,
  type UpgradeWorkloadClusterInput,
  upgradeWorkloadClusterSchema,
  type WorkloadDetails,
  type WorkloadUndo,
} from '../upgrades/workload/input.js';
import type { Pinned } from '../upgrades/workload/pinned.js';
import { planWorkload } from '../upgrades/workload/plan/plan.js';
import {
  leaveCluster,
  prepareHop,
  rollControlPlane,
  rollWorkers,
  tidyTemplates,
} from '../upgrades/workload/steps/steps.js';
import { checkTemplates } from '../upgrades/workload/templates/check.js';
import { guardTemplates } from '../upgrades/workload/templates/guard.js';
import { judgeUndo } from '../upgrades/workload/undo.js';
import type { Dependencies, Domain } from './dependencies.js';
import { beforeSteps } from './opening.js';

const upgrade: Operation<UpgradeWorkloadClusterInput, WorkloadDetails, Pinned, WorkloadUndo> = {
  type: 'upgradeWorkloadCluster',
  input: upgradeWorkloadClusterSchema,
  waivable: WAIVABLE,
  scopeOf: ({ namespace, name }) => workloadScope(namespace, name),
  plan: planWorkload,
  judgeUndo,
};

export const workload = {
  operations: [upgrade],
  steps: { prepareHop, rollControlPlane, rollWorkers, tidyTemplates, leaveCluster },
} satisfies Domain;

export function workloadActivities(dependencies: Dependencies) {
  return {
    inspectTemplates(input: unknown): Promise<TemplateReport | Refused> {
      return beforeSteps(dependencies, { schema: checkTemplatesSchema, input }, checkTemplates);
    },

    setTemplateGuard(input: unknown): Promise<GuardResult | Refused> {
      return beforeSteps(dependencies, { schema: guardTemplatesSchema, input }, guardTemplates);
    },
  };
}
