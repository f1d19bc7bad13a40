/** Verifies with files alone. The `sigstore` package, which these are the parts of, takes its root only from TUF. */

import { createPublicKey } from 'node:crypto';
import { bundleFromJSON } from '@sigstore/bundle';
import { TrustedRoot } from '@sigstore/protobuf-specs';
import { toSignedEntity, toTrustMaterial, Verifier } from '@sigstore/verify';
import { messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { CORRECT_FILE } from '../../config/clusterctl-file.js';
import type { SigstorePolicy } from '../../config/provenance.js';
import { decodeText, readTextFile } from '../../lib/text/decode.js';
import type { ReleaseFile } from '../repositories/repository.js';

/** Why the bundle does not show that the policy's signer signed this content. */
export async function signatureFault(
  { content, version }: { content: Buffer; version: string },
  bundleFile: ReleaseFile,
  policy: SigstorePolicy,
): Promise<string | undefined> {
  const publicKey = policy.key && (await parsed(policy.key, 'a public key in PEM', createPublicKey));
  const trustIn = (root: unknown) =>
    toTrustMaterial(TrustedRoot.fromJSON(root), publicKey ? () => ({ publicKey, validFor: () => true }) : undefined);
  const trust = policy.trustedroot
    ? await parsed(policy.trustedroot, 'a Sigstore trusted root', (text) => trustIn(JSON.parse(text)))
    : trustIn({});
  const logged = policy.trustedroot ? 1 : 0;
  const verifier = new Verifier(trust, {
    tlogThreshold: logged,
    timestampThreshold: logged,
    ctlogThreshold: Math.min(trust.ctlogs.length, 1),
  });
  try {
    const bundle = bundleFromJSON(JSON.parse(decodeText(bundleFile.content, bundleFile.source)));
    // The verifier would check an envelope's own payload, and never look at the file.
    if (bundle.content.$case !== 'messageSignature') return 'it is an attestation, not a signature of the file';
    const entity = toSignedEntity(bundle, content);
    const { identity } = verifier.verify({
      ...entity,
      ...(publicKey && { key: { $case: 'public-key', hint: '' } }),
      ...(!logged && { tlogEntries: [], timestamps: [] }),
    });
    if (publicKey) return undefined;
    // The verifier's own policy takes the identity for a pattern that may match any part.
    const [signer, issuer] = [identity?.subjectAlternativeName, identity?.extensions?.issuer];
    const wanted = policy.identity?.replaceAll('{version}', version);
    if (signer === wanted && issuer === policy.issuer) return undefined;
    return `it is by ${signer} of ${issuer}, not by ${wanted} of ${policy.issuer}`;
  } catch (error) {
    return messageOf(error);
  }
}

async function parsed<T>(path: string, what: string, parse: (text: string) => T): Promise<T> {
  const text = await readTextFile(path, what);
  try {
    return parse(text);
  } catch {
    throw refusal(
      'config/bad-trust-file',
      say`${{ path }}, which the section provenance names, is not ${what}.`,
      CORRECT_FILE,
    );
  }
}
