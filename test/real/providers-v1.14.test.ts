import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { providersAt, TO_1_14 } from '../../lab/real/releases.js';
import { RealWorkload } from '../../lab/real/workload.js';
import { waitFor } from '../../lab/wait.js';
import { rolloutGap } from '../../src/kube/readiness.js';
import { DEPLOYMENT } from '../../src/kube/types.js';
import { runCli } from '../support/cli.js';
import { ALL_LEADERS, expectScalingAndNoRoll, machineIds, runKilledInEachStep, startManagement } from './support.js';

const { from, to, kubernetes } = TO_1_14;

describe.each(Object.values(kubernetes))(`Cluster API ${from} to ${to} on Kubernetes %s`, (version) => {
  let management;
  let clusters;
  let machines;
  beforeAll(async () => {
    management = await startManagement(TO_1_14, version);
    clusters = await management.twoClusters();
    machines = await machineIds(clusters);
  });
  afterAll(() => management?.lab.stop());

  it('is finished by the same command, though that is killed in each step', async () => {
    const apply = ['upgrade', 'apply', '--config', management.config, ...providersAt(to)];
    const { result, steps } = await runKilledInEachStep(management.lab, apply, management.env);
    expect(await management.leaders()).toEqual(ALL_LEADERS);
    expect(result).toMatchObject({ outcome: 'done', warnings: [] });
    expect(steps).toEqual([
      'pull-images',
      'cert-manager/verify',
      ...['migrate', 'install', 'verify', 'delete', 'inventory'].map((name) => `hop-1/${name}`),
      'hold',
      'release',
    ]);
    expect(await management.versions()).toEqual([to]);
  });

  it('has rolled no Machine, and each cluster can be scaled up and down', async () => {
    await expectScalingAndNoRoll(clusters, machines);
  });

  let rollback = ['rollback'];
  it.runIf(version === kubernetes.newest)(
    "is not undone by a bare rollback after a workload cluster's upgrade",
    async () => {
      const { lab, env } = management;
      const web = await new RealWorkload(lab, { name: 'web', controlPlane: 1, workers: 1 }).create();
      const upgrade = ['cluster', 'upgrade', web.name, '-n', web.namespace, '--kubernetes-version', 'v1.32.8'];
      expect((await management.pawl(...upgrade)).outcome).toBe('done');

      const mark = lab.audit.mark();
      const { status, text } = await runCli(['rollback'], { env });
      expect([status, await lab.audit.writesSince(mark), await management.versions()]).toEqual([1, [], [to]]);
      rollback = /`pawl (rollback providers-\S+)`/.exec(text)[1].split(' ');
    },
  );

  it('is rolled back, and the old pods lead when that is done', async () => {
    machines = await machineIds(clusters);
    expect((await management.pawl(...rollback, '--hold', '0s')).outcome).toBe('done');
    expect(await management.leaders()).toEqual(ALL_LEADERS);
    expect(await management.versions()).toEqual([from]);
    await Promise.all(clusters.map((cluster) => cluster.scale({ workers: 2 })));
    expect(await machineIds(clusters)).toEqual(expect.arrayContaining(machines));
  });

  it('is then made by clusterctl, after which pawl has nothing to do', async () => {
    await management.clusterctl('upgrade', 'apply', '--wait-providers', ...providersAt(to));
    expect(await management.versions()).toEqual([to]);
    await Promise.all(clusters.map((cluster) => cluster.scale({ workers: 3 })));
    const again = await management.pawl('upgrade', 'apply', '--config', management.config, ...providersAt(to));
    expect(again.outcome).toBe('nothingToDo');
  });
});

describe(`the Docker provider's --concurrency, which ${to} has dropped`, () => {
  const docker = { ...DEPLOYMENT, namespace: 'capd-system', name: 'capd-controller-manager' };
  let management;
  beforeAll(async () => {
    management = await startManagement(TO_1_14, kubernetes.newest, (objects) => {
      const { spec } = objects.find(({ kind, metadata }) => kind === docker.kind && metadata.name === docker.name);
      spec.template.spec.containers[0].args.unshift('--concurrency=5');
      return objects;
    });
  });
  afterAll(() => management?.lab.stop());

  it('stops the run before a provider is touched, and the way out that it names works', async () => {
    const apply = ['upgrade', 'apply', '--config', management.config, '--hold', '0s', ...providersAt(to)];
    const { status, text } = await runCli(apply, { env: management.env });
    expect(status, text).toBe(3);
    expect(text).toMatch(/unknown\s+flag:\s+--concurrency/);
    expect(await management.versions()).toEqual([from]);

    const { kube } = management.lab;
    await kube.patch(docker, 'json', [{ op: 'remove', path: '/spec/template/spec/containers/0/args/0' }], {
      fieldManager: 'kubectl-edit',
    });
    await waitFor('the Docker provider to roll out', async () => !rolloutGap(await kube.get(docker)));
    const [, run] = /--supersede\s+([a-z][\w-]+)/.exec(text);
    // No warning of an unclear answer to --help. This one is since there is no object to convert.
    const warnings = ['No test request could be made to reach the conversion webhook in capi-system.'];
    expect(await management.pawl(...apply, '--supersede', run)).toMatchObject({ outcome: 'done', warnings });
    expect(await management.versions()).toEqual([to]);
  });
});
