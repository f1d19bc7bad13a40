/** What the commands advise, and which run `pawl rollback` undoes when none is named. Each test goes on from the one before. */
import { beforeAll, expect, it } from 'vitest';
import { sampleImage } from '../../lab/samples/index.js';
import { readLockTable, updateLockTable, workloadScope } from '../../src/run/lock/table.js';
import { CORE } from '../support/samples.js';
import { expectExit, holdScaleDown, jsonOf, QUICK, useLab } from './support.js';

const user = useLab();
const core = (version) => ['upgrade', 'apply', `--core=cluster-api:${version}`, ...QUICK, '-o', 'json'];
const version = async () => (await user.versions())['cluster-api'];

let upgrade;
beforeAll(async () => {
  upgrade = jsonOf(await user.run(...core('v1.10.1'))).run;
});

async function refusedWithoutWrites(...args) {
  const mark = user.lab.audit.mark();
  const { stderr } = expectExit(await user.run(...args), 1);
  expect([await user.lab.audit.writesSince(mark), await version()]).toEqual([[], 'v1.10.1']);
  return stderr;
}

it("leaves the providers alone after a workload cluster's upgrade", async () => {
  // The samples have no workload cluster. test/real/providers-v1.14.test.ts has the same on the real controllers.
  const later = { type: 'upgradeWorkloadCluster', scope: workloadScope('default', 'web'), outcome: 'done' };
  await updateLockTable(user.lab.kube, later.scope, ({ finished }) =>
    finished.unshift({ ...later, run: 'workload-1', finishedAt: new Date().toISOString() }),
  );
  const said = await refusedWithoutWrites('rollback', ...QUICK);
  expect(said).toContain('workload-1 (upgradeWorkloadCluster, default/web, done)');
  expect(said).toContain(`pawl rollback ${upgrade}`);
  expect(await refusedWithoutWrites('rollback', 'workload-1')).toContain(`pawl rollback ${upgrade}`);
});

it('typed twice does not go on to the upgrade before', async () => {
  user.lab.kubelet.unpullable.add(sampleImage('cluster-api', 'v1.11.0'));
  const { run } = jsonOf(await user.run(...core('v1.11.0'), '--waive=contract'), 3);
  expect(jsonOf(await user.run('rollback', '-o', 'json'))).toMatchObject({ run, outcome: 'rolledBack' });
  user.lab.clearFaults();
  expect(await refusedWithoutWrites('rollback', ...QUICK)).toContain(`pawl rollback ${upgrade}`);
});

it('that has blocked is superseded by one that undoes the same upgrade', async () => {
  user.lab.kubelet.unpullable.add(sampleImage('cluster-api', 'v1.10.0'));
  const { run } = jsonOf(await user.run('rollback', upgrade, ...QUICK, '-o', 'json'), 3);
  user.lab.clearFaults();
  const { plan } = jsonOf(await user.run('rollback', '--supersede', run, '--dry-run', '-o', 'json'));
  expect(plan.details.targets).toEqual({ 'cluster-api': 'v1.10.0' });
  expectExit(await user.run('abort', run), 0);
});

it('undoes the run that the refusal names, and typed again after a kill goes on and not back', async () => {
  const letGo = await holdScaleDown(user.lab);
  const first = user.start('rollback', upgrade, ...QUICK);
  await first.says(/to be gone/);
  await first.kill();
  const [{ run }] = (await readLockTable(user.lab.kube)).locks;
  await letGo();
  expect(jsonOf(await user.run('rollback', ...QUICK, '-o', 'json'))).toMatchObject({ run, outcome: 'done' });
  expect(await version()).toBe('v1.10.0');
  expect(jsonOf(await user.run('rollback', '-o', 'json')).outcome).toBe('nothingToDo');
});

it('a plan advises no upgrade above checks that fail, and else one that keeps to its policy', async () => {
  const plan = async () =>
    expectExit(await user.run('upgrade', 'plan', '--up-to=patch', ...QUICK.slice(0, 1)), 0).stdout;
  const setOwner = (name) => {
    const labels = { 'kustomize.toolkit.fluxcd.io/name': name, 'kustomize.toolkit.fluxcd.io/namespace': name };
    return user.lab.kube.patch(CORE, 'merge', { metadata: { labels } });
  };
  await setOwner('platform');
  const failing = await plan();
  expect(failing).toContain('This plan cannot be applied: Its preview has failed checks: gitops.');
  expect(failing).not.toContain('To upgrade');

  await setOwner(null);
  const [, advised] = /^To upgrade: pawl (.*)$/m.exec(await plan());
  expect(advised).toContain('--up-to patch');
  expectExit(await user.run(...advised.split(' ')), 0);
  expect(await version()).toBe('v1.10.1');
});
