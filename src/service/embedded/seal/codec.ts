import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import {
  defaultPayloadConverter,
  type Payload,
  type PayloadCodec,
  type SerializationContext,
} from '@temporalio/common';
import { tagged } from '../../../workflows/origin-tags.js';

const CIPHER = 'aes-256-gcm';
const ENCODING = Buffer.from('binary/pawl-sealed');
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/** Encrypts every payload for its workflow id. What it cannot open reads as `undefined`: a throw would wedge the workflow. */
export class SealingCodec implements PayloadCodec {
  /** The digests of what an earlier release stored in the clear. */
  earlier = new Set<string>();

  constructor(private readonly key: Buffer) {}

  async encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return payloads.map((payload) => this.seal(payload, workflowIdIn(context)));
  }

  async decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return payloads.map((payload) => this.open(payload, workflowIdIn(context)));
  }

  open(payload: Payload, workflowId: string): Payload {
    if (!ENCODING.equals(payload.metadata?.encoding ?? Buffer.alloc(0))) {
      return this.earlier.has(digestOf(payload)) ? tagged(payload, { place: 'earlier' }) : nothing();
    }
    try {
      const data = Buffer.from(payload.data ?? []);
      const decipher = createDecipheriv(CIPHER, this.key, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(workflowId)).setAuthTag(data.subarray(-TAG_BYTES));
      return unpack(Buffer.concat([decipher.update(data.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]));
    } catch {
      return nothing();
    }
  }

  private seal(payload: Payload, workflowId: string): Payload {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.key, nonce).setAAD(Buffer.from(workflowId));
    const data = Buffer.concat([nonce, cipher.update(pack(payload)), cipher.final(), cipher.getAuthTag()]);
    return { metadata: { encoding: ENCODING }, data };
  }
}

export function digestOf({ metadata, data }: Payload): string {
  return createHash('sha256')
    .update(pack({ metadata: { encoding: metadata?.encoding ?? Buffer.alloc(0) }, data }))
    .digest('base64');
}

function nothing(): Payload {
  return defaultPayloadConverter.toPayload(undefined);
}

function workflowIdIn(context: SerializationContext | undefined): string {
  return (context && 'workflowId' in context && context.workflowId) || '';
}

/** A line with the metadata, then the data. */
function pack({ metadata, data }: Payload): Buffer {
  const fields = Object.entries(metadata ?? {}).map(([name, value]) => [name, Buffer.from(value).toString('base64')]);
  return Buffer.concat([Buffer.from(`${JSON.stringify(fields)}\n`), data ?? Buffer.alloc(0)]);
}

function unpack(packed: Buffer): Payload {
  const end = packed.indexOf('\n');
  const fields: [string, string][] = JSON.parse(packed.subarray(0, end).toString());
  const metadata = Object.fromEntries(fields.map(([name, value]) => [name, Buffer.from(value, 'base64')]));
  return { metadata, data: packed.subarray(end + 1) };
}
