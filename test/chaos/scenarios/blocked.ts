import { sampleImage } from '../../../lab/samples/index.js';
import { resetWithClusters, sampleRepository } from '../samples.js';
import type { Scenario } from '../scenario.js';

/** The new core keeps crashing, so the run blocks with the controllers down, and the operator rolls it back. */
export default {
  setUp: (lab) => sampleRepository(lab),
  async prepare({ lab }) {
    await resetWithClusters(lab);
    lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
  },
  type: 'upgradeProviders',
  input: { providers: { 'cluster-api': 'v1.10.1' }, strategy: 'recreate', pauseClusters: true, hold: '0s' },
  whenBlocked: 'rollback',
  outcome: 'rolledBack',
  mustWrite: [/pawl-claims .*verify blocked/, /^(POST|PATCH) .*capi-legacy-settings/],
} satisfies Scenario;
