/** The rows of what plans: one workload cluster, a fleet of them, and a route. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Route } from '../../src/api/route.js';
import type { FleetResult } from '../../src/fleet/state.js';
import type { Estate } from '../../src/run/estate.js';
import type { Made } from './clusters.js';
import { GIT_PLANS } from './git.js';
import { assertPlanned, OWN_LAB, type Pooled, planEachWay, SERVING, withPools } from './pools.js';
import { withReleases } from './releases.js';
import type { Row } from './row.js';
import { CLUSTER, type Site } from './site.js';

const GOAL = 'v1.34';
const ENVS = ['dev', 'staging', 'prod'];

const namesOf = (all: { name?: string | undefined }[]) => [...new Set(all.flatMap(({ name }) => name ?? []))].sort();
const isUnwell = ({ health }: Made) => health !== 'well';

async function planOf(site: Site, cluster: Pooled, inspect = false) {
  const plans = await planEachWay(() => site.serve(SERVING), cluster, { inspect, embedded: !inspect });
  for (const plan of plans) assertPlanned(plan, cluster);
  return plans;
}

/** Every seed has one among its first twelve. */
function smallOneOf(made: Made[]): Made {
  return made.find(({ pools, topology, version }) => pools === 1 && !topology && version.startsWith('v1.31.')) as Made;
}

function withManyPools(name: string, topology: boolean): Row {
  const run = async (site: Site) =>
    void (await planOf(site, await withPools(site, { pools: site.size.pools, topology })));
  return { name, grows: 'pools', lab: OWN_LAB, run };
}

export const PLANS: Row[] = [
  {
    name: 'route',
    grows: 'clusters',
    async run(site) {
      const made = await site.clusters();
      const ask = await site.serve(SERVING);
      const args = ['route', `--kubernetes-version=${GOAL}`, '--selector=env'];
      const routes = [
        await ask.pawl<Route>(args),
        await ask.embedded<Route>(args),
        await ask.http<Route>('/api/route', { goal: { kubernetesVersion: GOAL, selector: 'env' } }),
      ];
      for (const { blockers, stages, needs } of routes) {
        const moved = stages
          .flatMap(({ clusters }) => clusters)
          .filter(({ changes }) => changes[0]?.to.startsWith(GOAL));
        assert.deepEqual(
          [blockers, namesOf(moved), namesOf(needs)],
          [[], namesOf(made), namesOf(made.filter(isUnwell))],
        );
      }
      // The search itself is the command's; this is the workflow whose one answer grows with the clusters.
      const [estate] = await ask.temporal<Estate>('readEstate', { cluster: CLUSTER, selector: 'env' });
      assert.deepEqual(namesOf(estate?.workloads.filter(({ leftOut }) => !leftOut) ?? []), namesOf(made));
    },
  },
  {
    name: 'fleet plan',
    grows: 'clusters',
    async run(site) {
      const made = await site.clusters();
      const fleet = {
        waves: ENVS.map((env) => ({ workloadLabels: { env }, canary: false })),
        failureBudget: made.length,
        upgrade: { type: 'upgradeWorkloadCluster', version: GOAL, waive: ['cluster-api-support'] },
      };
      const file = join(site.lab.dir, 'fleet.json');
      writeFileSync(file, JSON.stringify(fleet));
      const ask = await site.serve(SERVING);
      const results = [
        await ask.pawl<FleetResult>(['fleet', 'plan', '-f', file], [0, 3]),
        ...(await ask.temporal<FleetResult>('upgradeFleet', { ...fleet, planOnly: true })),
        await ask.http<FleetResult>('/api/fleets/plans', { input: fleet }),
      ];
      const refused = made.filter(isUnwell).length;
      for (const { outcome, counts, digest } of results) {
        assert.deepEqual([outcome, counts.pending, counts.refused ?? 0], ['planned', made.length - refused, refused]);
        assert.equal(digest, results[0]?.digest);
      }
    },
  },
  {
    name: 'plan: one small cluster, beside the others',
    grows: 'nothing',
    run: async (site) => void (await planOf(site, smallOneOf(await site.clusters()))),
  },
  withManyPools('plan: many pools', false),
  withManyPools('plan: many pools, under a ClusterClass', true),
  ...GIT_PLANS,
  {
    name: 'plan: one small cluster, with Helm releases',
    grows: 'releases',
    lab: 'releases',
    async run(site) {
      const [cluster, outdated] = [smallOneOf(await site.clusters(12)), await withReleases(site)];
      for (const { checks } of await planOf(site, cluster, true)) {
        const found = checks.filter(({ code }) => code === 'removed-apis/gone-from-release');
        assert.deepEqual(found.map(({ subject }) => subject).sort(), outdated.toSorted());
      }
    },
  },
];
