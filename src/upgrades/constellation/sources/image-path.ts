import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { parseVersion } from '../versions.js';

export interface ImagePath {
  /** `-` for a release. */
  ref: string;
  stream: string;
  version: string;
}

const SHAPE = /^(?:(?:ref\/(?<ref>.+)\/)?stream\/(?<stream>[^/]+)\/)?(?<version>[^/]+)$/;

/** Reads `image` as a configuration has it. What it returns is safe to put in a URL. */
export function parseImagePath(text: string): ImagePath {
  const malformed = (why: string) =>
    refusal(
      'constellation/image-path-malformed',
      say`"${{ path: text }}" is malformed: ${{ why }}.`,
      'Give VERSION, stream/STREAM/VERSION or ref/REF/stream/STREAM/VERSION.',
    );
  const found = SHAPE.exec(text)?.groups;
  if (!found) throw malformed('it is not an image path');
  const { ref = '-', stream = 'stable', version = '' } = found;
  if (`v${parseVersion(version)?.version}` !== version) throw malformed('its version is not of the form v1.2.3');
  if (!/^[a-zA-Z0-9-]+$/.test(ref) || ref.startsWith('refs-heads')) {
    throw malformed('a ref has only letters, digits and "-", and does not start with "refs-heads"');
  }
  const streams = [ref === '-' ? 'stable' : 'nightly', 'console', 'debug'];
  if (!streams.includes(stream)) throw malformed(`its stream is not one of ${streams.join(', ')}`);
  return { ref, stream, version };
}

export function isRelease({ ref, stream }: ImagePath): boolean {
  return ref === '-' && stream === 'stable';
}

export function shortPathOf(image: ImagePath): string {
  if (isRelease(image)) return image.version;
  return `${image.ref === '-' ? '' : `ref/${image.ref}/`}stream/${image.stream}/${image.version}`;
}
