/** The search against two witnesses that share no code with it: the plans' own checks, and a search of all moves. */
import { expect, test } from 'vitest';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import * as numbers from '../../../src/lib/kubernetes-versions.js';
import { memoize } from '../../../src/lib/memoize.js';
import { certManagersFor, supportOf } from '../../../src/releases/support.js';
import { checkKubernetesVersion } from '../../../src/upgrades/providers/checks/platform.js';
import { checkCertManagerSupport, checkWorkloadSupport } from '../../../src/upgrades/providers/checks/support.js';
import { clusterApiSupport } from '../../../src/upgrades/workload/checks/support.js';
import { routeOf as hopsOf } from '../../../src/upgrades/workload/plan/route.js';
import { above, CERT_MANAGERS, CORES, MINORS, patchOf, routeOf } from './support.js';

const [minorOf, minorsBetween] = [memoize((each) => numbers.minorOf(each)), memoize(numbers.minorsBetween)];
const later = Object.fromEntries(
  Object.entries({ minors: MINORS.map(patchOf), cores: CORES, certManagers: CERT_MANAGERS }).map(([name, all]) => [
    name,
    memoize((version) => above(all, version)),
  ]),
);
const remembered = (judge) => memoize((...args) => [judge(...args)].flat().map(({ level }) => level));
const passes = (levels) => levels.every((level) => level === 'pass');
const isNotRefused = (levels) => !levels.includes('fail') && !levels.includes('unknown');

const hopVerdict = remembered((core, from, target) => clusterApiSupport(SHIPPED, { from, target }, core));
const hostVerdict = remembered((core, kubernetes) => checkKubernetesVersion(SHIPPED, kubernetes, core));
const keptVerdict = remembered((from, to, version) => checkWorkloadSupport(SHIPPED, { from, to }, [['web', version]]));
const certManagerVerdict = remembered((kubernetes, from, to) =>
  checkCertManagerSupport(SHIPPED, kubernetes, { from, to }),
);

/** A state is `{ core, certManager, versions }`. With `self`, the first cluster is the management cluster. */
const can = {
  hop: ({ self }, { core, certManager, versions }, index, to) =>
    isNotRefused(hopVerdict(core, versions[index], to)) &&
    (!(self && index === 0) || passes(certManagerVerdict(to, 'v0.1.0', certManager))),
  core: ({ self, kubernetes }, { core, versions }, to) =>
    minorsBetween(core, to) <= 3 &&
    isNotRefused(hostVerdict(to, self ? versions[0] : kubernetes)) &&
    versions.every((version) => isNotRefused(keptVerdict(core, to, version))),
  certManager: ({ self, kubernetes }, { certManager, versions }, to) =>
    to === certManager || isNotRefused(certManagerVerdict(self ? versions[0] : kubernetes, certManager, to)),
};

function machinesOf({ workers, canSkip = true }, skips, from, to) {
  let [machines, pools] = [0, from];
  for (const minor of later.minors(from).filter((each) => minorsBetween(each, to) >= 0)) {
    const skew = minorsBetween('v1.25', pools) >= 0 ? 3 : 2;
    const rolls = !(skips && canSkip) || minorOf(minor) === minorOf(to) || minorsBetween(pools, minor) === skew;
    if (rolls) pools = minor;
    machines += 3 + (rolls ? workers : 0);
  }
  return machines;
}

const STAGE = 1 / 1024;

/** The least cost of getting all clusters to each minor: Machines, and a fraction for each upgrade of the platform. */
function bruteForce(world, start, skips) {
  const levels = [[{ ...start, cost: 0 }]];
  const [best, least] = [new Map(), {}];
  const rankOf = ({ core, certManager, versions }) =>
    CORES.indexOf(core) +
    CERT_MANAGERS.indexOf(certManager) +
    versions.reduce((sum, each) => sum + minorsBetween('v1.0', each), 0);
  const keyOf = ({ core, certManager, versions }) => [core, certManager, versions].join();
  const reach = (state, cost) => {
    const known = best.get(keyOf(state));
    if (known) known.cost = Math.min(known.cost, cost);
    else {
      const rank = rankOf(state) - rankOf(start);
      best.set(keyOf(state), Object.assign(state, { cost }));
      levels[rank] ??= [];
      levels[rank].push(state);
    }
  };
  // Every move leads upwards, so a state's cost is final once its level is reached.
  for (const level of levels) {
    for (const state of level ?? []) {
      const { core, certManager, versions, cost } = state;
      const [minor, ...others] = new Set(versions.map((each) => minorOf(each)));
      if (others.length === 0 && isNotRefused(hopVerdict(core, 'v1.0.0', minor)))
        least[minor] = Math.min(least[minor] ?? cost, cost);
      for (const [index, from] of versions.entries()) {
        for (const to of later.minors(from).filter((each) => can.hop(world, state, index, each)))
          reach(
            { ...state, versions: versions.with(index, to) },
            cost + machinesOf(world.clusters[index], skips, from, to),
          );
      }
      const cores = later.cores(core).filter((to) => can.core(world, state, to));
      const managers = world.self
        ? later.certManagers(certManager).filter((to) => can.certManager(world, state, to))
        : [];
      for (const next of [core, ...cores]) {
        for (const manager of [certManager, ...managers].filter((each) => next !== core || each !== certManager))
          reach({ ...state, core: next, certManager: manager }, cost + STAGE);
      }
    }
  }
  return least;
}

/** Carries the stages out, and fails where a plan would refuse one. */
function replay(world, start, { stages }, goal, skips) {
  const state = structuredClone(start);
  const faults = [];
  for (const { type, clusters, why } of stages) {
    if (why.length === 0) faults.push(`${type} has no reason`);
    for (const { name, upgrade, machines } of clusters) {
      const { providers, certManagerVersion = state.certManager, version } = upgrade;
      const core = providers?.['cluster-api'] ?? state.core;
      if (type === 'upgradeWorkloadCluster') {
        const [index, from] = [Number(name.slice(3)), state.versions[Number(name.slice(3))]];
        const counted = machinesOf(world.clusters[index], skips, from, version);
        const offered = world.clusters[index].hasClass ? MINORS.map(patchOf) : [];
        if (
          !can.hop(world, state, index, version) ||
          hopsOf(upgrade, from, offered).checks.length > 0 ||
          machines !== counted
        )
          faults.push(`${name} to ${version}`);
        state.versions[index] = version;
      } else if ((providers && !can.core(world, state, core)) || !can.certManager(world, state, certManagerVersion)) {
        faults.push(`${core} with cert-manager ${certManagerVersion}`);
      }
      Object.assign(state, { core, certManager: certManagerVersion });
    }
  }
  return [...faults, ...state.versions.filter((version) => minorOf(version) !== goal)];
}

/** What differs between the search and its witnesses, for each target. Gives how many routes there were. */
export function compare(world, core, skips, differences) {
  const versions = world.clusters.map(({ version }) => version);
  const host = world.self ? versions[0] : world.kubernetes;
  const certManager = `${certManagersFor(SHIPPED, host)[0]}.1`;
  const start = { core, certManager, versions };
  const least = bruteForce(world, start, skips);
  const clusters = world.clusters.map((each, index) => ({ ...each, self: world.self && index === 0 }));
  const targets = MINORS.filter((minor) => versions.every((version) => minorsBetween(version, minor) >= 0));
  return targets.filter((goal) => {
    const route = routeOf(
      { core, certManager, kubernetes: host, clusters },
      { kubernetesVersion: goal, workersSkipMinors: skips },
    );
    const upgrades = route.stages.filter(({ type }) => type !== 'upgradeWorkloadCluster').length;
    const isFound = route.trips.length > 0;
    const cost = isFound ? route.machines + upgrades * STAGE : undefined;
    const faults = isFound ? replay(world, start, route, goal, skips) : route.blockers.length > 0 ? [] : ['no blocker'];
    if (cost !== least[goal] || faults.length > 0)
      differences.push({ ...start, host, goal, cost, least: least[goal], faults });
    return isFound;
  }).length;
}

export const supportedBy = (core, role) =>
  MINORS.filter((minor) => supportOf(SHIPPED, core, minor, role) === 'supported')
    .filter((minor) => role === 'workload' || certManagersFor(SHIPPED, minor).length > 0)
    .map(patchOf);

export function testEveryRouteFrom(cores) {
  test.each([
    ['a workload cluster', false],
    ['a cluster that manages itself', true],
  ])(
    `%s gets the cheapest route that the plans accept, from ${cores[0]} to ${cores.at(-1)} and for every target`,
    { timeout: 400_000 },
    (_, self) => {
      const differences = [];
      let routes = 0;
      for (const core of cores) {
        const kubernetes = supportedBy(core, 'management').at(-1);
        for (const version of kubernetes ? supportedBy(core, self ? 'management' : 'workload') : []) {
          for (const skips of [false, true])
            routes += compare({ self, kubernetes, clusters: [{ version, workers: 100 }] }, core, skips, differences);
        }
      }
      expect(differences.slice(0, 3)).toEqual([]);
      expect(routes).toBeGreaterThan(20 * cores.length);
    },
  );
}
