import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { labProgram } from '../../../lab/programs.js';
import { waitFor } from '../../../lab/wait.js';
import { getCrd } from '../../../src/kube/crds.js';
import { ensureHome } from '../../../src/run/home.js';
import { readLockTable, unguarded, updateLockTable, WHOLE_CLUSTER } from '../../../src/run/lock/table.js';
import { checkFreezes } from '../../../src/upgrades/providers/checks/freezes.js';
import { BINDING } from '../../../src/upgrades/workload/templates/guard.js';
import { GUARD_NAME } from '../../../src/upgrades/workload/templates/probe.js';
import { blockedOn, inTemplate, refusals, resumeUntil, startBench, TO_1_32, waitingOn } from './support.js';
import { setByWebhook } from './webhook.js';

const CLONE = expect.stringMatching(/^create dockermachinetemplates web-[0-9a-f]{10}$/);
const CONTROL_PLANE = ['KubeadmControlPlane', 'web-control-plane'];
const SOON = { timeouts: { step: '1s' } };

// Windows are set by the minute, so the one test that has a window moves their clock.
const clock = vi.hoisted(() => ({ now: Date.parse('2030-01-01T12:00:00Z') }));
vi.mock('../../../src/run/window.js', async (original) => {
  const real = await original();
  return { ...real, windowAt: (window) => real.windowAt(window, clock.now) };
});

let bench;
beforeAll(async () => {
  bench = await startBench('v1beta2');
});
afterAll(() => bench?.stop());

// Each test has a cluster of its own, so running them together also shows that their locks do not overlap.
describe.concurrent('an upgrade', () => {
  it('clones the template, writes version and reference once for each group, and then has nothing to do', async () => {
    const web = await bench.cluster({ controlPlane: 2, deployments: { a: 1, b: 1 } });
    const before = await web.templates();
    const result = await web.upgrade({ ...TO_1_32, order: ['b'] });

    // Whether pawl's tables have grown old depends on the day.
    const warnings = result.warnings.filter((each) => !each.includes('tables of releases'));
    expect([result.outcome, warnings]).toEqual([
      'done',
      [
        'Kubernetes v1.32 reached its end of life on 2026-02-28.',
        expect.stringMatching(/cannot tell whether the APIs that go with v1.32/),
      ],
    ]);
    const made = ['web-control-plane', 'web-control-plane', 'b', 'a'].map((group) => `${group} v1.32.0 node:v1.32.0`);
    expect(web.made).toEqual(made);
    expect(await web.fleet()).toEqual(made.sort());
    expect(web.mostAtOnce).toBe(1);
    const writes = [
      CLONE,
      'patch kubeadmcontrolplanes web-control-plane',
      'patch machinedeployments b',
      'patch machinedeployments a',
    ];
    expect(await web.writes()).toEqual(writes);
    expect((await web.templates()).web).toEqual(before.web);
    // However many Machines other clusters have, a poll reads only this one's. A watch begins with a page of one.
    const lists = (await web.requests()).filter(
      ({ verb, resource, path }) => verb === 'list' && resource === 'machines' && !/[?&]limit=1(&|$)/.test(path),
    );
    expect(new Set(lists.map(({ path }) => new URLSearchParams(path.split('?')[1]).get('labelSelector')))).toEqual(
      new Set(['cluster.x-k8s.io/cluster-name=web']),
    );

    const again = await web.upgrade({ ...TO_1_32, order: ['b'] });
    expect(again.outcome).toBe('nothingToDo');
    expect(await web.writes()).toEqual(writes);
    const { locks, finished } = await readLockTable(bench.lab.kube);
    expect([...locks, ...finished].map(({ run }) => run)).not.toContain(again.run);
  });

  it('crosses two minors, and pauses only between hops', async () => {
    const web = await bench.cluster();
    const request = { version: 'v1.33.4', image: 'node:{version}' };
    expect((await web.upgrade(request)).message).toMatch(/no version for v1\.32.*--via v1\.32\.PATCH/);

    web.setFaults({ undrainable: ['web-control-plane'] });
    const run = await web.begin({ ...request, via: [{ version: 'v1.32.7' }] });
    await waitFor('the control plane to roll', () => web.made.length > 0);
    await run.send('pause');
    web.setFaults({});
    await run.until('paused');
    expect(await web.fleet()).toEqual(['web-control-plane v1.32.7 node:v1.32.7', 'workers v1.32.7 node:v1.32.7']);

    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.33.4 node:v1.33.4', 'workers v1.33.4 node:v1.33.4']);
    expect(web.made).toHaveLength(4);
  });

  it.each([
    ['without', false, 'workers'],
    ['with', true, 'web-workers'],
  ])('pauses before the workers on a patch hop, %s a ClusterClass', async (_, topology, workers) => {
    const web = await bench.cluster({ topology, image: false });
    web.setFaults({ undrainable: ['web-control-plane'] });
    const run = await web.begin({ version: 'v1.31.9' });
    await waitFor('the control plane to roll', () => web.made.length > 0);
    await run.send('pause');
    web.setFaults({});
    await run.until('paused');
    await web.settle();
    expect(await web.fleet()).toEqual(['web-control-plane v1.31.9', `${workers} v1.31.0`]);

    await run.send('abort');
    const { outcome, warnings } = await run.result();
    expect([outcome, warnings.join()]).toEqual([
      'aborted',
      expect.stringMatching(
        topology ? /web-workers is still rolling/ : /workers stays at v1\.31\.0\. The same command/,
      ),
    ]);
    if (topology) await web.settle();
    else expect((await web.upgrade({ version: 'v1.31.9' })).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.31.9', `${workers} v1.31.9`]);
    expect(JSON.stringify((await web.get('Cluster', 'web')).spec)).not.toContain('metadata');
  });

  it('finishes the hop in which its window closes, and starts no other', async () => {
    const web = await bench.cluster();
    web.setFaults({ undrainable: ['web-control-plane'] });
    const request = { version: 'v1.33.4', image: 'node:{version}', via: [{ version: 'v1.32.7' }] };
    const run = await web.begin({ ...request, window: { blackouts: ['2030-01-02'] } });
    await waitFor('the control plane to roll', () => web.made.length > 0);
    clock.now = Date.parse('2030-01-02T12:00:00Z');
    web.setFaults({});
    expect((await run.until('waitingForWindow')).step.id).toBe('hop-2/prepare');
    await run.send('abort');
    expect((await run.result()).outcome).toBe('aborted');
    expect(await web.fleet()).toEqual(['web-control-plane v1.32.7 node:v1.32.7', 'workers v1.32.7 node:v1.32.7']);
  });

  const annotate = (web, annotations) => web.patch('Cluster', 'web', { metadata: { annotations } });
  const FROZEN = { 'pawl.dev/freeze': '2999-01-15T00:00Z Winter sale' };

  it("is refused by its owner's freeze, and waits without the lock for its owner's window", async () => {
    const web = await bench.cluster();
    await annotate(web, FROZEN);
    const frozen = /Cluster team-\d+\/web is frozen until 2999-01-15T00:00:00.000Z \(Winter sale\)/;
    expect((await web.upgrade(TO_1_32)).message).toMatch(frozen);
    expect((await web.upgrade({ ...TO_1_32, planOnly: true })).warnings).toContainEqual(expect.stringMatching(frozen));
    const says = expect.objectContaining({ message: expect.stringMatching(frozen) });
    const { workloads } = await bench.run('reportCluster', { namespace: web.namespace });
    expect(workloads[0].obstacles).toContainEqual(says);
    const { kube } = bench.lab;
    expect(await checkFreezes(kube, await getCrd(kube, 'clusters.cluster.x-k8s.io'))).toContainEqual(says);

    await annotate(web, { 'pawl.dev/freeze': null, 'pawl.dev/window': 'except 2020-01-01..2998-01-01' });
    const run = await web.begin(TO_1_32);
    const { waiting, step } = await run.until('waitingForWindow');
    expect([waiting.code, step, await web.writes()]).toEqual(['window/owner-closed', undefined, []]);
    await annotate(web, { 'pawl.dev/window': null });
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });

  it('stops between two pools for a freeze that is set during the run, and goes on once that is gone', async () => {
    const web = await bench.cluster({ deployments: { a: 1, b: 1 } });
    web.setFaults({ undrainable: ['a'] });
    const run = await web.begin({ version: 'v1.31.9', image: 'node:v1.31.9' });
    await waitFor('the first pool to roll', () => web.made.length > 1);
    await annotate(web, FROZEN);
    web.setFaults({});
    expect((await run.until('waitingForWindow')).waiting.on).toMatch(/freeze .* at 2999-01-15.* \(Winter sale\)/);
    await annotate(web, { 'pawl.dev/freeze': 'soon' });
    await run.send('resume');
    await run.until(waitingOn(/correct or remove pawl.dev\/freeze on Cluster team-\d+\/web/));
    expect(await web.writes()).not.toContain('patch machinedeployments b');
    await annotate(web, { 'pawl.dev/freeze': null });
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });

  it('is run from the command line', async () => {
    const web = await bench.cluster();
    const flags = ['--kubernetes-version', '1.32.0', '--image', 'node:{version}', '--set', 'workers:diskSize=50'];
    const { status, text } = await bench.pawl('client', 'cluster', 'upgrade', 'web', '-n', web.namespace, ...flags);
    expect(status, text).toBe(0);
    expect(text).toMatch(/Roll the control plane.*Roll the workers/s);
    expect(await web.fleet()).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'workers v1.32.0 node:v1.32.0']);
    expect((await web.list('DockerMachine')).map(({ spec }) => spec.diskSize)).toEqual([undefined, 50]);
  });

  it('rolls as many pools at once as it is told to, and no more', async () => {
    const web = await bench.cluster({ controlPlane: 'hosted', image: false, deployments: { a: 1, b: 1, c: 1 } });
    web.setFaults({ stale: ['web-control-plane'] });
    const run = await web.begin({ version: 'v1.32.0', concurrency: 2 });
    await run.until(waitingOn(/HostedControlPlane .* still reports v1\.31\.0/));
    expect(await web.writes()).toEqual(['patch hostedcontrolplanes web-control-plane']);

    web.setFaults({ undrainable: ['a', 'b'] });
    await waitFor('two pools to roll', () => web.mostAtOnce === 2);
    await web.settle();
    expect(await web.writes()).not.toContain('patch machinedeployments c');
    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['a v1.32.0', 'b v1.32.0', 'c v1.32.0']);
    expect(web.mostAtOnce).toBe(2);
  });

  it("replaces a MachinePool's instances once, though version and image are in two objects", async () => {
    const web = await bench.cluster({ deployments: {}, pools: { spot: 2 } });
    web.setFaults({ stale: ['spot'] });
    const run = await web.begin(TO_1_32);
    const { waiting } = await run.until(waitingOn(/MachinePool .*spot still has the kubelet v1\.31\.0/));
    expect(waiting.progress).toEqual({
      done: 1,
      total: 3,
      unit: 'machines replaced',
      parts: [
        { name: 'control plane', done: 1, total: 1 },
        { name: 'workers', done: 0, total: 2 },
      ],
    });
    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
    expect(web.made.slice(1)).toEqual(['spot v1.32.0 node:v1.32.0', 'spot v1.32.0 node:v1.32.0']);

    web.setFaults({ stale: ['spot'] });
    const imageOnly = await web.begin({ set: [{ target: 'spot', path: 'template.customImage', value: 'patched' }] });
    await imageOnly.until(waitingOn(/still has instances from before the change/));
    await imageOnly.send('rollback');
    web.setFaults({});
    expect((await imageOnly.result()).outcome).toBe('rolledBack');
    const pool = await web.get('DockerMachinePool', 'spot');
    expect(pool.spec.template.customImage).toBe('node:v1.32.0');
    expect({ ...pool.metadata.annotations, ...(await web.get('MachinePool', 'spot')).metadata.annotations }).toEqual(
      {},
    );
  });

  it('changes one field of one pool, typed by its schema', async () => {
    const web = await bench.cluster({ deployments: { gpu: 1, web: 1 } });
    const wrong = await web.upgrade({
      set: [
        { target: 'gpu', path: 'disksize', value: '100' },
        { target: 'gpus', path: 'diskSize', value: '100' },
        { target: 'web', path: 'diskSize', value: 'large' },
        { target: 'control-plane', path: 'diskSize', value: '0' },
      ],
    });
    expect(wrong.message).toMatch(/Did you mean "diskSize"/);
    expect(wrong.message).toMatch(/no pool named gpus\. Did you mean "gpu"/);
    expect(wrong.message).toMatch(/takes a value of type integer, not "large"/);
    expect(wrong.message).toMatch(/should be greater than or equal to 1.*\[admission]/);

    await web.upgrade({ set: [{ target: 'gpu', path: 'diskSize', value: '100' }] });
    expect(await web.writes()).toEqual([CLONE, 'patch machinedeployments gpu']);
    expect((await web.list('DockerMachine')).map(({ spec }) => spec.diskSize)).toEqual([100, undefined, undefined]);
  });
});

describe.concurrent('a refusal', () => {
  it('names a pause, and never lifts it (harvester/harvester#10713)', async () => {
    const web = await bench.cluster();
    await web.patch('Cluster', 'web', { spec: { paused: true } });
    await web.patch('MachineDeployment', 'workers', { metadata: { annotations: { 'cluster.x-k8s.io/paused': '' } } });
    const result = await web.upgrade(TO_1_32);
    expect(result.causes.map(({ message }) => message)).toEqual([
      `Cluster ${web.namespace}/web is paused by spec.paused.`,
      `MachineDeployment ${web.namespace}/workers is paused by the annotation cluster.x-k8s.io/paused.`,
    ]);
    expect(await web.writes()).toEqual([]);
  });

  it('of a target two minors away gives one way out, and no other that disagrees', async () => {
    const { causes, plan } = await (await bench.cluster()).upgrade({ version: 'v1.33.4', image: 'node:{version}' });
    expect(causes).toMatchObject([{ check: 'hops', remedy: expect.stringContaining('--via v1.32.PATCH') }]);
    expect(plan.checks.map(({ name }) => name)).not.toContain('admission');
  });

  it("keeps one image from replacing a pool's own, until that pool is given another", async () => {
    const web = await bench.cluster();
    const own = (value) => ({ set: [{ target: 'workers', path: 'customImage', value }] });
    expect((await web.upgrade(own('gpu:v1.31.0'))).outcome).toBe('done');
    expect(refusals(await web.upgrade(TO_1_32))).toEqual(['mixed-images']);
    const other = [{ target: 'workers', path: 'preLoadImages', value: '["a"]' }];
    expect(refusals(await web.upgrade({ ...TO_1_32, set: other }))).toEqual(['mixed-images']);
    const twoHops = { version: 'v1.33.0', via: [{ version: 'v1.32.0' }], image: 'node:{version}', planOnly: true };
    const firstOnly = [{ ...own('gpu:v1.32.0').set[0], at: 'v1.32.0' }];
    expect((await web.upgrade({ ...twoHops, set: firstOnly })).message).toContain('--set POOL@v1.33.0:PATH');
    expect(refusals(await web.upgrade({ ...twoHops, ...own('gpu:{version}') }))).toBe('planned');
    expect(refusals(await web.upgrade({ ...TO_1_32, planOnly: true, waive: ['mixed-images'] }))).toBe('planned');
    expect((await web.upgrade({ ...TO_1_32, ...own('gpu:v1.32.0') })).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'workers v1.32.0 gpu:v1.32.0']);
  });

  it('lists every cause at once, and writes nothing', async () => {
    const web = await bench.cluster();
    const flux = { 'kustomize.toolkit.fluxcd.io/name': 'clusters', 'kustomize.toolkit.fluxcd.io/namespace': 'flux' };
    web.setFaults({ unjoinable: ['node:v1.31.0'] });
    await web.patch('MachineDeployment', 'workers', { metadata: { labels: flux }, spec: { replicas: 2 } });
    await web.settle();
    const annotations = { 'cluster.x-k8s.io/remediate-machine': '' };
    const stuck = (await web.list('Machine')).find(({ status }) => !status?.nodeRef);
    await web.patch('Machine', stuck.metadata.name, { metadata: { annotations } });
    expect(refusals(await web.upgrade({ version: 'v1.30.9' }))).toEqual([
      'downgrade',
      'gitops',
      'pinned-image',
      'settled',
    ]);
    const twoHops = { version: 'v1.33.0', image: 'node:v1.33.0', via: [{ version: 'v1.32.0' }] };
    expect(refusals(await web.upgrade({ ...twoHops, waive: ['gitops', 'settled'] }))).toEqual(['pinned-image']);
    expect((await web.upgrade({ ...TO_1_32, name: 'wbe' })).message).toMatch(/no Cluster .*wbe\. Did you mean "web"/);
    expect(await web.writes()).toEqual([]);
  });

  it('does not cross a version that an unknown manager applies, until that one is waived', async () => {
    const web = await bench.cluster({ deployments: {} });
    const { apiVersion, kind, metadata, spec } = await web.get(...CONTROL_PLANE);
    const { name, namespace } = metadata;
    const applied = { apiVersion, kind, metadata: { name, namespace }, spec: { version: spec.version } };
    await bench.lab.kube.patch({ apiVersion, kind, name, namespace }, 'apply', applied, { fieldManager: 'Terraform' });
    expect(refusals(await web.upgrade(TO_1_32))).toEqual(['owner']);
    expect((await web.upgrade({ ...TO_1_32, planOnly: true, waive: ['owner:Terraform'] })).outcome).toBe('planned');
  });

  it('repairs a bootstrap configuration in the write that moves the version, and leaves a change by others alone', async () => {
    const web = await bench.cluster();
    const boot = (version) => ({
      preKubeadmCommands: [`export WANTED=${version} KEY=hunter2`, 'apt install kubelet=$WANTED'],
    });
    await web.patch(...CONTROL_PLANE, { spec: { kubeadmConfigSpec: boot('1.31.0') } });
    await web.patch('KubeadmConfigTemplate', 'web', inTemplate(boot('1.31.0')));
    await web.settle();
    expect(refusals(await web.upgrade(TO_1_32))).toEqual(['boot-version']);

    web.setFaults({ undrainable: ['web-control-plane'] });
    const run = await web.begin({ ...TO_1_32, repair: true });
    await waitFor('the control plane to roll', () => web.made.length > 0);
    await web.patch(...CONTROL_PLANE, { spec: { kubeadmConfigSpec: { preKubeadmCommands: ['theirs'] } } });
    await run.until(blockedOn(/Someone else has changed .*kubeadmConfigSpec\.preKubeadmCommands/));
    await web.patch(...CONTROL_PLANE, { spec: { kubeadmConfigSpec: boot('1.32.0') } });
    web.setFaults({});
    await run.send('resume');
    const result = await run.result();
    expect([result.outcome, web.made.length]).toEqual(['done', 2]);
    expect(JSON.stringify(result)).not.toContain('hunter2');
    const { name } = (await web.get('MachineDeployment', 'workers')).spec.template.spec.bootstrap.configRef;
    expect(await web.get('KubeadmConfigTemplate', name)).toMatchObject(inTemplate(boot('1.32.0')));
    expect((await web.writes()).filter((each) => each.includes('kubeadmcontrolplanes'))).toHaveLength(1);
  });

  it('gives a MachinePool a copy of its bootstrap configuration, and a rollback the old one', async () => {
    const web = await bench.cluster({ deployments: {}, pools: { spot: 1 } });
    const joinConfiguration = { discovery: { bootstrapToken: { token: 'abcdef.0123456789abcdef' } } };
    await web.create('KubeadmConfig', 'spot', { joinConfiguration });
    const configRef = web.flavour.reference('KubeadmConfig', 'spot');
    await web.patch('MachinePool', 'spot', inTemplate({ bootstrap: { configRef } }));
    await web.settle();
    const bootstrap = async () => (await web.get('MachinePool', 'spot')).spec.template.spec.bootstrap;
    web.setFaults({ stale: ['spot'] });
    const set = [
      { target: 'spot', path: 'bootstrap.joinConfiguration.nodeRegistration.kubeletExtraArgs.v', value: '4' },
    ];
    const run = await web.begin({ set, images: [{ pool: 'spot', image: 'patched' }] });
    await run.until(waitingOn(/still has instances from before the change/));
    const { configRef: copy, dataSecretName } = await bootstrap();
    expect([dataSecretName, (await web.get('KubeadmConfig', copy.name)).spec]).toEqual([
      undefined,
      { joinConfiguration: { nodeRegistration: { kubeletExtraArgs: [{ name: 'v', value: '4' }] } } },
    ]);
    await run.send('rollback');
    expect((await run.result()).outcome).toBe('rolledBack');
    expect(await bootstrap()).toEqual({ configRef });
  });

  it('keeps a clone from taking a name that has other content, and reuses an identical one (cluster-api#2949)', async () => {
    const web = await bench.cluster({ deployments: {} });
    const { plan } = await web.upgrade({ image: 'patched', planOnly: true });
    const [name] = /web-[0-9a-f]{10}/.exec(plan.summary.join());
    await web.create('DockerMachineTemplate', name, inTemplate({ customImage: 'other' }).spec);
    expect(refusals(await web.upgrade({ image: 'patched' }))).toEqual(['template-name']);

    await web.patch('DockerMachineTemplate', name, inTemplate({ customImage: 'patched', preLoadImages: ['pause'] }));
    expect((await web.upgrade({ image: 'patched' })).outcome).toBe('done');
    expect(await web.writes()).toEqual(['patch kubeadmcontrolplanes web-control-plane']);
  });
});

describe.concurrent('a rollout that goes wrong', () => {
  it('is not finished by a status that only claims the new generation (cluster-api#13738)', async () => {
    const web = await bench.cluster();
    web.setFaults({ stale: ['web-control-plane'] });
    const run = await web.begin(TO_1_32);
    const status = await run.until(waitingOn(/Machine .*web-control-plane-\d+ has not been replaced yet/));
    const { metadata, status: locked } = await web.get(...CONTROL_PLANE);
    expect(locked).toMatchObject({ observedGeneration: metadata.generation, upToDateReplicas: 1, readyReplicas: 1 });
    expect(status.waiting.progress).toMatchObject({ done: 0, total: 2 });
    expect(refusals(await web.upgrade({ image: 'other' }))).toEqual(['claim']);

    web.setFaults({ preflight: ['workers'] });
    await run.until(waitingOn(/MachineSet .* is held by a preflight check .*a test says so/));
    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
  });

  it('blocks on a kubelet that stayed old, until a plan with the right image supersedes it (cluster-api-upgrade-tool#139)', async () => {
    const web = await bench.cluster();
    expect(refusals(await web.upgrade({ version: 'v1.32.0' }))).toEqual(['pinned-image']);
    const run = await web.begin({ version: 'v1.32.0', waive: ['pinned-image'] });
    const { blocked, warnings, next, run: id } = await run.until(({ blocked: why }) => why?.noRollback);
    expect(next.join()).not.toContain('pawl rollback');
    expect(warnings.join()).toMatch(/moves to v1\.32\.0, but keeps its pinned image node:v1\.31\.0/);
    expect(blocked.cause).toMatch(/Machine .*web-control-plane-\d+ runs the kubelet v1\.31\.0, not v1\.32\.0/);
    await expect(run.send('rollback')).rejects.toThrow(/may already run v1\.32\.0/);
    await expect(run.send('abort')).rejects.toThrow(/could neither scale up nor heal/);

    const successor = { supersede: id, waive: ['settled', 'pinned-image'], planOnly: true };
    expect(refusals(await web.upgrade({ version: 'v1.32.0', ...successor }))).toEqual(['kubelet']);
    const set = [{ target: 'control-plane', path: 'customImage', value: 'node:v1.32.0' }];
    expect((await web.upgrade({ set, ...successor })).warnings.join()).toMatch(/workers stays at v1\.31\.0, below/);

    expect((await web.upgrade({ ...TO_1_32, supersede: id })).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'workers v1.32.0 node:v1.32.0']);
  });

  it('names a drain that a disruption budget holds, and forces nothing (cluster-api#6929)', async () => {
    const web = await bench.cluster();
    web.setFaults({ undrainable: ['workers'] });
    const run = await web.begin({ set: [{ target: 'workers', path: 'customImage', value: 'patched' }], ...SOON });
    const { blocked } = await resumeUntil(run, blockedOn(/draining/));
    expect(blocked.cause).toMatch(
      /No progress in 1s.*Machine .*workers-\d+ is draining its Node .*shop\/db-0.*disruption budget/,
    );
    expect(await web.writes()).toEqual([CLONE, 'patch machinedeployments workers']);

    web.setFaults({});
    await web.settle();
    expect((await resumeUntil(run, ({ outcome }) => outcome)).outcome).toBe('done');
  });

  it('stops before the workers when a Machine gets no Node, and can then be rolled back (cluster-api#3483)', async () => {
    const web = await bench.cluster({ controlPlane: 3 });
    const [fleet, { spec }] = [await web.fleet(), await web.get(...CONTROL_PLANE)];
    web.setFaults({ unjoinable: ['node:v1.32.0'] });
    const run = await web.begin({ ...TO_1_32, ...SOON });
    const { blocked } = await resumeUntil(run, blockedOn(/not found/));
    expect(blocked.cause).toMatch(/Machine .*web-control-plane-\d+ has no Node .*image node:v1\.32\.0 not found/);

    await run.send('rollback');
    expect((await resumeUntil(run, ({ outcome }) => outcome)).outcome).toBe('rolledBack');
    expect([await web.fleet(), (await web.get(...CONTROL_PLANE)).spec]).toEqual([fleet, spec]);
    expect(await web.writes()).not.toContain('patch machinedeployments workers');
  });

  it.each([
    ['without', false],
    ['with', true],
  ])('leaves a Machine with no Node behind by a rollback or a new plan, %s a ClusterClass', async (_, topology) => {
    const web = await bench.cluster({ controlPlane: 2, deployments: {}, topology });
    web.setFaults({ unjoinable: ['bad', 'worse'] });
    const strand = async (image, supersede) => {
      const run = await web.begin({ image, supersede, ...SOON });
      return { ...run, id: (await resumeUntil(run, blockedOn(new RegExp(`image ${image} not found`)))).run };
    };
    const worse = await strand('worse', (await strand('bad')).id);
    await worse.send('rollback');
    expect((await resumeUntil(worse, ({ outcome }) => outcome)).outcome).toBe('rolledBack');
    expect(await web.fleet()).toEqual(Array(2).fill('web-control-plane v1.31.0 node:v1.31.0'));

    expect((await web.upgrade({ image: 'good', supersede: (await strand('bad')).id })).outcome).toBe('done');
    expect(await web.fleet()).toEqual(Array(2).fill('web-control-plane v1.31.0 good'));
    expect((await web.writes()).filter((write) => / machines /.test(write) && !write.startsWith('patch'))).toEqual([]);
  });

  it("does not mark a Machine that no run of its own made, names the command that does, and gives the controller's objection", async () => {
    const web = await bench.cluster({ deployments: {} });
    web.setFaults({ unjoinable: ['bad'] });
    const first = await web.begin({ image: 'bad' });
    await first.until(waitingOn(/has no Node/));
    await first.send('abort');
    expect((await first.result()).warnings.join()).toContain(
      'upgrade it to an image that works, and waive "settled" (on the command line: --waive settled)',
    );

    const run = await web.begin({ image: 'good', waive: ['settled'], ...SOON });
    const { next } = await resumeUntil(run, blockedOn(/is outdated and has no Node/));
    expect((await web.writes()).join()).not.toContain(' machines ');
    web.setFaults({ unjoinable: ['bad'], preflight: ['web-control-plane'] });
    const [, command] = /kubectl (.*)/.exec(next[0]);
    await promisify(execFile)(await labProgram('kubectl'), [
      ...command.split(' '),
      '--kubeconfig',
      bench.lab.adminKubeconfig,
    ]);
    await resumeUntil(
      run,
      blockedOn(/marked for deletion, but KubeadmControlPlane .* has not removed it .*a test says so/),
    );
    web.setFaults({ unjoinable: ['bad'] });
    expect((await resumeUntil(run, ({ outcome }) => outcome)).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.31.0 good']);
  });

  it('does not fight a tool that reverts its change', async () => {
    const web = await bench.cluster({ deployments: {} });
    const { spec } = await web.get(...CONTROL_PLANE);
    web.setFaults({ stale: ['web-control-plane'] });
    const run = await web.begin(TO_1_32);
    await run.until(waitingOn(/has not been replaced yet/));
    await web.patch(...CONTROL_PLANE, { spec });
    expect((await run.until('blocked')).blocked.cause).toMatch(/reverted pawl's change to KubeadmControlPlane/);
    expect((await web.get(...CONTROL_PLANE)).spec).toEqual(spec);

    web.setFaults({});
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });
});

describe.concurrent('old templates', () => {
  it('go only when pawl made them, nothing refers to them and they are past the retention (cluster-api#5176)', async () => {
    const web = await bench.cluster({ deployments: {} });
    const images = async () =>
      Object.values(await web.templates())
        .map(({ spec }) => spec.template.spec.customImage)
        .sort();
    const named = async (image) =>
      Object.values(await web.templates()).find(({ spec }) => spec.template.spec.customImage === image).metadata.name;
    await web.upgrade({ image: 'one' });
    const infrastructureRef = web.flavour.reference('DockerMachineTemplate', await named('one'));
    const elsewhere = { labels: { 'cluster.x-k8s.io/cluster-name': 'other' } };
    await web.create('MachineSet', 'other', inTemplate({ infrastructureRef }).spec, elsewhere);
    await web.upgrade({ image: 'two', keepTemplates: '0' });
    await web.upgrade({ image: 'three' });
    expect(await images()).toEqual(['node:v1.31.0', 'one', 'three', 'two']);

    const longAgo = { metadata: { annotations: { 'pawl.dev/retired-at': '2020-01-01T00:00:00Z' } } };
    for (const image of ['node:v1.31.0', 'one', 'two', 'three'])
      await web.patch('DockerMachineTemplate', await named(image), longAgo);
    await web.upgrade({ image: 'four' });
    expect(await images()).toEqual(['four', 'node:v1.31.0', 'one', 'three']);
  });

  it('stay while they own a Secret that something names', async () => {
    const web = await bench.cluster({ deployments: {} });
    const giveSecretTo = async (image, name) => {
      const { apiVersion, kind, metadata } = Object.values(await web.templates()).find(
        ({ spec }) => spec.template.spec.customImage === image,
      );
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
      await bench.lab.kube.create({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace: web.namespace, name, ownerReferences },
      });
    };
    await web.upgrade({ image: 'one' });
    await giveSecretTo('one', 'one-azure-json');
    const files = [
      { path: '/etc/kubernetes/azure.json', contentFrom: { secret: { name: 'one-azure-json', key: 'a' } } },
    ];
    await web.patch(...CONTROL_PLANE, { spec: { kubeadmConfigSpec: { files } } });
    await web.settle();
    await web.upgrade({ image: 'two' });
    await giveSecretTo('two', 'two-azure-json');
    const { warnings } = await web.upgrade({ image: 'three', keepTemplates: '0' });
    expect(warnings).toContainEqual(expect.stringMatching(/owns Secret \S+one-azure-json, which KubeadmControlPlane/));
    const images = Object.values(await web.templates()).map(({ spec }) => spec.template.spec.customImage);
    expect(images.sort()).toEqual(['node:v1.31.0', 'one', 'three']);
  });

  it('that were edited in place are found by the check, and rolled onto by a rotation', async () => {
    const web = await bench.cluster({ deployments: { workers: 2 } });
    expect(await web.check()).toMatchObject({ templates: 2, machines: 3, edited: [], unused: [] });
    await web.patch('DockerMachineTemplate', 'web', inTemplate({ customImage: 'edited' }));
    await web.patch('KubeadmConfigTemplate', 'web', inTemplate({ preKubeadmCommands: ['login hunter2'] }));
    await web.patch('MachineDeployment', 'workers', { spec: { replicas: 3 } });
    await web.settle();

    const check = await bench.start('checkTemplates', { namespace: web.namespace, name: 'web' });
    await expect(check.handle.result()).rejects.toMatchObject({ cause: { type: 'Drift' } });
    const report = await check.result();
    expect(report.edited).toMatchObject([
      { template: `DockerMachineTemplate ${web.namespace}/web`, differing: 3, machines: 4, fields: ['customImage'] },
      { template: `KubeadmConfigTemplate ${web.namespace}/web`, differing: 2, machines: 3, clusters: ['web'] },
    ]);
    expect(report.kinds.map(({ edits }) => edits)).toEqual(['accepted', 'accepted']);
    expect(await web.writes()).toEqual([]);

    const result = await web.upgrade({ rotate: true });
    expect(JSON.stringify([report, result])).not.toContain('hunter2');
    expect(new Set(await web.fleet())).toEqual(new Set(['web-control-plane v1.31.0 edited', 'workers v1.31.0 edited']));
    expect(await web.check()).toMatchObject({
      edited: [],
      suspect: [],
      unused: [{ madeByPawl: false }, { madeByPawl: false }],
    });
    expect((await web.upgrade({ rotate: true })).outcome).toBe('nothingToDo');
  });
});

describe.concurrent('a ClusterClass cluster', () => {
  const hold = async (web, annotation) => {
    const { machineDeployments } = (await web.get('Cluster', 'web')).spec.topology.workers;
    machineDeployments[1].metadata = { annotations: { [`topology.cluster.x-k8s.io/${annotation}`]: '' } };
    await web.patch('Cluster', 'web', { spec: { topology: { workers: { machineDeployments } } } });
    await web.settle();
  };

  it('is changed only through its topology, a hop at a time, and is not done while its last pool rolls', async () => {
    const web = await bench.cluster({ topology: true });
    web.setFaults({ undrainable: ['web-workers'] });
    const run = await web.begin({ version: 'v1.33.0', image: 'node:{version}', via: [{ version: 'v1.32.0' }] });
    await run.until(waitingOn(/Machine .*web-workers-\d+ is draining/));
    expect((await web.get('Cluster', 'web')).status.conditions).toMatchObject([{ status: 'True' }]);
    await expect(run.send('rollback')).rejects.toThrow(
      /does not let spec\.topology\.version go back.*--supersede workload-/,
    );

    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.33.0 node:v1.33.0', 'web-workers v1.33.0 node:v1.33.0']);
    expect(web.made).toHaveLength(4);
    expect(await web.writes()).toEqual(['patch clusters web', 'patch clusters web']);
  });

  it('has its holds honoured', async () => {
    const web = await bench.cluster({ topology: true, deployments: { a: 1, b: 1, c: 1 } });
    await hold(web, 'hold-upgrade-sequence');
    expect(refusals(await web.upgrade({ image: 'patched' }))).toEqual(['hold']);
    const twoHops = { version: 'v1.33.0', image: 'node:{version}', via: [{ version: 'v1.32.0' }] };
    expect((await web.upgrade(twoHops)).message).toMatch(/web-b is held at v1\.31\.0.*refuses the step/);

    const result = await web.upgrade(TO_1_32);
    expect(result.warnings.join()).toMatch(/web-c stays at v1\.31\.0, held by/);
    expect((await web.fleet()).map((line) => line.split(' ', 2).join(' '))).toEqual([
      'web-a v1.32.0',
      'web-b v1.31.0',
      'web-c v1.31.0',
      'web-control-plane v1.32.0',
    ]);
    expect((await web.upgrade(TO_1_32)).outcome).toBe('nothingToDo');
  });
});

describe('the whole management cluster', () => {
  it("may have a webhook that respells a clone's values, as the real Docker provider does with durations", async () => {
    const web = await bench.cluster({ deployments: {} });
    await setByWebhook(bench.lab, web, 'customImage', () => 'node:latest');

    expect((await web.upgrade({ image: 'node' })).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.31.0 node:latest']);
    expect((await web.upgrade({ image: 'node' })).outcome).toBe('nothingToDo');
  });

  it('keeps a workload cluster from starting while its providers are being upgraded', async () => {
    const web = await bench.cluster({ deployments: {} });
    const view = { run: 'providers-1', phase: 'blocked', workflowId: 'elsewhere' };
    const lock = {
      run: view.run,
      type: 'upgradeProviders',
      scope: WHOLE_CLUSTER,
      epoch: 1,
      attempt: [1, 1],
      input: { cluster: 'lab' },
      view,
      position: { mode: 'upgrade' },
    };
    await ensureHome(unguarded(bench.lab.kube));
    await updateLockTable(bench.lab.kube, WHOLE_CLUSTER, (table) => table.locks.push(lock) > 0);
    expect((await web.upgrade(TO_1_32)).message).toMatch(/providers-1/);
    expect(await web.writes()).toEqual([]);
  });

  it('is checked and guarded from the command line, with a Temporal server and without', async () => {
    const web = await bench.cluster();
    const edit = (kind, fields, metadata = {}) => web.patch(kind, 'web', { metadata, ...inTemplate(fields) });
    await edit('DockerMachineTemplate', { customImage: 'edited' });
    const drift = await bench.pawl('client', 'cluster', 'check', '-n', web.namespace);
    expect(drift.stdout).toContain(`DockerMachineTemplate ${web.namespace}/web: 2 of 2 machines differ in customImage`);
    expect(drift.status).toBe(1);

    const guarded = await bench.pawl('embedded', 'cluster', 'guard', '-o', 'json');
    expect(JSON.parse(guarded.stdout)).toMatchObject({ mode: 'deny', changed: true, verified: true });
    await expect(edit('DockerMachineTemplate', { customImage: null })).rejects.toThrow(/is immutable/);
    await expect(edit('KubeadmConfigTemplate', { format: 'ignition' })).rejects.toThrow(/is immutable/);
    await web.patch('DockerMachineTemplate', 'web', { spec: { template: { metadata: { labels: { a: 'b' } } } } });
    await web.patch('DockerMachine', (await web.list('Machine'))[0].metadata.name, { spec: { diskSize: 9 } });
    await edit(
      'DockerMachineTemplate',
      { customImage: 'node:v1.31.0' },
      { annotations: { 'pawl.dev/allow-edit': 'INC-1' } },
    );
    expect(await web.check()).toMatchObject({
      edited: [],
      exempt: [`DockerMachineTemplate ${web.namespace}/web`],
      kinds: [{ kind: 'KubeadmConfigTemplate', edits: 'guarded' }],
    });

    const mark = bench.lab.audit.mark();
    expect(await bench.run('guardTemplates', {})).toMatchObject({ changed: false, verified: true });
    expect(await bench.run('guardTemplates', { mode: 'warn', planOnly: true })).toMatchObject({ changed: true });
    expect(await bench.lab.audit.writesSince(mark)).toEqual([]);
    await bench.run('guardTemplates', { mode: 'warn' });
    await edit('KubeadmConfigTemplate', { format: 'ignition' });
    const audited = (await bench.lab.kube.get({ ...BINDING, name: GUARD_NAME })).spec.validationActions;
    expect(audited).toEqual(['Warn', 'Audit']);
    expect(await bench.run('guardTemplates', { remove: true })).toMatchObject({ mode: 'removed', changed: true });
    expect(await bench.run('guardTemplates', { remove: true })).toMatchObject({ changed: false });
  });
});
