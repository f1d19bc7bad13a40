/** A scale-down waits for every old pod, so one that will not go has to be found while the controllers still run. */
import type { Blockage } from '../../../api/errors.js';
import { listed } from '../../../api/reasons.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import type { Pod } from '../../../kube/workloads.js';

/** A `deletionTimestamp` is the end of the grace period. This covers the kubelet's delay, and clocks that differ. */
const SLACK_MS = 30_000;

export function isOverdue({ metadata }: Pod): boolean {
  return Date.now() > Date.parse(metadata.deletionTimestamp ?? '') + SLACK_MS;
}

/** Undefined for a pod that can be expected to go when it is told to. */
export function whyPodIsStuck(
  pod: Pod,
  nodes: KubeObject[] = [],
): (Blockage & { object: string; remedy: string }) | undefined {
  const { deletionTimestamp, finalizers = [] } = pod.metadata;
  const object = nameOf(pod);
  const stays = (why: string) => ({ cause: `${object} ${why}.`, object, remedy: howToRemove(pod) });
  if (deletionTimestamp && finalizers.length > 0) return stays(`is terminating, and held by ${listed(finalizers)}`);
  if (isOverdue(pod)) return stays(`is terminating, and should have been gone by ${deletionTimestamp}`);
  const node = nodes.find(({ metadata }) => metadata.name === pod.spec.nodeName);
  const ready = node && conditionOf(node, 'Ready');
  return ready && ready.status !== 'True' ? stays(`cannot be stopped, since ${nameOf(node)} is not ready`) : undefined;
}

export function howToRemove({ metadata: { name, namespace, finalizers } }: Pod): string {
  const pod = `pod ${name} -n ${namespace}`;
  return finalizers?.length
    ? `Have its finalizers' owners release it. If they are gone: kubectl patch ${pod} --type merge -p '{"metadata":{"finalizers":null}}'`
    : `Bring its Node back. If that is gone for good: kubectl delete ${pod} --force`;
}
