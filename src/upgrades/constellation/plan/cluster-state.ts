/** What a plan reads of the cluster before it decides anything. */
import { say } from '../../../api/reasons.js';
import { advice, control } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { conditionOf, dig, type JsonObject } from '../../../kube/objects.js';
import type { ConfigMap } from '../../../kube/types.js';
import { failure, failuresOf } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { supersededPin } from '../../superseded.js';
import { eraOf, JOIN_CONFIG, type JoinSnapshot, snapshotOf } from '../cluster/join-config.js';
import { type NodeSpec, type Rollout, readRollout, specOf } from '../cluster/node-version.js';
import { impliedVariant, type Platform, platformOf } from '../cluster/platform.js';
import { sameReference } from '../cluster/rollout.js';
import { type History, readHistories, readRelease } from '../helm/history.js';
import { type Era, RELEASES, type Service } from '../input.js';
import type { Pinned } from '../pinned.js';
import { sameMeasurements } from '../sources/measurements.js';
import { releaseThatReset } from '../steps/measurements.js';

export interface ClusterState {
  rollout: Rollout;
  spec: NodeSpec;
  era: Era;
  joinConfig: ConfigMap | undefined;
  /** What to back up and to return to. Absent where the live measurements cannot be read. */
  join: JoinSnapshot | undefined;
  /** What is live instead, where a superseded run wrote its measurements and not its image. */
  premature: JoinSnapshot | undefined;
  histories: Map<string, History>;
  /** The values of each release's deployed revision. */
  stored: Partial<Record<Service, JsonObject>>;
  servicesVersion: string | undefined;
  platform: Platform;
  operated: boolean;
  checks: Check[];
}

export async function readClusterState(
  context: PlanContext,
  input: Parameters<typeof platformOf>[0],
): Promise<ClusterState> {
  const { kube } = context;
  const [rollout, joinConfig, histories, superseded] = await Promise.all([
    readRollout(kube),
    kube.get<ConfigMap>(JOIN_CONFIG),
    readHistories(kube),
    readSuperseded(context),
  ]);
  const spec = specOf(rollout.nodeVersion);
  const era = eraOf(joinConfig, spec.imageVersion);
  const { join: live, checks } = readJoin(joinConfig, era);
  const inherited = joinBeforeSuperseded(superseded, spec, live);

  const stored: ClusterState['stored'] = {};
  let servicesVersion: string | undefined;
  for (const name of RELEASES) {
    const base = histories.get(name)?.base;
    if (!base) continue;
    const { config, chart } = await readRelease(kube, base);
    stored[name] = config ?? {};
    if (name === 'constellation-services') servicesVersion = chart.metadata.version;
  }
  const platform = platformOf(input, rollout.nodes, stored['constellation-services']);
  if (era === 'early') platform.variant ??= await impliedVariant(kube, platform.cloud);
  return {
    ...{ rollout, spec, era, joinConfig, histories, stored, servicesVersion, platform },
    join: inherited ?? live,
    premature: inherited && live,
    operated: isOperated(rollout, platform, era),
    checks: [...checks, ...(await resetChecks(context, superseded, histories))],
  };
}

function readJoin(joinConfig: ConfigMap | undefined, era: Era): { join?: JoinSnapshot; checks: Check[] } {
  try {
    return { join: snapshotOf(joinConfig, era), checks: [] };
  } catch (error) {
    return { checks: failuresOf(error) };
  }
}

/** The operator replaces nodes on Azure and GCP, and from v2.8 on AWS. Elsewhere it writes no status either. */
function isOperated({ nodeVersion }: Rollout, { cloud }: Platform, era: Era): boolean {
  if (conditionOf(nodeVersion, 'Outdated') || nodeVersion.status?.activeclusterversionupgrade) return true;
  return cloud === 'azure' || cloud === 'gcp' || (cloud === 'aws' && era === 'later');
}

/** What the run that this plan would supersede has pinned, if it is a Constellation upgrade. */
async function readSuperseded(context: PlanContext): Promise<Pinned | undefined> {
  const pinned = await supersededPin<Pinned>(context);
  return pinned?.before && pinned.spec ? pinned : undefined;
}

/**
 * Where the superseded run wrote its measurements and not its image, no node can join, and the live key is no state to
 * back up or to return to. Gives what the key held before that run.
 */
function joinBeforeSuperseded(
  superseded: Pinned | undefined,
  spec: NodeSpec,
  live: JoinSnapshot | undefined,
): JoinSnapshot | undefined {
  if (!superseded || !live) return undefined;
  const { before, spec: target, measurements, premature } = superseded;
  const unwritten = sameReference(spec.image, before.spec.image) && !sameReference(spec.image, target.image);
  const written = [measurements, premature].some((each) => each && sameMeasurements(each, live.measurements));
  return unwritten && written ? before.join : undefined;
}

/** Only the superseded run knows the measurements that its chart has overwritten. */
async function resetChecks(
  { kube, superseding: run = '' }: PlanContext,
  superseded: Pinned | undefined,
  histories: Map<string, History>,
): Promise<Check[]> {
  const release = superseded && (await releaseThatReset(kube, superseded, histories));
  if (!release) return [];
  const text = say`The chart of ${{ release }} has reset the measurements, and run ${{ run }} has not yet put the current ones back.`;
  return [
    failure('claim/measurements-reset', text, advice`Resume that run, or restore them: ${control('abort', run)}`),
  ];
}

export function storedUid(stored: ClusterState['stored']): unknown {
  return dig(stored, 'constellation-operators', 'constellation-operator', 'constellationUID');
}
