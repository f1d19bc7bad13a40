/** What the console signs for a person who has logged in. A statement lets nobody in anywhere, so histories may hold it. */
import { createPublicKey, type KeyObject, randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Approval } from '../api/approval.js';
import { LONGEST_STATEMENT } from '../api/limits.js';
import type { ConsoleLink } from '../config/approvals.js';
import { memoize } from '../lib/memoize.js';
import { digestOf } from '../releases/digest.js';

const TYPE = 'pawl-statement+jwt';
const ALGORITHM = 'EdDSA';
/** How long after it was signed a request or a control may be used. After that it could be a copy from an old history. */
export const FRESH_MS = 10 * 60_000;

/** What is left for its JSON in base64, beside the header, the signature, `iat` and `jti`. */
const LONGEST_CLAIMS = (LONGEST_STATEMENT * 3) / 4 - 200;

const signer = z.object({
  sub: z.string(),
  name: z.string(),
  email: z.string().optional(),
  groups: z.array(z.string()),
});

/**
 * A request that is a schedule's holds for each start of that schedule: with `true` the one that is created as it is
 * signed, and with a `standingOn` the one that this names.
 */
export const standingSchema = z.union([z.boolean(), z.string().min(1).max(100)]);
export type Standing = z.output<typeof standingSchema>;

/** A schedule that is deleted and made again is another. */
export function standingOn(schedule: string, createdAt: string): string {
  return digestOf([schedule, createdAt]);
}

/** Whether a request was signed for the schedule that was created at this time, and has this `standingOn`. */
export function standsOn(signed: Approval, standing: Standing, schedule: { createdAt: string; standing?: Standing }) {
  return standing === true ? isFresh(signed, schedule.createdAt) : standing === schedule.standing;
}

const actSchema = z.discriminatedUnion('act', [
  z.object({ act: z.literal('request'), request: z.string(), standing: standingSchema.optional() }),
  z.object({ act: z.literal('approve'), run: z.string(), plan: z.string() }),
  /** `parts` are the digests of the wave's `partsOf`. `requester` is the fleet's, where that is verified. */
  z.object({
    act: z.literal('approveWave'),
    run: z.string(),
    wave: z.string(),
    parts: z.array(z.string()),
    requester: signer.optional(),
  }),
  z.object({ act: z.literal('control'), run: z.string(), control: z.string() }),
]);

const payloadSchema = actSchema.and(signer.extend({ iat: z.number() }));
/** A history checks thousands of statements. */
const publicKeyOf = memoize((pem: string) => createPublicKey(pem));

export type Act = z.output<typeof actSchema>;
export type Signer = z.output<typeof signer>;

export function personOf({ sub: subject, name, email, groups }: Signer) {
  return { name, verified: true, subject, ...(email && { email }), groups };
}

export function isFresh(signed: Approval, usedAt: string | undefined): boolean {
  return Math.abs(Date.parse(usedAt ?? '') - Date.parse(signed.at)) <= FRESH_MS;
}

/** Of a whole input that has passed its schema, but for the statements themselves. */
export function digestOfRequest(type: string, input: object): string {
  return digestOf([type, JSON.parse(JSON.stringify({ ...input, signed: undefined }))]);
}

export function digestOfPart(part: string[]): string {
  return digestOf(part).slice(0, 32);
}

/** A statement that is too long counts as none, so it has only as many of the groups as fit, from the first. */
export async function sign(key: KeyObject, { sub, name, email, groups }: Signer, act: Act): Promise<string> {
  const { SignJWT } = await import('jose/jwt/sign');
  const claims = { sub, name, email, groups: [...groups], ...act };
  while (claims.groups.length > 0 && Buffer.byteLength(JSON.stringify(claims)) > LONGEST_CLAIMS) claims.groups.pop();
  return new SignJWT(claims)
    .setProtectedHeader({ alg: ALGORITHM, typ: TYPE })
    .setIssuedAt()
    .setJti(randomBytes(9).toString('base64url'))
    .sign(key);
}

/** Undefined unless one of the console's keys has signed it, and it is of this kind. */
export async function verify<Kind extends Act['act']>(
  link: ConsoleLink | undefined,
  statement: unknown,
  kind: Kind,
): Promise<{ act: Extract<Act, { act: Kind }>; by: Approval } | undefined> {
  if (typeof statement !== 'string' || !link?.publicKeys) return undefined;
  const { jwtVerify } = await import('jose/jwt/verify');
  for (const pem of link.publicKeys) {
    const verifying = jwtVerify(statement, publicKeyOf(pem), { algorithms: [ALGORITHM], typ: TYPE });
    const { payload } = await verifying.catch(() => ({ payload: undefined }));
    const { data } = payloadSchema.safeParse(payload);
    if (data?.act !== kind) continue;
    const by = { ...personOf(data), at: new Date(data.iat * 1000).toISOString(), statement };
    return { act: data as Act as Extract<Act, { act: Kind }>, by };
  }
  return undefined;
}
