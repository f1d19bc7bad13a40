import {
  type ConstellationDetails,
  type ConstellationStatus,
  type ConstellationUndo,
  constellationStatusSchema,
  type UpgradeConstellationInput,
  upgradeConstellationSchema,
} from '../api/constellation.js';
import type { Refused } from '../api/frame.js';
import { backUp } from '../constellation/backup.js';
import { setFeatureGate } from '../constellation/kubeadm.js';
import { awaitNodes, ensureComponents, setNodeVersion, updateMeasurements } from '../constellation/nodes.js';
import type { Pinned } from '../constellation/pinned.js';
import { plan, WAIVABLE } from '../constellation/plan.js';
import { restoreRelease, upgradeRelease } from '../constellation/services.js';
import { readStatus } from '../constellation/status.js';
import { judgeUndo, reportRemains, restoreMeasurements, restoreNodeVersion } from '../constellation/undo.js';
import { WHOLE_CLUSTER } from '../run/ledger.js';
import type { Operation } from '../run/operation.js';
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
