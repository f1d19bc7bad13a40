import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { startLab } from '../lab/lab.js';
import { startTemporal } from '../lab/temporal.js';
import { Workloads } from '../lab/workload/index.js';
import { concurrently } from '../src/kube/concurrently.js';
import { connectClient } from '../src/service/temporal/connection.js';
import { plainServer } from '../src/service/temporal/server.js';
import { BUILDS, type Build, peakMb, printTable, settle, startPawl } from './measure.js';

const [FROM, TO] = ['v1.33.0', 'v1.33.1'];
const AT_ONCE = 25;

/** The events that stand for something which a workflow was made to do, or asked the server for. */
const ACTIONS = [
  'workflowExecutionStartedEventAttributes',
  'activityTaskScheduledEventAttributes',
  'timerStartedEventAttributes',
  'workflowExecutionSignaledEventAttributes',
  'workflowExecutionUpdateAcceptedEventAttributes',
  'upsertWorkflowSearchAttributesEventAttributes',
] as const;

/** A patch release for every workload cluster of one management cluster, by two workers. */
export async function fleets(sizes: number[]): Promise<void> {
  const cases = BUILDS.flatMap((build) => sizes.map((size) => ({ build, size })));
  const columns: Record<string, number>[] = [];
  for (const { build, size } of cases) {
    columns.push(await upgradeFleet(size, build));
    console.error(JSON.stringify(columns.at(-1)));
  }
  const rows = Object.keys(columns[0] ?? {}).map((name) => [name, ...columns.map((each) => each[name] ?? Number.NaN)]);
  printTable('Fleets of workload clusters, one run each', [
    ['Clusters', ...cases.map(({ build, size }) => `${build.name}, ${size}`)],
    ...rows,
  ]);
}

async function upgradeFleet(size: number, build: Build): Promise<Record<string, number>> {
  const [lab, temporal] = await Promise.all([startLab(), startTemporal()]);
  const env = { TEMPORAL_ADDRESS: temporal.address, PAWL_LISTEN: '127.0.0.1:0', PAWL_LOG_LEVEL: 'warn' };
  const workers = [1, 2].map(() => startPawl(lab, ['worker'], env, build));
  const workloads = new Workloads(lab, 'v1beta2');
  try {
    await workloads.installCrds();
    const create = (n: number) => workloads.create({ namespace: `team-${n}`, version: FROM, image: false });
    const clusters = await concurrently(Array(size).keys(), create, 8);
    const file = join(lab.dir, 'fleet.json');
    const upgrade = { type: 'upgradeWorkloadCluster', version: TO };
    writeFileSync(file, JSON.stringify({ waves: [{ workloadLabels: {} }], concurrency: AT_ONCE, upgrade }));
    await settle();

    const began = performance.now();
    const command = startPawl(lab, ['fleet', 'upgrade', '-f', file], env, build);
    const status = await command.exited;
    const wallS = (performance.now() - began) / 1000;
    const logs = [command, ...workers].map((each) => each.output().slice(-2000)).join('\n');
    if (status !== 0) throw new Error(`The fleet ended with ${status}:\n${logs}`);
    const machines = (await concurrently(clusters, (each) => each.fleet())).flat();
    if (machines.length !== 2 * size || machines.some((each) => !each.includes(TO)))
      throw new Error(`Not every Machine is at ${TO}.`);

    const client = await connectClient(plainServer(temporal.address));
    const histories = await historiesOf(client).finally(() => client.connection.close());
    const sum = (key: keyof History) => histories.reduce((total, each) => total + each[key], 0);
    const most = (key: keyof History) => Math.max(...histories.map((each) => each[key]));
    return {
      'Wall time (s)': wallS,
      'Wall time for each cluster (s)': wallS / size,
      'Peak memory of the larger worker (MB)': Math.max(...workers.map(peakMb)),
      'Longest history (events)': most('events'),
      'Largest history (MiB)': most('bytes') / 2 ** 20,
      'Temporal actions for each cluster': sum('actions') / size,
      'Activities that were tried again': sum('retries'),
    };
  } finally {
    workloads.stop();
    await Promise.all(workers.map((each) => each.kill()));
    await Promise.all([lab.stop(), temporal.stop()]);
  }
}

interface History {
  events: number;
  bytes: number;
  actions: number;
  retries: number;
}

async function historiesOf(client: Client): Promise<History[]> {
  const handles = [];
  for await (const { workflowId, runId } of client.workflow.list())
    handles.push(client.workflow.getHandle(workflowId, runId));
  return concurrently(
    handles,
    async (handle) => {
      const [history, { historySize = 0 }] = await Promise.all([handle.fetchHistory(), handle.describe()]);
      const events = history.events ?? [];
      const retries = events.reduce(
        (sum, each) => sum + (each.activityTaskStartedEventAttributes?.attempt ?? 1) - 1,
        0,
      );
      const actions = events.filter((event) => ACTIONS.some((name) => event[name])).length + retries;
      return { events: events.length, bytes: historySize, actions, retries };
    },
    4,
  );
}
