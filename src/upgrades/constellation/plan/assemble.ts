/** Puts the plans of the parts together, for an upgrade or a rollback. */

import type { Reason } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { nameOf } from '../../../kube/objects.js';
import type { KindPlan, PlanContext } from '../../../run/operation.js';
import { consentCheck, consentsOf, halfUpgraded, operatorCheck, progressCheck, rehearse } from '../checks/preflight.js';
import { prematureCheck } from '../checks/superseded.js';
import type { JoinSnapshot } from '../cluster/join-config.js';
import { describeSpec, isOurs, NODE_VERSION, sameSpec, withSpec } from '../cluster/node-version.js';
import { remainingWorkOf, runningWorkOf } from '../cluster/rollout.js';
import type { ConstellationDetails, UpgradeConstellationInput } from '../input.js';
import { checksOf, describePart, type PlannedPart } from '../parts.js';
import type { Pinned } from '../pinned.js';
import { differences } from '../sources/measurements.js';
import { FEATURE_GATE } from '../steps/kubeadm.js';
import type { ClusterState } from './cluster-state.js';
import type { ImagePlan, KubernetesChange } from './nodes.js';
import type { ReleaseChange } from './release.js';

export type ConstellationPlan = KindPlan<ConstellationDetails, Pinned>;
export type PlanOptions = Pick<
  UpgradeConstellationInput,
  'allowPartial' | 'waitForIdle' | 'consent' | 'yes' | 'planOnly' | 'backupExclude' | 'waive'
>;

export interface PlannedParts extends ImagePlan {
  services: PlannedPart<ReleaseChange>[];
  kubernetes?: PlannedPart<KubernetesChange> | undefined;
  /** What a rollout that is under way waits on. */
  runningWork: Reason | undefined;
  /** This run does not wait for that rollout to end. */
  overtakes: boolean;
  migrated?: JoinSnapshot | undefined;
  dropsKonnectivity?: boolean;
}

/** With `awaitsSpec`, a spec that pawl wrote and that the nodes have not reached counts as a rollout too. */
export function rollingOf({ rollout, operated }: ClusterState, input: PlanOptions, awaitsSpec: boolean) {
  const ours = isOurs(rollout.nodeVersion);
  const work = ours && awaitsSpec ? remainingWorkOf(rollout) : runningWorkOf(rollout);
  const overtakes = (ours || Boolean(input.waive?.includes('in-progress'))) && !input.waitForIdle;
  return { runningWork: operated ? work : undefined, overtakes };
}

export async function assemblePlan(
  context: PlanContext,
  input: PlanOptions,
  cluster: ClusterState,
  verdicts: PlannedParts,
): Promise<ConstellationPlan> {
  const { rollout, spec: before, era, join, premature, operated } = cluster;
  const { services, kubernetes, image, measurements, runningWork, migrated, dropsKonnectivity } = verdicts;
  const parts = [...services, kubernetes, measurements, image].flatMap((each) => each?.part ?? []);
  const releases = services.flatMap(({ change }) => change ?? []);
  const spec = { ...before, ...image?.change };
  if (kubernetes?.change) {
    spec.kubernetesClusterVersion = kubernetes.change.version;
    spec.kubernetesComponentsReference = kubernetes.change.components.metadata.name;
  }
  const movesNodes = !sameSpec(spec, before);
  // Wrong measurements are why a rollout is stuck for good, so correcting them cannot wait for its end.
  const repairs = !movesNodes && image?.part.state === 'alreadyThere' && measurements?.change !== undefined;
  const continues = runningWork !== undefined && !input.waitForIdle && (verdicts.overtakes || repairs);
  const accepted = isOurs(rollout.nodeVersion) || repairs || Boolean(input.waitForIdle);
  const consents = consentsOf(input, releases, image?.change ? undefined : measurements);
  const setsFeatureGate = kubernetes?.change?.setsFeatureGate ?? false;

  const writes = [
    kubernetes?.change?.components,
    measurements?.change && cluster.joinConfig,
    movesNodes ? withSpec(rollout.nodeVersion, spec) : undefined,
  ].filter((each) => each !== undefined);
  // The guard's own check reports measurements that it refuses, whether or not a partial run is allowed.
  const checked = parts.filter((part) => part.code !== 'measurements/weaker');
  const checks: Check[] = [
    ...cluster.checks,
    ...(premature && !(image?.change && measurements?.change) ? [prematureCheck(context)] : []),
    ...checksOf(checked, input.allowPartial ?? false),
    ...verdicts.checks,
    ...releases.flatMap((release) => release.checks),
    ...consents.filter(({ given }) => !given).map((consent) => consentCheck(consent, input)),
    ...(runningWork ? [progressCheck(rollout, runningWork, accepted)] : []),
    ...(movesNodes && !operated ? [operatorCheck(cluster.platform)] : []),
    ...(await rehearse(context.kube, writes)),
    ...halfUpgraded(cluster.histories, releases),
  ];
  const summary = [
    ...parts.filter(({ state }) => state === 'applied').map(describePart),
    ...releases.flatMap(({ lines }) => lines),
    ...(migrated ? ['constellation-services: turns join-config into the format of v2.8'] : []),
    ...(dropsKonnectivity ? ["image: takes konnectivity out of kubeadm's configuration"] : []),
    ...(setsFeatureGate ? [`kubernetes: turns on kubeadm's feature gate ${FEATURE_GATE}`] : []),
    ...(join && measurements?.change ? differences(join.measurements, measurements.change) : []),
    ...(movesNodes && operated ? [`nodes: ${rollout.nodes.length} are replaced, one at a time`] : []),
    ...(runningWork ? [`nodes: wait for the rollout of ${describeSpec(before)}`] : []),
  ];
  const nodes = rollout.nodes.length;
  return {
    changes: summary.length > 0,
    summary,
    checks,
    pointOfNoReturn: kubernetes?.change
      ? `The write of ${nameOf(NODE_VERSION)}, on which kubeadm upgrades the control plane.`
      : image?.change && 'The first node that joins with the new image.',
    details: {
      ...{ era, parts, consents, nodes, operated, continues, setsFeatureGate },
      ...(dropsKonnectivity && { dropsKonnectivity }),
    },
    pinned: {
      era: migrated ? 'later' : era,
      before: { spec: before, join: migrated ?? join ?? { text: '', measurements: {} } },
      earlyJoin: migrated && join,
      spec,
      releases: releases.map(({ pinned }) => pinned),
      components: kubernetes?.change?.components,
      measurements: measurements?.change,
      premature: premature?.measurements,
      setsFeatureGate,
      backupExclude: input.backupExclude ?? [],
    },
    secrets: releases.flatMap(({ secrets }) => secrets),
  };
}
