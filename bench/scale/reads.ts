import assert from 'node:assert/strict';
import type { ClusterReport } from '../../src/api/report.js';
import type { Row } from './row.js';
import { CLUSTER } from './site.js';

export const READS: Row[] = [
  {
    name: 'report',
    grows: 'clusters',
    async run(site) {
      const made = await site.clusters();
      const check = (pages: ClusterReport[]) => {
        const names = new Set(pages.flatMap(({ workloads }) => workloads.map(({ name }) => name)));
        assert.ok(made.every(({ name }) => names.has(name)));
      };
      const ask = await site.serve();
      check((await ask.pawl<{ clusters: ClusterReport[] }>(['report'])).clusters);
      check(await ask.temporal('reportCluster', { cluster: CLUSTER }));
      check([await ask.http(`/api/clusters/${CLUSTER}/report`)]);
    },
  },
];
