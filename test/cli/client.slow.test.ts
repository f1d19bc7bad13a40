import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { sampleImage } from '../../lab/samples/index.js';
import { startTemporal } from '../../lab/temporal.js';
import { connectClient } from '../../src/service/temporal/connection.js';
import { plainServer } from '../../src/service/temporal/server.js';
import { runCli, startCli } from '../support/cli.js';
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
      pawl('upgrade', 'plan', '--cluster=prod', '--no-preview'),
      pawl('upgrade', 'plan', '--cluster=prd'),
      pawl('upgrade', 'plan', '--cluster=prod', '--task-queue=nobody'),
      unserved.says(/No worker is taking tasks from the task queue "nobody"\. The run waits/),
    ]).finally(() => unserved.kill());
    expect(expectExit(plan, 0).stdout).toMatch(/^cluster-api +capi-system/m);
    expect(plan.stderr).toContain('variables are not used');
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
