import { Refusal } from '../../../api/errors.js';
import type { Check } from '../../../api/run.js';
import { conditionOf, nameOf } from '../../../kube/objects.js';
import type { Draft, PlanContext } from '../../../run/operation.js';
import {
  consentCheck,
  consentsOf,
  halfUpgraded,
  IN_PROGRESS,
  NODE_OPERATOR,
  operatorCheck,
  progressCheck,
  rehearse,
  skewChecks,
} from '../checks/preflight.js';
import { joinBeforeSuperseded, prematureCheck, readSuperseded, resetChecks } from '../checks/superseded.js';
import { type ConfigMap, eraOf, JOIN_CONFIG, type JoinSnapshot, snapshotOf } from '../cluster/join-config.js';
import {
  describeSpec,
  isOurs,
  NODE_VERSION,
  type Rollout,
  readRollout,
  sameSpec,
  specOf,
  withSpec,
} from '../cluster/node-version.js';
import { type Platform, platformOf } from '../cluster/platform.js';
import { activityOf, shortfallOf } from '../cluster/rollout.js';
import { readHistories, readRelease } from '../helm/history.js';
import type { ConstellationDetails, Era, UpgradeConstellationInput } from '../input.js';
import { checksOf, describePart } from '../parts.js';
import type { Pinned } from '../pinned.js';
import { CatalogueSource } from '../sources/catalogue.js';
import { differences } from '../sources/measurements.js';
import { FEATURE_GATE } from '../steps/kubeadm.js';
import { MEASUREMENT_GUARD, planImage, planKubernetes } from './nodes.js';
import { planServices } from './services.js';

export const WAIVABLE = [MEASUREMENT_GUARD, IN_PROGRESS, NODE_OPERATOR];

type Input = UpgradeConstellationInput;

export async function plan(context: PlanContext, input: Input): Promise<Draft<ConstellationDetails, Pinned>> {
  const { kube, session, signal } = context;
  const [rollout, joinConfig, histories] = await Promise.all([
    readRollout(kube),
    kube.get<ConfigMap>(JOIN_CONFIG),
    readHistories(kube),
  ]);
  const before = specOf(rollout.nodeVersion);
  const era = eraOf(joinConfig, before.imageVersion);
  const { join: liveJoin, checks: joinChecks } = readJoin(joinConfig, era);
  const superseded = await readSuperseded(context);
  const inherited = joinBeforeSuperseded(superseded, before, liveJoin);
  const join = inherited ?? liveJoin;
  const servicesBase = histories.get('constellation-services')?.base;
  const deployed = servicesBase && (await readRelease(kube, servicesBase));
  const platform = platformOf(input, rollout.nodes, deployed?.config ?? undefined);
  const operated = isOperated(rollout, platform, era);
  const ours = isOurs(rollout.nodeVersion);
  // Where kubeadm failed, the operator falls idle short of the spec. A run that asked for that spec is not done.
  const activity = operated
    ? (activityOf(rollout) ?? (ours && namesNodes(input) ? shortfallOf(rollout) : undefined))
    : undefined;

  const catalogue = new CatalogueSource(session.settings.constellation.catalogue);
  const overtakes = (ours || Boolean(input.waive?.includes(IN_PROGRESS))) && !input.waitForIdle;
  const midRollout = activity !== undefined && overtakes;
  const subject = { input, era, spec: before, platform, midRollout, apiServer: rollout.apiServer };
  const { microserviceVersion: version, attestationVariant: variant } = input;
  const [services, kubernetes, { image, measurements, checks: imageChecks }] = await Promise.all([
    version === undefined ? [] : planServices(context, catalogue, { version, era, histories, variant }),
    planKubernetes(kube, catalogue, subject),
    planImage({ ...session.settings.constellation, signal }, subject, join?.measurements),
  ]);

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
  const continues = activity !== undefined && !input.waitForIdle && (overtakes || repairs);
  const consents = consentsOf(input, releases, image?.change ? undefined : measurements);
  const setsFeatureGate = kubernetes?.change?.setsFeatureGate ?? false;
  const servicesVersion = releases.find(({ pinned }) => pinned.name === 'constellation-services')?.pinned.chart.version;

  const writes = [
    kubernetes?.change?.components,
    measurements?.change && joinConfig,
    movesNodes ? withSpec(rollout.nodeVersion, spec) : undefined,
  ].filter((each) => each !== undefined);
  // The guard's own check reports measurements that it refuses, whether or not a partial run is allowed.
  const checked = parts.filter((part) => part.state !== 'refused' || part.remedy);
  const checks = [
    ...joinChecks,
    ...(await resetChecks(context, superseded, histories)),
    ...(inherited && !(image?.change && measurements?.change) ? [prematureCheck(context)] : []),
    ...checksOf(checked, input.allowPartial ?? false),
    ...imageChecks,
    ...releases.flatMap((release) => release.checks),
    ...consents.filter(({ given }) => !given).map((consent) => consentCheck(consent, input)),
    ...(activity ? [progressCheck(rollout, activity, ours || repairs || Boolean(input.waitForIdle))] : []),
    ...(movesNodes && !operated ? [operatorCheck(platform)] : []),
    ...(image?.change ? skewChecks(spec.imageVersion, servicesVersion ?? deployed?.chart.metadata.version) : []),
    ...(await rehearse(kube, writes)),
    ...halfUpgraded(histories, releases),
    ...(catalogue.trouble ? [catalogue.trouble] : []),
  ];
  const summary = [
    ...parts.filter(({ state }) => state === 'applied').map(describePart),
    ...releases.flatMap(({ lines }) => lines),
    ...(setsFeatureGate ? [`kubernetes: turns on kubeadm's feature gate ${FEATURE_GATE}`] : []),
    ...(join && measurements?.change ? differences(join.measurements, measurements.change) : []),
    ...(movesNodes && operated ? [`nodes: ${rollout.nodes.length} are replaced, one at a time`] : []),
    ...(activity ? [`nodes: wait for the rollout of ${describeSpec(before)}`] : []),
  ];
  return {
    changes: summary.length > 0,
    summary,
    checks,
    pointOfNoReturn: kubernetes?.change
      ? `The write of ${nameOf(NODE_VERSION)}, on which kubeadm upgrades the control plane.`
      : image?.change && 'The first node that joins with the new image.',
    details: { era, parts, consents, nodes: rollout.nodes.length, operated, continues, setsFeatureGate },
    pinned: {
      era,
      before: { spec: before, join: join ?? { text: '', measurements: {} } },
      spec,
      releases: releases.map(({ pinned }) => pinned),
      components: kubernetes?.change?.components,
      measurements: measurements?.change,
      premature: inherited && liveJoin?.measurements,
      setsFeatureGate,
      backupExclude: input.backupExclude ?? [],
    },
    secrets: releases.flatMap(({ secrets }) => secrets),
  };
}

function namesNodes({ image, kubernetesVersion }: Input): boolean {
  return image !== undefined || kubernetesVersion !== undefined;
}

function readJoin(joinConfig: ConfigMap | undefined, era: Era): { join?: JoinSnapshot; checks: Check[] } {
  try {
    return { join: snapshotOf(joinConfig, era), checks: [] };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { checks: error.causes.map(({ check, ...cause }) => ({ name: check, level: 'fail', ...cause })) };
  }
}

/** The operator replaces nodes on Azure and GCP, and from v2.8 on AWS. Elsewhere it writes no status either. */
function isOperated({ nodeVersion }: Rollout, { cloud }: Platform, era: Era): boolean {
  if (conditionOf(nodeVersion, 'Outdated') || nodeVersion.status?.activeclusterversionupgrade) return true;
  return cloud === 'azure' || cloud === 'gcp' || (cloud === 'aws' && era === 'later');
}
