/** Gates in whole runs of every kind, on a real API server with the real Job controller, under the shipped roles. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startVersionApi } from '../../../lab/constellation/images.js';
import { installConstellation } from '../../../lab/constellation/index.js';
import { installSamples, writeSampleRepository } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { wipe } from '../../../lab/wipe.js';
import { Workloads } from '../../../lab/workload/index.js';
import { NAMESPACE, SECRET } from '../../../src/kube/types.js';
import { JOB } from '../../../src/run/gates/job-manifest.js';
import { readHistory } from '../../../src/run/record/history.js';
import { historyLines } from '../../../src/terminal/history.js';
import { startFleet } from '../../fleet/stand-ins.js';
import { deploy, forbiddenSince } from '../../service/account.js';
import { runCli } from '../../support/cli.js';
import { startHarness } from '../../support/harness.js';
import { CORE, core, managerOf } from '../../support/samples.js';
import { refusals, TO_1_32, waitingOn } from '../../upgrades/workload/support.js';
import { startService } from './support.js';

const PASSWORD = 'hunter2-of-the-smoke-test';
let harness, lab, service, gates;

/** A gate whose Job runs the image of the same name. */
function jobGate(image, { namespace = 'checks', timeout, ...more } = {}) {
  const env = [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'login', key: 'password' } } }];
  const spec = { template: { spec: { containers: [{ name: 'test', image, env }] } } };
  writeFileSync(join(lab.dir, `${image}.yaml`), JSON.stringify({ ...JOB, metadata: { namespace }, spec }));
  return { job: { manifest: `${image}.yaml`, ...more }, timeout };
}

const jobsOf = (run) => lab.kube.list(JOB, { labels: { 'pawl.dev/run': run } });
const askedAbout = (name) => service.calls.map(({ body }) => JSON.parse(body)).filter((each) => each.name === name);

beforeAll(async () => {
  [harness, service] = await Promise.all([startHarness(), startService()]);
  lab = harness.lab;
  await lab.kube.create({ ...NAMESPACE, metadata: { name: 'checks' } });
  const login = { name: 'login', namespace: 'checks' };
  await lab.kube.create({ ...SECRET, metadata: login, stringData: { password: PASSWORD } });
  gates = {
    ready: { http: { url: `${service.url}/ready/{{name}}`, method: 'POST', interval: '1s' } },
    healthy: { http: { url: `${service.url}/healthy`, method: 'POST', interval: '1s' } },
    smoke: jobGate('smoke'),
    slow: jobGate('slow'),
    stuck: jobGate('stuck', { timeout: '5s' }),
    inside: jobGate('inside', { inWorkloadCluster: true }),
    wave: jobGate('wave', { cluster: 'lab' }),
    lost: jobGate('lost', { namespace: 'nowhere' }),
  };
});
afterAll(() => Promise.all([harness?.stop(), service?.stop()]));

describe('workload clusters', () => {
  let workloads, kubeconfig, mark;
  beforeAll(async () => {
    workloads = new Workloads(lab, 'v1beta2');
    [kubeconfig] = await Promise.all([deploy(lab), workloads.installCrds()]);
    mark = lab.audit.mark();
    await harness.startWorker({ kubeconfig }, { gates });
  });
  afterAll(async () => {
    expect(await forbiddenSince(lab, mark)).toEqual([]);
    await harness.clear();
  });

  async function cluster(name, options = {}) {
    const made = await workloads.create({ namespace: name, name, ...options });
    const begin = (input) => harness.start('upgradeWorkloadCluster', { namespace: name, name, ...input });
    return Object.assign(made, { begin, upgrade: async (input) => (await begin(input)).result() });
  }

  /** Has the gate `ready` fail at one point. */
  const failAt = (name, point) =>
    service.answers.set(`/ready/${name}`, ({ body }) => (JSON.parse(body).point === point ? [412, 'not now'] : [200]));

  it.concurrent('asks at every point of every hop, and the workers wait, also under a ClusterClass', async () => {
    const web = await cluster('hops', { topology: true, image: false });
    failAt('hops', 'afterControlPlane');
    const all = { before: ['ready'], afterControlPlane: ['ready'], afterHop: ['ready'] };
    const run = await web.begin({ version: 'v1.33.0', via: [{ version: 'v1.32.0' }], gates: all });
    const { blocked, plan } = await run.until('blocked');
    expect(blocked.cause).toMatch(/The gate "ready" failed: .* answered HTTP 412: not now/);
    expect(plan.summary).toContain('Gates between the control plane and the workers: ready');
    await web.settle();
    expect((await web.fleet()).map((each) => each.split(' ')[1])).toEqual(['v1.32.0', 'v1.31.0']);

    service.answers.delete('/ready/hops');
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
    expect(askedAbout('hops').map(({ point, version = '' }) => `${point} ${version}`.trim())).toEqual([
      ...['before', 'afterControlPlane v1.32.0', 'afterControlPlane v1.32.0', 'afterHop v1.32.0'],
      ...['afterControlPlane v1.33.0', 'afterHop v1.33.0'],
    ]);
    const { runs } = await readHistory(lab.kube, { cluster: 'lab', search: 'hops/hops' });
    expect(
      historyLines(runs)
        .slice(2, 9)
        .map((line) => line.trim().replace(/ at 20\S+Z/, '')),
    ).toEqual([
      expect.stringMatching(/^waived removed-apis: /),
      'gate "ready" passed before the run',
      expect.stringMatching(/^gate "ready" failed between the control plane and the workers \(v1.32.0\): .*412/),
      'gate "ready" passed between the control plane and the workers (v1.32.0)',
      'gate "ready" passed after the hop (v1.32.0)',
      'gate "ready" passed between the control plane and the workers (v1.33.0)',
      'gate "ready" passed after the hop (v1.33.0)',
    ]);
  });

  it.concurrent.each([
    ['skips-plain', false],
    ['skips-class', true],
  ])(
    "holds for a gate, and for its owner's window and freeze, between minors that workers skip: %s",
    async (name, topology) => {
      const web = await cluster(name, { topology, image: false, versions: ['v1.31.0', 'v1.32.0', 'v1.33.0'] });
      const annotate = (annotations) => web.patch('Cluster', name, { metadata: { annotations } });
      const kubelets = async () => {
        await web.settle();
        return web.made.map((each) => each.split(' ')[1]);
      };
      failAt(name, 'afterHop');
      const request = { version: 'v1.33.0', via: [{ version: 'v1.32.0' }], workersSkipMinors: true };
      const run = await web.begin({ ...request, gates: { afterHop: ['ready'] } });
      await run.until('blocked');
      expect(await kubelets()).toEqual(['v1.32.0']);

      service.answers.delete(`/ready/${name}`);
      for (const [code, window, freeze] of [
        ['window/owner-closed', 'except 2020-01-01..2998-01-01', null],
        ['freeze/active', null, '2999-01-15T00:00Z Winter sale'],
      ]) {
        await annotate({ 'pawl.dev/window': window, 'pawl.dev/freeze': freeze });
        await run.send('resume');
        await run.until(({ waiting }) => waiting?.code === code);
        expect(await kubelets()).toEqual(['v1.32.0']);
      }
      await annotate({ 'pawl.dev/freeze': null });
      await run.send('resume');
      expect([(await run.result()).outcome, await kubelets()]).toEqual(['done', ['v1.32.0', 'v1.33.0', 'v1.33.0']]);
    },
  );

  it.concurrent.each([
    ['without', false],
    ['without-class', true],
  ])('goes on without a failed gate in the way that its message names: %s', async (name, topology) => {
    const web = await cluster(name, { topology });
    failAt(name, 'afterControlPlane');
    const { run, next } = await (await web.begin({ ...TO_1_32, gates: { afterControlPlane: ['ready'] } })).until(
      'blocked',
    );
    expect(next[0]).toBe(`To go on without this gate, leave it out of the request and add --supersede ${run}.`);
    expect((await web.upgrade({ ...TO_1_32, supersede: run })).outcome).toBe('done');
    expect((await web.fleet()).map((each) => each.replace(/^\S+ /, ''))).toEqual(Array(2).fill('v1.32.0 node:v1.32.0'));
  });

  it.concurrent('is aborted while a gate waits, and rolled back unattended by one that fails', async () => {
    const web = await cluster('back');
    const fleet = await web.fleet();
    service.answers.set('/ready/back', [503]);
    const run = await web.begin({ image: 'patched', gates: { before: ['ready'] } });
    await run.until(waitingOn(/gate "ready".*HTTP 503/));
    await run.send('abort');
    expect([(await run.result()).outcome, web.made]).toEqual(['aborted', []]);

    failAt('back', 'afterHop');
    const result = await web.upgrade({ image: 'patched', onFailure: 'rollback', gates: { afterHop: ['ready'] } });
    expect([result.outcome, await web.fleet()]).toEqual(['rolledBack', fleet]);
    expect(web.made).toContain('workers v1.31.0 patched');
  });

  it.concurrent('is refused with every gate that cannot be asked, before any write', async () => {
    const web = await cluster('refused', { topology: true });
    const result = await web.upgrade({
      image: 'patched',
      gates: { before: ['smok', 'lost'], afterControlPlane: ['ready'] },
    });
    expect(refusals(result)).toEqual(['gate']);
    expect(result.causes.map(({ message, remedy }) => `${message} ${remedy}`)).toEqual([
      expect.stringMatching(/No gate can run between the control plane and the workers: under a ClusterClass/),
      expect.stringMatching(/defines no gate "smok". Did you mean "smoke"/),
      expect.stringMatching(/"lost" cannot run.*namespaces "nowhere" not found/),
    ]);
    expect((await lab.audit.writesSince(mark)).filter(({ namespace }) => namespace === 'refused')).toEqual([]);
  });

  it.concurrent("blocks with the end of a failed Job's log, and starts one more for each resume", async () => {
    const web = await cluster('job');
    lab.kubelet.crashing.add('smoke');
    lab.kubelet.logs.set('smoke', `${'GET /cart 200\n'.repeat(500)}login with ${PASSWORD}\nFAIL checkout\n`);
    const run = await web.begin({ ...TO_1_32, gates: { before: ['smoke'] } });
    const status = await run.until('blocked');
    expect(status.blocked.cause).toMatch(/BackoffLimitExceeded. The container test exited with 1:\n/);
    expect(status.blocked.cause).toMatch(/login with \[redacted\]\nFAIL checkout$/);
    expect(web.made).toEqual([]);
    const [job, ...others] = await jobsOf(status.run);
    expect([job.spec.template.spec.containers[0].env, others]).toEqual([
      expect.arrayContaining([{ name: 'PAWL_NAME', value: 'job' }]),
      [],
    ]);

    lab.kubelet.crashing.delete('smoke');
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
    expect(await jobsOf(status.run)).toHaveLength(2);
    expect(JSON.stringify([await run.handle.fetchHistory().then(payloadsOf), harness.logs])).not.toContain(PASSWORD);
  });

  it.concurrent('blocks on a Job that overruns, and replaces it on a resume', async () => {
    const web = await cluster('overrun');
    lab.kubelet.unpullable.add('stuck');
    const run = await web.begin({ ...TO_1_32, gates: { before: ['stuck'] } });
    const status = await run.until('blocked');
    expect(status.blocked.cause).toMatch(/did not pass in 5s: Job checks\/pawl-stuck-\w+-1 is still running/);
    await run.send('resume');
    await run.until(({ blocked }) => /-2 is still running/.test(blocked?.cause));
    expect((await jobsOf(status.run)).map(({ metadata }) => metadata.name.at(-1))).toEqual(['2']);
    await run.until('blocked');
    await run.send('rollback');
    expect((await run.result()).outcome).toBe('rolledBack');
  });

  it.concurrent('runs a Job inside the workload cluster with the credentials of its Secret', async () => {
    const web = await cluster('inside');
    // The lab is its own workload cluster here. Only the product's user is audited, and this one is not.
    const secret = { ...SECRET, namespace: 'inside', name: 'inside-kubeconfig' };
    const value = readFileSync(lab.adminKubeconfig, 'utf8');
    await lab.kube.delete(secret);
    await lab.kube.create({ ...SECRET, metadata: { namespace: 'inside', name: secret.name }, stringData: { value } });
    const { outcome, run } = await web.upgrade({ image: 'patched', gates: { afterHop: ['inside'] } });
    const [job] = await jobsOf(run);
    expect([outcome, job.status.succeeded]).toEqual(['done', 1]);
    expect((await lab.audit.writesSince(mark)).map(({ name }) => name)).not.toContain(job.metadata.name);
  });

  it.concurrent("halts a fleet on a wave's Job, with one more for a resume, and gives each run its own gates", async () => {
    const [first, second] = await Promise.all([cluster('first'), cluster('second')]);
    lab.kubelet.crashing.add('wave');
    lab.kubelet.logs.set('wave', `FAIL with ${PASSWORD}`);
    const member = (name) => ({ cluster: 'lab', namespace: name, name });
    const fleet = await startFleet(harness, {
      waves: [{ name: 'canary', clusters: [member('first')], gatesAfterWave: ['wave'] }, [member('second')]],
      upgrade: { type: 'upgradeWorkloadCluster', image: 'patched', gates: { afterHop: ['ready'] } },
    });
    const { run, blocked } = await fleet.until('blocked');
    expect(blocked.cause).toMatch(/^After wave canary: The gate "wave" failed: .*FAIL with \[redacted\]$/s);
    expect([first.made.length, second.made.length, (await jobsOf(run)).length]).toEqual([2, 0, 1]);

    lab.kubelet.crashing.delete('wave');
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 2 });
    expect([(await jobsOf(run)).length, askedAbout('first').length, askedAbout('second').length]).toEqual([2, 1, 1]);
  });

  it('starts a Job once, though its worker is killed and then its workflow is lost', async () => {
    await harness.clear();
    const [web, worker] = await Promise.all([cluster('killed'), harness.spawnWorker({ kubeconfig }, { gates })]);
    const input = { image: 'patched', gates: { before: ['slow'] }, timeouts: { heartbeat: '3s', lease: '2s' } };
    lab.kubelet.unpullable.add('slow');
    const first = await web.begin(input);
    const isSlow = ({ name }) => name?.startsWith('pawl-slow');
    await waitFor('the Job', async () => (await lab.kube.list(JOB)).some(({ metadata }) => isSlow(metadata)));
    await worker.stop();
    await harness.startWorker({ kubeconfig }, { gates });
    await first.until(waitingOn(/gate "slow".*ImagePullBackOff/s));
    await harness.clear();
    await harness.startWorker({ kubeconfig }, { gates });
    const second = await web.begin(input);
    await second.until(waitingOn(/gate "slow"/));
    lab.kubelet.unpullable.delete('slow');
    expect((await second.result()).outcome).toBe('done');
    expect((await lab.audit.writesSince(mark)).filter(isSlow).map(({ verb }) => verb)).toEqual(['create']);
  });

  it('takes its gates from PAWL_CONFIG where there is no Temporal server', async () => {
    await cluster('alone');
    const config = join(lab.dir, 'gates.yaml');
    writeFileSync(config, JSON.stringify({ version: 1, gates }));
    const flags = ['-n', 'alone', '--image', 'patched', '--gate-before', 'ready,smoke', '--dry-run'];
    const env = { KUBECONFIG: lab.kubeconfig, PAWL_HOME: lab.dir, PAWL_CONFIG: config };
    const { status, text } = await runCli(['cluster', 'upgrade', 'alone', ...flags], { env });
    expect([status, text]).toEqual([0, expect.stringContaining('Gates before the run: ready, smoke')]);
    expect(askedAbout('alone')).toEqual([]);
  });
});

describe('other kinds', () => {
  beforeAll(async () => {
    await harness.stop();
    harness = await startHarness();
    lab = harness.lab;
    gates = { healthy: gates.healthy };
  });

  it('providers are rolled back from a gate that fails after their last hop', async () => {
    await installSamples(lab);
    await harness.startWorker({ clusterctlConfig: writeSampleRepository(join(lab.dir, 'releases')) }, { gates });
    const image = async () => managerOf(await lab.kube.get(CORE)).image;
    const before = await image();
    const refused = await harness.run(
      'upgradeProviders',
      core('v1.10.1', { gates: { afterControlPlane: ['healthy'] } }),
    );
    expect(refusals(refused)).toEqual(['gate']);

    service.answers.set('/healthy', [409]);
    const run = await harness.start('upgradeProviders', core('v1.10.1', { gates: { afterHop: ['healthy'] } }));
    expect((await run.until('blocked')).next).toContainEqual(expect.stringMatching(/^Or go back: pawl rollback/));
    expect(await image()).toMatch(/v1.10.1$/);
    await run.send('rollback');
    expect([(await run.result()).outcome, await image()]).toEqual(['rolledBack', before]);
    await harness.clear();
    await wipe(lab);
  });

  it('Constellation asks before its first change and after its last node', async ({ onTestFinished }) => {
    const [api, installed] = await Promise.all([
      startVersionApi(),
      installConstellation(lab, { services: [], nodes: 2 }),
    ]);
    onTestFinished(() => Promise.all([installed.operator.stop(), api.stop()]));
    await harness.startWorker({ constellation: { versionApi: api.url, publicKey: api.publicKey } }, { gates });
    service.answers.delete('/healthy');
    const both = { before: ['healthy'], afterHop: ['healthy'] };
    const run = await harness.start('upgradeConstellation', { image: 'v2.7.0', fetchMeasurements: true, gates: both });
    const result = await run.result();
    const steps = (await run.status()).steps.map(({ id }) => id);
    expect([result.outcome, steps[0], steps.at(-2)]).toEqual(['done', 'gate/healthy', 'nodes/gate/healthy']);
    const asked = askedAbout(undefined).filter((each) => each.run === result.run);
    expect(asked.map(({ point }) => point)).toEqual(['before', 'afterHop']);
  });
});

/** Every payload of a history, as text. */
function payloadsOf(value) {
  if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(payloadsOf) : [];
}
