import { createHash } from 'node:crypto';
import { conditionOf, dig, type JsonObject } from '../../src/kube/objects.js';
import type { Exit } from './programs.js';
import { type Container, type Pod, timestamp } from './world.js';

export type ContainerPhase =
  | 'ContainerCreating'
  | 'PodInitializing'
  | 'ErrImagePull'
  | 'ImagePullBackOff'
  | 'CrashLoopBackOff'
  /** Running, but failing its readiness probe. */
  | 'Unready'
  | 'Running'
  | 'StartError'
  | 'Error'
  | 'Completed';

export interface PodState {
  init: ContainerPhase[];
  main: ContainerPhase[];
  restarts: number;
  /** How a container that fails has ended. */
  failure?: (container: Container) => Exit | undefined;
}

const UNPULLED: ContainerPhase[] = ['ContainerCreating', 'PodInitializing', 'ErrImagePull', 'ImagePullBackOff'];

/** The `status` that a kubelet reports for a pod whose containers are in this state. */
export function podStatusOf(pod: Pod, { init, main, restarts, failure }: PodState): JsonObject {
  const statusesOf = (containers: Container[], phases: ContainerPhase[]) =>
    containers.map((container, index) =>
      containerStatusOf(container, phases[index] ?? 'ContainerCreating', restarts, failure?.(container)),
    );
  const condition = (type: string, holds: boolean, reason: string) => {
    const status = holds ? 'True' : 'False';
    const previous = conditionOf(pod, type);
    const lastTransitionTime = previous?.status === status ? previous.lastTransitionTime : timestamp();
    return { type, status, lastTransitionTime, ...(!holds && { reason }) };
  };
  const ready = main.every((phase) => phase === 'Running');
  const initialized = init.every((phase) => phase === 'Completed');
  return {
    phase: phaseOf(pod, init, main),
    startTime: pod.metadata.creationTimestamp,
    conditions: [
      condition('Initialized', initialized, 'ContainersNotInitialized'),
      condition('Ready', ready, 'ContainersNotReady'),
      condition('ContainersReady', ready, 'ContainersNotReady'),
      condition('PodScheduled', true, ''),
    ],
    containerStatuses: statusesOf(pod.spec.containers, main),
    ...(pod.spec.initContainers && { initContainerStatuses: statusesOf(pod.spec.initContainers, init) }),
  };
}

function phaseOf(pod: Pod, init: ContainerPhase[], main: ContainerPhase[]): string {
  const failed = (phase: ContainerPhase) => phase === 'StartError' || phase === 'Error';
  if (init.some(failed)) return 'Failed';
  if (main.some((phase) => UNPULLED.includes(phase))) return 'Pending';
  if (pod.spec.restartPolicy === 'Always' || main.includes('CrashLoopBackOff')) return 'Running';
  return main.some(failed) ? 'Failed' : 'Succeeded';
}

function containerStatusOf(
  container: Container,
  phase: ContainerPhase,
  restarts: number,
  exit: Exit = { exitCode: 1, output: '' },
): JsonObject {
  const { name, image } = container;
  const digest = createHash('sha256').update(image).digest('hex');
  return {
    name,
    image,
    imageID: UNPULLED.includes(phase) ? '' : `${image.replace(/(:[^/:@]+)?(@.*)?$/, '')}@sha256:${digest}`,
    ready: phase === 'Running',
    started: phase === 'Running' || phase === 'Unready',
    restartCount: UNPULLED.includes(phase) ? 0 : restarts,
    state: stateOf(container, phase, exit),
    lastState: phase === 'CrashLoopBackOff' ? stateOf(container, 'Error', exit) : {},
  };
}

/** The last 80 lines or 2,048 bytes of a failed container's log, where it asks for that. */
function terminationMessageOf(container: Container, log: string): string | undefined {
  if (dig(container, 'terminationMessagePolicy') !== 'FallbackToLogsOnError') return undefined;
  return Buffer.from(
    log
      .split(/(?<=\n)/)
      .slice(-80)
      .join(''),
  )
    .subarray(-2048)
    .toString();
}

function stateOf(container: Container, reason: ContainerPhase, { exitCode, output }: Exit): JsonObject {
  const { name, image, command } = container;
  const times = { startedAt: timestamp(), finishedAt: timestamp() };
  const notFound = `failed to pull and unpack image "${image}": not found`;
  switch (reason) {
    case 'Unready':
    case 'Running':
      return { running: { startedAt: timestamp() } };
    case 'Completed':
      return { terminated: { reason, exitCode: 0, ...times } };
    case 'Error':
      return { terminated: { reason, exitCode, message: terminationMessageOf(container, output), ...times } };
    case 'StartError': {
      const message = `unable to start container process: exec: "${command?.[0]}": no such file or directory`;
      return { terminated: { reason, exitCode: 128, message, ...times } };
    }
    case 'ErrImagePull':
      return { waiting: { reason, message: notFound } };
    case 'ImagePullBackOff':
      return { waiting: { reason, message: `Back-off pulling image "${image}": ErrImagePull: ${notFound}` } };
    case 'CrashLoopBackOff':
      return { waiting: { reason, message: `back-off restarting failed container=${name}` } };
    default:
      return { waiting: { reason } };
  }
}
