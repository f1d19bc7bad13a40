/** The steps that change a Helm release. */

import type { StepResult } from '../../../api/activities.js';
import { permanent, refusal } from '../../../api/errors.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import { awaitEstablished } from '../../../kube/crds.js';
import { type JsonObject, nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { blocked, DONE, done, waiting } from '../../../run/step-result.js';
import { crdsOf } from '../helm/chart.js';
import { pendingCrd } from '../helm/crds.js';
import { type HelmCommand, type HelmContext, type HelmResult, runHelm } from '../helm/helm.js';
import {
  baseOf,
  type History,
  isMarked,
  isPending,
  objectsOf,
  REVISION_LABEL,
  type Revision,
  readHistories,
  readRelease,
  type StoredRelease,
  setStatus,
  workingRevisionOf,
} from '../helm/history.js';
import { awaitFailingPod } from '../helm/pod-watch.js';
import { readCarriedValues } from '../helm/user-values.js';
import { valuesRedactor } from '../helm/values.js';
import type { Service } from '../input.js';
import type { Context, PinnedRelease } from '../pinned.js';
import { sameVersion } from '../versions.js';
import { keepMeasurements } from './measurements.js';
import { afterHelm, beforeHelm, clearStorageClasses } from './ownership.js';

const PLAN_AGAIN = 'Abort this run and plan again.';

export interface ReleaseArgs {
  name: Service;
  timeoutMs: number;
}

interface ReleaseState {
  history: History | undefined;
  /** Both are absent where no revision has worked yet. */
  base: Revision | undefined;
  deployed: StoredRelease | undefined;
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
  if (!release) throw permanent('helm/no-chart', say`The saved plan has no chart for ${{ release: name }}.`);
  const { chart, from } = release;
  const versionOf = ({ deployed }: ReleaseState) => deployed?.chart.metadata.version;
  const isAt = (settled: ReleaseState, version = '') => sameVersion(versionOf(settled) ?? '', version);
  const isThere = (settled: ReleaseState) => !settled.history?.interrupted && isAt(settled, chart.version);

  const before = await recoverRelease(context, name);
  if (from !== undefined) baseOf(name, before.history);
  if (before.deployed && !isAt(before, from) && !isAt(before, chart.version)) {
    const text = say`Someone else has moved ${{ release: name }} from ${{ from: from ?? 'nothing' }} to ${{ found: versionOf(before) }} since the plan was made.`;
    return blocked('helm/release-changed', text, { object: `Helm release ${name}`, remedy: PLAN_AGAIN });
  }
  const unserved = await updateCrds(context, release);
  if (unserved) return waiting('helm/crd-not-established', say`${{ object: nameOf(unserved) }} to be established`);
  if (isThere(before)) return afterHelm(context, release).then(() => DONE);

  const command = { ...(await commandOf(context, release, before)), timeoutMs };
  await beforeHelm(context, release);
  const { result, stopped } = await watchedHelm(context, before.deployed, command);
  // Helm itself undoes neither a rollback that fails, nor the change of a StorageClass.
  const undoes = stopped || (result.complaint && (release.backTo || release.handover?.storageClasses.length));
  if (undoes) await restoreRelease(context, { name, timeoutMs });
  const after = await recoverRelease(context, name);
  if (isThere(after) && !(result.complaint && sameVersion(from ?? '', chart.version))) {
    await afterHelm(context, release);
    return doneAfter(result, name);
  }
  const half = `is half ${after.deployed ? 'upgraded' : 'installed'}`;
  const state = after.history?.interrupted ? half : `is at ${versionOf(after) ?? 'nothing'}`;
  const verb = release.backTo ? 'roll back' : 'upgrade';
  const what = say`Helm could not ${verb} ${{ release: name }} to ${{ version: chart.version }}, and the release ${{ state }}`;
  return failedAfter(result, name, reason('helm/change-failed', what));
}

async function commandOf(
  context: Context,
  release: PinnedRelease,
  { history, deployed }: ReleaseState,
): Promise<HelmCommand> {
  const { name, backTo, chart } = release;
  const earlier = history?.revisions.find(({ number }) => number === backTo);
  if (backTo) return rollbackTo(context, name, earlier);
  const { values, contested, untraced } = await readCarriedValues(context.kube, release, history);
  const lost = [...contested, ...untraced].filter((key) => !release.givesUp?.includes(key));
  if (lost.length > 0) {
    const message = say`The upgrade would replace values of ${{ release: name }} that were set by hand after the plan was made: ${{ keys: lost.join(', ') }}.`;
    throw refusal('constellation/values-changed', message, PLAN_AGAIN);
  }
  const flags = ['--reset-values', `--labels=${REVISION_LABEL}=${(history?.latest.number ?? 0) + 1}`];
  return { verb: 'upgrade', release: name, chart: { files: chart.files, values }, flags, installs: !deployed };
}

async function rollbackTo(context: Context, name: Service, revision: Revision | undefined): Promise<HelmCommand> {
  if (!revision)
    throw refusal(
      'constellation/revision-dropped',
      say`Helm has dropped the revision of ${{ release: name }} to return to.`,
      'Abort this run.',
    );
  await clearStorageClasses(context, name, objectsOf(await readRelease(context.kube, revision)));
  return { verb: 'rollback', release: name, flags: [String(revision.number)] };
}

/** Stops Helm early where a new pod will not start. It has then not rolled back. */
async function watchedHelm(context: Context, deployed: StoredRelease | undefined, command: HelmCommand) {
  const over = new AbortController();
  const signal = AbortSignal.any([context.signal, over.signal]);
  const watching = awaitFailingPod(context.kube, command.release, deployed, signal).finally(() => over.abort());
  try {
    return { result: await guardedHelm({ ...context, signal }, deployed, command), stopped: false };
  } catch (error) {
    over.abort();
    const trouble = await watching;
    if (!trouble) throw error;
    return { result: { stdout: '', complaint: trouble.message, transient: false, kept: [] }, stopped: true };
  } finally {
    over.abort();
  }
}

/** For an abort: takes a release that this run left half upgraded back to its last working revision. */
export async function restoreRelease(context: Context, { name, timeoutMs }: ReleaseArgs): Promise<StepResult> {
  const { history, base, deployed } = await recoverRelease(context, name);
  if (!history?.interrupted) return DONE;
  if (!base) {
    const text = say`${{ release: name }} stays half installed. Upgrade the services again to finish it.`;
    return done([reason('helm/half-installed', text)]);
  }
  const result = await guardedHelm(context, deployed, { ...(await rollbackTo(context, name, base)), timeoutMs });
  if (!(await recoverRelease(context, name)).history?.interrupted) return doneAfter(result, name);
  const what = say`Helm could not roll ${{ release: name }} back to revision ${{ revision: base.number }}`;
  return failedAfter(result, name, reason('helm/restore-failed', what));
}

async function guardedHelm(context: Context, deployed: StoredRelease | undefined, command: HelmCommand) {
  const { guard } = context.writer;
  const values = command.chart?.values ?? deployed?.config ?? {};
  await guard();
  const result = await runHelm({ ...helmContextOf(context, deployed, values), guard, marksRevisions: true }, command);
  await guard();
  return result;
}

function doneAfter({ kept }: HelmResult, release: string): StepResult {
  return done(kept.map((path) => reason('helm/kept', say`${{ release }} no longer has ${{ path }}; pawl kept it.`)));
}

function failedAfter({ complaint = 'Helm reported no error.', transient }: HelmResult, name: string, what: Reason) {
  const text = say`${what}: ${{ error: complaint }}`;
  if (transient) throw new Error(text.message);
  const remedy = advice`Look at the release's pods and events. A corrected chart or a longer ${option('helmTimeout')} needs a new plan.`;
  return blocked(what.code, text, { object: `Helm release ${name}`, remedy });
}

/**
 * Clears up after any Helm of pawl's, however it ended. None can still be writing: this attempt has passed the guard,
 * which each of their writes would have to pass too.
 */
async function recoverRelease(context: Context, name: Service): Promise<ReleaseState> {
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
