import { Workloads } from '../lab/workload/index.js';
import { measure, printTable, startPawl } from './measure.js';
import { withLab } from './work.js';

const VERSIONS = ['v1.31.0', 'v1.32.8', 'v1.33.4', 'v1.34.1'];
/** The stand-ins name no endpoint to look at, and run under no Cluster API. */
const THREE_MINORS = [
  ...['--via=v1.32.8', '--via=v1.33.4', '--kubernetes-version=v1.34.1', '--image=node:{version}'],
  ...['--waive=removed-apis,cluster-api-support'],
];
const SIZE = { controlPlane: 3, deployments: { a: 25, b: 25, c: 25, d: 25 } };

/** Counts with a watch the Machines that three minors make, with and without workers that skip them. */
export async function machinesReplaced(): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const topology of [false, true]) {
    const row: (string | number)[] = [topology ? 'ClusterClass' : 'Plain'];
    for (const flags of [[], ['--workers-skip-minors']]) {
      await withLab(async (lab) => {
        const workloads = await new Workloads(lab, 'v1beta2').installCrds();
        const web = await workloads.create({ namespace: 'team', ...SIZE, topology, versions: VERSIONS });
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
      });
    }
    rows.push(row);
  }
  printTable('Machines replaced over three minors, of 3 + 100', [['', 'Every minor', 'Skipping'], ...rows]);
}
