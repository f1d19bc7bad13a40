import type { StepResult } from '../../../api/activities.js';
import { conditionOf, dig, groupOf, type KubeObject, nameOf } from '../../../kube/objects.js';

/** Leaves an issuer out of the gate, also in a run that is already blocked on it. */
const IGNORE_LABEL = 'pawl.dev/ignore';
const REMEDY = `Repair the issuer, or leave it out by labelling it ${IGNORE_LABEL}=true.`;

/** A verdict on an older generation says nothing about this one. */
function currentReady(issuer: KubeObject) {
  const ready = conditionOf(issuer, 'Ready');
  const { generation = 0 } = issuer.metadata;
  return (ready?.observedGeneration ?? generation) < generation ? undefined : ready;
}

export function isReady(issuer: KubeObject): boolean {
  return currentReady(issuer)?.status === 'True';
}

export function hasFailed(request: KubeObject): boolean {
  return conditionOf(request, 'Ready')?.reason === 'Failed';
}

/** A pattern is `NAME`, `NAMESPACE/NAME` or `LABEL=VALUE`. */
export function isIgnored({ metadata: { name, namespace, labels = {} } }: KubeObject, patterns: string[]): boolean {
  const names = [name, `${namespace}/${name}`, ...Object.entries(labels).map(([key, value]) => `${key}=${value}`)];
  return [...patterns, `${IGNORE_LABEL}=true`].some((pattern) => names.includes(pattern));
}

/** Judges the issuers that were ready before, given the requests that have ended since. Pure. */
export function judgeIssuers(issuers: KubeObject[], newRequests: KubeObject[]): StepResult {
  for (const issuer of issuers) {
    const object = nameOf(issuer);
    const ready = currentReady(issuer);
    if (ready?.status === 'False' && ready.reason === 'Failed') {
      const cause = `${object} was ready before, and has failed: ${ready.message}`;
      return { state: 'blocked', object, cause, remedy: REMEDY };
    }
    // A later request that was signed shows that the fault has passed.
    const byAge = (a: KubeObject, b: KubeObject) =>
      (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? '');
    const latest = newRequests
      .filter((request) => isFor(request, issuer))
      .sort(byAge)
      .at(-1);
    if (latest && hasFailed(latest)) {
      const cause = `${nameOf(latest)} has newly failed with ${object}: ${conditionOf(latest, 'Ready')?.message}`;
      return { state: 'blocked', object, cause, remedy: REMEDY };
    }
  }
  const pending = issuers.find((issuer) => !isReady(issuer));
  if (!pending) return { state: 'done' };
  const why = currentReady(pending)?.message ?? 'it has no verdict on its current generation';
  const object = nameOf(pending);
  return { state: 'waiting', on: `${object} to be ready again: ${why}`, object, remedy: REMEDY };
}

function isFor(request: KubeObject, issuer: KubeObject): boolean {
  const field = (name: string) => dig(request, 'spec', 'issuerRef', name);
  return (
    field('name') === issuer.metadata.name &&
    (field('kind') || 'Issuer') === issuer.kind &&
    (field('group') || 'cert-manager.io') === groupOf(issuer.apiVersion) &&
    (issuer.metadata.namespace ?? request.metadata.namespace) === request.metadata.namespace
  );
}
