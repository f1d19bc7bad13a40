import type { StepResult } from '../../../api/activities.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { getCrd, typeOf } from '../../../kube/crds.js';
import { conditionOf, type KubeObject, keyOf } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { load, store } from '../../../run/store.js';
import type { Context } from '../pinned.js';
import { hasFailed, isIgnored, isReady, judgeIssuers } from './issuer-verdict.js';

const NOTE = 'issuers';
const REQUEST = { apiVersion: 'cert-manager.io/v1', kind: 'CertificateRequest' };

interface Note {
  ready: string[];
  /** UIDs of the CertificateRequests that had already ended. */
  ended: string[];
}

/** Keeps in the cluster which issuers are ready before cert-manager changes. A retry keeps the first note. */
export async function noteIssuers({ kube, writer, run }: Context): Promise<StepResult> {
  const [issuers, requests] = await Promise.all([listIssuers(kube), endedRequests(kube)]);
  const note: Note = {
    ready: issuers.filter(isReady).map(keyOf),
    ended: requests.map(({ metadata }) => metadata.uid ?? ''),
  };
  await store(kube, writer, run, NOTE, note);
  return { state: 'done' };
}

export async function gateIssuers({ kube, run, pinned }: Context): Promise<StepResult> {
  const [note, issuers, requests] = await Promise.all([
    load<Note>(kube, run, NOTE),
    listIssuers(kube),
    endedRequests(kube),
  ]);
  if (!note) {
    const warning = 'The issuers were not checked: the note of which were ready has been deleted.';
    return { state: 'done', warnings: [warning] };
  }
  const [ready, ended] = [new Set(note.ready), new Set(note.ended)];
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
