/** Says why a search found no way. Pure. */
import { type Cause, cause } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, command } from '../../api/remedies.js';
import type { Place } from '../../api/route.js';
import { ascending, minorOf, minorsBetween } from '../../lib/kubernetes-versions.js';
import { compareVersions } from '../../lib/versions.js';
import {
  certManagerRange,
  certManagersFor,
  dateOf,
  EXTEND_TABLES,
  firstClusterApiFor,
  MOST_MINORS,
  supportedRange,
} from '../../releases/support.js';
import type { EstateProvider, Release } from '../../run/estate.js';
import { becomesTooNew, canReach, type Journey, outruns, type Traveller } from './journeys.js';
import { belowGoal, remedyFor } from './providers.js';
import type { Point, Problem, Search } from './search.js';

/** `places` are those of the problem's travellers. */
export function obstaclesAt(search: Search, furthest: Point, places: Place[]): Cause[] {
  const { problem } = search;
  const { tables, providers, goal, supportsGoal } = problem;
  const [core] = providers as [EstateProvider];
  const missing = providers.filter(({ goal: named, version, releases }) => {
    return named && compareVersions(named, version) > 0 && !releases.some((each) => each.version === named);
  });
  if (missing.length > 0) return missing.map(noSuchRelease);
  const needed = ascending(providers.flatMap((each) => (each === core || each.followsCore ? each.goal : undefined)));
  const isEnough = ({ version }: Release) =>
    (!goal || !supportsGoal || canReach(tables, version, goal)) &&
    minorsBetween(needed.at(-1) ?? version, version) >= 0 &&
    compareVersions(version, core.goal ?? version) >= 0;
  const [here] = furthest.installed;
  const all = [core, ...core.releases];
  const enough = all.slice(all.indexOf(here)).find(isEnough);
  if (!enough) return [noCore(problem, core, needed.at(-1))];
  if (!supportedRange(tables, enough.version) && enough !== here) {
    const text = say`pawl's tables of ${dateOf(tables)} do not say which Kubernetes Cluster API ${{ clusterApi: enough.version }} supports.`;
    return [cause('route/not-in-table', text, EXTEND_TABLES)];
  }
  const reachable = search.coresFrom(furthest);
  const step = reachable.includes(enough) || enough === here ? enough : reachable.find((each) => each !== here);
  if (!step) {
    const text = say`Cluster API moves ${{ count: MOST_MINORS }} minors at most, and its repository has no release that near above ${{ clusterApi: here.version }}.`;
    return [cause('route/no-release-between', text, remedyFor(core))];
  }
  const { next, faults } = search.upgrade(furthest, step);
  const stranded = problem.travellers.flatMap((traveller, index) => {
    const [ways = new Map(), place = { cluster: '' }] = [furthest.journeys[index], places[index]];
    const isStuck = step === here ? !search.moves[index]?.arrival(ways) : !next.journeys[index]?.size;
    return isStuck ? whyStuck(problem, { traveller, journeys: [...ways.values()], place }, here, step) : [];
  });
  const causes = [...faults, ...stranded];
  return causes.length > 0 ? causes : belowGoal(providers, furthest.installed).map((each) => unfitting(each, here));
}

function noSuchRelease(provider: EstateProvider): Cause {
  const text = say`pawl finds no release ${{ version: provider.goal }} in the repository of ${{ provider: provider.name }}.`;
  return cause('route/no-such-release', text, remedyFor(provider));
}

function unfitting({ name, goal }: EstateProvider, core: Release): Cause {
  const text = say`${{ provider: name }} ${{ version: goal }} follows a contract that Cluster API ${{ clusterApi: core.version }} does not serve.`;
  return cause('route/goals-conflict', text, 'Name a core release too, or another release of that provider.');
}

function noCore({ tables, goal }: Problem, core: EstateProvider, needed: string | undefined): Cause {
  const newest = (core.releases.at(-1) ?? core).version;
  if (!goal || canReach(tables, newest, goal)) {
    const text = say`The goal needs Cluster API ${{ minor: minorOf(needed ?? newest) }}, and the newest that it can get is ${{ clusterApi: newest }}.`;
    return cause('route/core-too-old', text, remedyFor(core));
  }
  const first = firstClusterApiFor(tables, goal);
  if (!first) {
    const text = say`No release of Cluster API in pawl's tables of ${dateOf(tables)} supports Kubernetes ${{ minor: minorOf(goal) }}.`;
    return cause('route/unsupported', text, `Ask for an earlier minor. If one does by now: ${EXTEND_TABLES}`);
  }
  const text = say`Kubernetes ${{ minor: minorOf(goal) }} needs Cluster API ${{ needed: first }} or later, and the newest that it can get is ${{ clusterApi: newest }}.`;
  return cause('route/core-too-old', text, remedyFor(core));
}

type Stuck = { traveller: Traveller; journeys: Journey[]; place: Place };

/** It cannot get ready for the core release `next` or, where that is the one `here`, cannot reach the goal. */
function whyStuck({ tables, goal }: Problem, { traveller, journeys, place }: Stuck, here: Release, next: Release) {
  const { cluster, namespace = '', name } = place;
  const role = traveller.isManagement ? 'management' : 'workload';
  const minor = next === here ? minorOf(goal ?? '') : (supportedRange(tables, next.version, role)?.oldest ?? '');
  const version = ascending(journeys.map((each) => each.version)).at(-1) ?? traveller.version;
  const who = name ? say`Cluster ${{ workload: `${namespace}/${name}` }}` : 'The management cluster';
  if (becomesTooNew(tables, here.version, next.version, traveller.version)) {
    const text = say`${who} runs ${{ version: traveller.version }}, and Cluster API ${{ clusterApi: next.version }} supports Kubernetes only up to ${{ newest: supportedRange(tables, next.version)?.newest }}.`;
    return cause('route/too-new', text, 'Name a later patch of Cluster API, or add one to its repository.');
  }
  const needs =
    next === here
      ? say`${who} is to reach ${{ minor }}`
      : say`${who} must run ${{ minor }} or later for Cluster API ${{ clusterApi: next.version }}`;
  if (!traveller.workload) {
    const text = say`${needs}, but it runs ${{ version }}, and this route cannot move it.`;
    const upgradeIt = command`pawl cluster upgrade ${name ?? ''} -n ${namespace} --cluster ${cluster} --kubernetes-version ${minor}`;
    return name
      ? cause('route/left-behind', text, advice`Upgrade it first: ${upgradeIt}`)
      : cause('route/management-too-old', text, `Upgrade it to ${minor} with the tool that made it, and ask again.`);
  }
  const beyond = minorOf(version, 1);
  const { certManager } = traveller;
  const newest = ascending(journeys.map((each) => each.certManager)).at(-1) ?? '';
  if (goal && minorsBetween(goal, minor) > 0) {
    const text = say`${needs}, which is past the goal ${{ goal }}.`;
    return cause('route/past-goal', text, `Ask for ${minor}, or for older providers.`);
  }
  if (certManager?.managed && outruns(tables, newest, beyond)) {
    const text = say`${needs}, but cert-manager ${{ certManager: newest }} supports it only up to ${{ newest: certManagerRange(tables, newest)?.newest }}, and no later release fits both.`;
    const fitting = certManagersFor(tables, version).filter((each) => certManagersFor(tables, beyond).includes(each));
    const remedy =
      fitting.length > 0 ? `${remedyFor(certManager)} These minors fit: ${fitting.join(', ')}.` : EXTEND_TABLES;
    return cause('route/no-cert-manager', text, remedy);
  }
  const limit = [traveller.rolledBy ?? [], here.version].flat().find((each) => !canReach(tables, each, beyond));
  if (limit) {
    const text = say`${needs}, but Cluster API ${{ from: limit }} takes it no further than ${{ version }}.`;
    return cause('route/gap', text, 'Add a release of Cluster API in between to its repository.');
  }
  const text = say`${needs}, but some of its Machines are further behind ${{ version }} than a kubelet may be.`;
  return cause('route/skew', text, 'Bring those pools nearer to the control plane by hand.');
}
