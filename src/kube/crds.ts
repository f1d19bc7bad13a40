import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from './client.js';
import { concurrently } from './concurrently.js';
import { conditionOf, type JsonObject, type KubeObject, type KubeType } from './objects.js';
import { CRD } from './types.js';

export interface WebhookClientConfig {
  service?: { namespace: string; name: string; path?: string; port?: number };
  url?: string;
  caBundle?: string;
}

export interface CrdVersion {
  name: string;
  served: boolean;
  storage: boolean;
  schema?: { openAPIV3Schema?: JsonObject };
  subresources?: { status?: JsonObject };
}

export interface Crd extends KubeObject {
  spec: {
    group: string;
    scope: 'Namespaced' | 'Cluster';
    names: { kind: string; plural: string };
    versions: CrdVersion[];
    preserveUnknownFields?: boolean;
    conversion?: { strategy: string; webhook?: { clientConfig?: WebhookClientConfig } };
  };
  status?: { storedVersions?: string[] };
}

const ESTABLISH_POLLS = 24;

export function isCrd(object: KubeObject): object is Crd {
  return object.kind === CRD.kind;
}

export function getCrd(kube: KubeClient, name: string): Promise<Crd | undefined> {
  return kube.get<Crd>({ ...CRD, name });
}

/** Waits about five seconds for the CRDs among some objects to be established. Returns one that still is not. */
export async function awaitEstablished(kube: KubeClient, objects: KubeObject[]): Promise<KubeObject | undefined> {
  const isPending = (crd: KubeObject) => conditionOf(crd, 'Established')?.status !== 'True';
  let pending = objects.filter(isCrd).filter(isPending);
  for (let poll = 0; pending.length > 0 && poll < ESTABLISH_POLLS; poll++) {
    await sleep(poll * 20);
    const live = await concurrently(pending, (crd) => getCrd(kube, crd.metadata.name));
    pending = pending.filter((_crd, index) => !live[index] || isPending(live[index]));
  }
  return pending[0];
}

export function storageVersionOf(crd: Crd): string {
  return crd.spec.versions.find((version) => version.storage)?.name ?? '';
}

export function listedVersionsOf(crd: Crd): string[] {
  return crd.spec.versions.map((version) => version.name);
}

export function servedVersionsOf(crd: Crd): string[] {
  return crd.spec.versions.filter((version) => version.served).map((version) => version.name);
}

/** Every version in which an object may be in etcd. */
export function storedVersionsOf(crd: Crd): string[] {
  return crd.status?.storedVersions ?? [storageVersionOf(crd)];
}

export function schemaOf(crd: Crd, version: string): JsonObject | undefined {
  return crd.spec.versions.find(({ name }) => name === version)?.schema?.openAPIV3Schema;
}

/** By default in the storage version, if that is served, since reading it needs no conversion. */
export function typeOf(crd: Crd, version?: string): KubeType {
  const served = servedVersionsOf(crd);
  const usual = served.find((name) => name === storageVersionOf(crd)) ?? served[0] ?? storageVersionOf(crd);
  return { apiVersion: `${crd.spec.group}/${version ?? usual}`, kind: crd.spec.names.kind };
}
