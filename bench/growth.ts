import type { Lab } from '../lab/lab.js';
import { installSamples, writeSampleRepository } from '../lab/samples/index.js';
import { openCrd } from '../lab/samples/parts.js';
import { waitForSuccess } from '../lab/wait.js';
import { concurrently } from '../src/kube/concurrently.js';
import { type Measurement, measure, printTable, settle, startPawl } from './measure.js';
import { watchOutage } from './outage.js';
import { targetFlags, withLab, withRecordedState } from './work.js';

const HEAD = ['Wall time (s)', 'Requests', 'Peak memory (MB)'];
const cells = ({ wallS, requests, memoryMb }: Measurement) => [wallS, requests, memoryMb];
const apply = (lab: Lab) => startPawl(lab, ['upgrade', 'apply', ...targetFlags(lab), '--hold=0s']);

export async function largeClusters(): Promise<void> {
  const cases = {
    'No Machines': async () => {},
    '1,000 Machines': (lab: Lab) => createMachines(lab, 1000),
    '10,000 Machines': (lab: Lab) => createMachines(lab, 10_000),
    '300 unrelated CRDs': (lab: Lab) =>
      concurrently(
        Array(300).keys(),
        (n) => lab.kube.create(openCrd({ group: `g${n % 30}.example.com`, kind: `Thing${n}x`, versions: ['v1'] })),
        4,
      ),
  };
  const rows = [];
  for (const [name, populate] of Object.entries(cases)) {
    const upgrade = async (lab: Lab) => {
      const outage = watchOutage(lab);
      return [name, ...cells(await measure(lab, () => apply(lab))), outage()];
    };
    rows.push(await withRecordedState('init-v1.10.10', upgrade, populate));
  }
  printTable('The same upgrade on larger clusters, one run each', [['', ...HEAD, 'Outage (s)'], ...rows]);
}

/** Two hops of the sample core provider, between which every Cluster is rewritten. */
export async function migration(): Promise<void> {
  const runs: Measurement[] = [];
  for (const count of [500, 5000]) {
    await withLab(async (lab) => {
      await installSamples(lab);
      const spec = { padding: 'x'.repeat(2000) };
      await concurrently(Array(count).keys(), (n) =>
        lab.kube.create({
          apiVersion: 'cluster.x-k8s.io/v1beta1',
          kind: 'Cluster',
          metadata: { name: `c${n}`, namespace: 'default' },
          spec,
        }),
      );
      const config = writeSampleRepository(`${lab.dir}/releases`);
      await settle();
      runs.push(
        await measure(lab, () =>
          startPawl(lab, [
            'upgrade',
            'apply',
            '--core=cluster-api:v1.12.0',
            '--waive=contract',
            '--hold=0s',
            `--config=${config}`,
          ]),
        ),
      );
    });
  }
  const [few, many] = runs as [Measurement, Measurement];
  printTable('Migration, one run each', [
    ['Objects', 'Wall time (s)', "Peak memory of pawl's process (MB)"],
    ['500', few.wallS, few.ownMemoryMb],
    ['5,000', many.wallS, many.ownMemoryMb],
    ['Ratio', many.wallS / few.wallS, many.ownMemoryMb / few.ownMemoryMb],
  ]);
}

export async function createMachines({ kube }: Lab, count: number): Promise<void> {
  const machine = (n: number) => {
    const [name, clusterName] = [`m${n}`, `c${n % 100}`];
    const infrastructureRef = { apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1', kind: 'DockerMachine', name };
    return {
      apiVersion: 'cluster.x-k8s.io/v1beta1',
      kind: 'Machine',
      metadata: { name, namespace: 'default', labels: { 'cluster.x-k8s.io/cluster-name': clusterName } },
      spec: { clusterName, version: 'v1.32.0', bootstrap: { dataSecretName: name }, infrastructureRef },
    };
  };
  await waitForSuccess('the Machine CRD', () => kube.create(machine(0), { dryRun: true }));
  await concurrently(Array(count).keys(), (n) => kube.create(machine(n)));
}
