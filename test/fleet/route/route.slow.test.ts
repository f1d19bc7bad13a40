/** `pawl route` on a real API server, with sample providers and stand-in Machines. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { installSamples, writeSampleRepository } from '../../../lab/samples/index.js';
import { workloadCrds } from '../../../lab/workload/crds.js';
import { Workloads } from '../../../lab/workload/index.js';
import { shellWord } from '../../../src/api/remedies.js';
import { NODE } from '../../../src/kube/types.js';
import { expectExit } from '../../cli/support.js';
import { entryPoint, ROOT, runCli } from '../../support/cli.js';
import { startHarness } from '../../support/harness.js';

const VERSIONS = ['v1.32.5', 'v1.33.1', 'v1.34.1'].map((version) => ({ version, image: `node:${version}` }));
const GOAL = ['--kubernetes-version', 'v1.34'];

let harness, lab, clusterctlConfig, webs;

beforeAll(async () => {
  harness = await startHarness();
  lab = harness.lab;
  // The sample Cluster API brings the Cluster's own CRD.
  await lab.load(
    workloadCrds('v1beta2').filter(({ spec }) => spec.names.kind !== 'Cluster'),
    { fieldManager: 'lab' },
  );
  await installSamples(lab, { core: 'v1.11.0' });
  clusterctlConfig = writeSampleRepository(join(lab.dir, 'releases'), {
    extraVersions: { 'cert-manager': { 'v1.19.1': 'v1.17.1' } },
  });
  const workloads = new Workloads(lab, 'v1beta2');
  webs = await Promise.all([
    workloads.create({ namespace: 'team', name: 'shop', version: 'v1.31.0', deployments: { workers: 2 } }),
    workloads.create({ namespace: 'team', name: 'host', version: 'v1.33.1', topology: true }),
  ]);
  const [{ spec, status }] = await webs[1].list('Machine');
  await lab.kube.create({ ...NODE, metadata: { name: status.nodeRef.name }, spec: { providerID: spec.providerID } });
  await lab.kube.patch({ ...NODE, name: status.nodeRef.name }, 'merge', { spec: { taints: null } });
});
afterAll(() => harness?.stop());

function embedded(versions, ...args) {
  const config = join(lab.dir, 'pawl.json');
  writeFileSync(config, JSON.stringify({ version: 1, waiveUnknown: ['removed-apis'], workloads: { versions } }));
  const env = { KUBECONFIG: lab.kubeconfig, PAWL_CONFIG: config, PAWL_HOME: join(lab.dir, 'home') };
  return runCli(['route', '--config', clusterctlConfig, ...args], { env, cwd: lab.dir });
}

test('with no server it lists what every stage lacks at once, and writes nothing', async () => {
  const mark = lab.audit.mark();
  const versions = [VERSIONS[0], { version: 'v1.34.1' }];
  const route = JSON.parse(expectExit(await embedded(versions, ...GOAL, '-o', 'json'), 0).stdout);
  expect(await lab.audit.writesSince(mark)).toEqual([]);
  expect(existsSync(join(lab.dir, 'home'))).toBe(false);
  expect(route).toMatchObject({ machines: 11, machinesIfWorkersSkipMinors: 7, blockers: [] });
  expect(route.stages.map(({ type }) => type)).toEqual(['upgradeProviders', 'upgradeWorkloadCluster']);
  expect(route.stages[0].clusters[0].upgrade).toEqual({
    providers: { 'cluster-api': 'v1.11.1' },
    certManagerVersion: 'v1.19.1',
  });
  expect([...new Set(route.needs.map(({ name, check }) => `${name} ${check}`))].sort()).toEqual([
    'host pinned-image',
    'shop pinned-image',
    'shop version',
  ]);
  expect(route.unknowns).toMatchObject([{ code: 'route/own-matrix', facts: { provider: 'infrastructure-sample' } }]);
});

test('with no route it exits 1, names the cause and writes no file', async () => {
  const { stdout } = expectExit(await embedded(VERSIONS, '--kubernetes-version', 'v1.36', '--write', 'none.yaml'), 1);
  expect(stdout).toMatch(/No route:\n.*v1\.36 needs Cluster API v1\.12\.8 or later/);
  expect(existsSync(join(lab.dir, 'none.yaml'))).toBe(false);
});

test('the guide to a quarterly upgrade leads to its goal', { timeout: 240_000 }, async () => {
  await harness.startWorker({ clusterctlConfig, workloads: { versions: VERSIONS } });
  const page = readFileSync(join(ROOT, 'docs/guides/quarter.md'), 'utf8');
  const [look, write, run, check, ...others] = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands);
  expect(others).toEqual([]);
  const pawl = `pawl() { ${[process.execPath, ...entryPoint()].map(shellWord).join(' ')} "$@"; }\n`;
  const env = { TEMPORAL_ADDRESS: harness.temporal.address, PAWL_TASK_QUEUE: harness.taskQueue, GOAL: 'v1.34' };
  const shell = (script) => runCli(['-euc', pawl + script], { program: 'bash', cwd: lab.dir, env });

  const { stdout } = expectExit(await shell(look), 0);
  expect(stdout).toContain('lab/team/host: kubernetes v1.33.1 -> v1.34.1, alone, since it is a management cluster');
  expect(stdout).toContain('With --workers-skip-minors: 7.');
  expect(stdout).not.toContain('To supply or mend first');
  expectExit(await shell(write), 0);
  const file = join(lab.dir, 'quarter.yaml');
  const edited = readFileSync(file, 'utf8').replace(/( *)type: upgradeProviders\n/, '$&$1hold: 0s\n');
  writeFileSync(file, edited);
  expect(expectExit(await shell(write), 1).stderr).toContain('quarter.yaml exists, and differs');
  expect(readFileSync(file, 'utf8')).toBe(edited);

  expectExit(await shell(run), 0);
  for (const web of webs)
    expect(new Set((await web.fleet()).map((each) => each.split(' ')[1]))).toEqual(new Set(['v1.34.1']));
  expect(expectExit(await shell(check), 0).stdout).toMatch(/the goal is met.*shop.*Kubernetes v1\.34/s);
});
