import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { solve } from '../../../src/fleet/route/estates.js';
import { intoStages } from '../../../src/fleet/route/stages.js';
import { minorOf, minorsBetween } from '../../../src/lib/kubernetes-versions.js';
import { lastKnownPatch } from '../../../src/releases/support.js';
import { defaultCertManagerVersion } from '../../../src/upgrades/providers/cert-manager/default-version.js';

export const MINORS = Object.keys(SHIPPED.kubernetes);
/** The last patch of each minor whose support is known. */
export const CORES = Object.entries(SHIPPED.clusterApi).map(([minor, row]) => `${minor}.${row.knownUpTo ?? 12}`);
export const CERT_MANAGERS = Object.keys(SHIPPED.certManager).map((minor) => `${minor}.1`);

export const patchOf = (minor) => lastKnownPatch(SHIPPED, minor);
export const above = (all, version) => all.filter((each) => minorsBetween(version, each) > 0);
const contractOf = (version) => (minorsBetween('v1.11', version) < 0 ? 'v1beta1' : 'v1beta2');
const releaseOf = (version) => ({ version, contract: contractOf(version) });

/** A cluster has 3 control plane Machines and 100 workers unless it says otherwise. With `self` it hosts the providers. */
export function estateOf(
  { name = 'mgmt', core, cores = CORES, clusters, certManager, providers = [], ...rest },
  goal = {},
) {
  const { kubernetesVersion: wanted = MINORS.at(-1) } = goal;
  const named = goal.providers?.['cluster-api'];
  const releases = above(cores, core)
    .filter((each) => !named || minorsBetween(each, named) >= 0)
    .map(releaseOf);
  const withDefault = (release) => ({ ...release, certManager: defaultCertManagerVersion(release.version) });
  const self = clusters.find((each) => each.self);
  return {
    cluster: name,
    uid: name,
    kubernetes: self?.version ?? 'v1.37.0',
    nodes: [`node-of-${name}`],
    tables: SHIPPED,
    providers: [
      { name: 'cluster-api', ...withDefault(releaseOf(core)), releases: releases.map(withDefault), goal: named },
      { name: 'control-plane-kubeadm', ...releaseOf(core), releases, followsCore: true },
      ...providers.map((each) => ({ releases: [], goal: goal.providers?.[each.name], ...each })),
    ],
    certManager: certManager && { version: certManager, managed: true, releases: above(CERT_MANAGERS, certManager) },
    workloads: clusters.map(({ version, workers = 100, pools = version, hasClass, self, hosts, ...more }, index) => ({
      namespace: 'team',
      name: `web${index}`,
      version,
      groups: [
        { version, machines: 3 },
        { version: pools, machines: workers },
      ],
      canSkip: true,
      hasClass,
      offer: 0,
      node: self || hosts ? `node-of-${hosts ?? name}` : `node-${name}-${index}`,
      ...more,
    })),
    offers: [
      Object.fromEntries(
        MINORS.filter((minor) => minorsBetween(minor, wanted) >= 0).map((minor) => [
          minor,
          { version: minor === minorOf(wanted) && minor !== wanted ? wanted : patchOf(minor) },
        ]),
      ),
    ],
    unreadable: [],
    doubts: [],
    ...rest,
  };
}

export function routeOf(estates, goal) {
  const solved = solve(
    [estates].flat().map((each) => estateOf(each, goal)),
    goal,
  );
  const stages = intoStages(solved.trips.flatMap(({ runs }) => runs));
  return { ...solved, stages, machines: stages.reduce((sum, { machines }) => sum + machines, 0) };
}

/** A line for each stage, with minors only, and without the providers that follow the core. */
export function outline({ stages }) {
  const shown = ({ cluster, name, changes }) =>
    `${name ?? cluster} ${changes
      .filter((change) => change.name !== 'control-plane-kubeadm')
      .map((change) => `${name ? '' : `${change.name} `}${minorOf(change.to)}`)
      .join(' + ')}`;
  return stages.map(({ clusters }) => clusters.map(shown).join(', '));
}
