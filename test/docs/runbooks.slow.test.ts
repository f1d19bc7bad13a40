import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { snapshot } from '../../lab/golden.js';
import { labProgram } from '../../lab/programs.js';
import { resetSamples, sampleImage } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { refOf } from '../../src/kube/objects.js';
import { POD } from '../../src/kube/types.js';
import { findTool } from '../../src/lib/tools/index.js';
import { readLockTable } from '../../src/run/lock/table.js';
import { CORE, core, useSamples } from '../support/samples.js';

const samples = useSamples();
const WORKFLOW = 'capi-january';
const page = readFileSync(new URL('../../docs/guides/runbooks.md', import.meta.url), 'utf8');
const unused = new Set([...page.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands));
const blocks = [...unused];

/** Runs the page's one block that has this text, and gives what it printed. */
async function follow(text, variables = {}) {
  const matches = blocks.filter((each) => each.includes(text));
  expect(matches, text).toHaveLength(1);
  unused.delete(matches[0]);
  const programs = await Promise.all([findTool('temporal'), labProgram('kubectl'), labProgram('jq')]);
  const env = {
    PATH: [...programs.map(dirname), process.env.PATH].join(delimiter),
    HOME: samples.lab.dir,
    KUBECONFIG: samples.lab.adminKubeconfig,
    TEMPORAL_ADDRESS: samples.harness.temporal.address,
    ...variables,
  };
  const options = { env, cwd: samples.lab.dir };
  return (await promisify(execFile)('bash', ['-euo', 'pipefail', '-c', matches[0]], options)).stdout;
}

async function prepare() {
  await resetSamples(samples.lab);
  samples.harness.taskQueue = 'pawl';
  const prod = { kubeconfig: samples.lab.kubeconfig, clusterctlConfig: samples.repository() };
  await samples.harness.startWorker(prod, { clusters: { prod } });
}

const start = (input) => samples.harness.start('upgradeProviders', { cluster: 'prod', ...input }, WORKFLOW);
const crash = (version) => samples.lab.kubelet.crashing.add(sampleImage('cluster-api', version));

/** Waits until the cluster, too, has been told. */
async function blocked(run) {
  const status = await run.until('blocked');
  await waitFor('the lock', async () => (await readLockTable(samples.lab.kube)).locks[0].view.phase === 'blocked');
  return status.run;
}

test('an upgrade is approved, blocks, is resumed and paused, and is rolled back once it has finished', async () => {
  await prepare();
  const before = await snapshot(samples.lab);
  samples.lab.kubelet.unpullable.add(sampleImage('cluster-api', 'v1.10.1'));
  expect(await follow('--type planUpgrade')).toContain('"next":"v1.10.1"');
  const run = samples.harness.attach(WORKFLOW);
  await run.until('awaitingApproval');
  expect(await follow('--name approve')).toContain('Approved.');
  const id = await blocked(run);
  await waitFor('the record', async () =>
    new RegExp(`${id} +${WORKFLOW} +false +Blocked.*cannot pull`).test(await follow('kubectl get upgrades')),
  );
  expect(await follow('task-queue describe')).toMatch(/Pollers.*upgradeProviders/s);

  samples.lab.kubelet.unpullable.clear();
  await follow('workflow signal');
  await run.until(({ step }) => step.id === 'hold');
  expect(await follow('--name pause')).toMatch(/capi-january.*will pause/s);
  await run.until('paused');
  expect(await follow('update execute --workflow-id capi-january --name resume')).toContain('Going on');
  expect(await run.result()).toMatchObject({ outcome: 'done' });

  await follow('--type rollbackUpgrade');
  expect(await snapshot(samples.lab)).toEqual(before);
});

test('a blocked run is rolled back or, past the point of no return, superseded', async () => {
  await prepare();
  crash('v1.10.1');
  crash('v1.11.0');
  const first = await start(core('v1.10.1'));
  await blocked(first);
  await follow('--name rollback');
  expect(await first.result()).toMatchObject({ outcome: 'rolledBack' });

  const RUN = await blocked(await start(core('v1.11.0')));
  await expect(follow('--name rollback')).rejects.toThrow(/point of no return/);
  await follow('supersede', { RUN });
  expect(await samples.running(CORE)).toBe('v1.11.1');
});

test('a run whose workflow is gone is adopted from the cluster', async () => {
  await prepare();
  crash('v1.10.1');
  await blocked(await start(core('v1.10.1')));
  await follow('workflow terminate');
  samples.lab.clearFaults();
  await follow('--type listRuns');
  expect(await follow('adopt')).toContain('"outcome":"done"');
  expect(await samples.inventory()).toMatchObject({ 'cluster-api': 'v1.10.1' });
});

test('a run is finished by hand, and `resetSettings` then takes away what the old release left', async () => {
  await resetSamples(samples.lab, { core: 'v1.10.1' });
  const wanted = await snapshot(samples.lab);
  await prepare();
  const [pod] = await samples.lab.kube.list(POD, { namespace: 'capi-system' });
  await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { finalizers: ['example.com/hold'] } });
  const input = core('v1.10.1', { timeouts: { step: '1s' }, waive: ['finalizers'] });
  const variables = { RUN: await blocked(await start(input)), HOP: '0' };
  await follow('workflow terminate');
  await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { finalizers: null } });
  for (const text of ['gunzip', 'kubectl apply', 'claim.cluster']) await follow(text, variables);
  expect([await samples.running(CORE), (await samples.inventory())['cluster-api']]).toEqual(['v1.10.1', 'v1.10.1']);

  expect(await samples.upgrade(core('v1.10.1', { resetSettings: true }))).toMatchObject({ outcome: 'done' });
  expect(await snapshot(samples.lab)).toEqual(wanted);
});

test('no command of the page was left out', () => {
  expect([...unused]).toEqual([]);
});
