import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { labProgram } from '../../lab/programs.js';
import { resetSamples, sampleImage } from '../../lab/samples/index.js';
import { startTemporal } from '../../lab/temporal.js';
import { waitFor } from '../../lab/wait.js';
import { shellWord } from '../../src/api/remedies.js';
import { connectClient } from '../../src/service/temporal/connection.js';
import { plainServer } from '../../src/service/temporal/server.js';
import { entryPoint, ROOT, runCli, startCli } from '../support/cli.js';
import { expectExit, holdScaleDown, jsonOf, QUICK, useLab } from './support.js';

const user = useLab();
const APPLY = ['upgrade', 'apply', '--cluster=prod', '--core=cluster-api:v1.10.1', ...QUICK];
let temporal;
let worker;
const start = (...args: string[]) => startCli(args, { env: { TEMPORAL_ADDRESS: temporal.address } });
const pawl = (...args: string[]) => runCli(args, { env: { TEMPORAL_ADDRESS: temporal.address } });

beforeAll(async () => {
  temporal = await startTemporal();
  const config = join(user.lab.dir, 'pawl.yaml');
  const prod = { kubeconfig: user.lab.kubeconfig, clusterctlConfig: user.config };
  writeFileSync(config, JSON.stringify({ version: 1, clusters: { prod } }));
  worker = start('worker', `--config=${config}`);
  await worker.says(/worker ready/);
});

afterAll(async () => {
  await worker?.kill();
  await temporal?.stop();
});

describe('as the client of a Temporal server', () => {
  it("plans on the worker's cluster, and says where no worker polls", async () => {
    const unserved = start(...APPLY, '--task-queue=nobody', '--dry-run');
    const [plan, unknown, lonely] = await Promise.all([
      pawl('upgrade', 'plan', '--no-preview'),
      pawl('upgrade', 'plan', '--cluster=prd'),
      pawl('upgrade', 'plan', '--cluster=prod', '--task-queue=nobody'),
      unserved.says(/No worker is taking tasks from the task queue "nobody"\. The run waits/),
    ]).finally(() => unserved.kill());
    expect(expectExit(plan, 0).stdout).toMatch(/^cluster-api +capi-system/m);
    expect(plan.stderr).toContain('variables are not used');
    expect(plan.stderr).toContain('Management cluster: "prod", the worker\'s only one.');
    expect(expectExit(unknown, 1).stderr).toContain('The worker knows no cluster "prd"');
    expect(expectExit(lonely, 1).stderr).toContain('[no-worker]');
  });

  it('pauses at a safe point, and aborts', async () => {
    const release = await holdScaleDown(user.lab);
    const applying = start('upgrade', 'apply', '--cluster=prod', '-i', 'sample:v0.1.1', ...QUICK);
    await applying.says(/\] Scale down/);
    expect(expectExit(await pawl('pause', '--cluster=prod'), 0).stdout).toContain('next safe point');
    await release();
    expect(expectExit(await applying.ended, 3).stdout).toMatch(/^State: +paused[\s\S]*^Controllers: up/m);
    expect(jsonOf(await pawl('abort', '--cluster=prod', '-o', 'json')).outcome).toBe('aborted');
  });

  it('resumes a blocked run by its id, also once its workflow has been terminated', async () => {
    user.lab.kubelet.unpullable.add(sampleImage('cluster-api', 'v1.10.1'));
    const { workflowId } = jsonOf(await pawl(...APPLY, '--no-wait', '-o', 'json'));
    const blocked = jsonOf(await pawl(...APPLY, '-o', 'json'), 3);
    expect(blocked).toMatchObject({ workflowId, phase: 'blocked', controllersDown: false });
    const again = jsonOf(await pawl('resume', blocked.run, '-o', 'json'), 3);
    expect(again.since > blocked.since).toBe(true);

    const client = await connectClient(plainServer(temporal.address));
    await client.workflow.getHandle(workflowId).terminate();
    await client.connection.close();
    expect(jsonOf(await pawl('status', '--cluster=prod', '-o', 'json'), 3).run).toBe(blocked.run);
    user.lab.clearFaults();
    expect(jsonOf(await pawl('resume', blocked.run, '-o', 'json'))).toMatchObject({
      run: blocked.run,
      outcome: 'done',
    });
    expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.1' });
    expect(expectExit(await pawl('list', '--cluster=prod'), 0).stdout).toMatch(
      new RegExp(`^${blocked.run} +upgradeProviders +prod +done`, 'm'),
    );
  });
});

it('plans on the pull request and applies by digest on the merge, as the guide to CI has it', async () => {
  const page = readFileSync(join(ROOT, 'docs/guides/ci.md'), 'utf8');
  const [plan, merge, ...others] = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands);
  expect(others).toEqual([]);
  await resetSamples(user.lab);
  const { dir } = user.lab;
  const command = [process.execPath, ...entryPoint()].map(shellWord).join(' ');
  const quickly = `pawl() { if [[ $1 == upgrade ]]; then set -- "$@" --hold=0; fi; ${command} "$@"; }\n`;
  const env = {
    ...{ TEMPORAL_ADDRESS: temporal.address, PAWL_CLUSTER: 'prod', MERGE_URL: 'pull/7', AUTHOR: 'ana' },
    PATH: [dirname(await labProgram('jq')), process.env.PATH].join(delimiter),
  };
  const job = (script, target) => {
    writeFileSync(join(dir, 'target'), `${target}\n`);
    return runCli(['-euo', 'pipefail', '-c', quickly + script], { program: 'bash', cwd: dir, env });
  };

  expect(expectExit(await job(plan, 'sample:v9.9.9'), 1).stdout).toContain('v9.9.9');
  const planned = expectExit(await job(plan, 'sample:v0.1.1'), 0);
  expect(planned.stdout).toMatch(/^pawl \d.*infrastructure-sample.*v0\.1\.1/s);
  expect(planned.stderr).toContain('Management cluster: "prod", from PAWL_CLUSTER.');
  expect(expectExit(await job(merge, 'sample:v0.1.0'), 1).stdout).toContain('digest');
  expect(await user.versions()).toMatchObject({ 'infrastructure-sample': 'v0.1.0' });
  expectExit(await job(merge, 'sample:v0.1.1'), 0);
  expect(await user.versions()).toMatchObject({ 'infrastructure-sample': 'v0.1.1' });
});

describe('with no working worker', () => {
  it('is not ready while a kubeconfig is missing', async () => {
    const [config, kubeconfig] = ['late.yaml', 'late-kubeconfig'].map((name) => join(user.lab.dir, name));
    writeFileSync(config, JSON.stringify({ version: 1, clusters: { late: { kubeconfig } } }));
    const flags = ['worker', '--task-queue=late', '--listen=127.0.0.1:0'];
    const workers = [start(...flags, `--config=${config}`), start(...flags)];
    onTestFinished(() => Promise.all(workers.map((each) => each.kill())));
    await Promise.all(workers.map((each) => each.says(/worker (not )?ready/)));
    const [configured, bare] = workers.map(({ output }) => async () => {
      const response = await fetch(`http://${/"listen":"([^"]+)"/.exec(output.stdout)[1]}/readyz`);
      return `${response.status} ${await response.text()}`;
    });
    expect(await configured()).toMatch(/^503 The worker has no credentials for the cluster "late": .*late-kubeconfig/);
    expect(await bare()).toMatch(/^503 .*KUBECONFIG/);
    expect(workers[0].output.stdout).toContain('worker not ready');
    copyFileSync(user.lab.kubeconfig, kubeconfig);
    await waitFor('it to be ready', async () => (await configured()) === '200 ok\n', { intervalMs: 500 });
  });

  // The last test: it leaves no worker.
  it('says that and that the controllers are down, and names a way out that works', async () => {
    const release = await holdScaleDown(user.lab);
    const target = ['--core=cluster-api:v1.11.0', '-i', 'sample:v0.2.0'];
    const request = ['upgrade', 'apply', '--cluster=prod', ...target, '--hold=0', '--lease-timeout=2s'];
    // So long that only the worker's silence can give it away.
    const following = start(...request, '--heartbeat-timeout=10m');
    onTestFinished(() => following.kill());
    await following.says(/\] Scale down/);
    await worker.kill();

    const both = /No worker is taking tasks.*Controllers are down on "prod"\..*\n.*pawl resume \S+ --embedded/;
    const [again, pausing] = [start(...request), start('pause', '--cluster=prod')];
    const [status] = await Promise.all([
      pawl('status', '--cluster=prod'),
      ...[following, again, pausing].map((each) => each.says(both).finally(() => each.kill())),
    ]);
    expect(expectExit(status, 3).stdout).toMatch(/^Controllers: DOWN[\s\S]*No worker is taking tasks.*`pawl worker`/m);

    await release();
    const env = { TEMPORAL_ADDRESS: temporal.address, KUBECONFIG: user.lab.kubeconfig, PAWL_HOME: user.home };
    const advice = /: pawl (resume .*)$/m.exec(status.stdout)[1].split(' ');
    expect(jsonOf(await runCli([...advice, '-o', 'json'], { env })).outcome).toBe('done');
    expect(await user.versions()).toMatchObject({ 'infrastructure-sample': 'v0.2.0' });
  });
});
