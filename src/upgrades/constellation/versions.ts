import type { SemVer } from 'semver';
import parse from 'semver/functions/parse.js';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { minorsBetween } from '../../lib/kubernetes-versions.js';

/** Reads a version as Go does, where `v1` and `v1.2` are padded with zeros. The `v` is optional. */
export function parseVersion(text: string): SemVer | undefined {
  const bare = text.replace(/^v/, '');
  if (!/^\d\S*$/.test(bare)) return undefined;
  return parse(/^\d+$/.test(bare) ? `${bare}.0.0` : /^\d+\.\d+$/.test(bare) ? `${bare}.0` : bare) ?? undefined;
}

/** Undefined where one is malformed. */
export function compareAsGo(a: string, b: string): number | undefined {
  const second = parseVersion(b);
  return second && parseVersion(a)?.compare(second);
}

export function sameVersion(a: string, b: string): boolean {
  return compareAsGo(a, b) === 0;
}

/** Whether a version is of this minor or a later one, prereleases included. */
export function reaches(text: string, minor: string): boolean {
  return minorsBetween(minor, parseVersion(text)?.version ?? '') >= 0;
}

/** True for an upgrade and false for the same version. Anything else is refused. */
export function isUpgrade(current: string, target: string): boolean {
  const [from, to] = [parseVersion(current), parseVersion(target)];
  if (!to)
    throw refusal(
      'constellation/version-malformed',
      say`"${{ to: target }}" is malformed.`,
      'Give a version such as v1.2.3.',
    );
  if (!from)
    throw refusal(
      'constellation/installed-malformed',
      say`The cluster's own version, "${{ from: current }}", is malformed.`,
      'Correct it in the cluster.',
    );
  if (to.compare(from) === 0) return false;
  if (to.compare(from) < 0)
    throw refusal(
      'constellation/downgrade',
      say`${{ from: current }} to ${{ to: target }} is a downgrade.`,
      `Ask for ${current} or later.`,
    );
  if (to.major !== from.major) {
    throw refusal(
      'constellation/changes-major',
      say`${{ from: current }} to ${{ to: target }} changes the major version.`,
      `Stay on v${from.major}.`,
    );
  }
  if (to.minor > from.minor + 1) {
    throw refusal(
      'constellation/skips-minor',
      say`${{ from: current }} to ${{ to: target }} is more than one minor.`,
      `Go to v${from.major}.${from.minor + 1} first.`,
    );
  }
  return true;
}
