import { PATCH_RELEASES, resetWithClusters, sampleRepository } from '../samples.js';
import type { Scenario } from '../scenario.js';

/** Patch releases of both providers, with the controllers kept up. */
export default {
  setUp: (lab) => sampleRepository(lab),
  prepare: ({ lab }) => resetWithClusters(lab),
  type: 'upgradeProviders',
  input: { providers: PATCH_RELEASES, strategy: 'rolling', hold: '0s' },
  outcome: 'done',
  mustWrite: [/capi-controller-manager /, /^DELETE .*capi-legacy-settings/],
} satisfies Scenario;
