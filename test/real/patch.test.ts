import { afterAll, beforeAll, expect, it } from 'vitest';
import { takePulse } from '../../lab/real/pulse.js';
import { PATCH, providersAt } from '../../lab/real/releases.js';
import { ALL_LEADERS, startManagement } from './support.js';

const { from, to, kubernetes } = PATCH;

let management;
beforeAll(async () => {
  management = await startManagement(PATCH, kubernetes.newest);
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

const ALL_PROVIDERS = [
  'capd-system',
  'capi-kubeadm-bootstrap-system',
  'capi-kubeadm-control-plane-system',
  'capi-system',
];

it(`${from} to ${to} rolls by default, keeps its webhooks up, and hands over each Lease`, async () => {
  const endPulse = await takePulse(management.lab);
  const apply = ['upgrade', 'apply', '--config', management.config, '--hold', '0s', ...providersAt(to)];
  const { outcome, plan, released } = await releasedDuring(() => management.pawl(...apply));
  expect([outcome, plan.details.strategy, released]).toEqual(['done', 'rolling', ALL_PROVIDERS]);
  // The API server keeps its connections to the old pod, which may close one just as it is used.
  const { failedWrites } = await endPulse();
  expect(failedWrites).toEqual(failedWrites.slice(0, 1).map(() => expect.stringMatching(/: EOF|connection reset/)));
  expect([await management.versions(), await management.leaders()]).toEqual([[to], ALL_LEADERS]);
});

it('its rollback stops the controllers, and hands over each Lease too', async () => {
  const { outcome, plan, released } = await releasedDuring(() => management.pawl('rollback', '--hold', '0s'));
  expect([outcome, plan.details.strategy, released]).toEqual(['done', 'recreate', ALL_PROVIDERS]);
  expect([await management.versions(), await management.leaders()]).toEqual([[from], ALL_LEADERS]);
});
