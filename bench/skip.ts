import { Workloads } from '../lab/workload/index.js';
import { measure, printTable, startPawl } from './measure.js';
import { withLab } from './work.js';

const VERSIONS = ['v1.31.0', 'v1.32.8', 'v1.33.4', 'v1.34.1'];
/** The stand-ins name no endpoint to look at, and run under no Cluster API. */
const THREE_MINORS = [
  ...['--via=v1.32.8', '--via=v1.33.4', '--kubernetes-version=v1.34.1', '--image=node:{version}'],
  ...['--waive=removed-apis,cluster-api-support'],
];
/** They roll at once, which only saves time. */
const POOLS = 10;
const deployments = Object.fromEntries(Array.from({ length: POOLS }, (_, n) => [`pool${n}`, 100 / POOLS]));
const SIZE = { controlPlane: 3, deployments };

/** Counts with a watch the Machines that three minors make, with and without workers that skip them. */
export async function machinesReplaced(): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const topology of [false, true]) {
    const row: (string | number)[] = [topology ? 'ClusterClass' : 'Plain'];
    for (const skip of [[], ['--workers-skip-minors']]) {
      const flags = topology ? skip : [...skip, `--concurrency=${POOLS}`];
      await withLab(async (lab) => {
        const workloads = await new Workloads(lab, 'v1beta2').installCrds();
        const web = await workloads.create({ namespace: 'team', ...SIZE, topology, versions: VERSIONS });
        const annotations = { 'topology.cluster.x-k8s.io/upgrade-concurrency': String(POOLS) };
        if (topology) await web.patch('Cluster', 'web', { metadata: { annotations } });
        const before = new Set((await web.list('Machine')).map(({ metadata }) => metadata.uid));
        const made = new Set<string | undefined>();
        const watch = lab
          .watch(web.flavour.type('Machine'), { metadataOnly: true })
          .onChange(({ metadata }) => before.has(metadata.uid) || made.add(metadata.uid));
        await measure(lab, () =>
          startPawl(lab, ['cluster', 'upgrade', 'web', '-n', 'team', ...THREE_MINORS, ...flags]),
        );
        watch.stop();
        workloads.stop();
        row.push(made.size);
        console.error(`${row[0]} ${flags.join(' ')}: ${made.size}`);
      });
    }
    rows.push(row);
  }
  printTable('Machines replaced over three minors, of 3 + 100', [['', 'Every minor', 'Skipping'], ...rows]);
}
