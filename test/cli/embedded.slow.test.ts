import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startFaultProxy } from '../../lab/fault-proxy.js';
import { sampleImage } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { clientOf } from '../console/support.js';
import { expectExit, holdScaleDown, jsonOf, QUICK, useLab } from './support.js';

const user = useLab();
const core = (version: string) => ['upgrade', 'apply', `--core=cluster-api:${version}`, ...QUICK];

/** The Temporal servers that have this user's database open. */
function servers() {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,args='], { encoding: 'utf8' }).split('\n');
  return lines
    .filter((line) => line.includes(`--db-filename=${user.home}`) && !line.includes('pawl-tether'))
    .map((line) => Number.parseInt(line, 10));
}

// Each test leaves the cluster as the next one needs it.
describe('with no Temporal server', () => {
  it('plans without writing, and keeps no state', async () => {
    const mark = user.lab.audit.mark();
    const [text, json, dry] = await Promise.all([
      user.run('upgrade', 'plan'),
      user.run('upgrade', 'plan', '--core=cluster-api:1.10.1', '-o', 'json'),
      user.run(...core('v1.10.1'), '--dry-run', '--diff'),
    ]);
    const { stdout } = expectExit(text, 0);
    expect(stdout).toMatch(/^NAME +NAMESPACE +TYPE +CURRENT VERSION +NEXT VERSION$/m);
    expect(stdout).toMatch(/^cluster-api +capi-system +CoreProvider +v1\.10\.0 +v1\.10\.1$/m);
    expect(stdout).toContain('pawl upgrade apply --contract v1beta1');
    const { plan } = jsonOf(json);
    expect(plan.details.targets).toMatchObject({ 'cluster-api': 'v1.10.1' });
    expect(expectExit(dry, 0).stdout).toContain(`Plan digest: ${plan.digest}`);
    expect(dry.stdout).toContain('- ConfigMap capi-system/capi-legacy-settings');
    expect(await user.lab.audit.writesSince(mark)).toEqual([]);
    expect(existsSync(user.home)).toBe(false);
  });

  it('shows the versions while it works on the preview, and advises nothing until that is done', async () => {
    const proxy = await startFaultProxy(user.lab);
    onTestFinished(() => proxy.stop());
    let goOn = () => {};
    const held = new Promise<undefined>((resolve) => (goOn = () => resolve(undefined)));
    proxy.intercept = ({ path }) => (path.includes('dryRun=') ? held : undefined);
    const plan = ['upgrade', 'plan', `--kubeconfig=${proxy.kubeconfig}`];
    const [text, json] = [user.start(...plan), user.start(...plan, '-o', 'json')];
    await waitFor('the table', () => /v1beta2 contract[\s\S]*^infrastructure-sample /m.test(text.output.stdout));
    expect(text.output.stdout).not.toContain('--contract v1beta2');
    goOn();
    const { stdout } = expectExit(await text.ended, 0);
    expect(stdout.match(/^Newest releases/gm)).toHaveLength(2);
    expect(stdout).toMatch(/^infrastructure-sample .*\n\nTo upgrade: pawl upgrade apply --contract v1beta2/m);
    expect(jsonOf(await json.ended).previewed).toBe('v1beta2');
  });

  it('needs no server where there is nothing to do', async () => {
    expect(jsonOf(await user.run(...core('v1.10.0'), '-o', 'json'))).toMatchObject({
      outcome: 'nothingToDo',
      type: 'upgradeProviders',
      plan: { changes: false },
    });
    expect(existsSync(user.home)).toBe(false);
  });

  it('says that it was interrupted while it plans with no server yet', async () => {
    const proxy = await startFaultProxy(user.lab);
    onTestFinished(() => proxy.stop());
    proxy.latencyMs = 1000;
    const command = user.start(...core('v1.10.0'), `--kubeconfig=${proxy.kubeconfig}`, '-o', 'json');
    await command.says(/Reading the management cluster/);
    expect(jsonOf(await command.kill('SIGTERM'), 143)).toMatchObject({ outcome: 'interrupted' });
    expect(existsSync(user.home)).toBe(false);
  });

  it('does not begin a run that was killed while it planned, when the console is opened', async () => {
    const mark = user.lab.audit.mark();
    const proxy = await startFaultProxy(user.lab);
    onTestFinished(() => proxy.stop());
    proxy.intercept = ({ path }) => (path.includes('dryRun=') ? new Promise(() => {}) : undefined);
    const runs = async () => jsonOf(await user.run('list', '-o', 'json')).runs;
    const command = user.start(...core('v1.10.1'), `--kubeconfig=${proxy.kubeconfig}`);
    await waitFor('its server', () => servers().length === 1);
    await waitFor('its workflow', async () => (await runs()).length === 1);
    await command.kill();
    await waitFor('the server to end with its owner', () => servers().length === 0);

    const page = user.start('console', '--listen=127.0.0.1:0');
    await page.says(/Dropped an earlier request \(upgradeProviders\)[\s\S]*runs the embedded worker/);
    expect((await runs()).filter(({ unfinished }) => unfinished)).toEqual([]);
    const entrance = new URL(/http\S+/.exec(page.output.stdout)[0]);
    const { ask } = clientOf(entrance.origin, entrance.searchParams.get('token'));
    const [{ name: cluster }] = (await ask('/api/clusters')).clusters;
    expect((await ask(`/api/clusters/${cluster}/report`)).components).not.toEqual([]);
    expect(await ask('/api/history')).toEqual({ runs: [], faults: [] });
    expect((await ask('/api/runs')).runs).toMatchObject([{ terminated: true, unfinished: false }]);
    const input = { cluster, providers: { 'cluster-api': 'v1.10.1' } };
    expect((await ask('/api/plans', { type: 'upgradeProviders', input })).outcome).toBe('planned');
    expectExit(await page.kill('SIGINT'), 0);
    expect(await user.lab.audit.writesSince(mark)).toEqual([]);
  });

  it('waits for approval across commands, and then names every step', async () => {
    const mark = user.lab.audit.mark();
    const waiting = jsonOf(await user.run(...core('v1.10.1'), '--require-approval', '-o', 'json'), 3);
    expect(expectExit(await user.run('status'), 3).stdout).toContain(`pawl approve ${waiting.run}`);
    expect(await user.lab.audit.writesSince(mark)).toEqual([]);

    const { stdout, stderr } = expectExit(
      await user.run('approve', waiting.run, `--plan-digest=${waiting.plan.digest}`),
      0,
    );
    expect(stdout).toMatch(/^Done/m);
    for (const { title } of waiting.steps) expect(stderr).toContain(`] ${title}\n`);
    expect(stderr).not.toMatch(/"level":|WARN|INFO/);
    expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.1' });
    expect(servers()).toEqual([]);
  });

  it('rolls the last upgrade back, and no other', async () => {
    const [{ run }] = jsonOf(await user.run('list', '-o', 'json')).runs;
    expect(expectExit(await user.run('rollback', `${run}x`), 1).stderr).toContain(`Did you mean "${run}"?`);
    expect(jsonOf(await user.run('rollback', run, ...QUICK, '-o', 'json'))).toMatchObject({
      type: 'rollbackUpgrade',
      outcome: 'done',
    });
    expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.0' });
    expect(expectExit(await user.run('rollback', run), 1).stderr).toContain('only the last upgrade');
  });

  it('says why a run is blocked, and rolls it back from another machine', async () => {
    user.lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
    const blocked = jsonOf(await user.run(...core('v1.10.1'), '-o', 'json'), 3);
    const firstMachine = user.home;
    user.loseHome();
    const { stdout } = expectExit(await user.run('status'), 3);
    expect(stdout).toMatch(/^State: +blocked since /m);
    expect(stdout).toMatch(/^Step: +Verify/m);
    expect(stdout).toMatch(/^Object: .*capi-controller-manager/m);
    expect(stdout).toContain(blocked.blocked.cause);
    expect(stdout).toMatch(/^Controllers: DOWN/m);
    expect(stdout).toContain(`pawl resume ${blocked.run}`);
    expect(existsSync(user.home)).toBe(false);

    expect(jsonOf(await user.run('rollback', '-o', 'json'))).toMatchObject({ run: blocked.run, outcome: 'rolledBack' });
    expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.0' });
    user.lab.clearFaults();
    user.home = firstMachine;
  });

  it('finishes one run through kill -9 of the server, of the command, of its successor, and the loss of all state', async () => {
    const release = await holdScaleDown(user.lab);
    const first = user.start(...core('v1.10.1'));
    await first.says(/starting afresh[\s\S]*\] Scale down/);
    // Its database still had the blocked run, which the other machine has rolled back.
    const run = /starting afresh[\s\S]*^Run (\S+) on/m.exec(first.output.stderr)?.[1];
    expect(run).toBeDefined();
    process.kill(servers()[0], 'SIGKILL');
    await first.says(/starting it again/);
    await first.kill();
    await waitFor('the server to end with its owner', () => servers().length === 0);

    const second = user.start(...core('v1.10.1'));
    await second.says(/already open[\s\S]*\] Scale down/);
    const guest = user.start(...core('v1.10.1'));
    await guest.says(/Another pawl command[\s\S]*\] Scale down/);
    expect(servers()).toHaveLength(1);
    await second.kill();
    await guest.says(/taking over from it/);
    await waitFor('the guest to start a server', () => servers().length === 1);
    await guest.kill('SIGINT');

    user.loseHome();
    await release();
    expect(jsonOf(await user.run(...core('v1.10.1'), '-o', 'json'))).toMatchObject({ run, outcome: 'done' });
    expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.1' });
  });

  it("says how to resume after Ctrl-C, and finishes that run before another request's", async () => {
    const release = await holdScaleDown(user.lab);
    const first = user.start('upgrade', 'apply', '--infrastructure=sample:v0.1.1', ...QUICK);
    await first.says(/\] Scale down/);
    expect(expectExit(await first.kill('SIGINT'), 130).stderr).toMatch(
      /with controllers down\.\nRun the same command again/,
    );
    expect(expectExit(await user.run('status'), 3).stdout).toMatch(
      /No worker is active on this run, and its controllers are down\. Go on with it: pawl resume \S+$/m,
    );
    await release();

    const next = await user.run(...core('v1.10.1'), '-o', 'json');
    expect(jsonOf(next).outcome).toBe('nothingToDo');
    expect(next.stderr).toMatch(/was interrupted and resumes first[\s\S]*: done\./);
    expect(await user.versions()).toMatchObject({ 'infrastructure-sample': 'v0.1.1' });
  });

  it('goes on after kill -9 without waiting for the heartbeat timeout', async () => {
    const release = await holdScaleDown(user.lab);
    const request = ['upgrade', 'apply', '--core=cluster-api:v1.11.1', '--infrastructure=sample:v0.2.0', '--hold=0'];
    const first = user.start(...request, '--heartbeat-timeout=1h');
    await first.says(/\] Scale down[\s\S]*waiting on/);
    await first.kill();
    await waitFor('the server to end with its owner', () => servers().length === 0);
    const mark = user.lab.audit.mark();
    const second = user.start(...request);
    await waitFor('a write', async () => (await user.lab.audit.writesSince(mark)).length > 0);
    await release();
    expect(expectExit(await second.ended, 0).stderr).toContain('already open');
  });
});
