import assert from 'node:assert/strict';
import { installConstellation } from '../../../lab/constellation/index.js';
import { wipe } from '../../../lab/wipe.js';
import type { Scenario } from '../scenario.js';
import upgrade, { constellationState } from './constellation.js';

/** Takes back a finished upgrade of the image, the measurements and the Helm release that holds them. */
export default {
  ...upgrade,
  async prepare(harness, setup) {
    const { lab } = harness;
    setup.operator?.stop();
    lab.clearFaults();
    await wipe(lab);
    setup.operator = (await installConstellation(lab, { services: ['constellation-services'], nodes: 2 })).operator;
    await harness.startWorker(setup.planning);
    const request = { image: 'v2.7.0', microserviceVersion: 'v2.7.0', allowPartial: true, yes: true };
    const { outcome, message } = await harness.run('upgradeConstellation', request);
    assert.equal(outcome, 'done', message);
  },
  type: 'rollbackConstellation',
  input: {},
  mustWrite: [/^PUT .*join-config/, /^PUT nodeversions/, /^PUT .*sh\.helm\.release\.v1\.constellation-services/],
  state: constellationState,
} satisfies Scenario;
