import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, lstat, mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import { type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';
import { messageOf } from '../../api/errors.js';
import type { Release } from './program.js';

const SILENCE_MS = 60_000;

/** Saves a release's program at `target`. Nothing is unpacked before its checksum has matched. */
export async function download(release: Release, target: string, env: Record<string, string | undefined>) {
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? '',
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? '',
    noProxy: env.no_proxy ?? env.NO_PROXY ?? '',
    headersTimeout: SILENCE_MS,
    bodyTimeout: SILENCE_MS,
  });
  const scratch = `${target}.download`;
  const file = join(scratch, 'file');
  try {
    await mkdir(scratch, { recursive: true });
    const expected = await publishedDigest(release, dispatcher);
    const url = `${release.baseUrl}/${release.file}`;
    const actual = await save(url, file, dispatcher);
    if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, but its makers publish ${expected}`);
    await rename(release.member ? await unpack(file, release.member) : file, target);
    await chmod(target, 0o755);
  } finally {
    await dispatcher.destroy();
    await rm(scratch, { recursive: true, force: true });
  }
}

async function get(url: string, dispatcher: Dispatcher) {
  const response = await fetch(url, { dispatcher }).catch((error: Error) => {
    throw new Error(`cannot reach ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`${url} answered HTTP ${response.status}`);
  return response;
}

async function publishedDigest(release: Release, dispatcher: Dispatcher): Promise<string> {
  const url = `${release.baseUrl}/${release.checksums}`;
  const wanted = posix.basename(release.file);
  for (const line of (await (await get(url, dispatcher)).text()).split('\n')) {
    const [, digest, name] = /^([0-9a-f]{64})(?:\s+\*?(.+))?$/i.exec(line.trim()) ?? [];
    if (digest && (name === undefined || posix.basename(name) === wanted)) return digest.toLowerCase();
  }
  throw new Error(`${url} has no checksum for ${wanted}`);
}

async function save(url: string, file: string, dispatcher: Dispatcher): Promise<string> {
  const { body } = await get(url, dispatcher);
  const hash = createHash('sha256');
  async function* hashed() {
    for await (const chunk of body ?? []) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed, createWriteStream(file)).catch((error) => {
    throw new Error(`the download of ${url} broke off: ${messageOf(error)}`);
  });
  return hash.digest('hex');
}

async function unpack(archive: string, member: string): Promise<string> {
  const cwd = dirname(archive);
  await extract({ file: archive, cwd, preserveOwner: false }, [member]);
  const info = await lstat(join(cwd, member)).catch(() => undefined);
  if (!info?.isFile()) throw new Error(`the archive does not hold ${member}`);
  return join(cwd, member);
}
