import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { messageOf, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';

/** Release manifests are typically one or two MiB. */
export const MAX_TEXT_BYTES = 32 * 1024 * 1024;
export const MAX_LINES = 2_000_000;

export const CHECK_FILE = 'Check that it is the right file.';

/** Text as editors and shells save it: UTF-8, or UTF-16 with a byte-order mark, with any line ends. */
export function decodeText(bytes: Uint8Array, source = 'The text'): string {
  const text = legacyHookDecode(bytes);
  if (text.length > MAX_LINES && countOf(text, /\r\n?|\n/g) > MAX_LINES)
    throw overLimit('limit/lines', source, `${MAX_LINES / 1e6} million lines`);
  // A replacement character that the file does not hold itself could silently change a password.
  const isDamaged = text.includes('\0') || (text.includes('\uFFFD') && !isUtf8(bytes));
  if (!isDamaged) return text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
  const line = countOf(text.slice(0, text.search(/[\0\uFFFD]/)), /\r\n?|\n/g) + 1;
  throw refusal(
    'file/encoding',
    say`${{ source }} is neither UTF-8 nor UTF-16 with a byte-order mark. See line ${{ line }}.`,
    'Save it as UTF-8.',
  );
}

/** How often a global pattern matches, found without keeping the matches. */
export function countOf(text: string, pattern: RegExp): number {
  let count = 0;
  while (pattern.test(text)) count++;
  return count;
}

export function lineAt(text: string, position: number): number {
  return countOf(text.slice(0, position), /\n/g) + 1;
}

export function overLimit(code: string, source: string, limit: string): Refusal {
  return refusal(code, say`${{ source }} has more than the limit of ${limit}.`, CHECK_FILE);
}

export function tooLarge(source: string, limit = MAX_TEXT_BYTES): Refusal {
  return refusal(
    'limit/bytes',
    say`${{ source, limit }} is larger than the limit of ${Math.ceil(limit / 1024 / 1024)} MiB.`,
    CHECK_FILE,
  );
}

/** Collects a stream, and stops reading it at the limit. */
export async function readLimited(stream: AsyncIterable<Buffer>, source: string, limit = MAX_TEXT_BYTES) {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) throw tooLarge(source, limit);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const CHECK_PATH = 'Check the path and its permissions.';
const FILE_FAULTS: Record<string, string> = { EISDIR: 'it is a folder', EACCES: 'permission denied' };

/** `what` names the file's role for messages, as in "the kubeconfig". A pipe, as from `<(…)`, works too. */
export async function readBytesIfPresent(path: string, what: string): Promise<Buffer | undefined> {
  try {
    return await readLimited(createReadStream(path, { highWaterMark: 256 * 1024 }), path);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const code = (error as NodeJS.ErrnoException).code ?? '';
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
    throw refusal(
      'file/unreadable',
      say`Cannot read ${what} ${{ path }}: ${FILE_FAULTS[code] ?? messageOf(error)}.`,
      CHECK_PATH,
    );
  }
}

export async function readTextFileIfPresent(path: string, what: string): Promise<string | undefined> {
  const bytes = await readBytesIfPresent(path, what);
  return bytes && decodeText(bytes, path);
}

export async function readTextFile(path: string, what: string): Promise<string> {
  const text = await readTextFileIfPresent(path, what);
  if (text !== undefined) return text;
  throw refusal('file/missing', say`Cannot read ${what} ${{ path }}: it does not exist.`, CHECK_PATH);
}
