/**
 * A refusal can last until someone comes, so a run that meets one with the providers down first brings the old ones up
 * again, where that is safe. When it goes on, it repeats the steps that this took back.
 */

import type { StepResult } from '../../../api/activities.js';
import { isRejection } from '../../../kube/errors.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { CANNOT_CREATE_PODS } from '../../../kube/readiness.js';
import { CONFIG_MAP } from '../../../kube/types.js';
import { HOME, MANAGED_BY_PAWL, RUN_LABEL } from '../../../run/home.js';
import { tryDryRun } from '../dry-run/result.js';
import { converge, deleteObsolete } from '../install/converge.js';
import { changesAnything, crdsOf, type Installation, indexOf } from '../install/installation.js';
import { LiveObjects } from '../install/live.js';
import { exceedsQuota } from '../install/verify/probe-pod.js';
import { awaitRollout, readControllers } from '../install/verify/rollout.js';
import { tryPodOf } from '../install/verify/trial-pod.js';
import { type Context, finalInstallations, type HopArgs, installationsOf } from '../pinned.js';
import { obstacleToRestoring, snapshotOf } from '../plan/snapshot.js';

/** In the cluster, since whoever takes the run over must not mistake the old controllers for the new. */
const NOTE = { ...CONFIG_MAP, namespace: HOME, name: 'pawl-retreat' };
/** A quota takes a moment to notice that the old pods are gone. */
const QUOTA_PATIENCE_MS = 30_000;
const DONE: StepResult = { state: 'done' };

type HopStep = (context: Context, args: HopArgs) => Promise<StepResult>;
type Refused = { cause: string; object: string };

/** `stopping` and `restoring` go back. `repeating` goes forward again, from the step with the index `next`. */
interface Note extends Refused {
  phase: 'stopping' | 'restoring' | 'repeating';
  next?: string;
}

/** Calls that have found no note. Only this call could write one. */
const untroubled = new WeakSet<Context>();

/** `steps` are those of a hop during which the providers are down, in order, beginning with the scale-down. */
export function withRecovery<Name extends string>(steps: Record<Name, HopStep>, scaleBackUp: ScaleBackUp) {
  const order = Object.values<HopStep>(steps);
  const guarded = Object.keys(steps).map((name, index): [string, HopStep] => [
    name,
    (context, { hop }) =>
      hop === 'restore' || context.pinned.strategy === 'rolling'
        ? (order[index] as HopStep)(context, { hop })
        : new Outage(context, hop, order.slice(0, index + 1), scaleBackUp).advance(),
  ]);
  return Object.fromEntries(guarded) as Record<Name, HopStep>;
}

type ScaleBackUp = (context: Context, args: { hop: number }) => Promise<StepResult>;

export async function deleteRecoveryState({ kube, writer }: Context): Promise<void> {
  const note = await kube.get(NOTE);
  if (note) await writer.delete(note);
}

class Outage {
  constructor(
    private readonly context: Context,
    private readonly hop: number,
    /** Up to the one that the run is at. */
    private readonly steps: HopStep[],
    private readonly scaleBackUp: ScaleBackUp,
  ) {}

  async advance(): Promise<StepResult> {
    const note = await this.readNote();
    if (note && note.phase !== 'repeating') return this.goBack(note);
    const outcome = await this.refusalOr(() => this.goForward(note), installationsOf(this.context, { hop: this.hop }));
    if ('state' in outcome) return outcome;
    const { kube } = this.context;
    const before = this.releasesBefore();
    if (!this.onlyScaled && obstacleToRestoring(before, await LiveObjects.of(kube, crdsOf(before))))
      return blockedBy(outcome, '');
    return this.goBack(await this.writeNote({ ...outcome, phase: this.onlyScaled ? 'restoring' : 'stopping' }));
  }

  private get onlyScaled(): boolean {
    return this.steps.length === 1;
  }

  private run(index: number): Promise<StepResult> {
    return (this.steps[index] as HopStep)(this.context, { hop: this.hop });
  }

  private async goForward(note: Note | undefined): Promise<StepResult> {
    const last = this.steps.length - 1;
    for (let next = Number(note?.next ?? 0); note && next < last; next++) {
      const result = await this.run(next);
      if (result.state !== 'done') return result;
      await this.writeNote({ ...note, next: String(next + 1) });
    }
    if (note) await deleteRecoveryState(this.context);
    return this.run(last);
  }

  private async goBack(note: Note): Promise<StepResult> {
    const before = this.releasesBefore();
    const outcome = await this.refusalOr(async () => {
      if (this.onlyScaled) return this.scaleBackUp(this.context, { hop: this.hop });
      if (note.phase === 'stopping') {
        // A new controller may be running already. If it cannot be stopped, the old one replaces it all the same.
        const stopped = await this.run(0).catch((error: unknown) =>
          isRejection(error) ? DONE : Promise.reject(error),
        );
        if (stopped.state === 'waiting') return stopped;
        await this.writeNote({ ...note, phase: 'restoring' });
      }
      await deleteObsolete(this.context, before).catch((error: unknown) => isRejection(error) || Promise.reject(error));
      const written = await converge(this.context, before);
      if (written.state !== 'done') return written;
      return (await awaitRollout(this.context, await readControllers(this.context.kube, before))) ?? DONE;
    }, before);
    if ('on' in outcome)
      return { ...outcome, on: `${outcome.on}, to bring the providers up again after: ${note.cause}` };
    await this.writeNote({ ...note, phase: 'repeating', next: '0' });
    if ('cause' in outcome) return blockedBy(note, ` The providers could not be brought up again: ${outcome.cause}`);
    return { ...blockedBy(note, ' The providers are up again, as they were before this change.'), controllersUp: true };
  }

  /** A refused pod shows only in its Deployment's status, which may be stale, so it is asked for once more. */
  private async refusalOr(work: () => Promise<StepResult>, releases: Installation[]): Promise<StepResult | Refused> {
    const { kube } = this.context;
    try {
      const result = await work();
      if (result.state !== 'waiting' || result.code !== CANNOT_CREATE_PODS) return result;
      for (const { live } of await readControllers(kube, releases)) {
        const failure = live && conditionOf(live, 'ReplicaFailure');
        if (!live || failure?.status !== 'True') continue;
        const { refusal } = await tryDryRun(() => tryPodOf(kube, live));
        const hasLasted = Date.now() - Date.parse(String(failure.lastTransitionTime)) > QUOTA_PATIENCE_MS;
        if (refusal && (hasLasted || !exceedsQuota(refusal)))
          return { cause: `The pod of ${nameOf(live)} is refused. ${refusal}`, object: nameOf(live) };
      }
      return result;
    } catch (error) {
      if (!isRejection(error)) throw error;
      return { cause: error.message, object: error.object };
    }
  }

  /** The providers of this hop as it found them, in the form of releases whose installation undoes it. */
  private releasesBefore(): Installation[] {
    const { snapshot, hops } = this.context.pinned;
    const earlier = finalInstallations([snapshot, ...hops.slice(0, this.hop)]);
    return installationsOf(this.context, { hop: this.hop })
      .filter(changesAnything)
      .flatMap((installation) => {
        const was = earlier.find(({ name }) => name === installation.name);
        return was ? snapshotOf(was.version, [installation], indexOf(was.objects)) : [];
      });
  }

  private async readNote(): Promise<Note | undefined> {
    const { context } = this;
    if (untroubled.has(context)) return undefined;
    const note = await context.kube.get(NOTE);
    if (note?.metadata.labels?.[RUN_LABEL] === context.run) return note.data as Note;
    // It is from a run that this one has superseded.
    if (note) await context.writer.delete(note);
    untroubled.add(context);
    return undefined;
  }

  private async writeNote(note: Note): Promise<Note> {
    const { writer, run, session } = this.context;
    const { name, namespace } = NOTE;
    const metadata = { name, namespace, labels: { ...MANAGED_BY_PAWL, [RUN_LABEL]: run } };
    const data = { ...note, cause: session.redactor.text(note.cause) };
    untroubled.delete(this.context);
    await writer.upsert<KubeObject>(NOTE, () => ({ ...CONFIG_MAP, metadata, data }));
    return note;
  }
}

function blockedBy({ cause, object }: Refused, outcome: string): StepResult & { state: 'blocked' } {
  const lacksRights = /cannot \w+ resource|not currently held/.test(cause);
  const remedy = lacksRights ? "Grant pawl's user this permission." : 'Remove the cause that the API server names.';
  return { state: 'blocked', cause: cause + outcome, object, remedy };
}
