import { gunzipSync } from 'node:zlib';
import { parseJson } from '../lib/json.js';

/** A stored release is at most 1 MiB, but may unpack to a thousand times that. */
const LARGEST_RELEASE = 64 * 1024 * 1024;

/** What Helm's storage drivers keep under the key `release`. Undefined where it is damaged: an error could quote a value. */
export function unpackRelease(stored: string): unknown {
  try {
    const bytes = Buffer.from(stored, 'base64');
    return parseJson((bytes[0] === 0x1f ? gunzipSync(bytes, { maxOutputLength: LARGEST_RELEASE }) : bytes).toString());
  } catch {
    return undefined;
  }
}
