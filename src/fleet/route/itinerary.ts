/** Turns the way that a search has found into runs: what each is asked, what it waits for, and why it is there. Pure. */
import { type Reason, reason, say } from '../../api/reasons.js';
import type { Goal, Place, StageMember } from '../../api/route.js';
import type { RunType } from '../../api/run.js';
import { minorOf, minorsBetween } from '../../lib/kubernetes-versions.js';
import { CERT_MANAGER } from '../../releases/labels.js';
import { certManagerRange, MOST_MINORS, supportedRange, supportOf } from '../../releases/support.js';
import type { Offer, Release } from '../../run/estate.js';
import { KUBERNETES } from '../../upgrades/fleet-versions.js';
import { canReach, type Journey, type Leg, oldestOf, type Traveller } from './journeys.js';
import { askedFor, belowGoal, clusterApiOf, type Installed } from './providers.js';
import type { Problem, Way } from './search.js';

export interface PlannedRun {
  type: RunType;
  member: StageMember;
  after: PlannedRun[];
  why: Reason[];
  pointOfNoReturn?: string;
}

/** A traveller, and the name under which a run finds it. */
export interface Party extends Traveller {
  place: Place;
  hasClass?: boolean;
}

export interface Trip {
  cluster: string;
  problem: Omit<Problem, 'travellers'> & { travellers: Party[] };
  way: Way;
  goal: Goal;
}

/** In an order in which they can run. `first` is what the host's runs wait for, where another cluster rolls it. */
export function runsOf(trip: Trip, first: PlannedRun[]): PlannedRun[] {
  const { problem, way } = trip;
  const runs: PlannedRun[] = [];
  let providers: PlannedRun[] = [];
  for (let phase = 0; phase <= way.upgrades.length; phase++) {
    const ends = problem.travellers.flatMap((party, index) => {
      const journey = way.journeys[index] as Journey;
      let last: PlannedRun[] = [];
      for (const leg of journey.legs.filter((each) => each.phase === phase)) {
        if (leg.kind === 'certManager' && leg.withProviders) continue;
        const run = leg.kind === 'kubernetes' ? hopsOf(trip, party, journey, leg) : certManagerRun(trip, leg);
        last = [{ ...run, after: [...last, ...providers, ...(party.rolledBy ? first : [])] }];
        runs.push(...last);
      }
      return last;
    });
    if (phase === way.upgrades.length) break;
    providers = [{ ...providersRun(trip, phase), after: [...providers, ...ends] }];
    runs.push(...providers);
  }
  return runs;
}

type Unordered = Omit<PlannedRun, 'after'>;
type Hops = Leg & { kind: 'kubernetes' };

/** The offers for the minors after `from`, up to that of `to`. */
export function offersOn({ workload }: Traveller, from: string, to: string): Offer[] {
  const all = Object.values(workload?.offers ?? {});
  return all.filter(({ version }) => minorsBetween(from, version) > 0 && minorsBetween(version, to) >= 0);
}

/** Without `guessing`, a version that is lacking is left for the run to find in the version list, or to refuse. */
export function requestFor(goal: Goal, party: Party, { from, to, skips }: Omit<Hops, 'phase'>, guessing = false) {
  const offers = offersOn(party, from, to);
  const isKnown = ({ lacking }: Offer) => guessing || !lacking;
  const last = offers.pop();
  // Cluster API chooses the versions on a chain's way itself.
  const via = skips && party.hasClass ? [] : offers.filter(isKnown).map(({ version }) => ({ version }));
  return {
    version: !last || isKnown(last) ? to : minorOf(to),
    ...(via.length > 0 && { via }),
    ...(skips && { workersSkipMinors: true }),
    ...(goal.image && { image: goal.image }),
    ...(goal.repair && { repair: true }),
  };
}

function hopsOf(trip: Trip, party: Party, journey: Journey, leg: Hops): Unordered {
  const { from, to, machines } = leg;
  const { place, isManagement } = party;
  const changes = [{ name: KUBERNETES, from, to }];
  return {
    type: 'upgradeWorkloadCluster',
    member: {
      ...place,
      changes,
      machines,
      ...(isManagement && { isManagement }),
      upgrade: requestFor(trip.goal, party, leg),
    },
    why: [whyHops(trip, party, journey, leg)],
    pointOfNoReturn: 'in each cluster, the first write of its new version, since Kubernetes cannot be downgraded',
  };
}

function whyHops({ problem: { tables, goal }, way }: Trip, party: Party, { legs }: Journey, leg: Hops): Reason {
  const role = party.isManagement ? 'management' : 'workload';
  const isFirst = legs.find(({ kind }) => kind === 'kubernetes') === leg;
  const oldest = isFirst ? oldestOf(party.workload?.groups ?? []) : leg.from;
  const drops = ({ version }: Release) =>
    supportOf(tables, version, leg.from, role) === 'tooOld' || supportOf(tables, version, oldest) === 'tooOld';
  const core = way.upgrades.slice(leg.phase).find((each) => drops(each.core))?.core.version;
  if (core) {
    const text = say`Cluster API ${{ clusterApi: core }} supports no ${role} cluster below ${{ minor: supportedRange(tables, core, role)?.oldest }}.`;
    return reason('route/before-providers', text);
  }
  const next = legs[legs.indexOf(leg) + 1];
  if (!next) return reason('route/goal', say`The goal is Kubernetes ${{ version: goal }}.`);
  if (next.kind === 'kubernetes')
    return reason('route/catch-up', 'Some pools must first catch up with their control plane.');
  const text = say`cert-manager ${{ certManager: next.to }} supports no Kubernetes below ${{ minor: certManagerRange(tables, next.to)?.oldest }}.`;
  return reason('route/before-cert-manager', text);
}

function certManagerRun({ cluster, problem }: Trip, { from, to }: Leg): Unordered {
  const text = say`cert-manager ${{ certManager: from }} supports Kubernetes up to ${{ minor: certManagerRange(problem.tables, from)?.newest }}, and the management cluster goes further.`;
  return {
    type: 'ensureCertManager',
    member: { cluster, changes: [{ name: CERT_MANAGER, from, to }], machines: 0, upgrade: { certManagerVersion: to } },
    why: [reason('route/cert-manager', text)],
    pointOfNoReturn: `the installation of cert-manager ${to}, which pawl never downgrades`,
  };
}

function providersRun(trip: Trip, phase: number): Unordered {
  const { cluster, problem, way } = trip;
  const { moves = [] } = way.upgrades[phase] ?? {};
  const host = problem.travellers.findIndex(({ certManager }) => certManager?.managed);
  const legs = way.journeys[host]?.legs.filter((leg) => leg.kind === 'certManager' && leg.phase <= phase) ?? [];
  const along = legs.filter((leg) => leg.kind === 'certManager' && leg.withProviders && leg.phase === phase);
  const certManagerVersion = legs.at(-1)?.to ?? problem.travellers[host]?.certManager?.version;
  const changes = [
    ...moves.map(({ name, from, to }) => ({ name, from: from.version, to: to.version })),
    ...along.map(({ from, to }) => ({ name: CERT_MANAGER, from, to })),
  ];
  const providers = Object.fromEntries(moves.map(({ name, to }) => [name, to.version]));
  const converts = moves.find(({ from, to }) => from.contract && from.contract !== to.contract);
  return {
    type: 'upgradeProviders',
    member: {
      cluster,
      changes,
      machines: 0,
      upgrade: { providers, ...(certManagerVersion && { certManagerVersion }) },
    },
    why: [...whyCore(trip, phase), ...moves.flatMap(({ why }) => why ?? [])],
    pointOfNoReturn:
      converts &&
      `the installation of ${converts.name} ${converts.to.version}, which stores ${converts.to.contract} in place of ${converts.from.contract}`,
  };
}

/** The providers after so many of their upgrades. */
export function installedAt({ problem, way }: Trip, phase: number): Installed {
  const earlier = way.upgrades.slice(0, phase).flatMap(({ moves }) => moves);
  return problem.providers.map((each) => earlier.findLast(({ name }) => name === each.name)?.to ?? each) as Installed;
}

function whyCore(trip: Trip, phase: number): Reason[] {
  const { problem, way } = trip;
  const { tables, providers, goal, supportsGoal } = problem;
  const before = installedAt(trip, phase);
  const [own, next] = way.upgrades.slice(phase);
  if (own?.moves.every(({ why }) => why)) return [];
  const clusterApi = clusterApiOf(providers, before);
  const named = belowGoal(providers, before).find((each) => each === providers[0] || each.followsCore);
  const reasons = named?.goal ? [askedFor(named.name, { version: named.goal })] : [];
  if (goal && supportsGoal && !canReach(tables, clusterApi, goal)) {
    const text = say`Cluster API ${{ clusterApi }} supports Kubernetes up to ${{ minor: supportedRange(tables, clusterApi)?.newest }}, and the goal is ${{ goal }}.`;
    reasons.push(reason('route/support', text));
  }
  if (next && minorsBetween(before[0].version, next.core.version) > MOST_MINORS)
    reasons.push(reason('route/skip-limit', say`Cluster API moves ${{ count: MOST_MINORS }} minors at most.`));
  return reasons;
}
