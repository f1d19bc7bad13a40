import { cause, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { ProvenancePolicy } from '../../config/provenance.js';
import { sha256 } from '../digest.js';
import { type ReleaseFile, SIGNATURE_SUFFIX } from '../repositories/repository.js';

/** The file is not what its publisher released. A missing digest or signature is a plain Refusal. */
export class ProvenanceMismatch extends Refusal {}

interface Manifest extends ReleaseFile {
  label: string;
  version: string;
  /** Reads the Sigstore bundle that is published beside it. */
  bundle(): Promise<ReleaseFile | undefined>;
}

const REPLACED = 'Check the source, its overrides and any proxy before it. Do not install this file.';

export async function verifyProvenance(
  manifest: Manifest,
  { sha256: digests, sigstore }: ProvenancePolicy,
): Promise<void> {
  const { label, version, content, source } = manifest;
  const release = say`${{ provider: label }} ${{ version }}`;
  if (digests) {
    const [found, wanted] = [sha256(content), digests[version.toLowerCase()]];
    if (!wanted) {
      const remedy = `Get it from the publisher, and add it under provenance.${label}.sha256. That of ${source} is ${found}.`;
      const text = say`The configuration requires a SHA-256 for ${{ provider: label }}, and has none for ${{ version }}.`;
      throw refusal('provenance/no-digest', text, remedy);
    }
    const text = say`${release} in ${{ source }} has the SHA-256 ${{ found }}, not the required ${{ wanted }}.`;
    if (found !== wanted) throw new ProvenanceMismatch(cause('provenance/wrong-digest', text, REPLACED));
  }
  if (!sigstore) return;
  const bundle = await manifest.bundle();
  if (!bundle) {
    const remedy = `Publish its Sigstore bundle beside it, with ${SIGNATURE_SUFFIX} after the name, or put one among the overrides.`;
    const text = say`The configuration requires a signature for ${release}, and ${{ source }} has none.`;
    throw refusal('provenance/no-signature', text, remedy);
  }
  const fault = await (await import('./sigstore.js')).signatureFault(manifest, bundle, sigstore);
  const text = say`The signature of ${release} in ${{ source }} is not valid: ${fault ?? ''}.`;
  if (fault) throw new ProvenanceMismatch(cause('provenance/bad-signature', text, REPLACED));
}
