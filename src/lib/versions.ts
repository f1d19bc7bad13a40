import compareBuild from 'semver/functions/compare-build.js';
import parse from 'semver/functions/parse.js';

/** A semantic version with or without `v`, as a tag with `v`. Undefined for anything else. */
export function normalizeVersion(text: string): string | undefined {
  const bare = text.trim().replace(/^v/i, '');
  return /^\d/.test(bare) && parse(bare) ? `v${bare}` : undefined;
}

/** Ascending. Build metadata breaks ties. Throws on text that is not a version. */
export function compareVersions(a: string, b: string): number {
  return compareBuild(a, b);
}
