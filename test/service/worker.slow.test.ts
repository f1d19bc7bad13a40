import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installSamples, sampleImage, writeSampleRepository } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { payloadOf } from '../../src/activities/webhook.js';
import { freePort } from '../../src/lib/tools/process.js';
import { createSchedule } from '../../src/service/schedule/schedules.js';
import { connectClient } from '../../src/service/temporal/connection.js';
import { configuredServer } from '../../src/service/temporal/server.js';
import { runWorker } from '../../src/worker.js';
import { holdScaleDown } from '../cli/support.js';
import { startFleet } from '../fleet/stand-ins.js';
import { ROOT, startCli } from '../support/cli.js';
import { startHarness } from '../support/harness.js';
import { CORE, core, matching } from '../support/samples.js';
import { deploy, forbiddenSince } from './account.js';
import { API_KEY, startGateway, startWebhook, WEBHOOK_TOKEN } from './servers.js';

const started = [];
let harness;
let lab;
let gateway;
let webhook;
let config;
let mark;

beforeAll(async () => {
  harness = await startHarness();
  lab = harness.lab;
  [gateway, webhook] = await Promise.all([startGateway(harness.temporal.address, lab.dir), startWebhook()]);
  const [kubeconfig] = await Promise.all([deploy(lab), installSamples(lab)]);
  const clusters = {
    lab: { kubeconfig, clusterctlConfig: writeSampleRepository(join(lab.dir, 'releases')) },
    lost: { kubeconfig: join(lab.dir, 'lost') },
  };
  const closed = `127.0.0.1:${await freePort()}`;
  writeFileSync(clusters.lost.kubeconfig, readFileSync(kubeconfig, 'utf8').replace(/127\.0\.0\.1:\d+/, closed));
  config = join(lab.dir, 'pawl.json');
  const notifications = { urlFromEnv: 'HOOK', remindEvery: '1s' };
  writeFileSync(config, JSON.stringify({ version: 1, clusters, notifications }));
  mark = lab.audit.mark();
});

afterAll(async () => {
  await Promise.all(started.map((worker) => worker.kill()));
  gateway?.close();
  webhook?.close();
  await harness?.stop();
});

async function startWorker() {
  const env = { ...gateway.env, HOOK: webhook.url, PAWL_TASK_QUEUE: harness.taskQueue };
  const worker = startCli(['worker', `--config=${config}`, '--listen=127.0.0.1:0'], { env });
  started.push(worker);
  await worker.says(/worker ready/);
  const lines = () => worker.output.stdout.split('\n').slice(0, -1).map(JSON.parse);
  const { listen } = lines().find(({ msg }) => msg === 'worker ready');
  const get = async (path) => {
    const response = await fetch(`http://${listen}${path}`);
    return `${response.status} ${await response.text()}`;
  };
  return { ...worker, lines, get };
}

const eventsOf = (run) => webhook.notices.filter((notice) => notice.run === run).map(({ event }) => event);

describe("a worker with deploy/'s service account, behind mutual TLS and an API key", () => {
  let worker;
  beforeAll(async () => {
    worker = await startWorker();
  });

  test('is ready only while Temporal answers, and alive throughout', async () => {
    expect(await worker.get('/readyz')).toBe('200 ok\n');
    gateway.down = true;
    const answers = await Promise.all([worker.get('/readyz'), worker.get('/healthz')]);
    gateway.down = false;
    expect(answers).toEqual([matching(/^503 Temporal does not answer/), '200 ok\n']);
  });

  test('notifies of a refusal, of a plan to approve, and of an abort', async () => {
    const mistyped = await harness.run('upgradeProviders', core('v9.0.0'));
    const refused = await harness.run('upgradeProviders', core('v1.10.1', { planDigest: '0'.repeat(12) }));
    await waitFor('the notice', () => eventsOf(refused.run).length > 0);
    expect([mistyped.outcome, eventsOf(mistyped.run), eventsOf(refused.run)]).toEqual(['refused', [], ['refused']]);
    const waiting = await harness.start('upgradeProviders', core('v1.10.1', { requireApproval: true }));
    const { run } = await waiting.until('awaitingApproval');
    const { text } = await waitFor('the notice', () => webhook.notices.find((notice) => notice.run === run));
    expect(text).toContain(`pawl: upgradeProviders on lab needs approval (run ${run})`);
    expect(text).toContain(`pawl approve ${run}`);
    const isCounted = async () =>
      (await worker.get('/metrics')).includes('pawl_runs_awaiting_approval{cluster="lab"} 1');
    await waitFor('the metric', isCounted, { intervalMs: 500 });
    await waiting.send('abort');
    await waiting.result();
    expect(eventsOf(run)).toEqual(['approvalNeeded', 'aborted']);
  });

  test('ends a run while its last notice hangs, and delivers that afterwards', async () => {
    const waiting = await harness.start('upgradeProviders', core('v1.10.1', { requireApproval: true }));
    const { run } = await waiting.until('awaitingApproval');
    await waitFor('the notice', () => eventsOf(run).length > 0);
    webhook.answer = 'never';
    await waiting.send('abort');
    await waiting.result();
    const { events } = await waiting.handle.fetchHistory();
    const [child] = events.flatMap((event) => event.childWorkflowExecutionStartedEventAttributes ?? []);
    const delivery = harness.client.workflow.getHandle(child.workflowExecution.workflowId);
    expect((await delivery.describe()).status.name).toBe('RUNNING');
    await waitFor('the first attempt', () => eventsOf(run).includes('aborted'));
    const hanging = eventsOf(run).length;
    webhook.answer = 200;
    await delivery.result();
    expect(eventsOf(run).slice(hanging)).toEqual(['aborted']);
  });

  test('shows a blocked run and its halted fleet in its metrics, and reminds until the run is rolled back', async () => {
    const schedule = { name: 'nightly', type: 'ensureCertManager', input: { cluster: 'lab' }, every: '1d' };
    await createSchedule(harness.client, { ...schedule, timeZone: 'UTC', paused: true }, harness.taskQueue);
    lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
    const upgrade = { type: 'upgradeProviders', ...core('v1.10.1', { timeouts: { verify: '3s' } }) };
    const fleet = await startFleet(harness, { name: 'one', waves: [['lab']], upgrade });
    const { run, reason } = (await fleet.until('blocked')).clusters[0];
    expect(reason).toContain('Controllers are down. Verify:');
    await waitFor('a reminder', () => eventsOf(run).length > 1);

    let metrics = '';
    const scrape = async () => {
      metrics = await worker.get('/metrics');
      const wanted = [/^pawl_runs_blocked\{cluster="lab"\} 1/m, /^pawl_fleet_halted\{fleet="fleet:one".* 1$/m];
      return wanted.every((line) => line.test(metrics));
    };
    await waitFor(() => `metrics, not:\n${metrics}`, scrape, { intervalMs: 500 });
    expect(metrics).toContain('pawl_controllers_down{cluster="lab"} 1');
    expect(metrics).toContain('pawl_cluster_up{cluster="lost"} 0');
    expect(metrics).toContain('pawl_schedule_paused{schedule="nightly"} 1');
    const alerted = readFileSync(join(ROOT, 'deploy/alerts.yaml'), 'utf8').match(/\b(pawl|temporal)_\w+/g);
    for (const name of alerted) expect(metrics).toMatch(new RegExp(`^${name}\\{`, 'm'));

    const { workflowId } = webhook.notices.find((notice) => notice.run === run);
    await harness.client.workflow.getHandle(workflowId).executeUpdate('rollback');
    await fleet.until(({ counts }) => counts.failed === 1);
    await fleet.send('abort');
    expect(new Set(eventsOf(run))).toEqual(new Set(['blocked', 'rolledBack']));
    lab.clearFaults();
  });

  test('stops cleanly in mid-upgrade, and another finishes it while the webhook hangs and fails', async () => {
    webhook.answer = 'never';
    const release = await holdScaleDown(lab);
    const upgrade = await harness.start('upgradeProviders', core('v1.10.1', { requireApproval: true }));
    const { run } = await upgrade.until('awaitingApproval');
    await waitFor('the notice', () => eventsOf(run).length > 0);
    await upgrade.send('approve');
    await waitFor('the scale-down', async () => (await lab.kube.get(CORE)).spec.replicas === 0);

    webhook.answer = 500;
    const stopping = worker.kill('SIGTERM');
    await worker.says(/worker stopping/);
    await release();
    const [{ status, stderr }, next] = await Promise.all([stopping, startWorker()]);
    expect([status, stderr, worker.lines().at(-1).msg]).toEqual([0, '', 'worker stopped']);
    expect((await upgrade.result()).outcome).toBe('done');
    expect(eventsOf(run)).toContain('done');

    expect(worker.lines()).toContainEqual(expect.objectContaining({ run, cluster: 'lab', step: 'scaleDown' }));
    expect(next.lines()).toContainEqual(expect.objectContaining({ run, msg: matching(/answered HTTP 500/) }));
    const metrics = await next.get('/metrics');
    expect(metrics).toMatch(/^pawl_last_success_timestamp_seconds\{cluster="lab",type="upgradeProviders"\} \d{10}/m);
    expect(metrics).toMatch(/^pawl_notifications_total\{.*event="done",.*result="failed"/m);
    expect(metrics).toContain('pawl_controllers_down{cluster="lab"} 0');
  });

  test('has been forbidden nothing, and has logged no credential', async () => {
    expect(await forbiddenSince(lab, mark)).toEqual([]);
    expect(started.map(({ output }) => output.stdout + output.stderr).join('')).not.toMatch(
      new RegExp(`${API_KEY}|${WEBHOOK_TOKEN}`),
    );
  });
});

describe.concurrent('a refusal names the way out', () => {
  test.each([
    ['a wrong API key', { TEMPORAL_API_KEY: 'wrong' }],
    ['no client certificate', { TEMPORAL_TLS_CLIENT_CERT_PATH: '', TEMPORAL_TLS_CLIENT_KEY_PATH: '' }],
    ['an unknown authority', { TEMPORAL_TLS_SERVER_CA_CERT_PATH: '' }],
  ])('for %s', async (_, fault) => {
    const env = { ...gateway.env, TEMPORAL_CONFIG_FILE: join(lab.dir, 'absent'), ...fault };
    await expect(connectClient(await configuredServer(env))).rejects.toThrow('its TLS settings and API key');
  });

  test.each([
    [{}, 'HOOK, which notifications.urlFromEnv names, is not set'],
    [{ HOOK: 'hooks.example.com/x' }, 'holds no http or https URL'],
    [{ PAWL_LOG_LEVEL: 'loud' }, 'Use one of: trace'],
  ])('for the environment %j', async (env, message) => {
    await expect(runWorker({ config, env: { ...gateway.env, ...env } })).rejects.toThrow(message);
  });
});

test("a cluster's error text cannot ping a channel", () => {
  const notice = { event: 'blocked', type: 'upgradeProviders', cluster: 'a', run: 'r', next: [] };
  expect(payloadOf({ ...notice, message: '<!channel> & co' }).text).toContain('&lt;!channel&gt; &amp; co');
});
