import type { Refused } from '../api/frame.js';
import { WHOLE_CLUSTER } from '../run/ledger.js';
import type { Operation } from '../run/operation.js';
import {
  type ConstellationDetails,
  type ConstellationStatus,
  type ConstellationUndo,
  constellationStatusSchema,
  type UpgradeConstellationInput,
  upgradeConstellationSchema,
} from '../upgrades/constellation/input.js';
import type { Pinned } from '../upgrades/constellation/pinned.js';
import { plan, WAIVABLE } from '../upgrades/constellation/plan/plan.js';
import { readStatus } from '../upgrades/constellation/status.js';
import { backUp } from '../upgrades/constellation/steps/backup.js';
import { setFeatureGate } from '../upgrades/constellation/steps/kubeadm.js';
import {
  awaitNodes,
  ensureComponents,
  setNodeVersion,
  updateMeasurements,
} from '../upgrades/constellation/steps/nodes.js';
import { restoreRelease, upgradeRelease } from '../upgrades/constellation/steps/services.js';
import { judgeUndo, reportRemains, restoreMeasurements, restoreNodeVersion } from '../upgrades/constellation/undo.js';
import type { Dependencies, Domain } from './dependencies.js';
import { beforeSteps } from './opening.js';

const upgrade: Operation<UpgradeConstellationInput, ConstellationDetails, Pinned, ConstellationUndo> = {
  type: 'upgradeConstellation',
  input: upgradeConstellationSchema,
  waivable: WAIVABLE,
  scopeOf: () => WHOLE_CLUSTER,
  plan,
  judgeUndo,
};

export const constellation = {
  operations: [upgrade],
  steps: {
    backUpCrds: backUp,
    upgradeHelmRelease: upgradeRelease,
    ensureComponents,
    setKubeadmFeatureGate: setFeatureGate,
    updateMeasurements,
    setNodeVersion,
    awaitNodes,
    restoreHelmRelease: restoreRelease,
    restoreNodeVersion,
    restoreMeasurements,
    reportConstellationRemains: reportRemains,
  },
} satisfies Domain;

export function constellationActivities(dependencies: Dependencies) {
  return {
    readConstellation(input: unknown): Promise<ConstellationStatus | Refused> {
      return beforeSteps(
        dependencies,
        { schema: constellationStatusSchema, input },
        async ({ kube, uid }, { cluster }) => ({
          cluster,
          uid,
          ...(await readStatus(kube)),
        }),
      );
    },
  };
}
