/** The first cluster of a fleet that needs a version fixes it for the rest, so that all get what the canary got. */
import { minorsBetween, sameMinor, vendorOf } from '../lib/kubernetes-versions.js';
import { compareVersions } from '../lib/versions.js';
import type { FixedVersion } from './kind.js';

export const KUBERNETES = 'kubernetes';

/**
 * Which fixed versions apply to a cluster.
 * - `any`: all.
 * - `patch`: those of its installed minor.
 * - `own`: those up to the minor that it would reach alone, as with `contract: current`.
 * - `sameMinor`: those of the minor and the distribution that it would reach alone.
 */
export type Reach = 'any' | 'patch' | 'own' | 'sameMinor';

export interface Component {
  name: string;
  installed?: string;
  /** Where the request alone would take it. */
  own?: string;
}

/** Chooses one cluster's versions, given those that earlier clusters have fixed. */
export class FleetVersions {
  /** The versions that this cluster fixes, unless they are fixed already. */
  readonly resolved: FixedVersion[] = [];
  readonly notes: string[] = [];

  constructor(
    private readonly fixed: FixedVersion[],
    private readonly compare = compareVersions,
  ) {}

  /** Never below what is installed. Undefined where nothing is fixed and `own` is not known. */
  choose(component: Component, reach: Reach): string | undefined {
    const { name, installed, own } = component;
    const version = this.find(component, reach);
    if (version !== undefined) return this.isAhead(component, version) ? installed : version;
    if (own === undefined) return undefined;
    const earlier = this.fixedOf(name).join(', ');
    if (earlier && own !== installed) {
      this.notes.push(`It is the first to get ${name} ${own}; earlier clusters get ${earlier}.`);
    }
    return this.take({ name }, own);
  }

  /** Fixes a version that is not the fleet's to choose, such as one that the request names. */
  take(component: Component, version: string): string {
    this.resolved.push({ name: component.name, version });
    return (this.isAhead(component, version) && component.installed) || version;
  }

  /** What an earlier cluster has fixed for this component. */
  find(component: Component, reach: Reach): string | undefined {
    return this.fixedOf(component.name).find((version) => applies(version, component, reach));
  }

  /** A fleet downgrades nothing. It notes why the component stays. */
  isAhead({ name, installed }: Component, version: string): boolean {
    if (installed === undefined || this.compare(installed, version) <= 0) return false;
    this.notes.push(`${name} ${installed} is ahead of the fleet's ${version}, and stays.`);
    return true;
  }

  private fixedOf(name: string): string[] {
    return this.fixed.filter((each) => each.name === name).map(({ version }) => version);
  }
}

function applies(version: string, { installed, own }: Component, reach: Reach): boolean {
  if (reach === 'sameMinor') return sameMinor(version, own) && vendorOf(version) === vendorOf(own ?? '');
  if (reach === 'any' || installed === undefined) return true;
  const highest = reach === 'patch' ? installed : own;
  return highest !== undefined && minorsBetween(installed, version) >= 0 && minorsBetween(version, highest) >= 0;
}
