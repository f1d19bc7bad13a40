import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { waitFor } from '../../../lab/wait.js';
import { createClass } from '../../../lab/workload/topology.js';
import { refOf } from '../../../src/kube/objects.js';
import { resumeUntil, startBench, TO_1_32, waitingOn } from './support.js';

let bench;
beforeAll(async () => {
  bench = await startBench('v1beta2');
});
afterAll(() => bench?.stop());

describe.concurrent('workers that skip minors', () => {
  const versions = ['v1.31.0', 'v1.32.0', 'v1.33.0', 'v1.34.0'];
  const via = versions.slice(1, -1).map((version) => ({ version }));
  const waive = ['cluster-api-support'];
  const input = { version: 'v1.34.0', via, image: 'node:{version}', workersSkipMinors: true, waive };
  const made = (web) => web.made.map((each) => each.replaceAll('web-', ''));
  const ONCE = [
    ...versions.slice(1).map((version) => `control-plane ${version} node:${version}`),
    'workers v1.34.0 node:v1.34.0',
  ];
  const codesOf = ({ warningReasons = [] }) =>
    warningReasons.map(({ code }) => code).filter((code) => /^skip/.test(code));

  async function pausedAfterOneMinor(web, request = input) {
    web.setFaults({ stale: ['web-control-plane'] });
    const run = await web.begin(request);
    await run.until(waitingOn(/has not been replaced yet/));
    await run.send('pause');
    web.setFaults({});
    await run.until('paused');
    await web.settle();
    return run;
  }

  it.each([false, true])('stay where an abort leaves them, until the same request (class: %s)', async (topology) => {
    const web = await bench.cluster({ topology, versions });
    const run = await pausedAfterOneMinor(web);
    await expect(run.send('rollback')).rejects.toThrow(
      /cannot be downgraded|does not let spec.topology.version go back/,
    );
    await run.send('abort');
    expect(codesOf(await run.result())).toContain(topology ? 'skip/left-held' : 'skip/left-behind');
    // Cluster API makes no Machine in place of this one, so nothing may wait for it.
    const worker = (await web.list('Machine')).find(({ metadata }) => metadata.name.includes('workers'));
    await web.kube.delete(refOf(worker));
    await web.settle();
    expect(made(web)).toEqual(ONCE.slice(0, 1));

    expect((await web.upgrade(input)).outcome).toBe('done');
    expect(made(web)).toEqual(ONCE);
    expect((await web.upgrade(input)).outcome).toBe('nothingToDo');
  });

  /** Aborts once the Cluster has this image, which the topology controller does not hand on. */
  async function abortWith(web, run, image) {
    const imageOf = async () => (await web.get('Cluster', 'web')).spec.topology.variables[0].value;
    await waitFor('its image', async () => (await imageOf()) === image);
    await run.send('abort');
    expect(codesOf(await run.result())).toContain('skip/left-held');
    web.setFaults({});
  }

  it.each([
    ['go on', input, ONCE],
    ['stay', { version: 'v1.31.0' }, []],
  ])('%s where an abort has held a chain before it began', async (_, request, machines) => {
    const web = await bench.cluster({ topology: true, versions });
    web.setFaults({ topologyStalls: true });
    await abortWith(web, await web.begin(input), 'node:v1.32.0');
    expect(await web.upgrade(request)).toMatchObject({ outcome: 'done', causes: [] });
    await web.settle();
    expect(made(web)).toEqual(machines);
  });

  it("stay with their own image, where an abort comes after the next minor's is written", async () => {
    const web = await bench.cluster({ topology: true, versions });
    const run = await pausedAfterOneMinor(web);
    web.setFaults({ topologyStalls: true });
    await run.send('resume');
    await abortWith(web, run, 'node:v1.33.0');
    const lower = web.patch('Cluster', 'web', { spec: { topology: { version: 'v1.32.0' } } });
    await expect(lower).rejects.toThrow('version cannot be decreased');

    const plan = { details: { headingFor: 'v1.34.0' } };
    expect(await web.upgrade({ version: 'v1.32.0' })).toMatchObject({ outcome: 'done', causes: [], plan });
    expect(made(web)).toEqual([ONCE[0], 'workers v1.32.0 node:v1.32.0']);
    expect(JSON.stringify((await web.get('Cluster', 'web')).metadata.annotations ?? {})).not.toMatch(/unsafe|paused/);
  });

  it('stop at the control plane where that is asked for after an abort', async () => {
    const web = await bench.cluster();
    const run = await pausedAfterOneMinor(web);
    await run.send('abort');
    await run.result();
    expect((await web.upgrade(TO_1_32)).outcome).toBe('done');
    expect(made(web)).toEqual([ONCE[0], 'workers v1.32.0 node:v1.32.0']);
  });

  it('are told how to mend a control plane that is stuck in a chain', async () => {
    const web = await bench.cluster({ topology: true, versions });
    web.setFaults({ unjoinable: ['node:v1.32.0'] });
    const { run } = await (await web.begin(input)).until(waitingOn(/has no Node/));
    const { plan } = await web.upgrade({ ...input, supersede: run, planOnly: true });
    expect(plan.checks.find(({ code }) => code === 'skip/step-unfinished').remedy).toContain('version v1.32.0');
  });

  it('end as planned, with a warning, where Cluster API outruns the hold', async () => {
    const web = await bench.cluster({ topology: true, versions, image: false });
    const run = await pausedAfterOneMinor(web, { ...input, image: undefined });
    web.setFaults({ outruns: true });
    await web.patch('Cluster', 'web', { metadata: { annotations: { 'cluster.x-k8s.io/paused': null } } });
    await web.settle();
    await run.send('resume');
    const result = await run.result();
    expect([result.outcome, codesOf(result)]).toEqual(['done', expect.arrayContaining(['skip/not-held'])]);
    expect(web.made).toHaveLength(ONCE.length);
  });

  it('let a Cluster be deleted that an aborted run had held', async () => {
    const web = await bench.cluster({ topology: true, versions });
    const run = await pausedAfterOneMinor(web);
    await web.patch('Cluster', 'web', { metadata: { finalizers: ['cluster.cluster.x-k8s.io'] } });
    await web.kube.delete(refOf(await web.get('Cluster', 'web')));
    await run.send('abort');
    await run.result();
    expect((await web.get('Cluster', 'web')).metadata.annotations).not.toHaveProperty(['cluster.x-k8s.io/paused']);
  });
});

describe.concurrent('an upgrade', () => {
  it('replaces control plane Machines that name no template', async () => {
    const web = await bench.cluster({ deployments: {} });
    const [{ metadata }] = await web.list('Machine');
    web.adopted.add(metadata.name);
    await web.patch('DockerMachine', metadata.name, { metadata: { annotations: null } });
    expect((await web.upgrade({ image: 'patched' })).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.31.0 patched']);
  });

  it('starts a new history in mid-rollout once its own has grown long, and loses nothing by it', async () => {
    const web = await bench.cluster();
    web.setFaults({ stale: ['web-control-plane'] });
    const run = await web.begin(TO_1_32);
    const { step } = await run.until(waitingOn(/has not been replaced yet/));
    const { runId } = await run.handle.describe();
    // Signals stand in for hours of waiting: both do no more than lengthen the history.
    const first = bench.client.workflow.getHandle(run.handle.workflowId, runId);
    while ((await first.describe()).historyLength <= 1000) await run.handle.signal('recheck');
    await waitFor('a new history', async () => (await run.handle.describe()).runId !== runId, { timeoutMs: 120_000 });
    expect((await run.handle.describe()).historyLength).toBeLessThan(100);
    expect((await run.status()).step).toEqual(step);

    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
    expect(web.made).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'workers v1.32.0 node:v1.32.0']);
  });

  it('plans the same digest after an autoscaler has moved replicas', async () => {
    const web = await bench.cluster();
    const before = await web.upgrade({ ...TO_1_32, planOnly: true });
    await web.patch('MachineDeployment', 'workers', { spec: { replicas: 2 } });
    await web.settle();
    const after = await web.upgrade({ ...TO_1_32, planOnly: true });
    expect([before.outcome, after.plan.digest]).toEqual(['planned', before.plan.digest]);
    expect(await web.writes()).toEqual([]);
  });

  it('rolls a bad image back unattended, also where it had already replaced machines', async () => {
    const web = await bench.cluster();
    const fleet = await web.fleet();
    const set = [{ target: 'workers', path: 'customImage', value: 'node:v1.30.0' }];
    expect((await web.upgrade({ image: 'patched', set, onFailure: 'rollback' })).outcome).toBe('rolledBack');
    expect(web.made).toContain('web-control-plane v1.31.0 patched');
    expect(await web.fleet()).toEqual(fleet);
  });

  it.each([
    ['a new version', TO_1_32, false],
    ['a new image under a ClusterClass', { image: 'node:v1.32.0' }, true],
  ])(
    'leaves it to a person to roll back a control plane whose Machine has no Node, with %s',
    async (_, target, topology) => {
      const web = await bench.cluster({ controlPlane: 3, deployments: {}, topology });
      const fleet = await web.fleet();
      web.setFaults({ unjoinable: ['node:v1.32.0'] });
      const run = await web.begin({ ...target, onFailure: 'rollback', timeouts: { step: '20s' } });
      const stop = await run.until(({ phase, mode }) => phase === 'blocked' || mode !== 'upgrade');
      expect([stop.mode, stop.accepts]).toEqual(['upgrade', expect.arrayContaining(['rollback'])]);
      expect(stop.warnings.at(-1)).toMatch(
        new RegExp(`unattended: Machine .* may have joined etcd.*: pawl rollback ${stop.run}$`),
      );
      await run.send('rollback');
      expect((await resumeUntil(run, ({ outcome }) => outcome)).outcome).toBe('rolledBack');
      expect(await web.fleet()).toEqual(fleet);
    },
  );

  it('takes an override for one pool of a ClusterClass cluster, and gives it up in a rollback', async () => {
    const web = await bench.cluster({ topology: true });
    const [{ spec }, fleet] = [await web.get('Cluster', 'web'), await web.fleet()];
    const set = [{ target: 'workers', path: 'nodeImage', value: 'node:v1.30.0' }];
    expect((await web.upgrade({ set, onFailure: 'rollback' })).outcome).toBe('rolledBack');
    expect(web.made[0]).toBe('web-workers v1.31.0 node:v1.30.0');
    expect([(await web.get('Cluster', 'web')).spec, await web.fleet()]).toEqual([spec, fleet]);
  });

  it('is refused before its version is written, where the class would make a template that is not valid', async () => {
    const web = await bench.cluster({ topology: true });
    const { patches } = (await web.get('ClusterClass', 'web')).spec;
    const jsonPatches = [{ op: 'add', path: '/spec/template/spec/diskSize', value: 0 }];
    const enabledIf = '{{ semverCompare ">= 1.32" .builtin.cluster.topology.version }}';
    const small = { name: 'small', enabledIf, definitions: [{ ...patches[0].definitions[0], jsonPatches }] };
    await web.patch('ClusterClass', 'web', { spec: { patches: [...patches, small] } });
    const { causes } = await web.upgrade(TO_1_32);
    expect(causes).toMatchObject([{ code: 'admission/rejected', message: expect.stringContaining('diskSize') }]);
    expect(await web.writes()).toEqual([]);
  });

  it('goes back to its class in a rollback, and on to another with its version in one write', async () => {
    const web = await bench.cluster({ topology: true });
    await createClass(web, 'broken', { variable: false, machine: { customImage: 'node:v1.30.0' } });
    await createClass(web, 'next', { variable: 'os' });
    const [{ spec }, set] = [await web.get('Cluster', 'web'), [{ path: 'nodeImage', value: null }]];
    expect((await web.upgrade({ class: 'broken', set, onFailure: 'rollback' })).outcome).toBe('rolledBack');
    expect((await web.get('Cluster', 'web')).spec).toEqual(spec);

    await web.settle();
    web.made.length = 0;
    const flags = [
      '--class',
      'next',
      '--kubernetes-version',
      'v1.32.0',
      '--image',
      'node:v1.32.0',
      '--set',
      'nodeImage=null',
    ];
    const { status, text } = await bench.pawl('client', 'cluster', 'upgrade', 'web', '-n', web.namespace, ...flags);
    expect(status, text).toBe(0);
    expect(web.made).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'web-workers v1.32.0 node:v1.32.0']);
    expect((await web.writes()).filter((each) => each === 'patch clusters web')).toHaveLength(3);
    expect((await web.upgrade({ ...TO_1_32, class: 'next' })).outcome).toBe('nothingToDo');
  });
});
