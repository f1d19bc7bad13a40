import type { Kind } from './kind.js';

/** Every kind of upgrade, in the order of `pawl --help`. */
export const KINDS: Kind[] = await Promise.all([
  import('./providers/index.js'),
  import('./workload/index.js'),
  import('./constellation/index.js'),
]);

/** Undefined for a fleet, and for a run that a newer pawl started. */
export function kindOf(type: string): Kind | undefined {
  return KINDS.find(({ runTypes }) => runTypes.includes(type));
}
