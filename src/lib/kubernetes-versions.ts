/** Kubernetes versions as providers write them: `v1.30`, `1.30.4`, `v1.30.4+rke2r1`, `v1.30.4-eks-a737599`. */
interface Version {
  major: number;
  minor: number;
  patch: number | undefined;
  suffix: string;
}

const PATTERN = /^v?(\d+)\.(\d+)(?:\.(\d+))?([-+].*)?$/;
export const PRERELEASE = /^-(alpha|beta|rc)/;

export function parse(text: string): Version {
  const [, major, minor, patch, suffix = ''] = PATTERN.exec(text) ?? [];
  return {
    major: Number(major),
    minor: Number(minor),
    patch: patch === undefined ? patch : Number(patch),
    // An image's tag cannot hold a plus, so k0s is spelt both ways.
    suffix: suffix.replace(/^-k0s/, '+k0s'),
  };
}

export function isVersion(text: unknown): text is string {
  return typeof text === 'string' && PATTERN.test(text);
}

/** How many minors `to` is above `from`. Infinite across a major, and NaN if one is no version. */
export function minorsBetween(from: string, to: string): number {
  const [a, b] = [parse(from), parse(to)];
  return a.major === b.major ? b.minor - a.minor : (b.major - a.major) * Number.POSITIVE_INFINITY;
}

/** `v1.30` for `1.30.4`, or the minor that is `plus` above it. */
export function minorOf(text: string, plus = 0): string {
  const { major, minor } = parse(text);
  return `v${major}.${minor + plus}`;
}

/** Without the `v`, and without a suffix. */
export function numbersOf(version: string): string {
  return version.replace(/^v|[-+].*/g, '');
}

/** Ascending. Unlike in semver, a vendor's suffix is no prerelease, and `+k3s2` is above `+k3s1`. */
export function compareKubernetes(left: string, right: string): number {
  const [a, b] = [parse(left), parse(right)];
  const released = ({ suffix }: Version) => Number(!PRERELEASE.test(suffix));
  // k0s takes a version with no suffix for its first build.
  const build = ({ suffix }: Version) => (suffix === '+k0s.0' ? '' : suffix);
  return (
    a.major - b.major ||
    a.minor - b.minor ||
    (a.patch ?? 0) - (b.patch ?? 0) ||
    released(a) - released(b) ||
    // Comparing by a locale costs more than all the rest.
    (a.suffix === b.suffix ? 0 : build(a).localeCompare(build(b), 'en', { numeric: true }))
  );
}

export function sameVersion(a: string | undefined, b: string | undefined): boolean {
  return a === b || (isVersion(a) && isVersion(b) && compareKubernetes(a, b) === 0);
}

export function sameMinor(a: string | undefined, b: string | undefined): boolean {
  return a === b || (isVersion(a) && isVersion(b) && minorsBetween(a, b) === 0);
}

export function ascending(versions: (string | undefined)[]): string[] {
  return versions.filter(isVersion).sort(compareKubernetes);
}

/** The vendor that a suffix names, without its build number: `+k3s`, `+rke2r`, `-gke`. Empty for upstream's own. */
export function vendorOf(text: string): string {
  const suffix = parse(text).suffix.replace(/^-(alpha|beta|rc)\.?\d+/, '');
  return /^[-+.][a-z]*(\d[a-z]+)?/i.exec(suffix)?.[0] ?? '';
}
