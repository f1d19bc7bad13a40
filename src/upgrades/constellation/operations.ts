import { WHOLE_CLUSTER } from '../../run/lock/table.js';
import type { Upgrade } from '../kind.js';
import { faultsOf, narrow, splitVersions } from './fleet.js';
import {
  type ConstellationDetails,
  type ConstellationUndo,
  catalogueSchema,
  constellationStatusSchema,
  type RollbackConstellationInput,
  rollbackConstellationSchema,
  type UpgradeConstellationInput,
  upgradeConstellationSchema,
} from './input.js';
import type { Pinned } from './pinned.js';
import { plan, WAIVABLE } from './plan/plan.js';
import { planRollback } from './plan/rollback.js';
import { readStatus } from './status.js';
import { backUp } from './steps/backup.js';
import { dropKonnectivity, setFeatureGate } from './steps/kubeadm.js';
import { restoreMeasurements, updateMeasurements } from './steps/measurements.js';
import { awaitNodes, ensureComponents, setNodeVersion } from './steps/nodes.js';
import { restoreRelease, upgradeRelease } from './steps/services.js';
import { judgeUndo, reportRemains, restoreNodeVersion } from './undo.js';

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

const rollback: Upgrade<RollbackConstellationInput, ConstellationDetails, Pinned, ConstellationUndo> = {
  type: 'rollbackConstellation',
  input: rollbackConstellationSchema,
  waivable: WAIVABLE.filter((name) => name !== 'infrastructure'),
  scopeOf: () => WHOLE_CLUSTER,
  plan: planRollback,
  judgeUndo,
  faultsOf,
  notOnSchedule: 'A schedule cannot roll back, since it would undo whichever upgrade came last.',
};

export const operations = [upgrade, rollback];

export const steps = {
  backUpCrds: backUp,
  upgradeHelmRelease: upgradeRelease,
  ensureComponents,
  setKubeadmFeatureGate: setFeatureGate,
  dropKonnectivity,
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
