/** The steps that change a Helm release. */

import { PermanentError } from '../../../api/errors.js';
import type { StepResult } from '../../../api/frame.js';
import type { KubeClient } from '../../../kube/client.js';
import { awaitEstablished } from '../../../kube/crds.js';
import { type JsonObject, type KubeObject, nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { type ConfigMap, hasMeasurements, JOIN_CONFIG, JOIN_KEYS, withKeys } from '../cluster/join-config.js';
import { crdsOf, objectsIn } from '../helm/chart.js';
import { isJoinConfig } from '../helm/chart-guard.js';
import { pendingCrd } from '../helm/crds.js';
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
} from '../helm/history.js';
import { awaitHopelessPod } from '../helm/pod-watch.js';
import { mergeValues, valuesRedactor } from '../helm/values.js';
import type { Service } from '../input.js';
import type { Context, Pinned, PinnedRelease } from '../pinned.js';
import { sameVersion } from '../versions.js';

export interface ReleaseArgs {
  name: Service;
  timeoutMs: number;
}

interface Settled {
  history: History;
  base: Revision;
  deployed: StoredRelease;
}

export function objectsOf({ manifest = '', hooks }: StoredRelease): KubeObject[] {
  return [manifest, ...(hooks ?? []).map((hook) => hook.manifest)].flatMap((text) =>
    objectsIn(text, 'a Helm manifest'),
  );
}

export function helmContextOf(
  { kube, session, signal }: Pick<Context, 'kube' | 'session' | 'signal'>,
  deployed: StoredRelease,
  values: JsonObject,
): HelmContext {
  const redact = (text: string) => session.redactor.text(valuesRedactor(values, objectsOf(deployed)).text(text));
  return { access: kube.access, signal, redact };
}

export async function upgradeRelease(context: Context, { name, timeoutMs }: ReleaseArgs): Promise<StepResult> {
  const release = context.pinned.releases.find((each) => each.name === name);
  if (!release) throw new PermanentError(`The pinned plan has no chart for ${name}.`);
  const { chart, from } = release;
  const isThere = ({ history, deployed }: Settled) =>
    !history.interrupted && sameVersion(deployed.chart.metadata.version, chart.version);

  const before = await settle(context, name);
  const { version } = before.deployed.chart.metadata;
  if (!sameVersion(version, from) && !sameVersion(version, chart.version)) {
    const cause = `Someone else has moved ${name} from ${from} to ${version} since the plan was made.`;
    return { state: 'blocked', cause, object: `Helm release ${name}`, remedy: 'Abort this run and plan again.' };
  }
  const unserved = await updateCrds(context, release);
  if (unserved) return { state: 'waiting', on: `${nameOf(unserved)} to be established` };
  if (isThere(before)) return { state: 'done' };

  const { files } = chart;
  const values = mergeValues(before.deployed.config ?? {}, release.values);
  const flags = ['--reset-values', `--labels=${REVISION_LABEL}=${before.history.latest.number + 1}`];
  const command: HelmCommand = { verb: 'upgrade', release: name, chart: { files, values }, flags, timeoutMs };
  const { result, stopped } = await watchedHelm(context, before.deployed, command);
  if (stopped) await restoreRelease(context, { name, timeoutMs });
  const after = await settle(context, name);
  if (isThere(after) && !(result.complaint && sameVersion(from, chart.version))) return doneAfter(result, name);
  const state = after.history.interrupted ? 'is half upgraded' : `is at ${after.deployed.chart.metadata.version}`;
  return failedAfter(result, name, `Helm could not upgrade ${name} to ${chart.version}, and the release ${state}`);
}

/** Stops Helm early where a new pod will not start. It has then not rolled back. */
async function watchedHelm(context: Context, deployed: StoredRelease, command: HelmCommand) {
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
  if (!history.interrupted) return { state: 'done' };
  const command: HelmCommand = { verb: 'rollback', release: name, flags: [String(base.number)], timeoutMs };
  const result = await guardedHelm(context, deployed, command);
  if (!(await settle(context, name)).history.interrupted) return doneAfter(result, name);
  return failedAfter(result, name, `Helm could not roll ${name} back to revision ${base.number}`);
}

async function guardedHelm(context: Context, deployed: StoredRelease, command: HelmCommand) {
  const { guard } = context.writer;
  const values = command.chart?.values ?? deployed.config ?? {};
  await guard();
  const result = await runHelm({ ...helmContextOf(context, deployed, values), guard }, command);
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
  const base = baseOf(name, history);
  const { latest, revisions } = history as History;
  for (const left of revisions.filter((each) => isPending(each.status) && (each === latest || isMarked(each)))) {
    await setStatus(writer, left, 'failed', 'Interrupted; marked as failed by pawl');
  }
  // Helm marks the old revision and the new one in two writes, so there may be no deployed revision, or two.
  if (base.status !== 'deployed') await setStatus(writer, base, 'deployed');
  for (const stale of revisions.filter((each) => each.status === 'deployed' && each !== base)) {
    await setStatus(writer, stale, 'superseded');
  }
  const deployed = await readRelease(kube, base);
  await keepMeasurements(context, latest === base ? [deployed] : [deployed, await readRelease(kube, latest)]);
  return { history: history as History, base, deployed };
}

/** The chart owns join-config, and puts back the measurements that the cluster was created with. */
async function keepMeasurements({ writer, pinned }: Context, releases: StoredRelease[]) {
  const rendered = joinConfigsOf(releases);
  if (rendered.length === 0) return;
  const kept = { [JOIN_KEYS[pinned.era].live]: pinned.before.join.text };
  await writer.update<ConfigMap>(JOIN_CONFIG, (live) =>
    isReset(live, rendered, pinned) ? withKeys(live, kept) : undefined,
  );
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
    if (isReset(live, joinConfigsOf([await readRelease(kube, latest)]), pinned)) return name;
  }
  return undefined;
}

function joinConfigsOf(releases: StoredRelease[]): ConfigMap[] {
  return releases.flatMap(objectsOf).filter(isJoinConfig);
}

function isReset(live: ConfigMap, rendered: ConfigMap[], { era, before }: Pinned): boolean {
  const key = JOIN_KEYS[era].live;
  return (
    rendered.some(({ data }) => data?.[key] === live.data?.[key]) &&
    !hasMeasurements(live, era, before.join.measurements)
  );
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
