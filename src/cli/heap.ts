import { setFlagsFromString } from 'node:v8';

/** A plan's garbage is megabytes of manifests, and V8 would let the heap grow by some 70 MB before it collected them. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=10 --semi-space-growth-factor=1');
}

/** Back to V8's own settings, for a command that ends with its plan and has no server beside it. That saves a fifth of its time. */
export function letHeapGrow(): void {
  setFlagsFromString('--heap-growing-percent=0 --semi-space-growth-factor=2');
}
