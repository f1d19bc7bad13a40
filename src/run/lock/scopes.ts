/** What a lock covers: the management cluster with all that it manages, or one workload cluster. */
export const WHOLE_CLUSTER = 'cluster';

export function workloadScope(namespace: string, name: string): string {
  return `workload.${namespace}.${name}`;
}

/** `NAMESPACE/NAME`, unless it is the whole cluster. A namespace has no dots, though a name may. */
export function workloadOfScope(scope: string): string | undefined {
  return scope === WHOLE_CLUSTER ? undefined : scope.replace(/^workload\.([^.]+)\./, '$1/');
}

export function scopesOverlap(a: string, b: string): boolean {
  return a === b || a === WHOLE_CLUSTER || b === WHOLE_CLUSTER;
}
