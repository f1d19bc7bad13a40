/** One workload cluster of many pools, and its plan of two minors. */
import assert from 'node:assert/strict';
import pMemoize from 'p-memoize';
import { type Workload, Workloads } from '../../lab/workload/index.js';
import { deploymentSpec } from '../../lab/workload/objects.js';
import type { Plan, RunResult } from '../../src/api/run.js';
import { concurrently } from '../../src/kube/concurrently.js';
import type { KubeObject } from '../../src/kube/objects.js';
import type { WorkloadDetails } from '../../src/upgrades/workload/input.js';
import type { Made } from './clusters.js';
import type { Interfaces } from './interfaces.js';
import { CLUSTER, type Site } from './site.js';

const [FROM, VIA, TO] = ['v1.31.0', 'v1.32.13', 'v1.33.13'];
const OF_A_POOL = ['DockerMachineTemplate', 'MachineDeployment', 'Machine', 'DockerMachine', 'KubeadmConfig'];

/** The stand-ins name no endpoint, so pawl looks inside one only where it is told to. */
export const SERVING = { config: { waiveUnknown: ['removed-apis'] } };

/** A cluster at 1.31, whose control plane and pools have one Machine each. */
export type Pooled = Pick<Made, 'namespace' | 'name' | 'pools'>;

/** So that the other rows' reports do not grow with these. */
export const OWN_LAB = 'pools';

/** Each pool has a machine template of its own. The same `purpose` and size give the same cluster. */
export const withPools = pMemoize(
  async (
    site: Site,
    { pools, topology = false, purpose = 'pools' }: Shape,
  ): Promise<Pooled & { workload: Workload }> => {
    const namespace = `${purpose}-${topology ? 'class' : 'plain'}-${pools}`;
    const random = site.random.of(namespace);
    const names = Array.from({ length: pools }, (_, n) => `${random.word()}-p${n}`);
    const [first = '', ...others] = names;
    const workloads = new Workloads(site.lab, 'v1beta2');
    const deployments = topology ? { [first]: 1 } : {};
    const workload = await workloads.create({ namespace, name: random.word(), version: FROM, topology, deployments });
    if (!topology) {
      const spec = { ...workload.flavour.machineSpec(`node:${FROM}`), preLoadImages: [first] };
      await workload.create('DockerMachineTemplate', first, { template: { spec } });
      const machines = { replicas: 1, version: FROM, template: first };
      await workload.create('MachineDeployment', first, deploymentSpec(workload, first, machines));
      await workload.settle();
    }
    // The stand-ins would take minutes to make the others.
    workloads.stop();
    const all = (await concurrently(OF_A_POOL, (kind) => workload.list(kind))).flat();
    const model = JSON.stringify(all.filter(({ metadata }) => metadata.name.includes(first)));
    const copies: KubeObject[] = others.flatMap((name) => JSON.parse(model.replaceAll(first, name)));
    await concurrently(copies, async ({ kind, metadata: { name, labels, annotations }, spec, status }) =>
      reportAs(workload, await workload.create(kind, name, spec, { labels, annotations }), status),
    );
    if (topology) {
      const machineDeployments = names.map((name) => ({ class: 'default', name, replicas: 1 }));
      const spec = { topology: { workers: { machineDeployments } } };
      const cluster = await workload.patch('Cluster', workload.name, { spec });
      await reportAs(workload, cluster, cluster.status);
    }
    return { namespace, name: workload.name, pools, workload };
  },
  { cacheKey: ([, shape]) => JSON.stringify(shape) },
);

/** As if its controller had seen the object. */
async function reportAs(workload: Workload, object: KubeObject, status: unknown): Promise<void> {
  const current = (key: string, value: unknown) => (key === 'observedGeneration' ? object.metadata.generation : value);
  if (status) await workload.report(object, JSON.parse(JSON.stringify(status, current)));
}

interface Shape {
  pools: number;
  topology?: boolean;
  purpose?: string;
}

/** Each on a new worker, since one that has made a plan keeps what it has parsed and rendered. */
export async function planEachWay(
  serve: () => Promise<Interfaces>,
  { namespace, name }: Pooled,
  { inspect = false, embedded = false } = {},
) {
  // The lab's Services have no EndpointSlices.
  const waive = ['webhooks'];
  const type = 'upgradeWorkloadCluster';
  const input = { cluster: CLUSTER, namespace, name, version: TO, repair: true, ...(inspect && { inspect, waive }) };
  const args = [
    ...['cluster', 'upgrade', name, '-n', namespace, `--kubernetes-version=${TO}`],
    ...['--repair', '--dry-run', '--diff', ...(inspect ? ['--inspect', `--waive=${waive}`] : [])],
  ];
  const first = await serve();
  const results = [
    await first.pawl<RunResult>([...args, `--cluster=${CLUSTER}`], [0, 1]),
    ...(embedded ? [await first.embedded<RunResult>(args)] : []),
    ...(await (await serve()).temporal<RunResult>(type, { ...input, planOnly: true })),
    await (await serve()).http<RunResult>('/api/plans', { type, input }),
  ];
  return results.map(({ outcome, causes, plan }) => {
    assert.equal(outcome, 'planned', JSON.stringify(causes));
    assert.equal(plan?.digest, results[0]?.plan?.digest);
    return plan as Plan<WorkloadDetails>;
  });
}

export function assertPlanned({ details }: Plan<WorkloadDetails>, { pools }: Pooled): void {
  assert.deepEqual(
    [details.hops.map(({ version }) => version), details.pools.length, details.machines],
    [[VIA, TO], pools, [pools + 1, pools + 1]],
  );
}
