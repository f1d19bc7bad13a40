import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { resetSamples, sampleImage } from '../../lab/samples/index.js';
import { refOf } from '../../src/kube/objects.js';
import { CONFIG_MAP, SECRET } from '../../src/kube/types.js';
import { HOME } from '../../src/run/home.js';
import { readLockTable } from '../../src/run/lock/table.js';
import { CORE } from '../support/samples.js';
import { expectExit, holdScaleDown, jsonOf, QUICK, useLab } from './support.js';

const user = useLab();
const UPGRADE = ['upgrade', 'apply', '--core=cluster-api:v1.10.1', ...QUICK];
const LOCKS = { ...CONFIG_MAP, namespace: HOME, name: 'pawl-claims' };

beforeEach(async () => {
  await resetSamples(user.lab);
  user.loseHome();
});

/** Gives the run's id. Its cause is removed, but the new release is not recorded yet. */
async function blockInVerify(): Promise<string> {
  user.lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
  const { run } = jsonOf(await user.run(...UPGRADE, '-o', 'json'), 3);
  user.lab.clearFaults();
  await user.lab.waitUntilWorking([await user.lab.kube.get(CORE)]);
  return run;
}

async function expectToFinish(...args: string[]) {
  expect(jsonOf(await user.run(...args, '-o', 'json')).outcome).toBe('done');
  expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.1' });
  expect((await user.lab.kube.get(CORE)).status.availableReplicas).toBe(1);
  expect((await readLockTable(user.lab.kube)).locks).toEqual([]);
}

test('with the providers down, each signal and a broken PAWL_HOME name a way to finish', async () => {
  const release = await holdScaleDown(user.lab);
  for (const [signal, status] of Object.entries({ SIGINT: 130, SIGTERM: 143, SIGHUP: 129 })) {
    const command = user.start(...UPGRADE);
    await command.says(/\] Scale down/);
    expect(expectExit(await command.kill(signal), status).stderr).toMatch(
      /controllers down\.\nRun the same command again/,
    );
  }
  await release();

  const { home } = user;
  const folder = join(home, 'clusters', readdirSync(join(home, 'clusters'))[0]);
  for (const name of ['temporal.db', 'temporal.db-wal']) writeFileSync(join(folder, name), 'damaged'.repeat(1000));
  expect(expectExit(await user.run(...UPGRADE), 1).stderr).toContain(`move ${folder} away`);
  renameSync(folder, `${folder}.damaged`);

  // No user can make a folder inside a file, whatever their rights.
  user.home = join(user.config, 'home');
  expect(expectExit(await user.run(...UPGRADE), 1).stderr).toContain('Set PAWL_HOME to a folder');
  user.home = home;
  await expectToFinish(...UPGRADE);
}, 400_000);

test('a PAWL_HOME that fills up in mid-run, is full or is read-only names a way to finish', async (context) => {
  const { home } = user;
  mkdirSync(home);
  const mounted = spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=32m', 'tmpfs', home]).status === 0;
  context.skip(!mounted, 'It needs the right to mount a small disk.');
  context.onTestFinished(() => void execFileSync('umount', ['--lazy', home]));
  const expectWayOut = (result) => expect(expectExit(result, 1).stderr).toContain('Set PAWL_HOME to a folder');

  const release = await holdScaleDown(user.lab);
  const command = user.start(...UPGRADE);
  await command.says(/\] Scale down/);
  expect(() => writeFileSync(join(home, 'filler'), Buffer.alloc(32 << 20))).toThrow(/ENOSPC/);
  await release();
  expectWayOut(await command.ended);
  expectWayOut(await user.run(...UPGRADE));
  execFileSync('mount', ['-o', 'remount,ro,size=64m', home]);
  expectWayOut(await user.run(...UPGRADE));
  user.loseHome();
  await expectToFinish(...UPGRADE);
}, 300_000);

test.each(['deleted', 'edited'])('a run whose pinned plan was %s is superseded', async (damage) => {
  const run = await blockInVerify();
  const index = await user.lab.kube.get({ ...SECRET, namespace: HOME, name: `${run}-plan` });
  await user.lab.kube.delete(refOf(index));
  const { name, namespace, labels } = index.metadata;
  const edited = { ...index, metadata: { name, namespace, labels }, data: { content: btoa('{"format":') } };
  if (damage === 'edited') await user.lab.kube.create(edited);
  const { blocked } = jsonOf(await user.run('resume', '-o', 'json'), 3);
  expect(blocked.remedy).toContain(`--supersede ${run}`);
  await expectToFinish(...UPGRADE, `--supersede=${run}`);
});

test('a lock that was edited stops every command, and once it is removed the same command finishes', async () => {
  await blockInVerify();
  await user.lab.kube.patch(LOCKS, 'merge', { data: { 'claim.cluster': '{"run": "mine"}' } });
  expect(expectExit(await user.run('resume'), 1).stderr).toMatch(/key claim\.cluster of .* Or remove the key/s);
  await user.lab.kube.patch(LOCKS, 'merge', { data: { 'claim.cluster': null } });
  await expectToFinish(...UPGRADE);
});

test('a run whose lock is deleted under it stops, and the same command finishes', async () => {
  const release = await holdScaleDown(user.lab);
  const command = user.start(...UPGRADE);
  await command.says(/\] Scale down/);
  await user.lab.kube.delete(LOCKS);
  expect(expectExit(await command.ended, 1).text).toMatch(/deleted from pawl-system\. Run the command again/);
  await release();
  await expectToFinish(...UPGRADE);
});
