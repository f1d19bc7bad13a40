/** From v2.8 on, only upstream's release build knows the digests of Constellation's own images. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { parseVersion, reaches, sameVersion } from '../versions.js';

const REGISTRY = 'ghcr.io/edgelesssys/constellation';
const REFERENCE = /^[\w.:/-]+\/(?<name>[\w-]+)(?::(?<tag>[\w.-]+))?@sha256:[0-9a-f]{64}$/;

/** By the function that upstream's loader asks for each. */
const NAMES = {
  JoinService: 'join-service',
  KeyService: 'key-service',
  VerificationService: 'verification-service',
  ConstellationNodeOperator: 'node-operator',
};

/** Gives each reference by the name of its function. */
export function builtImagesOf(version: string, references: string[]): Record<string, string> {
  if (!reaches(version, '2.8')) {
    if (references.length === 0) return {};
    throw refusal(
      'catalogue/images-not-needed',
      say`The source of ${{ version }} names all of its images.`,
      'Leave --images out.',
    );
  }
  const names = Object.values(NAMES);
  const given = new Map<string, string>();
  for (const reference of references) {
    const { name = '', tag = '' } = REFERENCE.exec(reference)?.groups ?? {};
    if (!names.includes(name) || given.has(name)) {
      const fault = !name ? 'is not an image with a digest' : given.has(name) ? `is a second ${name}` : 'is not needed';
      throw refusal(
        'catalogue/image-invalid',
        say`"${{ reference }}" ${{ fault }}.`,
        `Give REPOSITORY/NAME:TAG@sha256:… for each of: ${names.join(', ')}.`,
      );
    }
    if (/^v\d/.test(tag) && parseVersion(tag) && !sameVersion(tag, version)) {
      throw refusal(
        'catalogue/image-of-other-release',
        say`"${{ reference }}" is of ${{ tag }}, and the source of ${{ version }}.`,
        `Give the image of ${version}.`,
      );
    }
    given.set(name, reference);
  }
  const missing = names.filter((name) => !given.has(name));
  if (missing.length > 0) {
    throw refusal(
      'catalogue/images-missing',
      say`The source of ${{ version }} lacks the digest of ${{ images: missing }}, which only a release build fills in.`,
      `Look each up, as with \`crane digest ${REGISTRY}/${missing[0]}:${version}\`, and give --images ${REGISTRY}/${missing[0]}:${version}@sha256:…`,
    );
  }
  return Object.fromEntries(Object.entries(NAMES).map(([getter, name]) => [getter, given.get(name) as string]));
}
