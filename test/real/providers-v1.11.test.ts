import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { providersAt, TO_1_11, TO_1_14 } from '../../lab/real/releases.js';
import { runCli } from '../support/cli.js';
import { ALL_LEADERS, expectScalingAndNoRoll, machineIds, runKilledInEachStep, startManagement } from './support.js';

const { from, to, kubernetes, certManager } = TO_1_11;

describe.each(Object.values(kubernetes))(`Cluster API ${from} to ${to} on Kubernetes %s`, (version) => {
  let management;
  let clusters;
  let machines;
  let apply;
  beforeAll(async () => {
    management = await startManagement(TO_1_11, version);
    clusters = await management.twoClusters();
    machines = await machineIds(clusters);
    apply = ['upgrade', 'apply', '--config', management.config, ...providersAt(to)];
  });
  afterAll(() => management?.lab.stop());

  it('is finished by the same command, though that is killed in each step', async () => {
    const { result, steps } = await runKilledInEachStep(management.lab, apply, management.env);
    expect(await management.leaders()).toEqual(ALL_LEADERS);
    expect(result.outcome).toBe('done');
    expect(result.warnings.join()).not.toMatch(/Machines/);
    expect(steps).toEqual([
      'pull-images',
      ...['note', 'migrate', 'install', 'verify', 'gate'].map((name) => `cert-manager/${name}`),
      ...['migrate', 'scale-down', 'delete', 'install', 'verify', 'inventory'].map((name) => `hop-1/${name}`),
      'hold',
      'release',
    ]);
    expect(await management.versions()).toEqual([to]);
    expect((await management.pawl(...apply)).outcome).toBe('nothingToDo');
  });

  it('leaves a cert-manager that issues certificates', async () => {
    expect(await management.issueCertificate()).toBe(certManager.to);
  });

  it('has rolled no Machine, and each cluster can be scaled up and down', async () => {
    await expectScalingAndNoRoll(clusters, machines);
  });

  it('refuses a rollback, since objects are now stored in a version that the old release lacks', async () => {
    const mark = management.lab.audit.mark();
    const { status, text } = await runCli(['rollback'], { env: management.env });
    expect([status, text]).toEqual([1, expect.stringMatching(/cannot be rolled back.*v1beta2/s)]);
    expect(await management.lab.audit.writesSince(mark)).toEqual([]);
  });

  it('is understood by clusterctl', async () => {
    expect(await management.clusterctl('upgrade', 'plan')).toMatch(
      /cluster-api +capi-system +CoreProvider +v1\.11\.11/,
    );
  });

  // The next release that the lab has does not support the oldest Kubernetes.
  it.runIf(version === kubernetes.newest)('is taken further by clusterctl', async () => {
    await management.clusterctl('upgrade', 'apply', '--wait-providers', ...providersAt(TO_1_14.from));
    expect(await management.versions()).toEqual([TO_1_14.from]);
    await Promise.all(clusters.map((cluster) => cluster.scale({ workers: 2 })));
  });
});
