import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { normalise } from '../../lab/golden.js';
import type { Lab } from '../../lab/lab.js';
import { refOf } from '../../src/kube/objects.js';
import { clusterUid, HOME } from '../../src/run/home.js';

/** In the order in which they can be created. Any other kind is a custom resource, and comes after the Deployments. */
const FIRST_KINDS = [
  ...['Namespace', 'CustomResourceDefinition', 'ServiceAccount', 'Secret', 'ConfigMap', 'Service'],
  ...['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding', 'Deployment'],
];

function rankOf({ kind }): number {
  if (kind.endsWith('WebhookConfiguration')) return FIRST_KINDS.length + 1;
  return FIRST_KINDS.includes(kind) ? FIRST_KINDS.indexOf(kind) : FIRST_KINDS.length;
}

const fileOf = (version: string, name: string) => new URL(`${version}/${name}.json.gz`, import.meta.url);

/** The releases of which this was recorded. */
export function versionsWith(name: string): string[] {
  return readdirSync(new URL('.', import.meta.url)).filter(
    (each) => /^\d/.test(each) && existsSync(fileOf(each, name)),
  );
}

export const readStored = (version: string, name: string) =>
  JSON.parse(gunzipSync(readFileSync(fileOf(version, name))).toString());

export function writeStored(version: string, name: string, stored: object): void {
  mkdirSync(new URL('.', fileOf(version, name)), { recursive: true });
  writeFileSync(fileOf(version, name), gzipSync(JSON.stringify(stored), { level: 9 }));
}

export function isPawls({ kind, metadata: { name, namespace = name } }): boolean {
  return namespace === HOME || kind === 'Upgrade' || name === 'upgrades.pawl.dev';
}

/** Without what the API server gives an object, but with who manages its fields, and with a record's status. */
export function storable(live) {
  const object = normalise(live);
  object.metadata.managedFields = live.metadata.managedFields?.filter(({ subresource }) => !subresource);
  return live.kind === 'Upgrade' ? { ...object, status: live.status } : object;
}

/** Latin-1 keeps every byte, and a replacement of the same length keeps every offset. */
export function replaceBytes(bytes: Buffer, from: string, to: string): Buffer {
  if (from.length !== to.length) throw new Error(`"${from}" and "${to}" differ in length.`);
  return Buffer.from(bytes.toString('latin1').replaceAll(from, to), 'latin1');
}

export async function loadStored(lab: Lab, objects): Promise<void> {
  for (const object of objects.toSorted((a, b) => rankOf(a) - rankOf(b))) {
    const { managedFields, ...metadata } = object.metadata;
    await lab.load([{ ...object, metadata }], { wait: false });
    // A create gives every field to its own manager, and pawl goes by who manages what.
    await lab.kube.patch(refOf(object), 'merge', { metadata: { managedFields } });
    if (object.kind === 'Upgrade') {
      await lab.kube.patch(refOf(object), 'merge', { status: object.status }, { subresource: 'status' });
    }
  }
}

/** Puts a release's blocked run into an empty lab and, where `home` is given, into that PAWL_HOME. */
export async function restore(version: string, lab: Lab, home?: string, name = 'blocked-run') {
  const stored = readStored(version, name);
  if (stored.crashingImage) lab.kubelet.crashing.add(stored.crashingImage);
  await loadStored(lab, stored.objects);

  // The API server chooses the UID of kube-system, so the files are made to name this cluster.
  const uid = await clusterUid(lab.kube);
  for (const [name, base64] of home ? Object.entries(stored.home) : []) {
    const path = join(home, 'clusters', uid, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, replaceBytes(Buffer.from(base64, 'base64'), stored.uid, uid));
  }
  return stored;
}
