import { type RunOptions, requestOf } from './options.js';

const FNV = { offset: 0xcbf29ce484222325n, prime: 0x100000001b3n };

/** Equal for two inputs that ask the same of the same cluster, so that a repeated command finds its open run. */
export function workflowIdOf(
  type: string,
  input: Pick<RunOptions, 'cluster' | 'supersede' | 'planOnly' | 'planDigest'>,
): string {
  const { cluster, supersede, planOnly, planDigest } = input;
  const request = { ...requestOf(input), supersede, planOnly: planOnly || undefined, planDigest };
  return `pawl/${cluster}/${type}/${labelOf(JSON.stringify(request, withSortedKeys))}`;
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** FNV-1a. Workflow code has no `node:crypto`, and an id is only a label: the claim in the cluster is the lock. */
function labelOf(text: string): string {
  let hash = FNV.offset;
  for (let index = 0; index < text.length; index++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(index))) * FNV.prime);
  }
  return hash.toString(16).padStart(16, '0');
}
