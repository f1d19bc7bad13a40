import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { snapshot } from '../../../lab/golden.js';
import { labProgram } from '../../../lab/programs.js';
import { sampleImage } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { conditionOf, refOf } from '../../../src/kube/objects.js';
import { EVENT, POD } from '../../../src/kube/types.js';
import { runsOf } from '../../../src/run/lock/listing.js';
import { CORE, cluster, core, managerOf, matching, useSamples } from '../../support/samples.js';

const samples = useSamples();
const WEBHOOK = 'capi-system/capi-webhook-service';
const recordOf = (name) => samples.get({ apiVersion: 'pawl.dev/v1alpha1', kind: 'Upgrade', name });
const crash = (version) => samples.lab.kubelet.crashing.add(sampleImage('cluster-api', version));
const locks = async () => (await runsOf(samples.lab.kube, 'lab')).unfinished.map(({ view }) => [view.run, view.phase]);

/** Starts a run and holds it in its verification, with the controllers counted as down. */
async function startAndHoldInVerify(input) {
  samples.lab.webhooks.wrongCertificate.add(WEBHOOK);
  const run = await samples.start(input);
  await run.until(({ step }) => step?.id === 'hop-1/verify');
  return { run, letGo: () => samples.lab.webhooks.wrongCertificate.clear() };
}

describe('a permanent error', () => {
  test('blocks the run before any controller is touched, and its record follows the issuer conditions', async () => {
    await samples.prepare();
    samples.lab.kubelet.unpullable.add(sampleImage('cluster-api', 'v1.10.1'));
    const run = await samples.start(core('v1.10.1', { requestedBy: 'ada', reason: 'CHG-7' }));
    const status = await run.until('blocked');
    expect(status).toMatchObject({
      step: { id: 'pull-images' },
      blocked: {
        cause: matching(/cannot pull registry.example.com\/samples\/cluster-api:v1.10.1/),
        object: matching(/^Pod capi-system\//),
        since: matching(/^20/),
      },
      controllersDown: false,
      next: expect.arrayContaining([
        `Try the step again: pawl resume ${status.run}`,
        `Or go back: pawl rollback ${status.run}`,
      ]),
    });
    expect(await samples.running(CORE)).toBe('v1.10.0');
    const failed = await waitFor('the record', async () => {
      const record = await recordOf(status.run);
      return conditionOf(record, 'Ready').reason === 'Failed' && record;
    });
    expect(failed.spec).toMatchObject({
      requestedBy: 'ada',
      reason: 'CHG-7',
      requestedAt: status.startedAt,
      request: { providers: { 'cluster-api': 'v1.10.1' } },
    });
    expect(conditionOf(failed, 'Ready')).toMatchObject({ status: 'False', observedGeneration: 1 });
    expect(failed.metadata.managedFields).toContainEqual(
      expect.objectContaining({ manager: 'pawl', operation: 'Apply', subresource: 'status' }),
    );
    expect(await samples.refusal(core('v1.10.1'))).toEqual([
      matching(new RegExp(`^claim: .*run ${status.run}.*blocked since`)),
    ]);

    samples.lab.kubelet.unpullable.clear();
    await run.handle.signal('resume');
    const kubectl = async (...args) =>
      (
        await promisify(execFile)(await labProgram('kubectl'), [
          `--kubeconfig=${samples.lab.adminKubeconfig}`,
          `--cache-dir=${samples.lab.dir}`,
          ...args,
        ])
      ).stdout;
    await kubectl('wait', '--for=condition=Ready', '--timeout=120s', `upgrade/${status.run}`);
    expect(await kubectl('get', 'upgrades')).toMatch(new RegExp(`${status.run} +upgradeProviders +True +Checked +ada`));
    expect(await run.result()).toMatchObject({ outcome: 'done' });
    expect(conditionOf(await recordOf(status.run), 'Ready')).toMatchObject({ observedGeneration: 2 });
    const events = (await samples.lab.kube.list(EVENT, { namespace: 'default' })).filter(
      ({ involvedObject }) => involvedObject.name === status.run,
    );
    expect(events.map(({ type, reason }) => `${type} ${reason}`).sort()).toEqual([
      'Normal Checked',
      'Warning PermanentError',
    ]);
  });

  test('is rolled back to exactly the old state, lifting only its own pauses, and a deleted record does no harm', async () => {
    await samples.prepare();
    await samples.lab.kube.create(cluster('running'));
    await samples.lab.kube.create(cluster('paused-by-someone', 'v1beta1', { paused: true }));
    const pauses = async () =>
      (await samples.lab.kube.list(cluster(''))).map(({ metadata, spec }) => [
        metadata.name,
        spec.paused,
        metadata.annotations,
      ]);
    const before = [await snapshot(samples.lab), await pauses()];
    crash('v1.10.1');
    const run = await samples.start(core('v1.10.1', { pauseClusters: true }));
    const status = await run.until('blocked');
    expect(status).toMatchObject({
      step: { id: 'hop-1/verify' },
      controllersDown: true,
      blocked: { cause: matching(/keeps crashing/) },
    });
    expect((await pauses()).map(([, paused]) => paused)).toEqual([true, true]);
    await samples.lab.kube.delete(refOf(await recordOf(status.run)));

    expect(await run.send('rollback')).toBe('Rolling back.');
    expect(await run.result()).toMatchObject({ outcome: 'rolledBack' });
    await expect(run.handle.result()).rejects.toMatchObject({ cause: { type: 'RolledBack' } });
    expect([await snapshot(samples.lab), await pauses()]).toEqual(before);
    expect([await samples.running(CORE), await locks()]).toEqual(['v1.10.0', []]);
  });

  test('is rolled back unattended where that is safe', async () => {
    await samples.prepare();
    crash('v1.10.1');
    const result = await samples.upgrade(core('v1.10.1', { onFailure: 'rollback' }));
    expect(result).toMatchObject({
      outcome: 'rolledBack',
      warnings: expect.arrayContaining([matching(/It was blocked at "Verify": .*keeps crashing/)]),
    });
    expect(conditionOf(await recordOf(result.run), 'Ready')).toMatchObject({ status: 'False', reason: 'RolledBack' });
    expect(await samples.running(CORE)).toBe('v1.10.0');
  });
});

test('a retryable error shows as pending, and blocks the run only after its deadline', async () => {
  await samples.prepare();
  await samples.lab.kube.create(cluster('web'));
  samples.lab.webhooks.wrongCertificate.add(WEBHOOK);
  const run = await samples.start(core('v1.10.1', { pauseClusters: true, timeouts: { step: '3s' } }));
  const { blocked, run: id } = await run.until('blocked');
  expect(blocked.cause).toMatch(
    /^No progress in 3s, still failing: Cannot update Cluster default\/web: .*failed calling webhook/,
  );
  const events = () => samples.lab.kube.list(EVENT, { namespace: 'default' });
  await waitFor('the Event', async () =>
    (await events()).some(({ involvedObject, reason }) => involvedObject.name === id && reason === 'RetryableError'),
  );
  samples.lab.webhooks.wrongCertificate.clear();
  await run.send('resume');
  expect(await run.result()).toMatchObject({ outcome: 'done' });
});

describe('an operator', () => {
  test('can pause, which waits until the controllers are up, and can roll the finished run back', async () => {
    await samples.prepare();
    const before = await snapshot(samples.lab);
    const { run, letGo } = await startAndHoldInVerify(core('v1.10.1'));
    await run.send('pause');
    expect(await run.status()).toMatchObject({ phase: 'running', pending: 'pause', controllersDown: true });
    letGo();
    expect(await run.until('paused')).toMatchObject({ step: { id: 'hold' }, controllersDown: false });
    await expect(run.send('approve')).rejects.toThrow('The run is paused, not awaiting approval.');
    await run.send('resume');
    expect(await run.result()).toMatchObject({ outcome: 'done' });

    rmSync(samples.config);
    expect(await samples.harness.run('rollbackUpgrade', { hold: '0s' })).toMatchObject({
      outcome: 'done',
      plan: { summary: [matching(/^cluster-api: v1.10.1 -> v1.10.0/)] },
    });
    expect(await snapshot(samples.lab)).toEqual(before);
    expect(await samples.withoutWrites(() => samples.harness.run('rollbackUpgrade', {}))).toMatchObject({
      outcome: 'nothingToDo',
    });
  });

  test('who cancels in Temporal is left with working controllers, on either side of the point of no return', async () => {
    await samples.prepare();
    const [pod] = await samples.lab.kube.list(POD, { namespace: 'capi-system' });
    await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { finalizers: ['example.com/hold'] } });
    const early = await samples.start(core('v1.11.0', { waive: ['finalizers'] }));
    await early.until(({ step }) => step?.id === 'hop-1/scale-down');
    await early.handle.cancel();
    expect(await early.result()).toMatchObject({ outcome: 'aborted' });
    expect([await samples.running(CORE), await locks()]).toEqual(['v1.10.0', []]);
    await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { finalizers: null } });

    const { run, letGo } = await startAndHoldInVerify(core('v1.12.0', { waive: ['contract'] }));
    await run.handle.cancel();
    await run.until(({ pending }) => pending === 'abort');
    letGo();
    expect(await run.result()).toMatchObject({ outcome: 'aborted' });
    expect([await samples.running(CORE), await samples.inventory(), await locks()]).toEqual([
      'v1.11.1',
      expect.objectContaining({ 'cluster-api': 'v1.11.1' }),
      [],
    ]);
  });

  test('approves a plan, which holds no lock, and is not applied once it is stale or has expired', async () => {
    await samples.prepare();
    const input = core('v1.10.1', { requireApproval: true });
    const [stale, expiring] = await samples.withoutWrites(async () => {
      const runs = await Promise.all([samples.start(input), samples.start({ ...input, timeouts: { approval: '1s' } })]);
      await runs[0].until('awaitingApproval');
      await samples.edit(CORE, (live) => managerOf(live).args.push('--sync-period=1m'));
      await expect(runs[0].send('approve', { planDigest: 'another' })).rejects.toThrow(/not the one given/);
      await runs[0].send('approve');
      return Promise.all(runs.map((run) => run.result()));
    });
    expect([stale, expiring].map(({ outcome, causes }) => [outcome, causes[0].check])).toEqual([
      ['refused', 'stale-plan'],
      ['refused', 'approval'],
    ]);

    const run = await samples.start(input);
    await run.send('approve', { by: 'grace', planDigest: (await run.until('awaitingApproval')).plan.digest });
    const { outcome, run: id } = await run.result();
    expect([outcome, (await recordOf(id)).spec.approvedBy]).toEqual(['done', 'grace']);
  });
});
