import { dig } from '../../src/kube/objects.js';
import { ignoreGone, type Reconciler, settleAll } from '../reconciler.js';
import { bindPod, removePod, reportPod } from './pod-requests.js';
import { type ContainerPhase, type PodState, podStatusOf } from './pod-status.js';
import { Programs } from './programs.js';
import { watchedSet } from './switches.js';
import type { Container, Pod, World } from './world.js';

interface Progress {
  bound?: boolean;
  mountedAt?: number;
  pullFailedAt?: number | undefined;
  nextRestartAt?: number;
  restarts: number;
  stoppingAt?: number;
  /** The state last written. */
  reported?: string;
}

const PULL_BACKOFF_MS = 1_000;
const FIRST_RESTART_MS = 200;

/** Stands in for the scheduler and the kubelet. It runs nothing, and reports what they would. */
export class Kubelet {
  readonly programs = new Programs();
  /** Images, written as in the pod, that cannot be pulled. */
  readonly unpullable = watchedSet<string>(() => this.reconciler.trigger());
  /** Images whose containers exit as soon as they start. */
  readonly crashing = watchedSet<string>(() => this.reconciler.trigger());
  /** UIDs of pods that stay after their containers have ended, as with a volume that does not unmount. */
  readonly lingering = watchedSet<string | undefined>(() => this.reconciler.trigger());
  /** What the containers of an image write to their log. */
  readonly logs = new Map<string, string>();
  private readonly progress = new Map<string | undefined, Progress>();
  private readonly reconciler: Reconciler;

  constructor(
    private readonly world: World,
    public podStartMs: number,
    public podStopMs: number,
  ) {
    world.pods.onChange((pod, deleted) => deleted && this.progress.delete(pod.metadata.uid));
    this.reconciler = world.reconcile([world.pods, world.secrets], () =>
      settleAll(world.pods.list().map((pod) => this.sync(pod).catch(ignoreGone))),
    );
  }

  private async sync(pod: Pod): Promise<void> {
    const progress = this.progress.get(pod.metadata.uid) ?? { restarts: 0 };
    this.progress.set(pod.metadata.uid, progress);
    if (pod.metadata.deletionTimestamp) return this.terminate(pod, progress);
    if (pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed') return;
    if (pod.spec.nodeName) return this.report(pod, progress, this.stateOf(pod, progress));
    if (progress.bound) return;
    await bindPod(this.world, pod);
    progress.bound = true;
  }

  private stateOf(pod: Pod, progress: Progress): PodState {
    const { containers, initContainers = [], volumes = [] } = pod.spec;
    const mountable = volumes.every(
      ({ secret }) => !secret || secret.optional || this.world.secrets.get(secret.secretName, pod.metadata.namespace),
    );
    if (mountable) progress.mountedAt ??= Date.now();
    if (progress.mountedAt === undefined || !this.reached(progress.mountedAt + this.podStartMs)) {
      return uniformState(pod, 'ContainerCreating', 0);
    }
    const all = [...initContainers, ...containers];
    const pullFails = all.some(({ image }) => this.unpullable.has(image));
    progress.pullFailedAt = pullFails ? (progress.pullFailedAt ?? Date.now()) : undefined;
    const init = initContainers.map((container) => this.failureOf(container, pod, progress) ?? 'Completed');
    const main = containers.map((container) => {
      if (init.some((phase) => phase !== 'Completed')) return 'PodInitializing';
      return this.failureOf(container, pod, progress) ?? healthyPhaseOf(container, pod);
    });
    if ([...init, ...main].includes('CrashLoopBackOff') && this.reached(progress.nextRestartAt ?? 0)) {
      progress.nextRestartAt = Date.now() + FIRST_RESTART_MS * 2 ** progress.restarts++;
      this.reconciler.triggerAt(progress.nextRestartAt);
    }
    return { init, main, restarts: progress.restarts };
  }

  private failureOf(container: Container, pod: Pod, progress: Progress): ContainerPhase | undefined {
    const { image } = container;
    if (this.unpullable.has(image)) {
      return this.reached((progress.pullFailedAt ?? 0) + PULL_BACKOFF_MS) ? 'ImagePullBackOff' : 'ErrImagePull';
    }
    const exit = this.programs.exitOf(container);
    if (exit?.exitCode === 0) return 'Completed';
    if (!exit && !this.crashing.has(image)) return undefined;
    return pod.spec.restartPolicy === 'Never' ? 'Error' : 'CrashLoopBackOff';
  }

  private async terminate(pod: Pod, progress: Progress): Promise<void> {
    // Only a finalizer holds it now.
    if (dig(pod.metadata, 'deletionGracePeriodSeconds') === 0) return;
    progress.stoppingAt ??= Date.now();
    if (!this.reached(progress.stoppingAt + this.podStopMs)) return;
    if (pod.status?.phase === 'Running') {
      await this.report(pod, progress, uniformState(pod, 'Completed', progress.restarts));
    }
    if (!this.lingering.has(pod.metadata.uid)) await removePod(this.world, pod);
  }

  private async report(pod: Pod, progress: Progress, state: PodState): Promise<void> {
    const summary = JSON.stringify([state, pod.spec.containers.map(({ image }) => image)]);
    if (progress.reported === summary) return;
    const failure = (container: Container) =>
      this.programs.exitOf(container) ?? { exitCode: 1, output: this.logs.get(container.image) ?? '' };
    await reportPod(this.world, pod, podStatusOf(pod, { ...state, failure }));
    progress.reported = summary;
  }

  /** Whether the time has come; if not, another pass runs when it does. */
  private reached(time: number): boolean {
    if (Date.now() >= time) return true;
    this.reconciler.triggerAt(time);
    return false;
  }
}

/** No image has files here, so a pod that runs once finds no command of its own choosing. */
function healthyPhaseOf({ command }: Container, pod: Pod): ContainerPhase {
  if (pod.spec.restartPolicy === 'Always') return 'Running';
  return command && pod.spec.restartPolicy === 'Never' ? 'StartError' : 'Completed';
}

function uniformState({ spec }: Pod, phase: ContainerPhase, restarts: number): PodState {
  return { init: (spec.initContainers ?? []).map(() => phase), main: spec.containers.map(() => phase), restarts };
}
