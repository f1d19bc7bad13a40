import { sampleImage } from '../../../lab/samples/index.js';
import { assertWhole, NEXT_MINORS, resetToMinorsBefore, setUpNextMinors } from '../next-minor.js';
import type { Scenario } from '../scenario.js';

/** After a new cert-manager, one provider rolls to its next minor. The new core crashes beside the old one, and all is rolled back. */
export default {
  setUp: (lab) => setUpNextMinors(lab, 'v1.17.1'),
  async prepare({ lab }) {
    await resetToMinorsBefore(lab);
    lab.kubelet.crashing.add(sampleImage('cluster-api', NEXT_MINORS['cluster-api']));
  },
  type: 'upgradeProviders',
  input: { providers: NEXT_MINORS, pauseClusters: true, hold: '0s' },
  whenBlocked: 'rollback',
  outcome: 'rolledBack',
  mustWrite: [
    /cert-manager\/deployments\/cert-manager /,
    /pawl-claims .*verify blocked/,
    /^POST .*capi-old-webhooks/,
    /sample-controller-manager #2/,
  ],
  state: assertWhole,
} satisfies Scenario;
