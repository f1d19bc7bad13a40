import type { Lab } from '../lab/lab.js';
import { conditionOf } from '../src/kube/objects.js';
import { PROVIDER_LABEL } from '../src/releases/labels.js';

const LOOK_MS = 10;

/** Watches pods as the administrator. The result gives the seconds from the first provider down until all were up again. */
export function watchOutage(lab: Lab): () => number {
  const { pods } = lab.world;
  const providersUp = () => {
    const ready = pods
      .list()
      .filter((pod) => conditionOf(pod, 'Ready')?.status === 'True' && !pod.metadata.deletionTimestamp);
    return new Set(ready.flatMap(({ metadata }) => metadata.labels?.[PROVIDER_LABEL] ?? [])).size;
  };
  const all = providersUp();
  let first: number | undefined;
  let last = 0;
  const timer = setInterval(() => {
    if (providersUp() === all) return;
    last = performance.now() + LOOK_MS;
    first ??= performance.now();
  }, LOOK_MS);
  return () => {
    clearInterval(timer);
    if (all === 0 || providersUp() !== all) throw new Error('Not every provider is up.');
    return first === undefined ? 0 : (last - first) / 1000;
  };
}
