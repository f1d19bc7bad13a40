import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { permanent } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { advice, option } from '../api/remedies.js';
import type { KubeClient } from '../kube/client.js';
import { concurrently } from '../kube/concurrently.js';
import { type KubeObject, nameOf, type ObjectRef } from '../kube/objects.js';
import { SECRET } from '../kube/types.js';
import type { Writer } from '../kube/writer.js';
import { grouped, inBatches } from '../lib/grouped.js';
import { assertKnownFormat, HOME, MANAGED_BY_PAWL, parseStored, RUN_LABEL } from './home.js';

const FORMAT = 1;
const PART_BYTES = 512 * 1024;
/** Keeps a URL short. */
const RUNS_PER_SELECTOR = 50;

const indexSchema = z.object({
  format: z.number(),
  parts: z.array(z.string()).default([]),
  sha256: z.string().optional(),
});

interface StoredSecret extends KubeObject {
  data?: { content?: string };
}

/** Keeps a JSON value for a run in immutable Secrets. The first complete one under a name stays; none replaces it. */
export async function store(
  kube: KubeClient,
  writer: Writer,
  run: string,
  name: string,
  value: unknown,
): Promise<void> {
  if (await isStored(kube, run, name)) return;
  const packed = await promisify(gzip)(JSON.stringify(value), { level: 3 });
  const sha256 = createHash('sha256').update(packed).digest('hex');
  const put = (secretName: string, content: Buffer) =>
    writer.add({
      ...SECRET,
      metadata: { name: secretName, namespace: HOME, labels: { ...MANAGED_BY_PAWL, [RUN_LABEL]: run } },
      type: 'pawl.dev/pinned',
      immutable: true,
      data: { content: content.toString('base64') },
    });
  const index = indexOf(run, name).name;
  // Parts are named by content, so those of an attempt that was cut short cannot mix with these.
  const parts = Array.from(
    { length: Math.ceil(packed.length / PART_BYTES) },
    (_, n) => `${index}-${sha256.slice(0, 10)}-${n}`,
  );
  await concurrently(parts.entries(), ([n, part]) => put(part, packed.subarray(n * PART_BYTES, (n + 1) * PART_BYTES)));
  await put(index, Buffer.from(JSON.stringify({ format: FORMAT, parts, sha256 })));
}

export async function isStored(kube: KubeClient, run: string, name: string): Promise<boolean> {
  return (await storedAt(kube, run, name)) !== undefined;
}

/** By the API server's clock; undefined where nothing is stored. */
export async function storedAt(kube: KubeClient, run: string, name: string): Promise<string | undefined> {
  return (await kube.get(indexOf(run, name)))?.metadata.creationTimestamp;
}

export async function load<T>(kube: KubeClient, run: string, name: string): Promise<T | undefined> {
  const ref = indexOf(run, name);
  const raw = await contentOf(kube, ref);
  if (!raw) return undefined;
  const object = nameOf(ref);
  const damaged = permanent('stored/damaged', say`${{ object }}, or a Secret that it lists, is missing or changed.`, {
    remedy: advice`Restore them, or start a new plan with ${option('supersede', run)}.`,
  });
  const index = parseStored(raw.toString(), indexSchema, () => damaged);
  assertKnownFormat(object, index.format, FORMAT);
  const parts = await concurrently(index.parts, (part) => contentOf(kube, { ...ref, name: part }));
  const packed = Buffer.concat(parts.filter((part) => part !== undefined));
  if (createHash('sha256').update(packed).digest('hex') !== index.sha256) throw damaged;
  return JSON.parse((await promisify(gunzip)(packed)).toString()) as T;
}

/** Deletes what is stored for these runs. */
export async function discard(kube: KubeClient, writer: Writer, runs: string[]): Promise<void> {
  for (const batch of inBatches(runs, RUNS_PER_SELECTOR)) {
    const secrets = await listSecrets(kube, `${RUN_LABEL} in (${batch})`);
    await concurrently(secrets, (secret) => writer.delete(secret));
  }
}

/** The metadata of all that is stored. */
export async function secretsByRun(kube: KubeClient): Promise<Map<string, KubeObject[]>> {
  return grouped(await listSecrets(kube, RUN_LABEL), ({ metadata }) => metadata.labels?.[RUN_LABEL] ?? '');
}

function listSecrets(kube: KubeClient, labels: string): Promise<KubeObject[]> {
  return kube.list(SECRET, { namespace: HOME, labels, metadataOnly: true });
}

function indexOf(run: string, name: string): ObjectRef {
  return { ...SECRET, namespace: HOME, name: `${run}-${name}` };
}

async function contentOf(kube: KubeClient, ref: ObjectRef): Promise<Buffer | undefined> {
  const content = (await kube.get<StoredSecret>(ref))?.data?.content;
  return content === undefined ? undefined : Buffer.from(content, 'base64');
}
