import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { expectExit, jsonOf } from '../cli/support.js';
import { runCli, startCli } from '../support/cli.js';
import { startStandIns, statesOf, UPGRADE } from './stand-ins.js';

const dir = mkdtempSync(join(tmpdir(), 'pawl-fleet-'));
let rig;
beforeAll(async () => {
  rig = await startStandIns();
});
afterAll(async () => {
  await rig?.stop();
  rmSync(dir, { recursive: true });
});

const start = (...args: string[]) => startCli(args, { env: { TEMPORAL_ADDRESS: rig.temporal.address } });
const pawl = (...args: string[]) => start(...args).ended;

function fleetFile(fleet) {
  const path = join(dir, `${fleet.name}.json`);
  writeFileSync(path, JSON.stringify({ upgrade: UPGRADE, ...fleet }));
  return path;
}

test("a fleet run answers to every run's commands", async () => {
  // The command line's workflow ids begin with this.
  const { world } = rig.open(['canary', 'a', 'b'], { id: 'pawl' });
  const file = fleetFile({ name: 'all', waves: [['canary'], { labels: {}, requireApproval: true }] });
  world.faults.set('canary', 'hangs').set('a', 'refuses');
  const upgrading = start('fleet', 'upgrade', '-f', file, '-o', 'json');
  await upgrading.says(/waiting on canary/);
  expect(expectExit(await pawl('pause', '--cluster=fleet:all'), 0).stdout).toContain('No more clusters are started.');
  world.faults.delete('canary');
  const { run, phase } = jsonOf(await upgrading.ended, 3);
  expect(phase).toBe('paused');
  expect(jsonOf(await pawl('resume', run, '-o', 'json'), 3).phase).toBe('awaitingApproval');
  expect(expectExit(await pawl('approve', run), 3).stdout).toMatch(/^wave-2 +a +failed.*\n.*\n.*A check failed/m);

  const [list, status, rollback] = await Promise.all([pawl('list'), pawl('status', run), pawl('rollback', run)]);
  expect(expectExit(list, 0).stdout).toMatch(new RegExp(`^${run} +upgradeFleet +fleet:all +blocked`, 'm'));
  expect(expectExit(status, 3).stdout).toMatch(/^Clusters: +1 done, 1 failed, 1 pending; failure budget 0/m);
  expect(status.stdout).toContain('A check failed. To go on anyway: `upgrade.waive: [skew]`.');
  expect(expectExit(rollback, 1).stderr).toContain('not rolled back as a whole');

  expect(expectExit(await pawl('fleet', 'skip', run, 'a'), 0).stdout).toContain('Skipped a.');
  const result = jsonOf(await pawl('resume', run, '-o', 'json'));
  expect(statesOf(result)).toEqual({ canary: 'done', a: 'skipped', b: 'done' });
  const listed = rig.client.workflow;
  await waitFor('the list', async () => !(await listed.count("ExecutionStatus = 'Running'")).count);
  expect(jsonOf(await pawl('status', run, '-o', 'json'))).toMatchObject({ outcome: 'done', counts: { done: 2 } });
});

test('a fleet is planned, aborted, and refused without a server', async () => {
  const { world } = rig.open(['a'], { id: 'pawl' });
  const file = fleetFile({ name: 'one', waves: [['a']] });
  const [plan, waiting, alone] = await Promise.all([
    pawl('fleet', 'plan', '-f', file),
    pawl('fleet', 'upgrade', '-f', file, '--require-approval', '-o', 'json'),
    runCli(['fleet', 'upgrade', '-f', file]),
  ]);
  expect(expectExit(plan, 0).stdout).toMatch(/^wave-1 +a +pending +cert-manager v1.0.0\n +v1.0.0 -> v1.1.0/m);
  expect(expectExit(alone, 1).stderr).toContain('A fleet needs a Temporal server');
  expect(jsonOf(await pawl('abort', jsonOf(waiting, 3).run, '-o', 'json')).outcome).toBe('aborted');
  expect(world.started).toEqual([]);
});

test('each refusal of `pawl approve` on a fleet leads to the command that works', async () => {
  rig.open(['a', 'b'], { id: 'pawl' });
  const file = fleetFile({ name: 'asks', waves: [['a']], requireApproval: true });
  const { run } = jsonOf(await pawl('fleet', 'upgrade', '-f', file, '-o', 'json'), 3);
  const [bare, onCluster, withDigest] = await Promise.all([
    pawl('approve'),
    pawl('approve', '--cluster=a'),
    pawl('approve', run, '--plan-digest=0123456789abcdef'),
  ]);
  expect(expectExit(bare, 2).stderr).toContain('the fleet run by its id');
  expect(expectExit(onCluster, 1).stderr).toContain(`Run ${run} (fleet:asks) is awaiting approval`);
  expect(expectExit(withDigest, 1).stderr).toContain(`Leave it out: pawl approve ${run}`);
  expect(jsonOf(await pawl('approve', run, '--cluster=a', '-o', 'json')).counts).toEqual({ done: 1 });
});
