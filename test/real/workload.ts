import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { writeSharedConfig } from '../../lab/golden.js';
import { reportKubeletVersions } from '../../lab/real/kubelets.js';
import { startRealLab } from '../../lab/real/lab.js';
import { runnableState, TO_1_14 } from '../../lab/real/releases.js';
import { capiType, NODE_STARTUP, NODE_STARTUP_VARIABLE, RealWorkload } from '../../lab/real/workload.js';
import { waitFor } from '../../lab/wait.js';
import { workloadScope } from '../../src/run/lock/table.js';
import { startService } from '../run/gates/support.js';
import { runCli } from '../support/cli.js';
import { startHarness } from '../support/harness.js';
import { machineIds, runKilledInEachStep } from './support.js';

const PATIENTLY = { timeoutMs: 900_000, intervalMs: 3000 };
const TWO_MINORS = ['--via', 'v1.32.8', '--kubernetes-version', 'v1.33.4'];
const BOTH_KINDS = [
  ['a plain cluster', false],
  ['a ClusterClass cluster', true],
];

const fleetOf = (controlPlane, workers, count = 1) => [
  ...Array(count).fill(`control-plane ${controlPlane}`),
  `worker ${workers}`,
];

/** Upgrades of workload clusters under one release's real controllers. Every control is the command that a user types. */
export function onRealControllers(state, kubernetes) {
  let harness, service;
  let count = 0;
  beforeAll(async () => {
    harness = await startHarness({ kubernetes }, startRealLab);
    service = await startService();
    const gates = { ready: { http: { url: `${service.url}/{{name}}/{{version}}` } } };
    const clusterctlConfig = writeSharedConfig(harness.lab.dir, { certManagerVersion: TO_1_14.certManager.to });
    await Promise.all([harness.lab.load(runnableState(state)), harness.startWorker({ clusterctlConfig }, { gates })]);
    if (state.includes('v1.10')) reportKubeletVersions(harness.lab);
  });
  afterAll(() => Promise.all([harness?.stop(), service?.stop()]));

  async function pawl(...args) {
    const env = { TEMPORAL_ADDRESS: harness.temporal.address, PAWL_TASK_QUEUE: harness.taskQueue };
    const { status, stdout, text } = await runCli([...args, '--cluster', 'lab', '-o', 'json'], { env });
    return { ...JSON.parse(stdout), status, text };
  }

  async function cluster(options) {
    const web = await new RealWorkload(harness.lab, {
      name: `web${++count}`,
      controlPlane: 1,
      workers: 1,
      ...options,
    }).create();
    const command = ['cluster', 'upgrade', web.name, '-n', web.namespace];
    const startup = (target, value) =>
      options.topology
        ? `${target}:${NODE_STARTUP_VARIABLE}=${value}`
        : `${target === 'workers' ? web.name : target}:${NODE_STARTUP}=${value}`;
    const until = (what, wanted) => waitFor(what, async () => wanted(await web.machines()), PATIENTLY);
    return Object.assign(web, {
      command,
      startup,
      until,
      upgrade: (...flags) => pawl(...command, ...flags),
      /** Starts a run, and gives it once a control plane Machine has the version. */
      async begin(version, ...flags) {
        const run = harness.attach((await pawl(...command, ...flags, '--no-wait')).workflowId);
        await run.until('running');
        await until(`a Machine of ${version}`, (all) =>
          all.some((each) => each.startsWith(`control-plane ${version}`)),
        );
        const reach = (phase) => waitFor(phase, async () => (await run.status()).phase === phase, PATIENTLY);
        return { id: (await run.status()).run, reach };
      },
      /** Runs into a new Machine that never gets its Node. The short deadline may also end a step that is merely slow. */
      async strand(...flags) {
        const earlier = await machineIds([web]);
        const attempt = () => pawl(...command, ...flags, '--step-timeout', '45s');
        let stop = await attempt();
        // `--on-failure rollback` rightly undoes a step that ran out of time before any Machine could boot.
        if (stop.outcome === 'rolledBack' && String(await machineIds([web])) === String(earlier))
          stop = await attempt();
        const isNew = () => !earlier.includes(stop.blocked.object?.split('/')[1]);
        while (stop.status === 3 && !(isNew() && /has no Node \(.*WaitingForStartupTimeout/.test(stop.blocked.cause))) {
          expect(stop.blocked.cause).toMatch(/^No progress/);
          stop = await pawl('resume', stop.run);
        }
        expect(stop.status, stop.text).toBe(3);
        return stop;
      },
    });
  }

  /** Sends a control to a run with a short deadline, and resumes it while it only runs out of time. */
  async function patiently(control, run) {
    let stop = await pawl(control, run);
    for (let tries = 0; stop.status === 3 && /^No progress/.test(stop.blocked.cause) && tries < 6; tries++) {
      stop = await pawl('resume', run);
    }
    return stop;
  }

  async function expectHealthy(web, machines) {
    await web.untilHealthy();
    expect(await web.machines()).toEqual(machines);
  }

  describe.concurrent(`with ${state} on Kubernetes ${kubernetes}`, () => {
    it.each(BOTH_KINDS)('a Machine that never joins %s is left behind by --supersede', async (_, topology) => {
      const web = await cluster({ topology, controlPlane: 3 });
      const target = ['--kubernetes-version', 'v1.32.8'];
      const neverJoins = ['--set', web.startup('control-plane', '10h')];
      const blocked = await web.strand(...target, ...neverJoins, '--on-failure', 'rollback');
      if (!topology) expect(blocked.warnings.join('\n')).toMatch(/unattended: Machine .* may have joined etcd/);
      expect(blocked.next.join('\n')).toContain(`--supersede ${blocked.run}`);
      if (topology) {
        const refusal = await pawl('rollback', blocked.run);
        expect([refusal.status, refusal.text]).toEqual([1, expect.stringContaining(`--supersede ${blocked.run}`)]);
      }
      const done = await web.upgrade(
        ...target,
        '--set',
        web.startup('control-plane', '2s'),
        '--supersede',
        blocked.run,
      );
      expect(done.outcome, done.text).toBe('done');
      expect(done.text).toMatch(/control plane 1 of 3, workers 0 of 1; waiting on: /);
      await expectHealthy(web, fleetOf('v1.32.8', 'v1.32.8', 3));
      const writes = (await harness.lab.audit.writesSince(0)).filter(({ namespace }) => namespace === web.namespace);
      const verbs = writes.filter(({ resource }) => resource === 'machines').map(({ verb }) => verb);
      expect(new Set(verbs)).toEqual(new Set(['patch']));
    });

    it.each(BOTH_KINDS)('a second bad image for %s is rolled back to the last good one', async (_, topology) => {
      const web = await cluster({ topology, controlPlane: 3 });
      // Only without a ClusterClass can a version that no Machine has reached be taken back.
      const target = topology ? [] : ['--kubernetes-version', 'v1.32.8'];
      const first = await web.strand(...target, '--set', web.startup('control-plane', '10h'));
      const second = await web.strand(...target, '--set', web.startup('control-plane', '9h'), '--supersede', first.run);
      expect(second.next.join('\n')).toContain(`pawl rollback ${second.run}`);
      const back = await patiently('rollback', second.run);
      expect(back.outcome, back.text).toBe('rolledBack');
      await expectHealthy(web, fleetOf('v1.31.4', 'v1.31.4', 3));
      const startups = (await web.list('DevMachine')).map(
        ({ spec }) => spec.backend.inMemory.node.provisioning.startupDuration,
      );
      expect(startups).toEqual(['1s', '1s', '1s', '1s']);
    });

    it.each(BOTH_KINDS)('workers of %s that never join are rolled back, or superseded', async (_, topology) => {
      const web = await cluster({ topology });
      const first = await web.strand('--set', web.startup('workers', '10h'));
      expect((await patiently('rollback', first.run)).outcome).toBe('rolledBack');
      await expectHealthy(web, fleetOf('v1.31.4', 'v1.31.4'));

      const second = await web.strand('--set', web.startup('workers', '9h'));
      const done = await web.upgrade('--set', web.startup('workers', '2s'), '--supersede', second.run);
      expect(done.outcome, done.text).toBe('done');
      await expectHealthy(web, fleetOf('v1.31.4', 'v1.31.4'));
    });

    it.each(BOTH_KINDS)('%s crosses two minors, though the command is killed in each step', async (_, topology) => {
      const web = await cluster({ topology });
      const env = { PAWL_HOME: join(harness.lab.dir, web.name) };
      const scope = workloadScope(web.namespace, web.name);
      expect((await web.upgrade(...TWO_MINORS.slice(2))).causes.map(({ check }) => check)).toEqual(['hops']);
      const { result, steps } = await runKilledInEachStep(harness.lab, [...web.command, ...TWO_MINORS], env, scope);
      expect(result.outcome).toBe('done');
      const hop = (number) => ['prepare', 'control-plane', 'workers'].map((name) => `hop-${number}/${name}`);
      expect(steps).toEqual([...hop(1), ...hop(2), 'tidy', 'release']);
      await expectHealthy(web, fleetOf('v1.33.4', 'v1.33.4'));
    });

    it.each(BOTH_KINDS)('%s pauses between two minors, is aborted there, and goes on later', async (_, topology) => {
      const web = await cluster({ topology });
      const run = await web.begin('v1.32.8', ...TWO_MINORS);
      expect((await pawl('pause', run.id)).status).toBe(0);
      await run.reach('paused');
      expect(await web.machines()).toEqual(fleetOf('v1.32.8', 'v1.32.8'));
      expect((await pawl('abort', run.id)).outcome).toBe('aborted');
      await expectHealthy(web, fleetOf('v1.32.8', 'v1.32.8'));

      const again = await web.begin('v1.33.4', ...TWO_MINORS);
      const aborted = await pawl('abort', again.id);
      expect(aborted.outcome, aborted.text).toBe('aborted');
      await web.until('the hop to be finished', (all) => String(all) === String(fleetOf('v1.33.4', 'v1.33.4')));
      await web.untilHealthy();
    });

    it('a check for a version looks inside with the real kubeconfig Secret, and says what it cannot see', async () => {
      const web = await cluster({ topology: false });
      const check = (version, ...flags) =>
        pawl('cluster', 'check', web.name, '-n', web.namespace, '--kubernetes-version', version, ...flags);
      const levelOf = ({ checks }, name) => checks.find((each) => each.name === name).level;
      // The in-memory API server has Nodes, but no metrics, webhooks or APIServices.
      const unseen = ['removed-apis', 'webhooks', 'api-services'];
      const report = await check('v1.32.8');
      expect(report, report.text).toMatchObject({ status: 1, from: 'v1.31.4', to: 'v1.32.8', clear: false });
      const levels = ['cluster-api-support', 'nodes', ...unseen].map((name) => levelOf(report, name));
      expect(levels, report.text).toEqual(['pass', 'pass', 'unchecked', 'unchecked', 'unchecked']);

      const waive = ['--waive', [...unseen, 'disruption-budgets'].join()];
      expect(await check('v1.32.8', ...waive)).toMatchObject({ status: 0, clear: true });
      const beyond = await check('v1.40.0', ...waive);
      expect([beyond.status, levelOf(beyond, 'cluster-api-support')]).toEqual([1, 'fail']);
    });

    it.each(BOTH_KINDS)('a gate keeps the workers of %s waiting, and the report shows it', async (_, topology) => {
      const web = await cluster({ topology });
      const report = async () => (await pawl('report', '-n', web.namespace)).clusters[0];
      const settled = { machines: { ready: 2, total: 2 }, skew: 0, obstacles: [] };
      const { components, workloads } = await report();
      expect(components.map(({ name }) => name)).toEqual(expect.arrayContaining(['cluster-api', 'cert-manager']));
      expect(workloads).toMatchObject([{ name: web.name, version: 'v1.31.4', ...settled }]);

      service.answers.set(`/${web.name}/v1.32.8`, [412, 'errors are up']);
      const { run, blocked, text } = await web.upgrade(
        '--kubernetes-version=v1.32.8',
        '--gate-after-control-plane=ready',
      );
      expect(blocked?.cause, text).toMatch(/^The gate "ready" failed: .*errors are up$/);
      await expectHealthy(web, fleetOf('v1.32.8', 'v1.31.4'));
      expect((await report()).workloads).toMatchObject([{ version: 'v1.32.8', skew: 1, run: { run } }]);

      service.answers.delete(`/${web.name}/v1.32.8`);
      expect((await pawl('resume', run)).outcome).toBe('done');
      await expectHealthy(web, fleetOf('v1.32.8', 'v1.32.8'));
      expect((await report()).workloads).toMatchObject([{ version: 'v1.32.8', ...settled }]);
    });

    it('a pool that its owner defers stays behind, and the run is done', async () => {
      const web = await cluster({ topology: true });
      const annotations = { 'topology.cluster.x-k8s.io/defer-upgrade': '' };
      const defer = { op: 'add', path: '/spec/topology/workers/machineDeployments/0/metadata', value: { annotations } };
      await harness.lab.kube.patch({ ...capiType('Cluster'), namespace: web.namespace, name: web.name }, 'json', [
        defer,
      ]);
      await web.untilHealthy();
      const { outcome, warnings, text } = await web.upgrade('--kubernetes-version', 'v1.32.8', '--step-timeout', '5m');
      expect([outcome, warnings.join()], text).toEqual(['done', expect.stringMatching(/stays at v1\.31\.4, held by/)]);
      await expectHealthy(web, fleetOf('v1.32.8', 'v1.31.4'));
    });

    it.each(BOTH_KINDS)('a patch upgrade of %s pauses before its workers', async (_, topology) => {
      const web = await cluster({ topology });
      const run = await web.begin('v1.31.9', '--kubernetes-version', 'v1.31.9');
      expect((await pawl('pause', run.id)).status).toBe(0);
      await run.reach('paused');
      await expectHealthy(web, fleetOf('v1.31.9', 'v1.31.4'));
      expect((await web.list('MachineDeployment'))[0].spec.template.spec.version).toBe('v1.31.4');

      expect((await pawl('resume', run.id)).outcome).toBe('done');
      await expectHealthy(web, fleetOf('v1.31.9', 'v1.31.9'));
      expect(JSON.stringify((await web.list('Cluster'))[0].spec)).not.toContain('hold-upgrade-sequence');
    });
  });

  it(`the guard denies an edit in place, and lets the topology controller of ${state} rotate templates`, async () => {
    const web = await cluster({ topology: true });
    const template = { ...capiType('KubeadmConfigTemplate'), namespace: web.namespace, name: web.name };
    const patch = { spec: { template: { spec: { preKubeadmCommands: ['true'] } } } };
    const edit = () => harness.lab.kube.patch(template, 'merge', patch, { dryRun: true });
    await edit();
    expect(await pawl('cluster', 'guard')).toMatchObject({ status: 0, mode: 'deny', verified: true });
    await expect(edit()).rejects.toThrow(/pawl-immutable-templates/);

    expect((await web.upgrade('--set', web.startup('workers', '2s'))).outcome).toBe('done');
    const report = await pawl('cluster', 'check', '-n', web.namespace);
    expect(report).toMatchObject({ status: 0, machines: 2, edited: [] });
    expect(report.kinds.map(({ kind, edits }) => `${kind} ${edits}`)).toEqual(['KubeadmConfigTemplate guarded']);
  });
}
