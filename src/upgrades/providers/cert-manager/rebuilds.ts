/** A vendor's rebuild of a release has a suffix, such as `+fips.1` or `-corp.2`, which does not make it older or newer. */
import { compareVersions } from '../../../lib/versions.js';

const SUFFIX = /\+.*|-(?!alpha|beta|rc).*/;

/** The release from which a version is built. */
export function releaseOf(version: string): string {
  return version.replace(SUFFIX, '');
}

export function isRebuild(version: string): boolean {
  return SUFFIX.test(version);
}

/** Ascending. A rebuild comes after its release. */
export function compareBuilds(a: string, b: string): number {
  const byRelease = compareVersions(releaseOf(a), releaseOf(b));
  return byRelease || Number(isRebuild(a)) - Number(isRebuild(b)) || compareVersions(a, b);
}

/** Builds of one release have an order only within a series, such as `+fips.1` and `+fips.2`. */
export function isDowngrade(installed: string, wanted: string): boolean {
  const seriesOf = (version: string) => SUFFIX.exec(version)?.[0].replace(/\d+/g, '');
  const ordered = releaseOf(installed) !== releaseOf(wanted) || seriesOf(installed) === seriesOf(wanted);
  return ordered && compareBuilds(wanted, installed) < 0;
}
