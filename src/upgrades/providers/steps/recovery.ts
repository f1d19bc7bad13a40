/**
 * If the API server refuses a step while the providers are down, they could stay down until someone comes. So the run
 * first starts the old ones again, where that is safe. On resume, it repeats the steps that this undid.
 */

import type { StepResult } from '../../../api/activities.js';
import { say, type Text } from '../../../api/reasons.js';
import { isRejection, remedyForRejection, unlessRejected } from '../../../kube/errors.js';
import { conditionOf, indexOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { CANNOT_CREATE_PODS } from '../../../kube/readiness.js';
import { CONFIG_MAP } from '../../../kube/types.js';
import { isPast } from '../../../kube/watch/look.js';
import { HOME, MANAGED_BY_PAWL, RUN_LABEL } from '../../../run/home.js';
import { slot } from '../../../run/memory.js';
import { blocked } from '../../../run/step-result.js';
import { tryPodOf } from '../dry-run/controllers.js';
import { tryDryRun } from '../dry-run/result.js';
import { changesAnything, type Installation } from '../install/installation.js';
import { deleteObsolete } from '../install/prune.js';
import { exceedsQuota } from '../install/verify/probe-pod.js';
import { installAndAwait, readControllers } from '../install/verify/rollout.js';
import { type Context, finalInstallations, type HopArgs, installationsOf } from '../pinned.js';
import { obstacleToRollback, snapshotOf } from '../plan/snapshot.js';
import { scaleBackUp } from './scale.js';

/** In the cluster, since whoever takes the run over must not mistake the old controllers for the new. */
const STATE = { ...CONFIG_MAP, namespace: HOME, name: 'pawl-retreat' };
/** A quota takes a moment to notice that the old pods are gone. */
const QUOTA_PATIENCE_MS = 30_000;

type HopStep = (context: Context, args: HopArgs) => Promise<StepResult>;
type Refused = { cause: string; object: string };

/** `stopping` and `restoring` go back. `repeating` goes forward again, from the step with the index `next`. */
interface RecoveryState extends Refused {
  phase: 'stopping' | 'restoring' | 'repeating';
  next?: string;
}

/** Only this call could write the state, so its absence need not be read twice. */
const known = slot('call', () => ({ absent: false }));

/** `steps` are those of a hop during which the providers are down, in order, beginning with the scale-down. */
export function withRecovery<Name extends string>(steps: Record<Name, HopStep>) {
  const guarded = Object.entries<HopStep>(steps).map(([name, step], index): [string, HopStep] => [
    name,
    (context, { hop }) =>
      hop === 'restore' || context.pinned.strategy === 'rolling'
        ? step(context, { hop })
        : new Recovery(context, hop, Object.values<HopStep>(steps).slice(0, index + 1)).advance(),
  ]);
  return Object.fromEntries(guarded) as Record<Name, HopStep>;
}

export async function deleteRecoveryState({ kube, writer }: Context): Promise<void> {
  const saved = await kube.get(STATE);
  if (saved) await writer.delete(saved);
}

class Recovery {
  constructor(
    private readonly context: Context,
    private readonly hop: number,
    /** Up to the one that the run is at. */
    private readonly steps: HopStep[],
  ) {}

  async advance(): Promise<StepResult> {
    const saved = await this.readState();
    if (saved && saved.phase !== 'repeating') return this.goBack(saved);
    const outcome = await this.refusalOr(() => this.goForward(saved), installationsOf(this.context, { hop: this.hop }));
    if ('state' in outcome) return outcome;
    if (!this.onlyScaled && (await obstacleToRollback(this.context.kube, this.releasesBefore())))
      return blockedBy('recovery/not-safe', outcome, '');
    return this.goBack(await this.writeState({ ...outcome, phase: this.onlyScaled ? 'restoring' : 'stopping' }));
  }

  private get onlyScaled(): boolean {
    return this.steps.length === 1;
  }

  private run(index: number): Promise<StepResult> {
    return (this.steps[index] as HopStep)(this.context, { hop: this.hop });
  }

  private async goForward(saved: RecoveryState | undefined): Promise<StepResult> {
    const last = this.steps.length - 1;
    for (let next = Number(saved?.next ?? 0); saved && next < last; next++) {
      const result = await this.run(next);
      if (result.state !== 'done') return result;
      await this.writeState({ ...saved, next: String(next + 1) });
    }
    if (saved) await deleteRecoveryState(this.context);
    return this.run(last);
  }

  private async goBack(saved: RecoveryState): Promise<StepResult> {
    const before = this.releasesBefore();
    const outcome = await this.refusalOr(async () => {
      if (this.onlyScaled) return scaleBackUp(this.context, { hop: this.hop });
      if (saved.phase === 'stopping') {
        // A new controller may be running already. If it cannot be stopped, the old one replaces it all the same.
        const stopped = await unlessRejected(this.run(0));
        if (stopped?.state === 'waiting') return stopped;
        await this.writeState({ ...saved, phase: 'restoring' });
      }
      await unlessRejected(deleteObsolete(this.context, before));
      return installAndAwait(this.context, before);
    }, before);
    if ('on' in outcome) {
      const on = `${outcome.on}, to bring the providers up again after: ${saved.cause}`;
      return { ...outcome, on, facts: { ...outcome.facts, refusal: saved.cause } };
    }
    await this.writeState({ ...saved, phase: 'repeating', next: '0' });
    if ('cause' in outcome) {
      const text = say` The providers could not be brought up again: ${{ detail: outcome.cause }}`;
      return blockedBy('recovery/failed', saved, text);
    }
    const up = ' The providers are up again, as they were before this change.';
    return { ...blockedBy('recovery/providers-up', saved, up), controllersUp: true };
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
        const hasLasted = isPast(Date.parse(String(failure.lastTransitionTime)) + QUOTA_PATIENCE_MS);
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

  private async readState(): Promise<RecoveryState | undefined> {
    const { context } = this;
    if (context.memory.get(known).absent) return undefined;
    const saved = await context.kube.get(STATE);
    if (saved?.metadata.labels?.[RUN_LABEL] === context.run) return saved.data as RecoveryState;
    // It is from a run that this one has superseded.
    if (saved) await context.writer.delete(saved);
    context.memory.get(known).absent = true;
    return undefined;
  }

  private async writeState(saved: RecoveryState): Promise<RecoveryState> {
    const { writer, run, session } = this.context;
    const { name, namespace } = STATE;
    const metadata = { name, namespace, labels: { ...MANAGED_BY_PAWL, [RUN_LABEL]: run } };
    const data = { ...saved, cause: session.redactor.text(saved.cause) };
    this.context.memory.get(known).absent = false;
    await writer.upsert<KubeObject>(STATE, () => ({ ...CONFIG_MAP, metadata, data }));
    return saved;
  }
}

function blockedBy(code: string, { cause, object }: Refused, outcome: Text): StepResult & { state: 'blocked' } {
  return blocked(code, say`${{ refusal: cause }}${outcome}`, { object, remedy: remedyForRejection(cause) });
}
