import { createHash } from 'node:crypto';
import { chmod, lstat, mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, posix } from 'node:path';
import { extract } from 'tar';
import { download } from '../net/http.js';
import type { Environment } from '../text/environment.js';
import type { Release } from './program.js';

const SILENCE_MS = 60_000;
const LARGEST_PROGRAM = 512 * 1024 * 1024;

/** Saves a release's program at `target`. Nothing is unpacked before its checksum has matched. */
export async function downloadProgram(release: Release, target: string, env: Environment) {
  const { baseUrl, file, sha256: expected, member } = release;
  if (!expected) throw new Error(`pawl knows no SHA-256 of ${posix.basename(file)}, so it does not download it`);
  const content = await download(`${baseUrl}/${file}`, { env, timeoutMs: SILENCE_MS, maxBytes: LARGEST_PROGRAM });
  const actual = createHash('sha256').update(content).digest('hex');
  if (actual !== expected) throw new Error(`${baseUrl}/${file} has SHA-256 ${actual}, and not ${expected}`);
  await mkdir(dirname(target), { recursive: true });
  if (!member) return writeFile(target, content, { mode: 0o755 });
  const archive = `${target}.tar.gz`;
  await writeFile(archive, content);
  const strip = member.split('/').length - 1;
  await extract({ file: archive, cwd: dirname(target), strip, preserveOwner: false }, [member]);
  await rm(archive);
  const info = await lstat(target).catch(() => undefined);
  if (!info?.isFile()) throw new Error(`the archive does not hold ${member}`);
  await chmod(target, 0o755);
}
