import { WHOLE_CLUSTER } from '../../run/ledger.js';
import type { Upgrade } from '../kind.js';
import { faultsOf, narrow, splitVersions } from './fleet.js';
import type { ConstellationDetails, ConstellationUndo, UpgradeConstellationInput } from './input.js';
import { catalogueSchema, constellationStatusSchema, upgradeConstellationSchema } from './input.js';
import type { Pinned } from './pinned.js';
import { plan, WAIVABLE } from './plan/plan.js';
import { readStatus } from './status.js';
import { backUp } from './steps/backup.js';
import { setFeatureGate } from './steps/kubeadm.js';
import { awaitNodes, ensureComponents, setNodeVersion, updateMeasurements } from './steps/nodes.js';
import { restoreRelease, upgradeRelease } from './steps/services.js';
import { judgeUndo, reportRemains, restoreMeasurements, restoreNodeVersion } from './undo.js';

const upgrade: Upgrade<UpgradeConstellationInput, ConstellationDetails, Pinned, ConstellationUndo> = {
  type: 'upgradeConstellation',
  input: upgradeConstellationSchema,
  waivable: WAIVABLE,
  scopeOf: () => WHOLE_CLUSTER,
  plan,
  judgeUndo,
  faultsOf,
  narrow,
  splitVersions,
};

export const operations = [upgrade];

export const steps = {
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
};

export const oneShots = {
  readConstellation: { type: 'constellationStatus', input: constellationStatusSchema, run: readStatus },
};

export const fileSchemas = { 'constellation-catalogue': catalogueSchema };
