import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { SourceTokens } from '../../config/source-tokens.js';
import type { Environment } from '../../lib/text/environment.js';
import { digestOf } from '../digest.js';

export const METADATA_FILE = 'metadata.yaml';
/** After the name of a components file, that of its Sigstore bundle. */
export const SIGNATURE_SUFFIX = '.sigstore.json';

export interface ReleaseFile {
  content: Buffer;
  /** Where it was read, without credentials. */
  source: string;
}

/** Where the releases of one component are. Undefined means "there is none"; "cannot tell" is an error. */
export interface Repository {
  readonly componentsFile: string;
  /** In any order, and not all of them versions. */
  tags(): Promise<string[]>;
  file(tag: string, name: string): Promise<ReleaseFile | undefined>;
  publishedAt(tag: string): Promise<string | undefined>;
}

/** A provider or cert-manager. */
export interface Component {
  label: string;
  name: string;
  /** Undefined for cert-manager. */
  type: string | undefined;
  url: string;
}

/** What the repositories of one plan share. */
export interface SourceContext {
  env: Environment;
  tokens: SourceTokens;
  signal?: AbortSignal | undefined;
  progress(text: string): void;
  hide(secret: string): void;
  /** Loads something once for this plan, also where several providers live in one repository. */
  once<T>(key: string, load: () => Promise<T>): Promise<T>;
}

/** Every run renders twice. The age limit lets a long-lived worker see a file that was published again. */
const downloads = new LRUCache<string, ReleaseFile>({ maxSize: 32 * 1024 * 1024, ttl: 10 * 60_000 });

/** The key has the credentials in it, so one cluster's token never fetches a private file for another. */
export async function cachedDownload(
  address: string,
  context: SourceContext,
  fetch: () => Promise<ReleaseFile | undefined>,
): Promise<ReleaseFile | undefined> {
  const key = digestOf([address, context.tokens]);
  const cached = downloads.get(key);
  if (cached) return cached;
  const file = await fetch();
  if (file) downloads.set(key, file, { size: file.content.length + 1024 });
  return file;
}

/** `digest` is of the form `sha256:<hex>`. */
export function verifyDigest(content: Buffer, digest: string, source: string): void {
  const algorithm = /^(sha256|sha512):/.exec(digest)?.[1];
  if (algorithm && digest === `${algorithm}:${createHash(algorithm).update(content).digest('hex')}`) return;
  throw refusal(
    'source/wrong-digest',
    say`The content of ${{ source }} does not match its digest ${{ digest }}.`,
    'Check the source and any proxy before it: the file is damaged or was replaced.',
  );
}
