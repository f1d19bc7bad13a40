/** Puts the plans of the parts together, for an upgrade or a rollback. */

import { type Reason, say } from '../../../api/reasons.js';
import { advice, control, joined, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { isRejection } from '../../../kube/errors.js';
import { type KubeObject, nameOf, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { failure, finding, warning } from '../../../run/checks.js';
import type { KindPlan, PlanContext } from '../../../run/operation.js';
import type { JoinSnapshot } from '../cluster/join-config.js';
import {
  describeSpec,
  isOurs,
  NODE_VERSION,
  type Rollout,
  sameSpec,
  specOf,
  withSpec,
} from '../cluster/node-version.js';
import type { Platform } from '../cluster/platform.js';
import { remainingWorkOf, runningWorkOf } from '../cluster/rollout.js';
import type { History } from '../helm/history.js';
import type { ConstellationDetails, UpgradeConstellationInput } from '../input.js';
import { checksOf, describePart, type PlannedPart } from '../parts.js';
import type { Pinned } from '../pinned.js';
import { differences } from '../sources/measurements.js';
import { FEATURE_GATE } from '../steps/kubeadm.js';
import type { ClusterState } from './cluster-state.js';
import type { ImagePlan, KubernetesChange } from './nodes.js';
import { oneWayStepOf } from './one-way.js';
import type { ReleaseChange } from './release.js';

export type ConstellationPlan = KindPlan<ConstellationDetails, Pinned>;
export type PlanOptions = Pick<
  UpgradeConstellationInput,
  'allowPartial' | 'waitForIdle' | 'consent' | 'yes' | 'planOnly' | 'backupExclude' | 'waive'
>;

interface PlannedParts extends ImagePlan {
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
  const oneWay = releases.map(({ pinned }) => pinned).find(oneWayStepOf);
  return {
    changes: summary.length > 0,
    summary,
    checks,
    pointOfNoReturn:
      (oneWay && oneWayStepOf(oneWay)) ??
      (kubernetes?.change
        ? `The write of ${nameOf(NODE_VERSION)}, on which kubeadm upgrades the control plane.`
        : image?.change && 'The first node that joins with the new image.'),
    noReturnStep: oneWay ? `helm/${oneWay.name}` : kubernetes?.change ? 'node-version' : 'nodes',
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

/** Dry runs of the writes. One that is rejected after the measurements have changed would leave no node able to join. */
async function rehearse(kube: KubeClient, objects: KubeObject[]): Promise<Check[]> {
  const checks: Check[] = [];
  for (const object of objects) {
    await retryOnConflict(async () => {
      const resourceVersion = (await kube.get(refOf(object)))?.metadata.resourceVersion;
      if (!resourceVersion) await kube.create(object, { dryRun: true });
      else if (!object.immutable) {
        await kube.replace({ ...object, metadata: { ...object.metadata, resourceVersion } }, { dryRun: true });
      }
    }).catch((error: unknown) => {
      if (!isRejection(error)) throw error;
      const remedy = "Grant pawl's user this permission, or remove the cause that the API server names.";
      checks.push(failure('dry-run/rejected', say`${{ error: error.message, object: error.object }}`, remedy));
    });
  }
  return checks;
}

function consentsOf(input: PlanOptions, releases: ReleaseChange[], loneMeasurements: PlannedPart<unknown> | undefined) {
  const risks: Omit<ConstellationDetails['consents'][number], 'given'>[] = releases
    .filter(({ destructive }) => destructive)
    .map(({ pinned: { name } }) => ({ name, risk: `Upgrading ${name} can lose the resources that you made with it.` }));
  if (loneMeasurements?.change) {
    const risk = 'The measurements change while the image stays; if they are not its own, no new node can join.';
    risks.push({ name: 'measurements', risk });
  }
  return risks.map((each) => ({ ...each, given: Boolean(input.yes || input.consent?.includes(each.name)) }));
}

function consentCheck({ name, risk }: ConstellationDetails['consents'][number], { planOnly }: PlanOptions): Check {
  const remedy = advice`Consent with ${option('consent', [name])}, or ${option('yes', true)}.`;
  const code = name === 'measurements' ? 'consent/measurements' : 'consent/destructive-chart';
  return finding(planOnly ? 'warn' : 'fail', code, say`${{ risk, part: name }}`, remedy);
}

function progressCheck({ nodeVersion }: Rollout, work: Reason, accepted: boolean): Check {
  const ours = isOurs(nodeVersion);
  const code = ours ? 'in-progress/own-upgrade' : 'in-progress/other-upgrade';
  const text = say`${ours ? "pawl's earlier" : "Someone else's"} upgrade to ${{ spec: describeSpec(specOf(nodeVersion)) }} is in progress, waiting on ${work}.`;
  if (accepted) return warning(code, text);
  return failure(code, text, advice`Try again when it has ended, or use ${option('waitForIdle', true)}.`);
}

function operatorCheck({ cloud }: Platform): Check {
  const text = say`No operator replaces the nodes of this cluster${cloud ? say` on ${{ cloud }}` : ''}, so they would keep their old versions.`;
  const onAws =
    cloud === 'aws' &&
    'The operator of v2.8 does it: first upgrade only the services (on the command line: --skip-phases image,k8s).';
  return failure('node-operator/absent', text, joined(['You would have to replace each node yourself.', onAws]));
}

function halfUpgraded(histories: Map<string, History>, releases: ReleaseChange[]): Check[] {
  return [...histories]
    .filter(([name, { interrupted }]) => interrupted && !releases.some(({ pinned }) => pinned.name === name))
    .map(([release]) => {
      const text = say`An earlier run left ${{ release }} half upgraded, and this one does not repair it. Ask for the services too.`;
      return warning('services/half-upgraded', text);
    });
}

function prematureCheck({ superseding: run = '' }: PlanContext): Check {
  const text = say`Run ${{ run }} wrote the measurements of its image but not the image, so no node can join. This plan would not fix that.`;
  const remedy = advice`Ask for a new image with its measurements, or first restore the old ones: ${control('abort', run)}`;
  return failure('claim/measurements-without-image', text, remedy);
}
