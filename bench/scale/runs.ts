/** A few real runs among many copies, and the rows that show and control them. */
import assert from 'node:assert/strict';
import { defineSearchAttributeKey } from '@temporalio/common';
import { waitFor } from '../../lab/wait.js';
import { Workloads } from '../../lab/workload/index.js';
import { type ClusterRuns, type RunStatus, TASK_QUEUE } from '../../src/api/run.js';
import type { Me, Planned, RunPage, RunSummary, Schedule, Started, Waiting } from '../../src/console/api.js';
import type { FleetResult, FleetStatus } from '../../src/fleet/state.js';
import { concurrently } from '../../src/kube/concurrently.js';
import { NAMESPACE } from '../../src/kube/types.js';
import { HOME } from '../../src/run/home.js';
import { writeSheet } from '../../src/run/lock/sheet.js';
import { type Lock, workloadScope } from '../../src/run/lock/table.js';
import type { Interfaces } from './interfaces.js';
import type { Row } from './row.js';
import { CLUSTER, type Site } from './site.js';

const TYPE = 'upgradeWorkloadCluster';
const PAWL_RUN = defineSearchAttributeKey('PawlRun', 'KEYWORD');
const PATIENTLY = { timeoutMs: 45_000, intervalMs: 200 };

const newTally = ({ lab }: Site) => ({
  workloads: new Workloads(lab, 'v1beta2'),
  clusters: 0,
  copies: 0,
  schedules: 0,
});

async function requestFor(site: Site) {
  const tally = site.once(newTally);
  const namespace = `real-${++tally.clusters}`;
  const web = await tally.workloads.create({ namespace, version: 'v1.33.0', image: 'node:good' });
  web.setFaults({ unjoinable: ['node:bad'] });
  const input = { cluster: CLUSTER, namespace, name: 'web', image: 'node:bad', requireApproval: true };
  return { web, request: { type: TYPE, input } };
}

function reach(ask: Interfaces, run: string, phase: string): Promise<RunPage> {
  const look = async () => JSON.parse(await ask.untimed(`/api/runs/${run}`)) as RunPage;
  return waitFor(
    `${run} to be ${phase}`,
    () => look().then((page) => page.status.phase === phase && page),
    PATIENTLY,
  ) as Promise<RunPage>;
}

async function awaitingApproval(site: Site, ask: Interfaces): Promise<Started> {
  const { type, input } = (await requestFor(site)).request;
  const { plan } = JSON.parse(await ask.untimed('/api/plans', { type, input })) as Planned;
  const started: Started = JSON.parse(
    await ask.untimed('/api/runs', { type, input: { ...input, planDigest: plan?.digest } }),
  );
  await reach(ask, started.run, 'awaitingApproval');
  return started;
}

/** One that awaits approval, and one that has ended. Both are older than all the copies. */
async function realRuns(site: Site) {
  const ask = await site.serve();
  const [open, ended] = [await awaitingApproval(site, ask), await awaitingApproval(site, ask)];
  await ask.untimed(`/api/runs/${ended.run}/abort`, {});
  await reach(ask, ended.run, 'finished');
  return { open, ended };
}

/** Half of the copies are open. Each has its lock, and a workflow on a task queue that nobody serves. */
async function withRuns(site: Site) {
  const real = await site.once(realRuns);
  const { client, lab, size } = site;
  const tally = site.once(newTally);
  await lab.kube.patch({ ...NAMESPACE, name: HOME }, 'apply', { ...NAMESPACE, metadata: { name: HOME } });
  await concurrently([...Array(size.runs).keys()].slice(tally.copies), async (n) => {
    const random = site.random.of(`run ${n}`);
    const [namespace, name, now] = [random.word(), `${random.word()}-${n}`, new Date().toISOString()];
    const run = `workload-${now.slice(0, 10).replaceAll('-', '')}-${random.bytes(4).toString('hex')}`;
    const [scope, workflowId, isOpen] = [workloadScope(namespace, name), `pawl/${CLUSTER}/${TYPE}/${n}`, n % 2 === 0];
    const state = isOpen
      ? { phase: random.pick(['running', 'paused', 'blocked']) }
      : { phase: 'finished', outcome: 'done' };
    const memo = { run, cluster: CLUSTER, workload: `${namespace}/${name}`, ...state };
    const view = { ...memo, type: TYPE, workflowId, startedAt: now, since: now, mode: 'upgrade', next: [] };
    const input = { cluster: CLUSTER, namespace, name };
    const lock = { run, type: TYPE, scope, epoch: 1, attempt: [], input, position: {}, view } as unknown as Lock;
    const finished = { run, type: TYPE, scope, outcome: 'done', finishedAt: now } as const;
    await writeSheet(lab.kube, { scope, locks: isOpen ? [lock] : [], finished: isOpen ? [] : [finished] });
    const typedSearchAttributes = [{ key: PAWL_RUN, value: run }];
    const options = { workflowId, taskQueue: 'nobody', memo: { pawl: memo }, typedSearchAttributes };
    const handle = await client.workflow.start(TYPE, options);
    if (!isOpen) await handle.terminate();
  });
  tally.copies = size.runs;
  const unfinished = size.runs / 2 + 1;
  const isListed = async () =>
    (await client.workflow.count(`WorkflowType = '${TYPE}' AND ExecutionStatus = 'Running'`)).count === unfinished &&
    (await client.workflow.count("TaskQueue = 'nobody'")).count === size.runs;
  await waitFor("Temporal's list to catch up", isListed, PATIENTLY);
  return { ...real, unfinished };
}

const rows: Row[] = [
  {
    name: 'list',
    grows: 'runs',
    async run(site) {
      const { unfinished, open } = await withRuns(site);
      const ask = await site.serve();
      const check = ({ runs }: { runs: RunSummary[] }, ended: number) =>
        assert.deepEqual(
          [runs.filter((each) => each.unfinished).length, runs.length],
          [unfinished, unfinished + ended],
        );
      check(await ask.pawl(['list']), 20);
      check(await ask.http('/api/runs'), 50);
      check(await ask.about('with the locks').pawl(['list', `--cluster=${CLUSTER}`]), 20);
      const pages = await ask.temporal<ClusterRuns>('listRuns', { cluster: CLUSTER });
      // A run takes its lock once it is approved.
      assert.equal(pages.flatMap((page) => page.unfinished).length, unfinished - 1);
      const { runs, faults } = await ask.about('approvals').http<Waiting>('/api/approvals');
      assert.deepEqual([runs.map(({ status }) => status.run), faults], [[open.run], []]);
    },
  },
  {
    name: 'status',
    grows: 'nothing',
    async run(site) {
      const { open, ended } = await withRuns(site);
      const ask = await site.serve();
      for (const [topic, { run, workflowId }, phase] of [
        ['open', open, 'awaitingApproval'],
        ['ended', ended, 'finished'],
      ] as const) {
        // The new worker replays the history once, whoever asks first.
        await site.client.workflow.getHandle(workflowId).query('status');
        const shown = [
          await ask.about(topic).pawl<RunStatus>(['status', run], [0, 1, 2, 3, 4]),
          await ask.query<RunStatus>(workflowId, 'status'),
          (await ask.http<RunPage>(`/api/runs/${run}`)).status,
        ];
        for (const status of shown) assert.deepEqual([status.run, status.phase], [run, phase]);
      }
    },
  },
  {
    name: 'requests and controls',
    grows: 'nothing',
    async run(site) {
      await withRuns(site);
      const { web, request } = await requestFor(site);
      const ask = await site.serve();
      assert.ok((await ask.about('me').http<Me>('/api/me')).name);
      assert.ok((await ask.about('ready').http<{ ready: boolean }>('/api/ready')).ready);
      const { plan } = await ask.about('plan').http<Planned>('/api/plans', request);
      // With no key the console signs nothing, but it looks for the run all the same.
      await ask.about('sign a request').http('/api/requests/sign', request);
      const input = { ...request.input, planDigest: plan?.digest };
      const { run } = await ask.about('start').http<Started>('/api/runs', { ...request, input });
      const { digest } = await reach(ask, run, 'awaitingApproval');
      await ask.about('sign a control').http(`/api/runs/${run}/approve/sign`, { digest });
      await ask.about('approve').http(`/api/runs/${run}/approve`, { digest });
      await waitFor('a new Machine', () => web.made.length > 0, PATIENTLY);
      const pending = async () => (await reach(ask, run, 'running')).status.pending;
      // No pause takes effect in the middle of a rollout.
      await ask.about('pause').http(`/api/runs/${run}/pause`, {});
      assert.equal(await pending(), 'pause');
      await ask.about('resume').http(`/api/runs/${run}/resume`, {});
      assert.equal(await pending(), undefined);
      const asked = await ask.about('its request').http<typeof request>(`/api/runs/${run}/request`);
      assert.equal(asked.input.namespace, input.namespace);
      await ask.about('rollback').http(`/api/runs/${run}/rollback`, {});
      assert.equal((await reach(ask, run, 'finished')).status.outcome, 'rolledBack');
      const other = await awaitingApproval(site, ask);
      await ask.about('abort').http(`/api/runs/${other.run}/abort`, {});
      assert.equal((await reach(ask, other.run, 'finished')).status.outcome, 'aborted');
    },
  },
  {
    name: 'requests for a fleet of two',
    grows: 'nothing',
    async run(site) {
      await withRuns(site);
      const labels = { fleet: `of-${site.size.runs}` };
      for (const { web } of [await requestFor(site), await requestFor(site)])
        await web.patch('Cluster', web.name, { metadata: { labels } });
      const waves = [{ workloadLabels: labels, canary: false, requireApproval: true }];
      const input = { waves, upgrade: { type: TYPE, image: 'node:new' } };
      const ask = await site.serve();
      assert.match((await ask.about('file').http<{ text: string }>('/api/fleets/file', { input })).text, /node:new/);
      const { digest, counts } = await ask.about('plan').http<FleetResult>('/api/fleets/plans', { input });
      assert.equal(counts.pending, 2);
      const { run } = await ask
        .about('start')
        .http<Started>('/api/fleets', { input: { ...input, planDigest: digest } });
      await reach(ask, run, 'awaitingApproval');
      const { status } = await ask.about('status').http<{ status: FleetStatus }>(`/api/runs/${run}`);
      await ask.about('skip').http(`/api/runs/${run}/skip`, { clusters: [status.clusters[0]?.cluster] });
      await ask.about('abort').http(`/api/runs/${run}/abort`, {});
      assert.equal(((await reach(ask, run, 'finished')).status as FleetStatus).counts.skipped, 1);
    },
  },
  {
    name: 'schedules, one for each management cluster',
    grows: 'managers',
    async run(site) {
      const { client, size } = site;
      const tally = site.once(newTally);
      for (; tally.schedules < size.managers; tally.schedules++) {
        const random = site.random.of(`schedule ${tally.schedules}`);
        const args = [{ cluster: CLUSTER, namespace: random.word(), name: random.word(), version: 'latest-patch' }];
        await client.schedule.create({
          scheduleId: `${random.word()}-${tally.schedules}`,
          spec: { cronExpressions: [`0 ${random.between(0, 23)} ${random.between(1, 28)} * *`] },
          action: { type: 'startWorkflow', workflowType: TYPE, taskQueue: TASK_QUEUE, args },
          state: { paused: true },
        });
      }
      const ask = await site.serve();
      const isWhole = ({ schedules }: { schedules: Schedule[] }) => schedules.length === size.managers;
      await waitFor('the schedules', async () => isWhole(JSON.parse(await ask.untimed('/api/schedules'))), PATIENTLY);
      const listed = await ask.about('list').http<{ schedules: Schedule[] }>('/api/schedules');
      assert.ok(isWhole(listed));
      const name = listed.schedules[0]?.name ?? '';
      const described = () => client.schedule.getHandle(name).describe();
      await ask.about('resume one').http(`/api/schedules/${name}/resume`, {});
      assert.equal((await described()).state.paused, false);
      const taken = (await described()).info.numActionsTaken;
      await ask.about('trigger one').http(`/api/schedules/${name}/trigger`, {});
      assert.equal((await described()).info.numActionsTaken, taken + 1);
      await ask.about('pause one').http(`/api/schedules/${name}/pause`, {});
      assert.equal((await described()).state.paused, true);
    },
  },
];

export const RUNS = rows.map((row) => ({ ...row, lab: 'runs' }));
