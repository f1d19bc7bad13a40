/** The steps that change a Helm release. */

import type { StepResult } from '../../../api/activities.js';
import { PermanentError } from '../../../api/errors.js';
import type { KubeClient } from '../../../kube/client.js';
import { awaitEstablished } from '../../../kube/crds.js';
import { type JsonObject, type KubeObject, nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import {
  type ConfigMap,
  hasMeasurements,
  JOIN_CONFIG,
  JOIN_KEYS,
  type JoinSnapshot,
  withKeys,
  withMeasurements,
} from '../cluster/join-config.js';
import { crdsOf, objectsIn } from '../helm/chart.js';
import { isJoinConfig } from '../helm/chart-guard.js';
import { pendingCrd } from '../helm/crds.js';
import { readCarried } from '../helm/hand-set.js';
import { type HelmCommand, type HelmContext, type HelmResult, runHelm } from '../helm/helm.js';
import {
  baseOf,
  type History,
  isMarked,
  isPending,
  REVISION_LABEL,
  type Revision,
  readHistories,
  readRelease,
  type StoredRelease,
  setStatus,
  workingRevisionOf,
} from '../helm/history.js';
import { awaitHopelessPod } from '../helm/pod-watch.js';
import { valuesRedactor } from '../helm/values.js';
import type { Era, Service } from '../input.js';
import { refusal } from '../parts.js';
import type { Context, Pinned, PinnedRelease } from '../pinned.js';
import { sameVersion } from '../versions.js';
import { afterHelm, beforeHelm, clearStorageClasses } from './handover.js';

export interface ReleaseArgs {
  name: Service;
  timeoutMs: number;
}

interface Settled {
  history: History | undefined;
  /** Both are absent where no revision has worked yet. */
  base: Revision | undefined;
  deployed: StoredRelease | undefined;
}

export function objectsOf(release: StoredRelease | undefined): KubeObject[] {
  const manifests = [release?.manifest ?? '', ...(release?.hooks ?? []).map((hook) => hook.manifest)];
  return manifests.flatMap((text) => objectsIn(text, 'a Helm manifest'));
}

export function helmContextOf(
  { kube, session, signal }: Pick<Context, 'kube' | 'session' | 'signal'>,
  deployed: StoredRelease | undefined,
  values: JsonObject,
): HelmContext {
  const redact = (text: string) => session.redactor.text(valuesRedactor(values, objectsOf(deployed)).text(text));
  return { access: kube.access, signal, redact };
}

export async function upgradeRelease(context: Context, { name, timeoutMs }: ReleaseArgs): Promise<StepResult> {
  const release = context.pinned.releases.find((each) => each.name === name);
  if (!release) throw new PermanentError(`The pinned plan has no chart for ${name}.`);
  const { chart, from } = release;
  const versionOf = ({ deployed }: Settled) => deployed?.chart.metadata.version;
  const isAt = (settled: Settled, version = '') => sameVersion(versionOf(settled) ?? '', version);
  const isThere = (settled: Settled) => !settled.history?.interrupted && isAt(settled, chart.version);

  const before = await settle(context, name);
  if (from !== undefined) baseOf(name, before.history);
  if (before.deployed && !isAt(before, from) && !isAt(before, chart.version)) {
    const cause = `Someone else has moved ${name} from ${from ?? 'nothing'} to ${versionOf(before)} since the plan was made.`;
    return { state: 'blocked', cause, object: `Helm release ${name}`, remedy: 'Abort this run and plan again.' };
  }
  const unserved = await updateCrds(context, release);
  if (unserved) return { state: 'waiting', on: `${nameOf(unserved)} to be established` };
  if (isThere(before)) return afterHelm(context, release).then(() => ({ state: 'done' }));

  const command = { ...(await commandOf(context, release, before)), timeoutMs };
  await beforeHelm(context, release);
  const { result, stopped } = await watchedHelm(context, before.deployed, command);
  // Helm itself undoes neither a rollback that fails, nor the change of a StorageClass.
  const undoes = stopped || (result.complaint && (release.backTo || release.handover?.storageClasses.length));
  if (undoes) await restoreRelease(context, { name, timeoutMs });
  const after = await settle(context, name);
  if (isThere(after) && !(result.complaint && sameVersion(from ?? '', chart.version))) {
    await afterHelm(context, release);
    return doneAfter(result, name);
  }
  const half = `is half ${after.deployed ? 'upgraded' : 'installed'}`;
  const state = after.history?.interrupted ? half : `is at ${versionOf(after) ?? 'nothing'}`;
  const verb = release.backTo ? 'roll back' : 'upgrade';
  return failedAfter(result, name, `Helm could not ${verb} ${name} to ${chart.version}, and the release ${state}`);
}

async function commandOf(
  context: Context,
  release: PinnedRelease,
  { history, deployed }: Settled,
): Promise<HelmCommand> {
  const { name, backTo, chart } = release;
  const earlier = history?.revisions.find(({ number }) => number === backTo);
  if (backTo) return rollbackTo(context, name, earlier);
  const { values, contested, untraced } = await readCarried(context.kube, release, history);
  const lost = [...contested, ...untraced].filter((key) => !release.givesUp?.includes(key));
  if (lost.length > 0) {
    const message = `The upgrade would replace values of ${name} that the plan did not find set by hand: ${lost.join(', ')}.`;
    throw refusal(message, 'Abort this run and plan again.');
  }
  const flags = ['--reset-values', `--labels=${REVISION_LABEL}=${(history?.latest.number ?? 0) + 1}`];
  return { verb: 'upgrade', release: name, chart: { files: chart.files, values }, flags, installs: !deployed };
}

async function rollbackTo(context: Context, name: Service, revision: Revision | undefined): Promise<HelmCommand> {
  if (!revision) throw refusal(`Helm has dropped the revision of ${name} to return to.`, 'Abort this run.');
  await clearStorageClasses(context, name, objectsOf(await readRelease(context.kube, revision)));
  return { verb: 'rollback', release: name, flags: [String(revision.number)] };
}

/** Stops Helm early where a new pod will not start. It has then not rolled back. */
async function watchedHelm(context: Context, deployed: StoredRelease | undefined, command: HelmCommand) {
  const over = new AbortController();
  const signal = AbortSignal.any([context.signal, over.signal]);
  const watching = awaitHopelessPod(context.kube, command.release, deployed, signal).finally(() => over.abort());
  try {
    return { result: await guardedHelm({ ...context, signal }, deployed, command), stopped: false };
  } catch (error) {
    over.abort();
    const trouble = await watching;
    if (!trouble) throw error;
    return { result: { stdout: '', complaint: trouble.message, troubled: false, kept: [] }, stopped: true };
  } finally {
    over.abort();
  }
}

/** For an abort: takes a release that this run left half upgraded back to its last working revision. */
export async function restoreRelease(context: Context, { name, timeoutMs }: ReleaseArgs): Promise<StepResult> {
  const { history, base, deployed } = await settle(context, name);
  if (!history?.interrupted) return { state: 'done' };
  if (!base)
    return { state: 'done', warnings: [`${name} stays half installed. Upgrade the services again to finish it.`] };
  const result = await guardedHelm(context, deployed, { ...(await rollbackTo(context, name, base)), timeoutMs });
  if (!(await settle(context, name)).history?.interrupted) return doneAfter(result, name);
  return failedAfter(result, name, `Helm could not roll ${name} back to revision ${base.number}`);
}

async function guardedHelm(context: Context, deployed: StoredRelease | undefined, command: HelmCommand) {
  const { guard } = context.writer;
  const values = command.chart?.values ?? deployed?.config ?? {};
  await guard();
  const result = await runHelm({ ...helmContextOf(context, deployed, values), guard, marksRevisions: true }, command);
  await guard();
  return result;
}

function doneAfter({ kept }: HelmResult, name: string): StepResult {
  return { state: 'done', warnings: kept.map((path) => `${name} no longer has ${path}; pawl kept it.`) };
}

function failedAfter({ complaint = 'Helm reported no error.', troubled }: HelmResult, name: string, what: string) {
  const cause = `${what}: ${complaint}`;
  if (troubled) throw new Error(cause);
  const remedy =
    "Look at the release's pods and events. A corrected chart or a longer --helm-timeout needs a new plan.";
  return { state: 'blocked', cause, object: `Helm release ${name}`, remedy } satisfies StepResult;
}

/**
 * Clears up after any Helm of pawl's, however it ended. None can still be writing: this attempt has passed the guard,
 * which each of their writes would have to pass too.
 */
async function settle(context: Context, name: Service): Promise<Settled> {
  const { kube, writer } = context;
  const history = (await readHistories(kube)).get(name);
  const base = workingRevisionOf(name, history);
  for (const left of history?.revisions.filter((each) => isPending(each.status) && isMarked(each)) ?? []) {
    await setStatus(writer, left, 'failed', 'Interrupted; marked as failed by pawl');
  }
  if (!history || !base) return { history, base, deployed: undefined };
  const { latest, revisions } = history;
  // Helm marks the old revision and the new one in two writes, so there may be no deployed revision, or two.
  if (base.status !== 'deployed') await setStatus(writer, base, 'deployed');
  for (const stale of revisions.filter((each) => each.status === 'deployed' && each !== base)) {
    await setStatus(writer, stale, 'superseded');
  }
  const deployed = await readRelease(kube, base);
  await keepMeasurements(context, latest === base ? [deployed] : [deployed, await readRelease(kube, latest)]);
  return { history, base, deployed };
}

/** The chart owns join-config, and puts back the measurements that the cluster was created with. */
async function keepMeasurements({ writer, pinned }: Context, releases: StoredRelease[]) {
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

/** Returns a CRD that is not served yet. */
async function updateCrds({ kube, writer }: Context, { chart }: PinnedRelease) {
  const crds = await crdsOf(chart.files);
  for (const crd of crds) {
    await retryOnConflict(async () => {
      const next = await pendingCrd(kube, crd);
      if (next) await (next.metadata.resourceVersion ? writer.replace(next) : writer.create(next));
    });
  }
  return awaitEstablished(
    kube,
    crds.map(({ status: _asInTheChart, ...crd }) => crd),
  );
}
