/** A plan's garbage is megabytes of manifests, and V8 would let the heap grow by some 70 MB before it collected them. */
import { setFlagsFromString } from 'node:v8';

const HEAPS = {
  /** Beside the embedded server. */
  small: '--heap-growing-percent=10 --semi-space-growth-factor=1',
  /** A worker's: some 10 MB more, for a seventh less CPU time. */
  roomy: '--heap-growing-percent=40 --semi-space-growth-factor=1',
  /** V8's own settings, for a command that may end with its plan. That saves a fifth of its time. */
  free: '--heap-growing-percent=0 --semi-space-growth-factor=2',
};

let current: keyof typeof HEAPS = 'small';

export function keepHeap(size = current): void {
  current = size;
  setFlagsFromString(HEAPS[size]);
}
