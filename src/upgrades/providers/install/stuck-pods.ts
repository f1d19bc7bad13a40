/** A scale-down waits for every old pod, so one that will not go has to be found while the controllers still run. */

import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, command, type Remedy } from '../../../api/remedies.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { isPast } from '../../../kube/watch/look.js';
import type { Pod } from '../../../kube/workloads.js';

/** A `deletionTimestamp` is the end of the grace period. This covers the kubelet's delay, and clocks that differ. */
const SLACK_MS = 30_000;

export function isOverdue({ metadata }: Pod): boolean {
  return isPast(Date.parse(metadata.deletionTimestamp ?? '') + SLACK_MS);
}

/** Undefined for a pod that can be expected to go when it is told to. */
export function whyPodIsStuck(pod: Pod, nodes: KubeObject[] = []): Reason | undefined {
  const { deletionTimestamp: deadline, finalizers = [] } = pod.metadata;
  const object = nameOf(pod);
  if (deadline && finalizers.length > 0)
    return reason('deleting/pod-finalizer', say`${{ object }} is terminating, and held by ${{ finalizers }}.`);
  const overdue = say`${{ object }} is terminating, and should have been gone by ${{ deadline }}.`;
  if (isOverdue(pod)) return reason('deleting/pod-overdue', overdue);
  const node = nodes.find(({ metadata }) => metadata.name === pod.spec.nodeName);
  if (!node || (conditionOf(node, 'Ready')?.status ?? 'True') === 'True') return undefined;
  const text = say`${{ object }} cannot be stopped: ${{ node: nameOf(node) }} is not ready.`;
  return reason('deleting/node-not-ready', text);
}

export function howToRemove({ metadata: { name, namespace = '', finalizers } }: Pod): Remedy {
  const patch = command`kubectl patch pod ${name} -n ${namespace} --type merge -p {"metadata":{"finalizers":null}}`;
  return finalizers?.length
    ? advice`Let the controllers that own its finalizers remove them. If they are gone: ${patch}`
    : advice`Bring its Node back. If the Node is gone for good: ${command`kubectl delete pod ${name} -n ${namespace} --force`}`;
}
