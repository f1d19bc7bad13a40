/** Tells what admission has put into a Deployment from what somebody wrote, which would otherwise be added twice. */

import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../../kube/client.js';
import { satisfies } from '../../../kube/compare.js';
import { concurrently } from '../../../kube/concurrently.js';
import { hasStatus, isRejection } from '../../../kube/errors.js';
import { dig, findIn, isJsonObject, type KubeObject, keyOf, type ObjectIndex } from '../../../kube/objects.js';
import { containersOf, type Deployment, imagesOf, isDeployment } from '../../../kube/workloads.js';

/** By a Deployment's key: what admission puts before its images at every write, even where they have it already. */
export type ImagePrefixes = Record<string, string>;

/** With no resourceVersion, so that a write of its status meanwhile is no conflict. */
export function tryUpdate(kube: KubeClient, deployment: Deployment): Promise<Deployment> {
  const { resourceVersion: _, managedFields: __, ...metadata } = deployment.metadata;
  return kube.replace({ ...deployment, metadata }, { dryRun: true });
}

/** A refusal shows nothing here, and is reported where the write itself is tried. */
function admittedOrSame(kube: KubeClient, deployment: Deployment): Promise<Deployment> {
  return tryUpdate(kube, deployment).catch((error: unknown) =>
    isRejection(error) || hasStatus(error, 404, 500) ? deployment : Promise.reject(error),
  );
}

export async function repeatedPrefixesOf(kube: KubeClient, live: KubeObject[]): Promise<ImagePrefixes> {
  const found = await concurrently(live.filter(isDeployment), async (deployment) => {
    const [before = '', after = ''] = [deployment, await admittedOrSame(kube, deployment)].map(
      (each) => each.spec.template.spec.containers[0]?.image,
    );
    return after !== before && after.endsWith(before) ? [[keyOf(deployment), after.slice(0, -before.length)]] : [];
  });
  return Object.fromEntries(found.flat());
}

export function withoutPrefix<T extends KubeObject>(object: T, prefixes: ImagePrefixes = {}): T {
  const prefix = prefixes[keyOf(object)];
  if (!prefix || !isDeployment(object) || !imagesOf(object).some((image) => image.startsWith(prefix))) return object;
  const copy = structuredClone(object);
  for (const container of containersOf(copy.spec.template.spec)) {
    while (container.image.startsWith(prefix)) container.image = container.image.slice(prefix.length);
  }
  return copy;
}

export function scaledTo(deployment: Deployment, replicas: number, prefixes?: ImagePrefixes): Deployment {
  return withoutPrefix({ ...deployment, spec: { ...deployment.spec, replicas } }, prefixes);
}

/** The live objects, without what admission adds to the Deployments of the installed release when that is written. */
export async function withoutAdmission(kube: KubeClient, base: KubeObject[], live: ObjectIndex): Promise<ObjectIndex> {
  const written = await concurrently(base.filter(isDeployment), async (manifest) => {
    const current = findIn(live, manifest);
    if (!current) return [];
    const [admitted, prefixes] = await Promise.all([
      admittedOrSame(kube, manifest),
      repeatedPrefixesOf(kube, [current]),
    ]);
    const spec = undoAdmission(current.spec, manifest.spec, admitted.spec);
    return [[keyOf(current), withoutPrefix({ ...current, spec }, prefixes)] as const];
  });
  return new Map([...live, ...written.flat()]);
}

/** `live`, with each change from `sent` to `admitted` undone where `live` has it too. Pure. */
export function undoAdmission(live: unknown, sent: unknown, admitted: unknown): unknown {
  if (isDeepStrictEqual(sent, admitted)) return live;
  if (isDeepStrictEqual(live, admitted)) return sent;
  if (isJsonObject(live) && isJsonObject(admitted)) {
    const fields = Object.keys(live).map((key) => [key, undoAdmission(live[key], dig(sent, key), admitted[key])]);
    return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
  }
  if (!Array.isArray(live) || !Array.isArray(admitted)) return live;
  const own: unknown[] = Array.isArray(sent) ? sent : [];
  const idOf = (item: unknown) => dig(item, 'mountPath') ?? dig(item, 'name');
  return live.flatMap((item) => {
    const isSame = (other: unknown) => (idOf(item) ? idOf(other) === idOf(item) : satisfies(item, other));
    return undoAdmission(item, own.find(isSame), admitted.find(isSame)) ?? [];
  });
}
