import parse from 'semver/functions/parse.js';
import { durationMs } from '../api/duration.js';
import { minorsBetween } from '../lib/kubernetes-versions.js';
import { compareVersions } from '../lib/versions.js';

/** How far a policy lets a version move. Undefined is no limit. */
export type LargestStep = 'none' | 'patch' | 'minor' | undefined;

function isStable(version: string): boolean {
  return parse(version)?.prerelease.length === 0;
}

export function isAllowedStep(from: string, to: string, largest: LargestStep): boolean {
  const minors = minorsBetween(from, to);
  if (largest === 'none') return from === to;
  return largest === undefined || (largest === 'patch' ? minors === 0 : Number.isFinite(minors));
}

/** The stable versions above `from` that a policy allows, newest first. */
export function upgradesFrom(from: string, versions: string[], largest?: LargestStep): string[] {
  const allowed = versions.filter(
    (each) => isStable(each) && compareVersions(each, from) > 0 && isAllowedStep(from, each, largest),
  );
  return allowed.sort(compareVersions).reverse();
}

/** A release that its source does not date counts as old enough. */
export async function isOldEnough(
  minAge: string | undefined,
  publishedAt: () => Promise<string | undefined>,
): Promise<boolean> {
  const time = minAge && (await publishedAt());
  return !minAge || !time || Date.now() - Date.parse(time) >= durationMs(minAge);
}
