/** Finds one management cluster's cheapest route, by trying each order of Cluster API's releases. Pure. */
import type { Cause } from '../../api/errors.js';
import { minorsBetween } from '../../lib/kubernetes-versions.js';
import { MOST_MINORS, supportedRange } from '../../releases/support.js';
import type { EstateProvider, Release } from '../../run/estate.js';
import { type Cost, FREE, isCheaper, plus } from './cost.js';
import { canReach, type Journey, type Journeys, Moves, type Rules, sharedBy, type Traveller } from './journeys.js';
import { belowGoal, clusterApiOf, type Installed, installedOf, moveProviders, type ProviderMove } from './providers.js';

export interface Problem extends Rules {
  /** The core provider first. */
  providers: EstateProvider[];
  travellers: Traveller[];
  /** Cluster API must end up supporting the goal, even if no traveller has to move. */
  supportsGoal: boolean;
}

/** A point between two upgrades of the providers. */
export interface Point {
  installed: Installed;
  upgrades: { core: Release; moves: ProviderMove[] }[];
  /** Of the providers alone. */
  cost: Cost;
  /** For each traveller: every place that it can be at. */
  journeys: Journeys[];
}

export interface Way extends Omit<Point, 'journeys'> {
  /** One for each traveller. */
  journeys: Journey[];
}

export class Search {
  /** One for each traveller. */
  readonly moves: Moves[];
  private readonly seen = new Map<string, Point[]>();

  constructor(readonly problem: Problem) {
    const shared = sharedBy(problem);
    this.moves = problem.travellers.map((traveller) => new Moves(problem, traveller, shared));
  }

  /** Where there is no way, `furthest` is the point with the newest Cluster API. */
  run(): { way: Way } | { furthest: Point } {
    const journeys = this.moves.map((moves) => moves.setOut());
    const start = this.travel({ installed: installedOf(this.problem.providers), upgrades: [], cost: FREE, journeys });
    const fewest = this.fewestMachines();
    let [best, furthest]: [Way | undefined, Point] = [undefined, start];
    for (let points = [start]; points.length > 0; points = points.flatMap((point) => this.pointsAfter(point))) {
      for (const point of points) {
        const way = this.wayFrom(point);
        if (way && (!best || isCheaper(way.cost, best.cost))) best = way;
        if (point.cost.distance > furthest.cost.distance) furthest = point;
      }
      // One more upgrade of the providers is worth it only if it saves Machines, or an upgrade of cert-manager.
      if (best && best.cost.machines <= fewest && best.cost.platformStages <= (points[0]?.upgrades.length ?? 0)) break;
    }
    return best ? { way: best } : { furthest };
  }

  /** The core releases that one upgrade can reach from here. The first upgrade may also leave the core provider alone. */
  coresFrom({ installed: [from], upgrades }: Point): Release[] {
    const { providers, tables } = this.problem;
    const { releases = [] } = providers[0] ?? {};
    const later = releases
      .slice(releases.indexOf(from) + 1)
      .filter(({ version }) => minorsBetween(from.version, version) <= MOST_MINORS && supportedRange(tables, version));
    return upgrades.length === 0 ? [from, ...later] : later;
  }

  /** A traveller that cannot be ready for it has no journey in `next`. */
  upgrade(point: Point, core: Release): { next: Point; faults: Cause[] } {
    const { tables, providers } = this.problem;
    const { installed, moves, faults } = moveProviders(tables, providers, point.installed, core);
    const rank = (release: Release) => providers[0]?.releases.indexOf(release) ?? 0;
    const distance = rank(core) - rank(point.installed[0]);
    const journeys = this.each(point, (own, here) =>
      distance === 0 ? here : own.board(here, point.installed[0], core, point.upgrades.length),
    );
    const cost = plus(point.cost, { platformStages: 1, providerMoves: moves.length, distance });
    return { next: { installed, upgrades: [...point.upgrades, { core, moves }], cost, journeys }, faults };
  }

  private each<Answer>({ journeys }: Point, work: (moves: Moves, journeys: Journeys) => Answer): Answer[] {
    return this.moves.map((moves, index) => work(moves, journeys[index] as Journeys));
  }

  private travel(point: Point): Point {
    const clusterApi = clusterApiOf(this.problem.providers, point.installed);
    return {
      ...point,
      journeys: this.each(point, (moves, here) => moves.travel(here, clusterApi, point.upgrades.length)),
    };
  }

  private pointsAfter(point: Point): Point[] {
    return this.coresFrom(point).flatMap((core) => {
      const { next, faults } = this.upgrade(point, core);
      const isPossible = faults.length === 0 && next.journeys.every(({ size }) => size > 0);
      return isPossible && next.cost.providerMoves > point.cost.providerMoves && this.isNew(next)
        ? this.travel(next)
        : [];
    });
  }

  /** False where an earlier point has the same providers, and gets every traveller to the same places for no more. */
  private isNew(point: Point): boolean {
    const key = point.installed.map(({ version }) => version).join();
    const beats = (other: Point) =>
      !isCheaper(point.cost, other.cost) &&
      point.journeys.every((own, index) =>
        [...own].every(([place, { cost }]) => {
          const theirs = other.journeys[index]?.get(place);
          return theirs && !isCheaper(cost, theirs.cost);
        }),
      );
    const earlier = this.seen.get(key) ?? [];
    if (earlier.some(beats)) return false;
    this.seen.set(key, [...earlier, point]);
    return true;
  }

  private wayFrom(point: Point): Way | undefined {
    const { tables, providers, goal, supportsGoal } = this.problem;
    if (belowGoal(providers, point.installed).length > 0) return undefined;
    if (goal && supportsGoal && !canReach(tables, clusterApiOf(providers, point.installed), goal)) return undefined;
    const journeys = this.each(point, (moves, here) => moves.arrival(here) ?? []).flat();
    if (journeys.length < this.moves.length) return undefined;
    return { ...point, journeys, cost: journeys.reduce((sum, { cost }) => plus(sum, cost), point.cost) };
  }

  private fewestMachines(): number {
    return this.moves.reduce((sum, moves) => sum + moves.fewestMachines(), 0);
  }
}
