import { type Reason, reason, type Sentence, say } from '../api/reasons.js';
import type { KubeClient } from './client.js';
import { conditionOf, nameOf } from './objects.js';
import { POD } from './types.js';
import { isPast } from './watch/look.js';
import { type ContainerStatus, type Deployment, type Pod, replicasOf } from './workloads.js';

const CANNOT_PULL = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
/** A verdict on the image itself. Anything else, such as a rate limit, gets a few of the kubelet's retries. */
const HOPELESS_PULL = /InvalidImageName|ErrImageNeverPull|not found|manifest unknown|unauthorized|access denied/i;
const PULL_PATIENCE_MS = 90_000;
const STARTING = ['ContainerCreating', 'PodInitializing'];
const CRASHES_TOLERATED = 2;

export const CANNOT_CREATE_PODS = 'rollout/cannot-create-pods';

export interface PodTrouble extends Reason {
  pod: Pod;
  /** Waiting longer is not expected to help. */
  lasting: boolean;
}

/** What a Deployment's rollout still lacks, or undefined once it is complete. */
export function rolloutGap(deployment: Deployment): Reason | undefined {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = deployment.status ?? {};
  const wanted = replicasOf(deployment);
  const failure = conditionOf(deployment, 'ReplicaFailure');
  if (deployment.metadata.deletionTimestamp) return reason('rollout/deleting', 'it is being deleted');
  if (observedGeneration < (deployment.metadata.generation ?? 0))
    return reason('rollout/not-observed', 'its controller has not seen the change yet');
  if (failure?.status === 'True')
    return reason(CANNOT_CREATE_PODS, say`it cannot create pods: ${{ detail: failure.message }}`);
  if (updatedReplicas < wanted)
    return reason('rollout/not-updated', say`${{ count: updatedReplicas }} of ${{ wanted }} pods are up to date`);
  if (replicas > updatedReplicas)
    return reason('rollout/old-pods', say`${{ count: replicas - updatedReplicas }} old pods remain`);
  if (availableReplicas >= wanted) return undefined;
  return reason('rollout/not-available', say`${{ count: availableReplicas }} of ${{ wanted }} pods are available`);
}

export function podSelectorOf({ metadata, spec }: Deployment) {
  return { namespace: metadata.namespace, labels: spec.selector.matchLabels ?? spec.template.metadata?.labels };
}

/** Its pods that run or may still run, terminating ones included, which a Deployment's status leaves out. */
export async function podsOf(kube: KubeClient, deployment: Deployment): Promise<Pod[]> {
  const pods = await kube.list<Pod>(POD, podSelectorOf(deployment));
  return pods.filter(({ status }) => status?.phase !== 'Failed' && status?.phase !== 'Succeeded');
}

export function statusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function troubleOf(pod: Pod): PodTrouble | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled');
  const trouble = (code: string, what: Sentence, lasting = false) => ({
    ...reason(code, say`${{ object: nameOf(pod) }} ${what}`),
    pod,
    lasting,
  });
  if (scheduled?.status === 'False')
    return trouble('pod/unschedulable', say`cannot be scheduled: ${{ detail: scheduled.message }}`);
  for (const { name, image, state, lastState, restartCount = 0 } of statusesOf(pod)) {
    const { reason: why, message } = state?.waiting ?? {};
    if (!why || STARTING.includes(why)) continue;
    const detail = message ? `${why}: ${message}` : why;
    if (CANNOT_PULL.includes(why)) {
      const patientUntil = Date.parse(pod.metadata.creationTimestamp ?? '') + PULL_PATIENCE_MS;
      const lasting = why !== 'ErrImagePull' && (HOPELESS_PULL.test(detail) || isPast(patientUntil));
      return trouble('pod/cannot-pull', say`cannot pull ${{ image }} (${{ detail }})`, lasting);
    }
    if (why !== 'CrashLoopBackOff') return trouble('pod/cannot-start', say`cannot start (${{ detail }})`);
    const { exitCode = 'unknown', message: output } = lastState?.terminated ?? {};
    const lastLine = output?.trim().split('\n').at(-1);
    const exit = say`exit code ${{ exitCode }}${lastLine ? `: ${lastLine}` : ''}`;
    const lasting = restartCount > CRASHES_TOLERATED;
    return trouble('pod/crashing', say`keeps crashing (${{ container: name }}, ${exit})`, lasting);
  }
  return undefined;
}

/** `rolloutGap` as a sentence, if there is one. */
export function rolloutFaults(deployment: Deployment): string[] {
  const gap = rolloutGap(deployment);
  return gap ? [`${nameOf(deployment)}: ${gap.message}.`] : [];
}
