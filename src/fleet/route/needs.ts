/** What a team must supply or mend on a route, found by the plans' own checks; and what pawl cannot know. Pure. */
import { type Cause, cause } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Located, Place, Preview } from '../../api/route.js';
import type { Check } from '../../api/run.js';
import { minorOf, minorsBetween } from '../../lib/kubernetes-versions.js';
import { migrationsOf } from '../../releases/coredns.js';
import { canStay } from '../../releases/kubernetes/skew.js';
import {
  certManagerRange,
  certManagersFor,
  dateOf,
  EXTEND_TABLES,
  isSupportDataStale,
} from '../../releases/support.js';
import type { Estate, Offer } from '../../run/estate.js';
import { SETTLED_BY } from '../earlier.js';
import type { FleetUpgrade } from '../input.js';
import type { Solved } from './estates.js';
import { installedAt, offersOn, type PlannedRun, requestFor } from './itinerary.js';
import { type Journey, oldestOf, outruns } from './journeys.js';
import { clusterApiOf } from './providers.js';

type SolvedTrip = Solved['trips'][number];

/** A plan to make today, of all that the route will ask of one cluster. */
export interface Question {
  place: Place;
  upgrade: FleetUpgrade;
  /** What is lacking, and has been guessed so that the other checks can be made. */
  guessed: Offer[];
  /** Of a workload cluster: the Cluster API under which each of its runs will be planned. */
  under?: string[];
  /** Set where the plan is that of this very run, which waits for no earlier upgrade of the providers. */
  run?: PlannedRun;
}

/** These judge the order of the stages, which is the route's own work, by how things stand today. */
const OF_ORDER = Object.values(SETTLED_BY).flat();
/** What of those checks no order settles. */
const LASTING = /\/(release-unknown|core-down)$|^workload-support\/too-new$/;
/** What they warn of where the tables end. */
const PAST_TABLES = /\/(not-in-table|unknown|unlisted)$/;
const OF_MIGRATION = ['coredns/start-not-supported', 'coredns/target-not-supported', 'coredns/not-in-table'];
/** What a guessed version may fail for. */
const OF_GUESSES = ['released', 'vendor'];

export function questionsOf(trip: SolvedTrip): Question[] {
  const { problem, way, goal, runs } = trip;
  const workloads = problem.travellers.flatMap((party, index) => {
    const legs = (way.journeys[index] as Journey).legs.filter((leg) => leg.kind === 'kubernetes');
    const [first, last] = [legs[0], legs.at(-1)];
    if (!first || !last) return [];
    // Workers that stop at every minor need all that those need which skip some.
    const skips = first === last && first.skips;
    const request = requestFor(goal, party, { ...first, to: last.to, skips }, true);
    const { namespace, name } = party.place;
    // Pools that are far behind catch up first, here as on the route.
    if (first !== last && !canStay(oldestOf(party.workload?.groups ?? []), minorOf(first.from, 1)))
      request.via = [{ version: first.from }, ...(request.via ?? [])];
    return {
      place: party.place,
      upgrade: { type: 'upgradeWorkloadCluster', namespace, name, ...request },
      guessed: offersOn(party, first.from, last.to).filter(({ lacking }) => lacking),
      under: legs.map(({ phase }) => party.rolledBy ?? clusterApiOf(problem.providers, installedAt(trip, phase))),
    } satisfies Question;
  });
  let providers = {};
  const platform = runs
    .filter(({ member }) => !member.name)
    .map((run, index): Question => {
      const { cluster, upgrade } = run.member;
      // A later stage is planned together with the earlier ones.
      providers = { ...providers, ...(upgrade.providers as object) };
      const request = run.type === 'upgradeProviders' ? { ...upgrade, providers } : upgrade;
      return { place: { cluster }, upgrade: { type: run.type, ...request }, guessed: [], ...(index === 0 && { run }) };
    });
  return [...platform, ...workloads];
}

/** What a finding of today's plan will be when the stage's turn comes. Undefined where the route settles it. */
function levelAtItsTurn({ place, guessed, under = [], run }: Question, { name, code, level, facts }: Check) {
  if (OF_ORDER.includes(name) && !LASTING.test(code)) {
    // Kubernetes never goes down, so what is too new for a run's releases stays so.
    const stays = level === 'warn' && (PAST_TABLES.test(code) || (run && code.endsWith('/too-new')));
    return stays ? level : undefined;
  }
  if (OF_GUESSES.includes(name) && guessed.some(({ version }) => version === facts.version)) return undefined;
  // The plan of a later stage takes the earlier ones' steps all at once.
  if (name === 'cert-manager-jump' && !place.name && !run) return undefined;
  const migrates = (clusterApi: string) =>
    [facts.release ?? facts.releases].flat().every((each) => migrationsOf(clusterApi).releases.includes(String(each)));
  const able = OF_MIGRATION.includes(code) ? under.filter(migrates) : [];
  if (able.length === 0) return level;
  return able.length < under.length ? 'warn' : undefined;
}

export function findingsOf(question: Question, { checks }: Preview) {
  const { place, guessed } = question;
  const located = ({ name: check, level: _level, subject: _subject, remedy = '', ...rest }: Check): Located => ({
    ...place,
    check,
    ...rest,
    remedy,
  });
  const kept = checks.flatMap((check) => {
    const level = levelAtItsTurn(question, check);
    return level ? { ...check, level } : [];
  });
  const lacking = guessed.flatMap((offer) => offer.lacking ?? []);
  // The class's own check says better that it lacks a version.
  const unlisted = kept.some(({ code }) => code === 'topology/version-not-offered') ? [] : lacking;
  return {
    needs: [
      ...unlisted.map((each) => ({ ...place, ...each })),
      ...kept.filter(({ level }) => level !== 'warn').map(located),
    ],
    warnings: kept.filter(({ level }) => level === 'warn').map(located),
  };
}

function unread({ workload, message, remedy }: Estate['unreadable'][number]): Cause {
  return cause('route/unreadable', say`The route leaves out Cluster ${{ workload }}. ${message}`, remedy);
}

const isAskedOf = ({ goal }: SolvedTrip, { leftOut }: Estate['unreadable'][number]) =>
  Boolean(goal.kubernetesVersion) && !leftOut;

/** What keeps the goal from being met, whatever the versions say. */
export function standingNeeds(trip: SolvedTrip): Located[] {
  const { cluster, estate } = trip;
  const unreadable = estate.unreadable.filter((each) => isAskedOf(trip, each)).map(unread);
  const strays = estate.workloads.flatMap(({ namespace, name, strays: count }) => {
    const text = say`${{ count }} of its Machines are below the goal, and belong to no pool or control plane.`;
    return count ? { ...cause('stray-machines/behind', text, 'Replace or remove them by hand.'), namespace, name } : [];
  });
  return [...(estate.unfinished ?? []), ...unreadable, ...strays].map((each) => ({ ...each, cluster }));
}

/** What a stage does besides its `changes`. */
export function sideEffects({ cluster, estate, way }: SolvedTrip): Located[] {
  if (!estate.certManager?.isMissing || way.upgrades.length === 0) return [];
  const text = 'It has no cert-manager, so its first upgrade of the providers installs one.';
  const remedy = 'If its providers need none, set `certManager: external` for this management cluster.';
  return [{ cluster, ...cause('route/installs-cert-manager', text, remedy) }];
}

/** A cert-manager that is someone else's has to keep up with a management cluster that the route moves. */
export function externalNeeds({ cluster, estate: { tables, certManager }, problem, way }: SolvedTrip): Located[] {
  const [from, to] = [problem.travellers[0]?.version, way.journeys[0]?.version ?? ''];
  if (!certManager?.version || certManager.managed || from === to || !outruns(tables, certManager.version, to))
    return [];
  const text = say`cert-manager ${{ certManager: certManager.version }} is not pawl's to upgrade, and supports Kubernetes up to ${{ newest: certManagerRange(tables, certManager.version)?.newest }}, not ${{ minor: minorOf(to) }}.`;
  const remedy = `Upgrade it before the management cluster passes that minor. These fit the goal: ${certManagersFor(tables, to).join(', ') || 'none yet'}.`;
  return [{ cluster, ...cause('route/external-cert-manager', text, remedy) }];
}

export function unknownsOf(trip: SolvedTrip, now: Date): Located[] {
  const { cluster, estate, problem, way, runs, goal } = trip;
  const { tables, certManager, kubernetes, nodes } = estate;
  const causes = estate.unreadable.filter((each) => !isAskedOf(trip, each)).map(unread);
  const [management] = problem.travellers;
  if (!nodes) {
    const text = 'pawl may not list its Nodes, so it cannot tell whether it manages itself, and takes it not to.';
    causes.push(cause('route/self-managed-unknown', text, "Let pawl list the management cluster's Nodes."));
  } else if (!management?.place.name && minorsBetween(kubernetes, goal.kubernetesVersion ?? '') > 0) {
    const text = say`The management cluster stays on ${{ version: kubernetes }}, since no Cluster that pawl has read stands for it.`;
    causes.push(cause('route/management-stays', text, 'Upgrade it with the tool that made it.'));
  }
  if (runs.length > 0) {
    causes.push(...estate.doubts);
    for (const [index, { name, followsCore }] of problem.providers.entries()) {
      const text = say`${{ provider: name }} ${{ version: way.installed[index]?.version }} publishes only its contract, not which Kubernetes and Cluster API it supports.`;
      if (index > 0 && !followsCore) causes.push(cause('route/own-matrix', text, 'See its release notes.'));
    }
    const last = way.journeys[0]?.certManager;
    if (certManager && !certManager.isMissing && !(last && certManagerRange(tables, last))) {
      const text = say`pawl cannot tell which Kubernetes cert-manager ${{ certManager: last ?? 'of an unknown version' }} supports.`;
      causes.push(cause('route/cert-manager-unknown', text, last ? EXTEND_TABLES : 'See its release notes.'));
    }
  }
  if (isSupportDataStale(tables, now))
    causes.push(cause('route/tables-stale', say`pawl's tables date from ${{ date: dateOf(tables) }}.`, EXTEND_TABLES));
  return causes.map((each) => ({ ...each, cluster }));
}
