import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { activitySlots } from '../../src/service/temporal/slots.js';
import { startBench, waitingOn } from '../upgrades/workload/support.js';

let bench;
beforeAll(async () => {
  bench = await startBench('v1beta2');
});
afterAll(() => bench?.stop());

/** With this heartbeat timeout a sleep lasts five minutes from the start, so only a watch or a control can end it in time. */
async function asleep(timeouts = {}) {
  const web = await bench.cluster();
  web.setFaults({ stale: ['web-control-plane'] });
  const input = { image: 'patched', timeouts: { heartbeat: '1h', ...timeouts } };
  const run = await web.begin(input);
  await run.until(waitingOn(/has not been replaced yet/));
  const pending = async () => (await run.handle.describe()).raw.pendingActivities;
  const sleeps = () =>
    waitFor('a sleep', async () =>
      (await pending()).find((each) => each.activityType.name === 'watchStep' && each.state === 2),
    );
  await sleeps();
  return { web, run, input, sleeps };
}

describe.concurrent('a run that waits for a Machine', () => {
  it('reads nothing while nothing changes, shows an active worker, and goes on when the Machine comes', async () => {
    const both = await Promise.all([asleep({ lease: '3s' }), asleep({ lease: '3s' })]);
    const again = async ({ web, input }) => (await web.upgrade(input)).causes.map(({ code }) => code);
    expect(await Promise.all(both.map(again))).toEqual([['claim/active'], ['claim/active']]);

    const mark = bench.lab.audit.mark();
    const since = () => bench.lab.audit.since(mark);
    const leases = both.map(({ web }) => `pawl-workload.${web.namespace}.web`);
    const renewals = async () => (await since()).filter(({ verb, name }) => verb === 'update' && leases.includes(name));
    await waitFor('three renewals', async () => (await renewals()).length >= 3);
    expect(new Set((await renewals()).map(({ name }) => name)).size).toBe(1);
    const isRead = ({ verb, namespace }) => verb !== 'watch' && both.some(({ web }) => web.namespace === namespace);
    expect((await since()).filter(isRead)).toEqual([]);

    for (const { web } of both) web.setFaults({});
    for (const { run } of both) expect((await run.result()).outcome).toBe('done');
  });

  it('hears a pause and a rollback in its sleep, and writes nothing from there', async () => {
    const { web, run, sleeps } = await asleep();
    const { activityId } = await sleeps();
    await run.send('pause');
    await waitFor('another sleep', async () => (await sleeps()).activityId !== activityId);
    expect(await run.send('rollback')).toBe('Rolling back.');
    web.setFaults({});
    expect((await run.result()).outcome).toBe('rolledBack');
    expect((await web.writes()).filter((each) => each.includes('machinedeployments'))).toEqual([]);
  });

  it('blocks at its deadline', async () => {
    const { run } = await asleep({ step: '8s' });
    expect((await run.until('blocked')).blocked.cause).toMatch(/^No progress in 8s/);
  });

  it('no longer shows an active worker once its workflow is gone', async () => {
    const { web, run, input } = await asleep({ lease: '2s' });
    await run.handle.terminate();
    const next = await web.begin(input);
    await next.until('running');
    web.setFaults({});
    expect((await next.result()).outcome).toBe('done');
  });
});

it("a sleeping step leaves its worker's slot to other work", async () => {
  const slots = activitySlots(1);
  const use = (permit, activityType) => slots.markSlotUsed({ permit, slotInfo: { activityType } });
  const first = slots.tryReserveSlot();
  const waiting = slots.reserveSlot({}, new AbortController().signal);
  use(first, 'watchStep');
  use(await waiting, 'rollWorkers');
  slots.releaseSlot({ permit: first });
  expect(slots.tryReserveSlot()).toBeNull();
});
