import assert from 'node:assert/strict';
import type { Scenario } from '../scenario.js';
import workload from './workload.js';

/** It holds wherever a run ends, also after an abort: only the control plane gets the first minor, and nothing rolls twice. */
export function assertSkipped(made: string[]): void {
  assert.deepEqual(made, [...new Set(made)]);
  assert.doesNotMatch(made.filter((each) => !each.startsWith('web-control-plane')).join(), /v1\.32/);
}

/** The workers sit the first of two minors out. However it is disturbed, they must be replaced once. */
export default {
  ...workload,
  input: { ...workload.input, workersSkipMinors: true },
  mustWrite: [/^PATCH .*kubeadmcontrolplanes\/web-control-plane #2/, /^PATCH .*machinedeployments\/workers/],
  async state(lab) {
    const state = await workload.state(lab);
    assertSkipped(state.made);
    return state;
  },
} satisfies Scenario;
