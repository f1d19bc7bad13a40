/** A step says here what it waits for. A call that polls then watches that in its pause, so it asks less often and goes on sooner. */
import type { KubeClient, ListOptions, WatchEvent } from '../client.js';
import type { KubeObject, KubeType } from '../objects.js';
import { noteWake } from './look.js';

type Scope = KubeType & Pick<ListOptions, 'namespace' | 'labels'>;

/** A watch begins with the objects as they are, so `endsWait` must be false of what the step has just read. */
export function waitsForEvent<T extends KubeObject>(
  kube: KubeClient,
  { apiVersion, kind, ...options }: Scope,
  endsWait: (event: WatchEvent<T>) => boolean,
): void {
  const watch = async (signal: AbortSignal) => {
    for await (const event of await kube.withSignal(signal).watch<T>({ apiVersion, kind }, options)) {
      if (event.type === 'ERROR') break;
      if (endsWait(event)) return;
    }
    throw new Error('The watch has ended.');
  };
  noteWake(watch, { endsWait: true });
}

/** The wait lasts until each of these objects, which are of one kind and have these labels, is gone or `isOver`. */
export function waitsUntil<T extends KubeObject>(
  kube: KubeClient,
  objects: T[],
  labels: Scope['labels'],
  isOver: (now: T, seen: T) => boolean,
): void {
  const [first] = objects;
  if (!first) return;
  const { apiVersion, kind, metadata } = first;
  const isTogether = objects.every((each) => each.metadata.namespace === metadata.namespace);
  const scope = { apiVersion, kind, labels, namespace: isTogether ? metadata.namespace : undefined };
  const pending = new Map(objects.map((each) => [each.metadata.uid, each]));
  waitsForEvent<T>(kube, scope, ({ type, object }) => {
    const { uid, resourceVersion } = object.metadata;
    const seen = pending.get(uid);
    const hasChanged = seen && seen.metadata.resourceVersion !== resourceVersion;
    if (type === 'DELETED' || (hasChanged && isOver(object, seen))) pending.delete(uid);
    return pending.size === 0;
  });
}
