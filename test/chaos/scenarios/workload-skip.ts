import assert from 'node:assert/strict';
import type { Scenario } from '../scenario.js';
import workload from './workload.js';

/** The workers sit the first of two minors out. However it is disturbed, they must be replaced once. */
export default {
  ...workload,
  input: { ...workload.input, workersSkipMinors: true },
  mustWrite: [/^PATCH .*kubeadmcontrolplanes\/web-control-plane #2/, /^PATCH .*machinedeployments\/workers/],
  async state(lab) {
    const state = await workload.state(lab);
    assert.deepEqual(
      state.made.filter((each) => each.includes('v1.32')),
      ['web-control-plane v1.32.0 node:v1.32.0'],
    );
    return state;
  },
} satisfies Scenario;
