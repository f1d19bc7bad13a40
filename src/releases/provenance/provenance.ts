import { Refusal } from '../../api/errors.js';
import type { Requirement } from '../../config/provenance.js';
import { sha256 } from '../digest.js';
import { type ReleaseFile, SIGNATURE_SUFFIX } from '../repositories/repository.js';

/** The file is not what its publisher released, as opposed to there being nothing to tell by. */
export class Mismatch extends Refusal {}

export interface Manifest extends ReleaseFile {
  label: string;
  version: string;
  /** Reads the Sigstore bundle that is published beside it. */
  bundle(): Promise<ReleaseFile | undefined>;
}

const REPLACED = 'Check the source, its overrides and any proxy before it. Do not install this file.';

export async function verifyProvenance(manifest: Manifest, { sha256: digests, sigstore }: Requirement): Promise<void> {
  const { label, version, content, source } = manifest;
  const release = `${label} ${version}`;
  const cause = (message: string, remedy: string) => ({ check: 'provenance', message, remedy });
  if (digests) {
    const [found, wanted] = [sha256(content), digests[version.toLowerCase()]];
    if (!wanted) {
      const remedy = `Get it from the publisher, and add it under provenance.${label}.sha256. That of ${source} is ${found}.`;
      throw new Refusal(
        cause(`The configuration requires a SHA-256 for ${label}, and has none for ${version}.`, remedy),
      );
    }
    if (found !== wanted)
      throw new Mismatch(
        cause(`${release} in ${source} has the SHA-256 ${found}, not the required ${wanted}.`, REPLACED),
      );
  }
  if (!sigstore) return;
  const bundle = await manifest.bundle();
  if (!bundle) {
    const remedy = `Publish its Sigstore bundle beside it, with ${SIGNATURE_SUFFIX} after the name, or put one among the overrides.`;
    throw new Refusal(cause(`The configuration requires a signature for ${release}, and ${source} has none.`, remedy));
  }
  const fault = await (await import('./sigstore.js')).signatureFault(manifest, bundle, sigstore);
  if (fault) throw new Mismatch(cause(`The signature of ${release} in ${source} is not valid: ${fault}.`, REPLACED));
}
