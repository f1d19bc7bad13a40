import assert from 'node:assert/strict';
import { resetWithClusters, sampleRepository } from '../samples.js';
import type { Scenario } from '../scenario.js';

/** Takes back a finished upgrade of core from v1.10.0 to v1.10.1. */
export default {
  setUp: (lab) => sampleRepository(lab),
  async prepare(harness, { planning }) {
    await resetWithClusters(harness.lab);
    await harness.startWorker(planning);
    const { outcome, message } = await harness.run('upgradeProviders', {
      providers: { 'cluster-api': 'v1.10.1' },
      hold: '0s',
    });
    assert.equal(outcome, 'done', message);
  },
  type: 'rollbackUpgrade',
  input: { hold: '0s' },
  outcome: 'done',
  mustWrite: [/^(POST|PATCH) .*capi-legacy-settings/, /^DELETE .*capi-settings/],
} satisfies Scenario;
