/** The console stores nothing: whatever must outlast a request is sealed and handed to the client. */
import { hkdfSync, type KeyObject, randomBytes } from 'node:crypto';
import { EncryptJWT, type JWTPayload, jwtDecrypt } from 'jose';
import type { Signer } from '../run/statement.js';
import type { PendingLogin } from './oidc.js';

/** One kind never passes for another. */
export interface Contents {
  session: Signer;
  login: PendingLogin & { returnTo: string };
  /** What `pawl login` trades for a session, if it knows the secret behind `challenge`. */
  code: { user: Signer; challenge: string; sessionEnds: number };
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

export function secondsFromNow(ms: number): number {
  return Math.ceil((Date.now() + ms) / 1000);
}
