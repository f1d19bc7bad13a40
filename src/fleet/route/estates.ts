/** The route of all management clusters together. One of them may be another's workload cluster. Pure. */
import { type Cause, cause } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Goal, Located } from '../../api/route.js';
import { minorsBetween } from '../../lib/kubernetes-versions.js';
import type { Estate, EstateProvider, EstateWorkload } from '../../run/estate.js';
import { type Party, type PlannedRun, runsOf, type Trip } from './itinerary.js';
import { oldestOf } from './journeys.js';
import { obstaclesAt } from './obstacles.js';
import { clusterApiOf, installedOf, withContractGoal } from './providers.js';
import { Search } from './search.js';

export interface Solved {
  trips: (Trip & { estate: Estate; runs: PlannedRun[] })[];
  blockers: Located[];
  /** Providers that stay behind the goal's contract. */
  warnings: Located[];
}

/** The workload cluster on which a management cluster runs. */
interface Host {
  estate: Estate;
  workload: EstateWorkload;
}

const MOST_OBSTACLES = 20;

export function hostsOf(estates: Estate[]): Map<Estate, Host> {
  const byNode = new Map(
    estates.flatMap((estate) => estate.workloads.map((workload) => [workload.node, { estate, workload }] as const)),
  );
  return new Map(
    estates.flatMap((estate) => {
      const own = estate.workloads.find(({ node }) => node && estate.nodes?.includes(node));
      const host = own ? { estate, workload: own } : estate.nodes?.map((node) => byNode.get(node)).find(Boolean);
      return host ? [[estate, host] as const] : [];
    }),
  );
}

export function solve(estates: Estate[], goal: Goal): Solved {
  const hosts = hostsOf(estates.filter(({ providers }) => providers.length > 0));
  const hosting = new Set([...hosts.values()].map(({ workload }) => workload));
  const solved: Solved = { trips: [], blockers: [], warnings: [] };
  const begun = new Set<Estate>();

  function visit(estate: Estate): void {
    if (begun.has(estate)) return;
    begun.add(estate);
    const host = hosts.get(estate);
    // The providers that roll its Machines are upgraded first.
    const parent = host?.estate === estate ? undefined : host?.estate;
    if (parent) visit(parent);
    const above = solved.trips.find((trip) => trip.estate === parent);
    const rolledBy = parent && clusterApiOf(parent.providers, above?.way.installed ?? installedOf(parent.providers));
    const { cluster, tables } = estate;
    const locate = (causes: Cause[]) => causes.slice(0, MOST_OBSTACLES).map((each) => ({ ...each, cluster }));
    if (estate.providers.length === 0) {
      if (hasChosen(estate)) solved.blockers.push(...locate([NO_INVENTORY]));
      return;
    }

    const { providers, contract, lacking, unseen } = withContractGoal(estate.providers, goal.contract);
    if (unseen.length > 0) return void solved.blockers.push(...locate(unseen.map(unknownContract)));
    const behind = lacking.map(({ name }) => {
      const text = say`${{ provider: name }} has no release for the contract ${{ contract }}.`;
      return cause('route/no-contract', text, 'Wait for one, or add it to the repository.');
    });
    if (lacking[0] && lacking[0].name === providers[0]?.name) return void solved.blockers.push(...locate(behind));
    solved.warnings.push(...locate(behind));

    const others = estate.workloads.filter((workload) => workload !== host?.workload);
    const travellers = [
      { ...managementOf(estate, host), rolledBy },
      ...others.map((workload) => partyOf({ estate, workload }, !hosting.has(workload))),
    ];
    const { kubernetesVersion: wanted } = goal;
    const isConcerned = ({ leftOut, version }: EstateWorkload) => !leftOut && minorsBetween(version, wanted ?? '') >= 0;
    const supportsGoal = [...others, host?.workload ?? []].flat().some(isConcerned);
    const problem = {
      tables,
      goal: wanted,
      skips: Boolean(goal.workersSkipMinors),
      providers,
      travellers,
      supportsGoal,
    };
    const search = new Search(problem);
    const found = search.run();
    if ('furthest' in found) {
      const places = travellers.map(({ place }) => place);
      return void solved.blockers.push(...locate(obstaclesAt(search, found.furthest, places)));
    }
    const trip = { cluster, problem, way: found.way, goal };
    const first = above?.runs.filter(({ type }) => type === 'upgradeProviders') ?? [];
    solved.trips.push({ ...trip, estate, runs: runsOf(trip, first) });
  }

  estates.forEach(visit);
  return solved;
}

/** Whether the goal is about any of its workload clusters. */
export function hasChosen({ workloads, unreadable }: Estate): boolean {
  return [...workloads, ...unreadable].some(({ leftOut }) => !leftOut);
}

function unknownContract({ name, version, fault }: EstateProvider): Cause {
  const text = say`pawl cannot tell which contract ${{ provider: name }} ${{ version }} and its later releases follow.`;
  return cause('route/contract-unknown', text, fault ?? "Add that release's metadata.yaml to its repository.");
}

const NO_INVENTORY = cause(
  'route/no-inventory',
  'It has workload clusters, but nothing shows which Cluster API is installed.',
  'Upgrade its workload clusters with a fleet file of your own.',
);

function managementOf(estate: Estate, host: Host | undefined): Party {
  const own = host ? partyOf(host, true) : { place: { cluster: estate.cluster }, version: estate.kubernetes };
  return { ...own, isManagement: true, certManager: estate.certManager };
}

function partyOf({ estate, workload }: Host, mayMove: boolean): Party {
  const { namespace, name, version, groups, canSkip, hasClass, leftOut } = workload;
  const place = { cluster: estate.cluster, namespace, name };
  if (leftOut || !mayMove) return { place, version: oldestOf(groups) };
  return { place, version, hasClass, workload: { groups, canSkip, offers: estate.offers[workload.offer] ?? {} } };
}
