import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installSamples, writeSampleRepository } from '../lab/samples/index.js';
import { workloadCrds } from '../lab/workload/crds.js';
import { Workloads } from '../lab/workload/index.js';
import { concurrently } from '../src/kube/concurrently.js';
import { type Measurement, measure, median, printTable, settle, startPawl } from './measure.js';
import { withLab } from './work.js';

const SIZES = [1, 10, 100];
const VERSIONS = ['v1.31.14', 'v1.32.13', 'v1.33.13', 'v1.34.13'];

/** A route to 1.34 with one stage of providers, for clusters on four minors, of which every other has a class. */
export function routes(runs: number): Promise<void> {
  return withLab(async (lab) => {
    // The sample Cluster API brings the Cluster's own CRD.
    const crds = workloadCrds('v1beta2').filter(({ metadata }) => !metadata.name.startsWith('clusters.'));
    await lab.load(crds, { fieldManager: 'lab' });
    await installSamples(lab, { core: 'v1.11.0' });
    const settings = join(lab.dir, 'pawl.json');
    const versions = VERSIONS.map((version) => ({ version, image: `node:${version}` }));
    await writeFile(settings, JSON.stringify({ version: 1, waiveUnknown: ['removed-apis'], workloads: { versions } }));
    const args = [
      'route',
      '--kubernetes-version=v1.34',
      `--config=${writeSampleRepository(join(lab.dir, 'releases'))}`,
    ];
    const workloads = new Workloads(lab, 'v1beta2');
    const rows: number[][] = [];
    for (const [index, size] of SIZES.entries()) {
      const numbers = Array.from({ length: size }, (_, n) => n).slice(SIZES[index - 1] ?? 0);
      const create = async (n: number) =>
        (
          await workloads.create({ namespace: `team-${n}`, version: `v1.${30 + (n % 4)}.0`, topology: n % 2 === 1 })
        ).loop.stop();
      await concurrently(numbers, create, 8);
      await settle();
      const all: Measurement[] = [];
      for (let run = 0; run < runs; run++)
        all.push(await measure(lab, () => startPawl(lab, args, { PAWL_CONFIG: settings })));
      rows.push([
        size,
        ...(['wallS', 'requests', 'memoryMb'] as const).map((key) => median(all.map((each) => each[key]))),
      ]);
    }
    workloads.stop();
    printTable(`A route, medians of ${runs}`, [['Clusters', 'Wall time (s)', 'Requests', 'Peak memory (MB)'], ...rows]);
  });
}
