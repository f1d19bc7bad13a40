/**
 * The ways that one cluster can take, given the upgrades of Cluster API so far. Given those, no cluster depends on
 * another, so each keeps only its cheapest way to each place. Pure.
 */

import type { Tables } from '../../config/shipped-tables.js';
import { ascending, compareKubernetes, minorsBetween, sameMinor } from '../../lib/kubernetes-versions.js';
import { memoize } from '../../lib/memoize.js';
import { compareVersions } from '../../lib/versions.js';
import { poolStops } from '../../releases/kubernetes/skew.js';
import { isAlias } from '../../releases/kubernetes/targets.js';
import { certManagerSupportOf, reachedSince, supportOf } from '../../releases/support.js';
import type { EstateCertManager, EstateWorkload, Offer, Release } from '../../run/estate.js';
import { type Cost, cheapest, FREE, isCheaper, plus } from './cost.js';

/** A workload cluster, the management cluster, or one that is both. */
export interface Traveller {
  /** Its Kubernetes. */
  version: string;
  /** Absent where the route cannot move it. */
  workload?: Pick<EstateWorkload, 'groups' | 'canSkip'> & { offers: Record<string, Offer> };
  /** It runs the providers, so the stricter matrix binds it. */
  isManagement?: boolean;
  certManager?: EstateCertManager;
  /** Where another management cluster rolls it: that one's Cluster API. */
  rolledBy?: string;
}

export interface Rules {
  tables: Tables;
  /** The Kubernetes to reach. */
  goal?: string;
  skips: boolean;
}

/** `phase` is the number of provider upgrades before it. A leg `withProviders` is part of the next one. */
export type Leg = { phase: number; from: string; to: string } & (
  | { kind: 'kubernetes'; machines: number; skips: boolean }
  | { kind: 'certManager'; withProviders: boolean }
);

export interface Journey {
  version: string;
  /** What its pools run, until its first run has brought them up to the control plane. */
  groups: EstateWorkload['groups'];
  certManager?: string;
  legs: Leg[];
  cost: Cost;
}

/** The cheapest journey to each place. */
export type Journeys = Map<string, Journey>;

/** Outweighs any number of minors. */
const UNSUPPORTED = 1000;

/** Whether a workload cluster's plan lets that release of Cluster API take it to a version. */
export function canReach(tables: Tables, clusterApi: string, kubernetes: string): boolean {
  const verdict = supportOf(tables, clusterApi, kubernetes);
  return verdict === 'unknown' ? reachedSince(tables, clusterApi, kubernetes) : verdict !== 'tooNew';
}

/** The first patches of a minor of Cluster API may support less than the last of the minor before. */
export function becomesTooNew(tables: Tables, from: string, to: string, kubernetes: string): boolean {
  const isTooNew = (clusterApi: string) => supportOf(tables, clusterApi, kubernetes) === 'tooNew';
  return isTooNew(to) && !isTooNew(from);
}

function hasArrived({ groups, version }: Pick<Journey, 'groups' | 'version'>, goal: string | undefined) {
  return !goal || [{ version }, ...groups].every((each) => !isBelow(each.version, goal));
}

function isBelow(version: string, goal: string): boolean {
  // A control plane that takes a minor alone chooses its own patch.
  return isAlias(goal) || isAlias(version) ? minorsBetween(version, goal) > 0 : compareKubernetes(version, goal) < 0;
}

export function oldestOf(groups: Journey['groups']): string {
  return ascending(groups.map(({ version }) => version))[0] ?? '';
}

export function outruns(tables: Tables, certManager: string | undefined, kubernetes: string): boolean {
  return certManager !== undefined && certManagerSupportOf(tables, certManager, kubernetes) === 'tooNew';
}

/** One run of a workload cluster. */
interface Hops {
  to: string;
  machines: number;
  skips: boolean;
  /** What they leave. */
  groups: Journey['groups'];
}

/** The answers that all travellers of one search share. */
export function sharedBy({ tables }: Rules) {
  return {
    canReach: memoize((clusterApi: string, kubernetes: string) => canReach(tables, clusterApi, kubernetes)),
    isTooOld: memoize(
      (clusterApi: string, kubernetes: string, role?: 'management') =>
        supportOf(tables, clusterApi, kubernetes, role) === 'tooOld',
    ),
    /** As in the providers' plan, only a cluster that loses its support counts. */
    becomesTooNew: memoize((from: string, to: string, kubernetes: string) =>
      becomesTooNew(tables, from, to, kubernetes),
    ),
    /** How often a group at `version` rolls. Undefined where it would fall too far behind. */
    rollouts: memoize((version: string, from: string, to: string, skips: boolean) => {
      const stops = poolStops(version, from, to, skips);
      return stops && (stops.length || Number(isBelow(version, to)));
    }),
    minorsBetween: memoize(minorsBetween),
  };
}

/** One traveller's moves. A search asks for the same ones very often, so each is worked out once. */
export class Moves {
  constructor(
    private readonly rules: Rules,
    private readonly traveller: Traveller,
    private readonly shared: ReturnType<typeof sharedBy>,
  ) {}

  setOut(): Journeys {
    const { version, workload, certManager } = this.traveller;
    const groups = workload?.groups ?? [{ version, machines: 0 }];
    return keep(new Map(), { version, groups, certManager: certManager?.version, legs: [], cost: FREE });
  }

  /** Adds every place that runs under this Cluster API lead to. */
  travel(journeys: Journeys, clusterApi: string, phase: number): Journeys {
    if (!this.traveller.workload) return journeys;
    const [done, open] = [new Map(), new Map(journeys)] as [Journeys, Journeys];
    const reach = (next: Journey) => done.has(placeOf(next)) || keep(open, next);
    for (let journey = cheapest(open.values()); journey; journey = cheapest(open.values())) {
      const { version: from, certManager, legs, cost } = journey;
      open.delete(placeOf(journey));
      done.set(placeOf(journey), journey);
      for (const { to, machines, skips, groups } of this.hopsFrom(journey, clusterApi)) {
        const leg: Leg = { kind: 'kubernetes', phase, from, to, machines, skips };
        reach({ version: to, groups, certManager, legs: [...legs, leg], cost: plus(cost, { machines, runs: 1 }) });
      }
      for (const to of this.certManagersAfter(certManager, from))
        reach(withCertManager(journey, to, { phase, withProviders: false }, { platformStages: 1 }));
    }
    return done;
  }

  /** The journeys that are fit for an upgrade to `core`, with what that does to cert-manager. */
  board(journeys: Journeys, from: Release, core: Release, phase: number): Journeys {
    const boarded: Journeys = new Map();
    const { isManagement, workload } = this.traveller;
    for (const journey of journeys.values()) {
      if ((workload || !isManagement) && this.shared.becomesTooNew(from.version, core.version, journey.version))
        continue;
      for (const { to, detour } of this.choicesAt(journey, core))
        keep(boarded, withCertManager(journey, to, { phase, withProviders: true }, { detour }));
    }
    return boarded;
  }

  /** The cheapest journey that ends at the goal. */
  arrival(journeys: Journeys): Journey | undefined {
    return cheapest([...journeys.values()].filter((journey) => !this.traveller.workload || this.isAtGoal(journey)));
  }

  /** What the goal costs in one run, which no route with a stop on the way can beat. */
  fewestMachines(): number {
    const [start] = [...this.setOut().values()] as [Journey];
    if (this.isAtGoal(start)) return 0;
    const direct = this.allHopsFrom(start).find(({ to, groups }) =>
      hasArrived({ version: to, groups }, this.rules.goal),
    );
    return direct?.machines ?? 0;
  }

  private machinesOf(groups: Journey['groups'], from: string, to: string, skips: boolean): number {
    return groups.reduce((sum, { version, machines }, index) => {
      const rollouts = this.shared.rollouts(version, from, to, skips && index > 0);
      return sum + (rollouts === undefined ? Number.POSITIVE_INFINITY : machines * rollouts);
    }, 0);
  }

  private readonly isAtGoal = memoize((journey: Journey) => hasArrived(journey, this.rules.goal), stopOf);

  private readonly hopsFrom = memoize(
    (journey: Journey, clusterApi: string) =>
      this.allHopsFrom(journey).filter(
        ({ to }) =>
          this.shared.minorsBetween(journey.version, to) === 0 || this.isSupported(to, clusterApi, journey.certManager),
      ),
    (journey, clusterApi) => `${placeOf(journey)} ${clusterApi}`,
  );

  private readonly isSupported = memoize((kubernetes: string, clusterApi: string, certManager?: string) => {
    const [{ tables }, { rolledBy = clusterApi }] = [this.rules, this.traveller];
    if (this.traveller.certManager?.managed && outruns(tables, certManager, kubernetes)) return false;
    return [clusterApi, rolledBy].every((each) => this.shared.canReach(each, kubernetes));
  });

  private readonly allHopsFrom = memoize((journey: Journey): Hops[] => {
    const [{ goal }, { offers = {}, canSkip = false } = {}] = [this.rules, this.traveller.workload];
    const { version: from, groups } = journey;
    const inOwnMinor = goal && sameMinor(goal, from) && isBelow(from, goal) ? goal : from;
    const ahead = Object.values(offers).flatMap(({ version }) =>
      this.shared.minorsBetween(from, version) > 0 ? version : [],
    );
    return [...(hasArrived(journey, inOwnMinor) ? [] : [inOwnMinor]), ...ahead].flatMap((to) => {
      const rolled = this.machinesOf(groups, from, to, false);
      const skipped = this.rules.skips && canSkip ? this.machinesOf(groups, from, to, true) : rolled;
      const machines = Math.min(rolled, skipped);
      const after = groups.map((group) => ({ ...group, version: to }));
      return Number.isFinite(machines) ? { to, machines, skips: skipped < rolled, groups: after } : [];
    });
  }, stopOf);

  /** The newest patch of each later minor that supports the management cluster, and `wanted` unless it is too new for it. */
  private readonly certManagersAfter = memoize((installed: string | undefined, kubernetes: string, wanted?: string) => {
    const { managed, releases = [] } = this.traveller.certManager ?? {};
    const later = managed && installed ? releases.slice(releases.indexOf(installed) + 1) : [];
    return later.filter((each, index) => {
      const verdict = certManagerSupportOf(this.rules.tables, each, kubernetes);
      if (each === wanted) return verdict !== 'tooOld';
      return verdict === 'supported' && !sameMinor(each, installed) && !sameMinor(each, later[index + 1]);
    });
  });

  /** The cert-managers that it can have after an upgrade to `core`. None where it is too old for that. */
  private readonly choicesAt = memoize(
    ({ version, groups, certManager: installed }: Journey, core: Release) => {
      const [{ tables }, { isManagement, certManager }] = [this.rules, this.traveller];
      const { isTooOld } = this.shared;
      if (isManagement && isTooOld(core.version, version, 'management')) return [];
      if ([{ version }, ...groups].some((each) => isTooOld(core.version, each.version))) return [];
      if (!installed || !certManager?.managed) return [{ to: installed, detour: 0 }];
      const wanted =
        core.certManager && compareVersions(core.certManager, installed) > 0 ? core.certManager : installed;
      return [installed, ...this.certManagersAfter(installed, version, wanted)].map((to) => {
        const apart = 2 * Math.abs(minorsBetween(wanted, to)) + Number(to !== wanted);
        return { to, detour: apart + (outruns(tables, to, version) ? UNSUPPORTED : 0) };
      });
    },
    (journey, core) => `${placeOf(journey)} ${core.version}`,
  );
}

/** Only at the start can pools differ from their control plane. */
function stopOf({ version, groups }: Journey): string {
  return groups.every((group) => group.version === version) ? version : 'start';
}

function placeOf(journey: Journey): string {
  return `${stopOf(journey)} ${journey.certManager}`;
}

function keep(journeys: Journeys, journey: Journey): Journeys {
  const place = placeOf(journey);
  const known = journeys.get(place);
  return known && !isCheaper(journey.cost, known.cost) ? journeys : journeys.set(place, journey);
}

type When = { phase: number; withProviders: boolean };

function withCertManager(journey: Journey, to: string | undefined, when: When, cost: Partial<Cost>): Journey {
  const { certManager: from, legs } = journey;
  const more: Leg[] = from && to && from !== to ? [{ kind: 'certManager', ...when, from, to }] : [];
  return { ...journey, certManager: to, legs: [...legs, ...more], cost: plus(journey.cost, cost) };
}
