import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { takePulse } from '../../lab/real/pulse.js';
import { PATCH, providersAt, TO_1_14 } from '../../lab/real/releases.js';
import { ALL_LEADERS, startManagement } from './support.js';

const ALL_PROVIDERS = [
  'capd-system',
  'capi-kubeadm-bootstrap-system',
  'capi-kubeadm-control-plane-system',
  'capi-system',
];

describe.each([
  ['a patch release', PATCH, 'rolling'],
  ['a minor', TO_1_14, 'recreate'],
])('%s', (_, upgrade, wayBack) => {
  const { from, to, kubernetes } = upgrade;
  let management;
  beforeAll(async () => {
    management = await startManagement(upgrade, kubernetes.newest);
  });
  afterAll(() => management?.lab.stop());

  async function releasedDuring(work) {
    const mark = management.lab.audit.mark();
    const result = await work();
    const writes = await management.lab.audit.writesSince(mark);
    const released = writes.filter(
      ({ resource, verb, code }) => resource === 'leases' && verb === 'patch' && code === 200,
    );
    return { ...result, released: released.map(({ namespace }) => namespace).sort() };
  }

  it(`${from} to ${to} rolls by default, keeps its webhooks up, and hands over each Lease`, async ({ annotate }) => {
    const endPulse = await takePulse(management.lab);
    const apply = ['upgrade', 'apply', '--config', management.config, '--hold', '0s', ...providersAt(to)];
    const { outcome, plan, released } = await releasedDuring(() => management.pawl(...apply));
    expect([outcome, plan.details.strategy, released]).toEqual(['done', 'rolling', ALL_PROVIDERS]);
    // The API server keeps its connections to the old pod, which may close one just as it is used.
    const { failedWrites } = await endPulse();
    await annotate(`Failed writes: ${failedWrites.length}`);
    expect(failedWrites).toEqual(failedWrites.slice(0, 1).map(() => expect.stringMatching(/: EOF|connection reset/)));
    expect([await management.versions(), await management.leaders()]).toEqual([[to], ALL_LEADERS]);
  });

  it(`its rollback is by the strategy ${wayBack}, and hands over each Lease too`, async () => {
    const { outcome, plan, released } = await releasedDuring(() => management.pawl('rollback', '--hold', '0s'));
    expect([outcome, plan.details.strategy, released]).toEqual(['done', wayBack, ALL_PROVIDERS]);
    expect([await management.versions(), await management.leaders()]).toEqual([[from], ALL_LEADERS]);
  });
});
