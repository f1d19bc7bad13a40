import { minorsBetween } from '../../lib/kubernetes-versions.js';
import { compareVersions } from '../../lib/versions.js';
import type { Resolution } from '../kind.js';

/**
 * How a request's target depends on the cluster. `any`: not at all. `patch`: each stays on its minor. `own`: a cluster
 * goes no further than the minor that it would reach by itself, as with `contract: current`.
 */
export type Reach = 'any' | 'patch' | 'own';

export interface Component {
  name: string;
  installed?: string;
  /** Where the request alone would take it. */
  own?: string;
}

/** Chooses one cluster's versions, given those that earlier clusters have settled for the fleet. */
export class Chooser {
  /** What this cluster settles, unless it is settled already. */
  readonly resolved: Resolution[] = [];
  readonly notes: string[] = [];

  constructor(private readonly settled: Resolution[]) {}

  /** Never below what is installed. Undefined where nothing is settled and `own` is not known. */
  choose({ name, installed, own }: Component, reach: Reach): string | undefined {
    const earlier = this.settled.filter((each) => each.name === name).map(({ version }) => version);
    const version = earlier.find((each) => isWithin(reach, each, installed, own));
    if (version !== undefined) return this.noLowerThan(installed, { name, version });
    if (own === undefined) return undefined;
    this.resolved.push({ name, version: own });
    if (earlier.length > 0 && own !== installed) {
      this.notes.push(`It is the first to get ${name} ${own}; earlier clusters get ${earlier.join(', ')}.`);
    }
    return own;
  }

  /** For a version that the request itself names. */
  take({ name, installed }: Component, version: string): string {
    this.resolved.push({ name, version });
    return this.noLowerThan(installed, { name, version });
  }

  private noLowerThan(installed: string | undefined, { name, version }: Resolution): string {
    if (installed === undefined || compareVersions(installed, version) <= 0) return version;
    this.notes.push(`${name} ${installed} is ahead of the fleet's ${version}, and stays.`);
    return installed;
  }
}

function isWithin(reach: Reach, version: string, installed: string | undefined, own: string | undefined): boolean {
  if (reach === 'any' || installed === undefined) return true;
  const highest = reach === 'patch' ? installed : own;
  return highest !== undefined && minorsBetween(installed, version) >= 0 && minorsBetween(version, highest) >= 0;
}
