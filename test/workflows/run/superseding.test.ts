import { expect, test } from 'vitest';
import { snapshot } from '../../../lab/golden.js';
import { sampleImage } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { readLockTable } from '../../../src/run/lock/table.js';
import { CORE, cluster, core, INFRASTRUCTURE, managerOf, matching, useSamples } from '../../support/samples.js';

const samples = useSamples();
const image = (version) => sampleImage('cluster-api', version);
const locks = async () => (await readLockTable(samples.lab.kube)).locks;

/** Gives the run's id once its lock, too, shows the phase. */
async function held(run, phase = 'blocked') {
  const { run: id } = await run.until(phase);
  await waitFor('the lock', async () => (await locks()).some(({ run, view }) => run === id && view.phase === phase));
  return id;
}

/** Just after it has answered, the run takes the request out of its lock, and then notes the refusal in its record. */
async function denialNoted({ handle }) {
  await waitFor('the lock', async () => (await locks())[0].position.requested.length === 0);
  await waitFor('the record', async () => (await handle.describe()).raw.pendingActivities.length === 0);
}

test('past the point of no return only a successor goes on; it keeps what was installed, and what was corrected', async () => {
  await samples.prepare();
  await samples.edit(CORE, (live) => {
    live.spec.replicas = 2;
    managerOf(live).args.push('--crashes-the-new-release');
  });
  await samples.lab.kube.create(cluster('web'));
  samples.lab.kubelet.crashing.add(image('v1.11.0'));
  const providers = { 'cluster-api': 'v1.11.0', 'infrastructure-sample': 'v0.2.0' };
  const first = await samples.start({ providers, onFailure: 'rollback', pauseClusters: true });
  const supersede = await held(first);
  const { next } = await first.status();
  expect(next).toContainEqual(matching(/^A rollback is not possible. It is past the point of no return/));
  await expect(first.send('rollback')).rejects.toThrow(/stored as v1beta2, which cluster-api v1.10.0 cannot read/);
  await expect(first.send('abort')).rejects.toThrow(/cannot be aborted: It is past the point of no return/);
  await denialNoted(first);
  expect(await samples.refusal({ supersede }, 'rollbackUpgrade')).toEqual([matching(/rollbackUpgrade cannot finish/)]);

  // A successor that blocks before its own first change cannot walk away from the broken controller either.
  await samples.edit(CORE, (live) => managerOf(live).args.pop());
  samples.lab.kubelet.unpullable.add(image('v1.11.1'));
  const input = core('v1.11.1', { supersede });
  const successor = await samples.start(input);
  const id = await held(successor);
  expect(await first.result()).toMatchObject({ outcome: 'superseded' });
  await expect(successor.send('abort')).rejects.toThrow(/past the point of no return/);
  await denialNoted(successor);
  expect(await samples.refusal(input)).toEqual([matching(new RegExp(`locked by run ${id} `))]);
  samples.lab.kubelet.unpullable.clear();
  await successor.send('resume');
  expect(await successor.result()).toMatchObject({ outcome: 'done' });

  expect(await samples.inventory()).toEqual({ 'cluster-api': 'v1.11.1', 'infrastructure-sample': 'v0.2.0' });
  expect([await samples.running(CORE), await samples.running(INFRASTRUCTURE)]).toEqual(['v1.11.1', 'v0.2.0']);
  const live = await samples.get(CORE);
  expect([live.spec.replicas, managerOf(live).args.length]).toEqual([2, 2]);
  expect((await samples.lab.kube.list(cluster('web')))[0].spec.paused).toBeUndefined();
  const record = await samples.get({ apiVersion: 'pawl.dev/v1alpha1', kind: 'Upgrade', name: supersede });
  expect(record.status.conditions[0].reason).toBe('Superseded');
  expect(await samples.refusal({}, 'rollbackUpgrade')).toEqual([matching(/^rollback: .*past the point of no return/)]);
});

test("a successor's rollback undoes its predecessor's work, and one with nothing to change still ends the lock", async () => {
  await samples.prepare({ extraVersions: { 'cluster-api': { 'v1.10.2': 'v1.10.1' } } });
  const before = await snapshot(samples.lab);
  const { kubelet, webhooks } = samples.lab;
  webhooks.wrongCertificate.add('capi-system/capi-webhook-service');
  const supersede = await held(await samples.start(core('v1.10.1', { timeouts: { verify: '1s' } })));
  webhooks.wrongCertificate.clear();
  kubelet.unpullable.add(image('v1.10.2'));
  const undone = await samples.upgrade(core('v1.10.2', { supersede, onFailure: 'rollback' }));
  expect(undone.outcome).toBe('rolledBack');
  expect(await snapshot(samples.lab)).toEqual(before);

  const unwanted = await held(await samples.start(core('v1.10.2')));
  expect(await samples.upgrade(core('v1.10.0', { supersede: unwanted }))).toMatchObject({ outcome: 'done' });
  expect([await locks(), await snapshot(samples.lab)]).toEqual([[], before]);
});

test('a run that waits for its window still waits after a takeover', async () => {
  await samples.prepare();
  samples.lab.kubelet.unpullable.add(image('v1.10.1'));
  const input = core('v1.10.1', { timeouts: { lease: '1s' } });
  let run = await samples.start(input);
  const adopt = { run: await held(run), action: 'resume' };
  samples.lab.clearFaults();
  const window = { blackouts: [{ from: '2000-01-01', to: `${new Date().getFullYear() + 1}-01-31` }] };
  for (const takeover of [{ adopt }, {}]) {
    await run.handle.terminate();
    run = await samples.start({ ...input, ...takeover, window });
    await held(run, 'waitingForWindow');
    expect((await run.status()).step.id).toBe('hop-1/scale-down');
  }
  expect(await samples.running(CORE)).toBe('v1.10.0');
});
