import type { Client } from '@temporalio/client';
import { Refusal } from '../../api/errors.js';
import { type ControlAnswer, Message, type RunMemo } from '../../api/run.js';
import { FleetMessage, type FleetResult, type FleetStatus } from '../../fleet/state.js';
import { query, runRefusal, update, withEveryCluster } from '../../service/temporal/calls.js';
import { describeRunWorkflow, type WorkflowRef } from '../../service/temporal/runs.js';
import { UsageError } from '../../terminal/output.js';
import { Progress } from '../progress.js';
import { countsText } from '../render/fleet.js';
import { Asking, UNSERVED_MS } from './asking.js';
import type { Backend } from './backend.js';
import { noWorkerForFleet, watchWorkers } from './fleet-unserved.js';
import { goesOn, needsOperator } from './follow.js';
import { watch } from './watch.js';

const QUERY_MS = 20_000;

/** `id` is a run's or its workflow's. With none, it is the open fleet, else the latest. */
export async function fleetStatus(backend: Backend, id: string | undefined): Promise<FleetStatus> {
  const { workflowId, status } = await servedFleet(backend, id);
  return withEveryCluster(backend, workflowId, status);
}

export async function skipClusters(backend: Backend, id: string, request: object): Promise<ControlAnswer> {
  const { workflowId } = await servedFleet(backend, id);
  const answer = await update(backend, workflowId, FleetMessage.skip, request);
  if ('rejected' in answer) throw runRefusal(answer.rejected, 'See `pawl fleet status`.');
  return answer;
}

async function servedFleet(backend: Backend, id: string | undefined) {
  const workflowId = await backend.call((client) => findFleet(client, id));
  const over = new AbortController();
  // A large fleet may take long to answer, but its runs do not.
  const silence = new Promise<undefined>((resolve) => {
    void watchWorkers(backend, workflowId, over.signal, async (taskQueue) => {
      const fleet = await backend.call((client) => describeRunWorkflow(client, workflowId));
      if (fleet?.taskQueue === taskQueue) resolve(undefined);
    });
  });
  const answer = query<FleetStatus>(backend, workflowId, QUERY_MS, Message.status);
  const status = await Promise.race([answer, silence]).finally(() => over.abort());
  if (!status) throw new Refusal(await noWorkerForFleet(backend, workflowId));
  return { workflowId, status };
}

/** Says a line whenever the fleet has moved, until it ends or waits for an operator. */
export async function followFleet(backend: Backend, ref: WorkflowRef): Promise<FleetResult | FleetStatus> {
  const progress = new Progress();
  let said = '';
  let asked = '';
  let latest: FleetStatus | undefined;
  const over = new AbortController();
  async function sayUnserved(taskQueue?: string): Promise<void> {
    const { message, remedy } = await noWorkerForFleet(backend, ref.workflowId, taskQueue);
    if (!over.signal.aborted) progress.noteOnce(`${message} The run waits for a worker. ${remedy}`);
  }
  const asking = new Asking<FleetStatus>(backend, ref.workflowId, QUERY_MS, sayUnserved);
  void watchWorkers(backend, ref.workflowId, over.signal, sayUnserved);
  const watched = await watch<FleetResult, FleetStatus>(backend, ref, {
    note: progress.note,
    interrupted: () => goesOn(latest ? `Run ${latest.run}` : 'The fleet'),
    async onPoll(pending) {
      const { version, deciding, unservedMs } = pending;
      // Under a large fleet, tasks also wait for a worker that is only busy.
      await asking.checkWorker(pending, unservedMs > UNSERVED_MS && !latest);
      if (deciding || version === asked) return undefined;
      latest = await asking.status(pending);
      if (!latest || latest.phase === 'finished') return undefined;
      asked = version;
      const line = `${latest.step?.title ?? 'Planning'}: ${countsText(latest)}`;
      const waiting = latest.step && latest.waiting ? `; waiting on ${latest.waiting.on}` : '';
      if (latest.clusters.length > 0 && line + waiting !== said) progress.note(line + waiting);
      said = line + waiting;
      return needsOperator(latest) ? latest : undefined;
    },
  }).finally(() => over.abort());
  return withEveryCluster(backend, ref.workflowId, 'early' in watched ? watched.early : watched.result);
}

/** The id of the fleet's workflow. */
async function findFleet(client: Client, id: string | undefined): Promise<string> {
  const direct = id ? await describeRunWorkflow(client, id) : undefined;
  if (direct?.type === 'upgradeFleet') return direct.workflowId;
  const latest = new Map<string, { run?: string; open: boolean }>();
  const list = client.workflow.list({ query: "WorkflowType = 'upgradeFleet' AND ExecutionStatus != 'ContinuedAsNew'" });
  for await (const { workflowId, status, memo } of list) {
    const run = (memo?.pawl as RunMemo | undefined)?.run;
    const open = status.name === 'RUNNING';
    const later = latest.get(workflowId);
    if (id !== undefined && run === id) {
      if (later)
        throw runRefusal(`Run ${id} has ended, and ${later.run} has run the same fleet since.`, 'Ask for that one.');
      return workflowId;
    }
    if (!later) latest.set(workflowId, { run, open });
    // Open runs are listed first.
    if (id === undefined && !open) break;
  }
  const open = [...latest].filter(([, each]) => each.open);
  const [first] = latest.keys();
  if (id !== undefined || first === undefined) {
    throw runRefusal(
      id === undefined ? 'There has been no fleet run.' : `There is no fleet run "${id}".`,
      'See `pawl list`.',
    );
  }
  if (open.length <= 1) return first;
  const runs = open.map(([workflowId, { run }]) => run ?? workflowId);
  throw new UsageError('Several fleet runs are open.', `Name one: ${runs.join(', ')}.`);
}
