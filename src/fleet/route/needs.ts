/** What a team must supply or mend on a route, found by the plans' own checks; and what pawl cannot know. Pure. */
import { type Cause, cause } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Located, Place, Preview } from '../../api/route.js';
import type { Check } from '../../api/run.js';
import { minorOf, minorsBetween } from '../../lib/kubernetes-versions.js';
import {
  certManagerRange,
  certManagersFor,
  dateOf,
  EXTEND_TABLES,
  isSupportDataStale,
} from '../../releases/support.js';
import type { FleetUpgrade } from '../input.js';
import type { Solved } from './estates.js';
import { offersOn, type PlannedRun, requestFor } from './itinerary.js';
import { type Journey, outruns } from './journeys.js';

type SolvedTrip = Solved['trips'][number];

/** A plan to make today, of all that the route will ask of one cluster. */
export interface Question {
  place: Place;
  upgrade: FleetUpgrade;
  /** What is lacking, and has been guessed so that the other checks can be made. */
  lacking: Cause[];
  /** Set where the plan is that of this very run, which waits for no earlier upgrade of the providers. */
  run?: PlannedRun;
}

/** These judge the order of the stages, which is the route's own work, by how things stand today. */
const OF_ORDER = ['cluster-api-support', 'kubernetes-version', 'workload-support', 'cert-manager-support'];
/** What a guessed version may fail for. */
const OF_GUESSES = ['released', 'vendor'];

export function questionsOf({ problem, way, goal, runs }: SolvedTrip): Question[] {
  const workloads = problem.travellers.flatMap((party, index) => {
    const legs = (way.journeys[index] as Journey).legs.filter((leg) => leg.kind === 'kubernetes');
    const [first, last] = [legs[0], legs.at(-1)];
    if (!first || !last) return [];
    // Workers that stop at every minor need all that those need which skip some.
    const skips = first === last && first.skips;
    const request = requestFor(goal, party, { ...first, to: last.to, skips }, true);
    const { namespace, name } = party.place;
    const lacking = offersOn(party, first.from, last.to).flatMap((offer) => offer.lacking ?? []);
    return { place: party.place, upgrade: { type: 'upgradeWorkloadCluster', namespace, name, ...request }, lacking };
  });
  let providers = {};
  const platform = runs
    .filter(({ member }) => !member.name)
    .map((run, index): Question => {
      const { cluster, upgrade } = run.member;
      // A later stage is planned together with the earlier ones.
      providers = { ...providers, ...(upgrade.providers as object) };
      const request = run.type === 'upgradeProviders' ? { ...upgrade, providers } : upgrade;
      return { place: { cluster }, upgrade: { type: run.type, ...request }, lacking: [], ...(index === 0 && { run }) };
    });
  return [...platform, ...workloads];
}

export function findingsOf({ place, lacking, run }: Question, { checks }: Preview) {
  const isMoot = ({ name, code }: Check) =>
    (OF_ORDER.includes(name) && !code.endsWith('/release-unknown')) ||
    (lacking.length > 0 && OF_GUESSES.includes(name));
  const located = ({ name: check, level: _level, subject: _subject, remedy = '', ...rest }: Check): Located => ({
    ...place,
    check,
    ...rest,
    remedy,
  });
  const kept = checks.filter((check) => !isMoot(check));
  // The class's own check says better that it lacks a version.
  const unlisted = kept.some(({ code }) => code === 'topology/version-not-offered') ? [] : lacking;
  return {
    needs: [
      ...unlisted.map((each) => ({ ...place, ...each })),
      ...kept.filter(({ level }) => level !== 'warn').map(located),
    ],
    warnings: place.name || run ? kept.filter(({ level }) => level === 'warn').map(located) : [],
  };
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

export function unknownsOf({ cluster, estate, problem, way, runs, goal }: SolvedTrip, now: Date): Located[] {
  const { tables, certManager, kubernetes, nodes } = estate;
  const causes: Cause[] = estate.unreadable.map(({ workload, message, remedy }) =>
    cause('route/unreadable', say`The route leaves out Cluster ${{ workload }}. ${message}`, remedy),
  );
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
    if (certManager && !(last && certManagerRange(tables, last))) {
      const text = say`pawl cannot tell which Kubernetes cert-manager ${{ certManager: last ?? 'of an unknown version' }} supports.`;
      causes.push(cause('route/cert-manager-unknown', text, last ? EXTEND_TABLES : 'See its release notes.'));
    }
  }
  if (isSupportDataStale(tables, now))
    causes.push(cause('route/tables-stale', say`pawl's tables date from ${{ date: dateOf(tables) }}.`, EXTEND_TABLES));
  return causes.map((each) => ({ ...each, cluster }));
}
