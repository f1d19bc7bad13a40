import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, expect, test, vi } from 'vitest';
import { waitFor } from '../../../lab/wait.js';
import { readInputFile } from '../../../src/cli/input-file.js';
import { findTool } from '../../../src/lib/tools/index.js';
import { listSchedules } from '../../../src/service/schedule/schedules.js';
import { expectExit, holdScaleDown, jsonOf } from '../../cli/support.js';
import { ROOT, runCli } from '../../support/cli.js';
import { CORE, matching, useSamples } from '../../support/samples.js';

/** Only the time of day that the worker sees is set; how it reads a window is real. */
const clock = vi.hoisted(() => ({ now: undefined }));
vi.mock('../../../src/run/window.js', async (original) => {
  const { windowAt } = await original();
  return { windowAt: (window, now) => windowAt(window, clock.now ? Date.parse(clock.now) : now) };
});

const samples = useSamples();
const example = (name) => join(ROOT, 'examples/schedule', name);
const addressed = () => ({ TEMPORAL_ADDRESS: samples.harness.temporal.address });
const pawl = (...args: string[]) =>
  runCli(['schedule', ...args], { env: { ...addressed(), PAWL_TASK_QUEUE: samples.harness.taskQueue } });

afterEach(() => {
  clock.now = undefined;
});

/** The result of a schedule's first run that is started after this call, or else of its first. */
async function nextResult(name, { first = false } = {}) {
  const { schedule, workflow } = samples.harness.client;
  const actions = async () => (await schedule.getHandle(name).describe()).info.recentActions;
  const after = first ? 0 : Date.now();
  const found = async () => (await actions()).find(({ takenAt }) => takenAt.getTime() > after);
  const { action } = await waitFor(`a run of ${name}`, found, { intervalMs: 250 });
  return workflow.getHandle(action.workflow.workflowId).result();
}

test('schedules report, upgrade within their policy, and then write nothing', async () => {
  await samples.prepare({ certManagerVersion: 'v1.17.1', without: ['v1.12.0'] });
  const { client, lab, taskQueue } = samples.harness;
  await samples.worker.stop();
  const clusters = { prod: { kubeconfig: lab.kubeconfig, clusterctlConfig: samples.config } };
  await samples.harness.startWorker({}, { clusters });

  const report = await samples.withoutWrites(async () => {
    const flags = ['--schedule-id=report', '--workflow-id=report', '--cron=0 8 * * mon', `--task-queue=${taskQueue}`];
    const what = ['--type=upgradeProviders', `--input-file=${example('weekly-report.json')}`];
    const env = { ...addressed(), HOME: lab.dir };
    await promisify(execFile)(await findTool('temporal'), ['schedule', 'create', ...flags, ...what], { env });
    await client.schedule.getHandle('report').trigger();
    return nextResult('report', { first: true });
  });
  expect(report).toMatchObject({ outcome: 'planned', message: matching(/v1\.11\.1/) });

  const nightly = ['--cron=0 22 * * mon-thu', '--time-zone=Europe/Berlin', '--type=upgradeProviders', '--paused'];
  const [created, fromFile, unknown, badCron] = await Promise.all([
    pawl('create', 'patches', '--cluster=prod', '--every=2s', '--hold=0'),
    pawl('create', 'nightly', ...nightly, '-f', example('nightly-patches.yaml'), '-o', 'json'),
    pawl('create', 'typo', '--cluster=prd', '--every=1h'),
    pawl('create', 'typo', '--cluster=prod', '--cron=0 25 * * *'),
  ]);
  expectExit(created, 0);
  expect(expectExit(unknown, 1).stderr).toContain('The worker knows no cluster "prd"');
  expect(expectExit(badCron, 1).stderr).toContain('Temporal does not accept the schedule');
  const inBerlin = (time) => new Date(time).toLocaleTimeString('sv', { timeZone: 'Europe/Berlin' });
  expect(jsonOf(fromFile).next.map(inBerlin)).toEqual(['22:00:00', '22:00:00', '22:00:00']);
  const { policies } = await client.schedule.getHandle('nightly').describe();
  expect(policies).toMatchObject({ overlap: 'SKIP', catchupWindow: 600_000 });

  const first = await nextResult('patches', { first: true });
  expect(first).toMatchObject({ outcome: 'done', plan: { details: { certManager: { version: 'v1.16.3' } } } });
  expect(await samples.inventory()).toEqual({ 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' });
  expect((await samples.withoutWrites(() => nextResult('patches'))).outcome).toBe('nothingToDo');

  const changes = await Promise.all([pawl('pause', 'patches'), pawl('resume', 'nightly'), pawl('delete', 'nigtly')]);
  expect(changes.map(({ status }) => status)).toEqual([0, 0, 1]);
  const { stdout } = expectExit(await pawl('list'), 0);
  expect(stdout).toMatch(/^patches +upgradeProviders +prod +every 2s +UTC +paused /m);
  expect(stdout).toMatch(/^nightly +upgradeProviders +prod +0 22 \* \* mon-thu +Europe\/Berlin +\S+ 22:00 /m);
  expect(stdout).toContain('Warning: report: Its catch-up window is');
  expectExit(await pawl('delete', 'nightly'), 0);
  const succeeded = expect.arrayContaining([expect.objectContaining({ state: 'succeeded' })]);
  expect(await listSchedules(client)).toMatchObject([
    { name: 'patches', recent: succeeded },
    { name: 'report', recent: succeeded },
  ]);
});

test('a run waits for its window over a change of the clocks, and finishes a scale-down once it has shut', async () => {
  await samples.prepare();
  const { cluster: _, window, ...input } = await readInputFile(example('nightly-patches.yaml'));
  const release = await holdScaleDown(samples.lab);
  const mark = samples.lab.audit.mark();
  // A Friday. Berlin's clocks went forward that Sunday, and the Monday is blacked out.
  clock.now = '2024-03-29T21:00Z';
  const run = await samples.start({ ...input, hold: '0s', window: { ...window, blackouts: ['2024-04-01'] } });
  const { waiting } = await run.until('waitingForWindow');
  expect(waiting.on).toBe('the maintenance window, which opens at 2024-04-01T22:00:00.000Z');
  expect(await samples.lab.audit.writesSince(mark)).toEqual([]);

  // Open for the lock, and shut again before the scale-down.
  let goOn;
  const held = new Promise((resolve) => {
    goOn = resolve;
  });
  samples.lab.webhooks.admit = () => {
    clock.now = '2024-04-02T02:00Z';
    goOn();
  };
  clock.now = '2024-04-01T22:00Z';
  await held;
  samples.lab.webhooks.admit = undefined;
  const locked = await run.until(({ phase, step }) => phase === 'waitingForWindow' && step);
  expect(locked).toMatchObject({ step: { id: 'hop-1/scale-down' }, controllersDown: false });
  expect(await samples.running(CORE)).toBe('v1.10.0');

  clock.now = '2024-04-02T20:00Z';
  await waitFor('the scale-down', async () => (await samples.get(CORE)).spec.replicas === 0);
  clock.now = '2024-04-03T02:00Z';
  await release();
  expect((await run.result()).outcome).toBe('done');
  expect(await samples.running(CORE)).toBe('v1.10.1');
});
