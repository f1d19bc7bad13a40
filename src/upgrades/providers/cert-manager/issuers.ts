/** Checks that the issuers that were ready before cert-manager changed are ready after it. */

import type { StepResult } from '../../../api/activities.js';
import { reason, say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { getCrd, typeOf } from '../../../kube/crds.js';
import { conditionOf, groupOf, type KubeObject, keyOf, nameOf } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { blocked, DONE, done, waiting } from '../../../run/step-result.js';
import { load, store } from '../../../run/store.js';
import type { Context } from '../pinned.js';

const STORED_AS = 'issuers';
const REQUEST = { apiVersion: 'cert-manager.io/v1', kind: 'CertificateRequest' };

type CertificateRequest = KubeObject & { spec?: { issuerRef?: { name?: string; kind?: string; group?: string } } };

interface IssuersBefore {
  ready: string[];
  /** UIDs of the CertificateRequests that had already ended. */
  ended: string[];
}

/** Keeps in the cluster which issuers are ready before cert-manager changes. A retry keeps the first list. */
export async function noteIssuers({ kube, writer, run }: Context): Promise<StepResult> {
  const [issuers, requests] = await Promise.all([listIssuers(kube), endedRequests(kube)]);
  const before: IssuersBefore = {
    ready: issuers.filter(isReady).map(keyOf),
    ended: requests.map(({ metadata }) => metadata.uid ?? ''),
  };
  await store(kube, writer, run, STORED_AS, before);
  return DONE;
}

export async function gateIssuers({ kube, run, pinned }: Context): Promise<StepResult> {
  const [before, issuers, requests] = await Promise.all([
    load<IssuersBefore>(kube, run, STORED_AS),
    listIssuers(kube),
    endedRequests(kube),
  ]);
  if (!before) {
    const text = 'The issuers were not checked, because the list of those that were ready was deleted.';
    return done([reason('issuers/not-checked', text)]);
  }
  const [ready, ended] = [new Set(before.ready), new Set(before.ended)];
  return judgeIssuers(
    issuers.filter((issuer) => ready.has(keyOf(issuer)) && !isIgnored(issuer, pinned.ignoreIssuers)),
    requests.filter(({ metadata }) => !ended.has(metadata.uid ?? '')),
  );
}

/** The CRDs of cert-manager's own kinds and of every external one, which by convention are all named `…Issuer`. */
export async function issuerCrdNames(kube: KubeClient): Promise<string[]> {
  const names = (await kube.list(CRD, { metadataOnly: true })).map(({ metadata }) => metadata.name);
  return names.filter((name) => /^[^.]*issuers\./.test(name));
}

async function listIssuers(kube: KubeClient): Promise<KubeObject[]> {
  const lists = await concurrently(await issuerCrdNames(kube), async (name) => {
    const crd = await getCrd(kube, name);
    return crd ? kube.list(typeOf(crd)) : [];
  });
  return lists.flat();
}

async function endedRequests(kube: KubeClient): Promise<KubeObject[]> {
  const ended: KubeObject[] = [];
  for await (const request of kube.each(REQUEST)) {
    if (hasFailed(request) || conditionOf(request, 'Ready')?.status === 'True') ended.push(request);
  }
  return ended;
}

/** Leaves an issuer out of the check, also in a run that is already blocked on it. */
const IGNORE_LABEL = 'pawl.dev/ignore';
const REMEDY = `Repair the issuer, or leave it out by labelling it ${IGNORE_LABEL}=true.`;

/** A condition of an older generation says nothing about this one. */
function currentReady(issuer: KubeObject) {
  const ready = conditionOf(issuer, 'Ready');
  const { generation = 0 } = issuer.metadata;
  return (ready?.observedGeneration ?? generation) < generation ? undefined : ready;
}

function isReady(issuer: KubeObject): boolean {
  return currentReady(issuer)?.status === 'True';
}

function hasFailed(request: KubeObject): boolean {
  return conditionOf(request, 'Ready')?.reason === 'Failed';
}

/** A pattern is `NAME`, `NAMESPACE/NAME` or `LABEL=VALUE`. */
function isIgnored({ metadata: { name, namespace, labels = {} } }: KubeObject, patterns: string[]): boolean {
  const names = [name, `${namespace}/${name}`, ...Object.entries(labels).map(([key, value]) => `${key}=${value}`)];
  return [...patterns, `${IGNORE_LABEL}=true`].some((pattern) => names.includes(pattern));
}

/** Judges the issuers that were ready before, given the requests that have ended since. Pure. */
export function judgeIssuers(issuers: KubeObject[], newRequests: KubeObject[]): StepResult {
  for (const issuer of issuers) {
    const object = nameOf(issuer);
    const ready = currentReady(issuer);
    if (ready?.status === 'False' && ready.reason === 'Failed') {
      const text = say`${{ object }} was ready before, and has failed: ${{ detail: ready.message }}`;
      return blocked('issuers/failed', text, { object, remedy: REMEDY });
    }
    // A later request that was signed shows that the fault has passed.
    const bornAt = ({ metadata }: KubeObject) => metadata.creationTimestamp ?? '';
    const own = newRequests.filter((request) => isFor(request, issuer));
    const latest = own.sort((a, b) => bornAt(a).localeCompare(bornAt(b))).at(-1);
    if (latest && hasFailed(latest)) {
      const detail = conditionOf(latest, 'Ready')?.message;
      const text = say`${{ request: nameOf(latest) }} has newly failed with ${{ object }}: ${{ detail }}`;
      return blocked('issuers/request-failed', text, { object, remedy: REMEDY });
    }
  }
  const pending = issuers.find((issuer) => !isReady(issuer));
  if (!pending) return DONE;
  const [object, detail] = [nameOf(pending), currentReady(pending)?.message ?? 'its Ready condition is out of date'];
  return waiting('issuers/not-ready', say`${{ object }} to be ready again: ${{ detail }}`, { object, remedy: REMEDY });
}

function isFor(request: CertificateRequest, issuer: KubeObject): boolean {
  const { name, kind, group } = request.spec?.issuerRef ?? {};
  return (
    name === issuer.metadata.name &&
    (kind || 'Issuer') === issuer.kind &&
    (group || 'cert-manager.io') === groupOf(issuer.apiVersion) &&
    (issuer.metadata.namespace ?? request.metadata.namespace) === request.metadata.namespace
  );
}
