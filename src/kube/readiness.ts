import type { KubeClient } from './client.js';
import { conditionOf, nameOf } from './objects.js';
import { POD } from './types.js';
import { type ContainerStatus, type Deployment, type Pod, replicasOf } from './workloads.js';

const CANNOT_PULL = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
/** A verdict on the image itself. Anything else, such as a rate limit, gets a few of the kubelet's retries. */
const HOPELESS_PULL = /InvalidImageName|ErrImageNeverPull|not found|manifest unknown|unauthorized|access denied/i;
const PULL_PATIENCE_MS = 90_000;
const STARTING = ['ContainerCreating', 'PodInitializing'];
const CRASHES_TOLERATED = 2;

export interface PodTrouble {
  pod: Pod;
  message: string;
  /** Waiting longer is not expected to help. */
  lasting: boolean;
}

/** What a Deployment's rollout still lacks, or undefined once it is complete. */
export function rolloutGap(deployment: Deployment): string | undefined {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = deployment.status ?? {};
  const wanted = replicasOf(deployment);
  const failure = conditionOf(deployment, 'ReplicaFailure');
  if (deployment.metadata.deletionTimestamp) return 'it is being deleted';
  if (observedGeneration < (deployment.metadata.generation ?? 0)) return 'its controller has not seen the change yet';
  if (failure?.status === 'True') return `it cannot create pods: ${failure.message}`;
  if (updatedReplicas < wanted) return `${updatedReplicas} of ${wanted} pods are up to date`;
  if (replicas > updatedReplicas) return `${replicas - updatedReplicas} old pods remain`;
  return availableReplicas < wanted ? `${availableReplicas} of ${wanted} pods are available` : undefined;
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
  if (scheduled?.status === 'False') {
    return { pod, lasting: false, message: `${nameOf(pod)} cannot be scheduled: ${scheduled.message}` };
  }
  for (const { name, image, state, lastState, restartCount = 0 } of statusesOf(pod)) {
    const { reason = '', message } = state?.waiting ?? {};
    if (!reason || STARTING.includes(reason)) continue;
    const detail = message ? `${reason}: ${message}` : reason;
    if (CANNOT_PULL.includes(reason)) {
      const ageMs = Date.now() - Date.parse(pod.metadata.creationTimestamp ?? '');
      const lasting = reason !== 'ErrImagePull' && (HOPELESS_PULL.test(detail) || ageMs > PULL_PATIENCE_MS);
      return { pod, lasting, message: `${nameOf(pod)} cannot pull ${image} (${detail})` };
    }
    if (reason === 'CrashLoopBackOff') {
      const { exitCode, message: lastWords } = lastState?.terminated ?? {};
      const lastLine = lastWords?.trim().split('\n').at(-1);
      const exit = `exit code ${exitCode ?? 'unknown'}${lastLine ? `: ${lastLine}` : ''}`;
      return {
        pod,
        lasting: restartCount > CRASHES_TOLERATED,
        message: `${nameOf(pod)} keeps crashing (${name}, ${exit})`,
      };
    }
    return { pod, lasting: false, message: `${nameOf(pod)} cannot start (${detail})` };
  }
  return undefined;
}

/** `rolloutGap` as a sentence, if there is one. */
export function rolloutFaults(deployment: Deployment): string[] {
  const gap = rolloutGap(deployment);
  return gap ? [`${nameOf(deployment)}: ${gap}.`] : [];
}
