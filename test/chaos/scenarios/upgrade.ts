import { resetWithClusters, sampleRepository } from '../samples.js';
import type { Scenario } from '../scenario.js';

/** Core v1.10.0 to v1.12.0 in two hops with a CRD migration between them, a new cert-manager, and paused Clusters. */
export default {
  setUp: (lab) => sampleRepository(lab, 'v1.17.1'),
  prepare: ({ lab }) => resetWithClusters(lab),
  type: 'upgradeProviders',
  input: { contract: 'v1beta2', pauseClusters: true, hold: '0s' },
  outcome: 'done',
  mustWrite: [
    /cert-manager\/deployments\/cert-manager /,
    /^PATCH .*clusters\/web #2/,
    /^PATCH .*customresourcedefinitions\/clusters.*\/status/,
    /^DELETE .*capi-legacy-settings/,
  ],
} satisfies Scenario;
