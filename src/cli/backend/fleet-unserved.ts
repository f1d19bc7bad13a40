/** A fleet's own workflow rests while its clusters' runs work, so it is they that show whether a worker lives. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cause } from '../../api/errors.js';
import { Message, type RunView, subjectOf } from '../../api/run.js';
import { concurrently } from '../../kube/concurrently.js';
import { noWorker, query } from '../../service/temporal/calls.js';
import { describeRunWorkflow, listRunWorkflows, type RunWorkflow } from '../../service/temporal/runs.js';
import { QUERY_MS, UNSERVED_MS } from './asking.js';
import type { Backend } from './backend.js';
import { needsOperator } from './follow.js';
import { lastView } from './unserved.js';
import { Pulse } from './watch.js';

/** So many runs of a task queue speak for all. */
const SAMPLE = 5;

/** The open runs that the fleet has started, from the oldest. */
async function runsOfFleet(backend: Backend, fleetId: string): Promise<RunWorkflow[]> {
  return backend.call(async (client) => {
    const runs: RunWorkflow[] = [];
    for await (const each of listRunWorkflows(client, 'open')) if (each.parentId === fleetId) runs.unshift(each);
    return runs;
  });
}

/** That no worker answers on a task queue, by default the fleet's own, and where that leaves controllers down. */
export async function noWorkerForFleet(backend: Backend, fleetId: string, taskQueue?: string): Promise<Cause> {
  const worker = backend.on(
    taskQueue ?? (await backend.call((client) => describeRunWorkflow(client, fleetId)))?.taskQueue,
  );
  const cause = noWorker(worker);
  const runs = (await runsOfFleet(backend, fleetId)).filter((each) => each.taskQueue === worker.taskQueue);
  const views = await concurrently(runs, ({ workflowId }) => lastView(backend, workflowId));
  const down = views.filter((view): view is RunView => Boolean(view?.controllersDown));
  if (down.length === 0) return cause;
  const ways = down.map((view) => `\n  ${subjectOf(view)}: pawl resume ${view.run} --embedded`).join('');
  return {
    ...cause,
    message: `${cause.message} Controllers are down on ${down.map((view) => subjectOf(view)).join(', ')}.`,
    remedy: `${cause.remedy} Or finish each from here, with its cluster as your kubeconfig's context:${ways}`,
  };
}

/** Until `signal` aborts, tells of each task queue on which a run of the fleet stands still and nobody answers. */
export async function watchWorkers(
  backend: Backend,
  fleetId: string,
  signal: AbortSignal,
  onSilence: (taskQueue: string) => Promise<void>,
): Promise<void> {
  let pulses = new Map<string, Pulse>();
  const asked = new Map<string, string>();

  async function look(): Promise<void> {
    const moving = (await runsOfFleet(backend, fleetId)).filter(({ memo }) => !memo || !needsOperator(memo));
    const earlier = pulses;
    pulses = new Map();
    await concurrently(new Set(moving.map(({ taskQueue }) => taskQueue)), async (taskQueue) => {
      const sample = moving.filter((each) => each.taskQueue === taskQueue).slice(0, SAMPLE);
      const states = await concurrently(sample, async ({ workflowId }) => {
        const pulse = earlier.get(workflowId) ?? new Pulse(backend, workflowId);
        pulses.set(workflowId, pulse);
        return { workflowId, ...(await pulse.take()) };
      });
      const still = states.find(({ quietMs = 0 }) => quietMs > UNSERVED_MS);
      if (!still?.sign || asked.get(taskQueue) === still.sign) return;
      if (!(await query(backend, still.workflowId, QUERY_MS, Message.status))) await onSilence(taskQueue);
      asked.set(taskQueue, still.sign);
    });
  }

  while (await sleep(UNSERVED_MS / 2, true, { signal }).catch(() => false)) {
    // The calls about the fleet itself report a server that fails.
    await look().catch(() => {});
  }
}
