/** Every write of the measurements in join-config, which decide whether a new node may join. */

import type { StepResult } from '../../../api/activities.js';
import { type PermanentError, permanent } from '../../../api/errors.js';
import { reason } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { nameOf } from '../../../kube/objects.js';
import type { ConfigMap } from '../../../kube/types.js';
import { DONE, done } from '../../../run/step-result.js';
import {
  hasMeasurements,
  JOIN_CONFIG,
  JOIN_KEYS,
  type JoinSnapshot,
  snapshotOf,
  withKeys,
  withMeasurements,
} from '../cluster/join-config.js';
import { assertSpec, readNodeVersion, specOf, UNDO_OR_ABORT } from '../cluster/node-version.js';
import { sameReference } from '../cluster/rollout.js';
import { isJoinConfig } from '../helm/chart-guard.js';
import { type History, objectsOf, readRelease, type StoredRelease } from '../helm/history.js';
import type { Era, Service } from '../input.js';
import type { Context, Pinned } from '../pinned.js';
import { sameMeasurements } from '../sources/measurements.js';

/** The backup comes from the plan, never from the live key, so no repeat can replace it with the new values. */
export async function updateMeasurements({ kube, writer, pinned }: Context): Promise<StepResult> {
  const { era, before, measurements = before.join.measurements } = pinned;
  const keys = JOIN_KEYS[era];
  assertSpec(await readNodeVersion(kube), before.spec, pinned.spec);
  const written = await writer.upsert<ConfigMap>(JOIN_CONFIG, (live) => {
    const now = snapshotOf(live, era);
    const there = sameMeasurements(now.measurements, measurements);
    const expected = [before.join.measurements, pinned.premature ?? measurements];
    if (!there && !expected.some((each) => sameMeasurements(now.measurements, each))) throw measurementsChanged();
    const text = there ? now.text : withMeasurements(now.text, era, measurements);
    return live && withKeys(live, { [keys.live]: text, [keys.backup]: before.join.text });
  });
  if (!hasMeasurements(written, era, measurements)) throw measurementsChanged();
  return DONE;
}

export function measurementsChanged(): PermanentError {
  const text = 'Someone else has changed the measurements since the plan was made.';
  return permanent('measurements/changed', text, { object: nameOf(JOIN_CONFIG), remedy: UNDO_OR_ABORT });
}

/** The chart owns join-config, and puts back the measurements that the cluster was created with. */
export async function keepMeasurements({ writer, pinned }: Context, releases: StoredRelease[]) {
  const rendered = joinConfigsOf(releases);
  if (rendered.length === 0) return;
  await writer.update<ConfigMap>(JOIN_CONFIG, (live) => withKeys(live, resetKeys(live, rendered, pinned)));
}

/** The release whose chart has reset the measurements, where the run was cut off before it could put them back. */
export async function releaseThatReset(
  kube: KubeClient,
  pinned: Pinned,
  histories: Map<string, History>,
): Promise<Service | undefined> {
  const live = await kube.get<ConfigMap>(JOIN_CONFIG);
  if (!live || (pinned.measurements && hasMeasurements(live, pinned.era, pinned.measurements))) return undefined;
  for (const { name, revision } of pinned.releases) {
    const latest = histories.get(name)?.latest;
    if (!latest || latest.number <= revision) continue;
    const rendered = joinConfigsOf([await readRelease(kube, latest)]);
    if (Object.keys(resetKeys(live, rendered, pinned)).length > 0) return name;
  }
  return undefined;
}

function joinConfigsOf(releases: StoredRelease[]): ConfigMap[] {
  return releases.flatMap(objectsOf).filter(isJoinConfig);
}

/** The keys that hold a chart's measurements in place of the cluster's, each with the text that it should have. */
function resetKeys(live: ConfigMap, rendered: ConfigMap[], pinned: Pinned): Record<string, string> {
  const { era, before, earlyJoin, measurements } = pinned;
  const current =
    pinned.goesBack && measurements
      ? { text: withMeasurements(before.join.text, era, measurements), measurements }
      : before.join;
  const expected: [Era, JoinSnapshot | undefined][] = [
    [era, current],
    ['early', earlyJoin],
  ];
  const entries = expected.flatMap(([format, join]) => {
    const key = JOIN_KEYS[format].live;
    const isCharts = live.data?.[key] !== undefined && rendered.some(({ data }) => data?.[key] === live.data?.[key]);
    return join && isCharts && !hasMeasurements(live, format, join.measurements) ? [[key, join.text]] : [];
  });
  return Object.fromEntries(entries);
}

/** Only measurements that pawl wrote are taken back, and not once new nodes depend on them. */
export async function restoreMeasurements({ kube, writer, pinned }: Context): Promise<StepResult> {
  const { era, before, spec, measurements, premature } = pinned;
  const keys = JOIN_KEYS[era];
  const { image } = specOf(await readNodeVersion(kube));
  if (!sameReference(image, before.spec.image) && sameReference(image, spec.image)) {
    return done([
      reason('undo/measurements-stay', 'The new measurements stay, because the NodeVersion asks for their image.'),
    ]);
  }
  await writer.update<ConfigMap>(JOIN_CONFIG, (live) => {
    const ours = [measurements, premature].find((each) => each && hasMeasurements(live, era, each));
    if (!ours) return undefined;
    const now = snapshotOf(live, era).text;
    // Someone may have changed another attestation setting since.
    const untouched = now === withMeasurements(before.join.text, era, ours);
    const text = untouched ? before.join.text : withMeasurements(now, era, before.join.measurements);
    return withKeys(live, { [keys.live]: text, [keys.backup]: before.join.backup });
  });
  return DONE;
}
