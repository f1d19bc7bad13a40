/** The console stores nothing: whatever must outlast a request is sealed and handed to the client. */
import { createHash, hkdfSync, type KeyObject, randomBytes } from 'node:crypto';
import { EncryptJWT, type JWTPayload, jwtDecrypt } from 'jose';
import type { User } from './claims.js';
import type { PendingLogin } from './oidc.js';

/** A cookie holds 4 kB, so each group is a mark of a few letters. An earlier release sealed them whole, in `groups`. */
type Packed = User & { marks?: string };

/** One kind never passes for another. */
export interface Contents {
  session: Packed;
  login: PendingLogin & { returnTo: string };
  /** What `pawl login` trades for a session, if it knows the secret behind `challenge`. */
  code: { user: Packed; challenge: string; sessionEnds: number };
}

export class Seals {
  private readonly secret: Uint8Array;

  /** With the same key, replicas and restarts open each other's. Without one, only this process does. */
  constructor(key: KeyObject | undefined) {
    const material = key?.export({ type: 'pkcs8', format: 'der' }) ?? randomBytes(32);
    this.secret = new Uint8Array(hkdfSync('sha256', material, '', 'pawl console seals', 32));
  }

  /** `ends` is in seconds since 1970. */
  seal<Kind extends keyof Contents>(kind: Kind, contents: Contents[Kind], ends: number): Promise<string> {
    return new EncryptJWT(contents as JWTPayload)
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .setAudience(kind)
      .setExpirationTime(ends)
      .encrypt(this.secret);
  }

  /** Undefined for anything that is not a current seal of this kind. */
  async open<Kind extends keyof Contents>(kind: Kind, sealed = '') {
    const opened = await jwtDecrypt(sealed, this.secret, { audience: kind }).catch(() => undefined);
    return opened?.payload as (Contents[Kind] & { exp: number }) | undefined;
  }
}

const MARK = /.{8}/g;

/** So short a digest will do, since only groups that the configuration names are ever marked. */
function markOf(group: string): string {
  return createHash('sha256').update(group).digest().toString('base64url', 0, 6);
}

export function packed({ sub, name, email, domain, gaps, groups }: User): Packed {
  return { sub, name, email, domain, gaps, groups: [], marks: groups.map(markOf).join('') };
}

/** Gives what undoes `packed`, for the groups that the roles name now. */
export function unpacking(named: string[]) {
  const known = named.map((group) => ({ group, mark: markOf(group) }));
  return <Session extends Packed>({ marks = '', ...session }: Session) => {
    const own = new Set(marks.match(MARK));
    const groups = known.flatMap(({ group, mark }) => (own.has(mark) ? group : []));
    return { ...session, groups: [...session.groups, ...groups] };
  };
}

export function secondsFromNow(ms: number): number {
  return Math.ceil((Date.now() + ms) / 1000);
}
