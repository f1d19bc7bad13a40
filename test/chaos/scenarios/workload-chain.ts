import type { Scenario } from '../scenario.js';
import rebase, { resetWithClass } from './rebase.js';
import workload from './workload.js';
import { assertSkipped } from './workload-skip.js';

/** Two minors in one write under a class, held in between. However it is disturbed, the workers roll once. */
export default {
  ...rebase,
  prepare: async ({ lab }) => void (await resetWithClass(lab, ['v1.31.0', 'v1.32.0', 'v1.33.0'])),
  input: { ...workload.input, workersSkipMinors: true },
  // The version, the hold, the next image, and the hold's end.
  mustWrite: [/^PATCH .*clusters\/web #4/],
  async state(lab) {
    const state = await rebase.state(lab);
    assertSkipped(state.made);
    return state;
  },
} satisfies Scenario;
