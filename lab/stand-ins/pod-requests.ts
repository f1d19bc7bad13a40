/** What the scheduler and a kubelet send about a pod. */
import { type JsonObject, nameOf, refOf } from '../../src/kube/objects.js';
import { send } from '../../src/kube/transport.js';
import type { Pod, World } from './world.js';

const NODE_NAME = 'lab-node';

export async function bindPod(world: World, pod: Pod): Promise<void> {
  const { name } = pod.metadata;
  const binding = { kind: 'Binding', metadata: { name }, target: { kind: 'Node', name: NODE_NAME } };
  await request(world, 'POST', pod, ['pods', name, 'binding'], binding);
}

export async function reportPod(world: World, pod: Pod, status: JsonObject): Promise<void> {
  const patch = { metadata: { uid: pod.metadata.uid }, status };
  const options = { subresource: 'status', fieldManager: 'kubelet' } as const;
  world.pods.observe(await world.kube.patch<Pod>(refOf(pod), 'merge', patch, options));
}

/** Finishes a deletion, once the containers have ended. */
export async function removePod(world: World, pod: Pod): Promise<void> {
  const { name, uid } = pod.metadata;
  await request(world, 'DELETE', pod, ['pods', name], { gracePeriodSeconds: 0, preconditions: { uid } });
}

/** A token of the pod's ServiceAccount, which ends with the pod. */
export async function tokenFor(world: World, pod: Pod): Promise<string> {
  const { name, uid } = pod.metadata;
  const spec = { expirationSeconds: 86_400, boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name, uid } };
  const path = ['serviceaccounts', pod.spec.serviceAccountName ?? 'default', 'token'];
  return ((await request(world, 'POST', pod, path, { spec })) as { status: { token: string } }).status.token;
}

function request({ kube }: World, method: 'POST' | 'DELETE', pod: Pod, rest: string[], body: unknown) {
  const path = ['api', 'v1', 'namespaces', pod.metadata.namespace ?? '', ...rest];
  return send(kube.access, { method, path, body, subject: nameOf(pod) });
}
