import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, refusal } from '../../api/errors.js';
import { type RunOptions, requestOf, workflowIdOf } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import { Message, type RunResult, type RunType } from '../../api/run.js';
import type { Operation } from '../../run/operation.js';
import { kindOf } from '../../upgrades/index.js';
import { openRunWorkflows, type RunWorkflow, type WorkflowRef } from '../temporal/runs.js';
import type { Backend, Started } from './backend.js';
import { follow, type Stop } from './follow.js';
import { dropUnwanted, finish, isUnbegun } from './leftovers.js';
import { noWorker } from './no-worker.js';
import { watch } from './watch.js';

const LONGEST_SUMMARY = 190;
const FIRST_POLL_MS = 2000;
/** A takeover first watches the lease, to see that no other worker is active. */
const BEGIN_MS = { run: 15_000, takeover: 60_000 };

/** Starts a run or a fleet, or attaches to the open one of the same request. */
export async function start(
  backend: Backend,
  type: RunType,
  input: object,
  workflowId?: string,
  memo?: Record<string, unknown>,
): Promise<Started> {
  const run = type === 'upgradeFleet' ? undefined : (input as RunOptions);
  return backend.startOrAttach(type, {
    workflowId: workflowId ?? workflowIdOf(type, input as RunOptions),
    taskQueue: backend.queueOf(run?.cluster),
    args: [input],
    memo,
    staticSummary: run && summaryOf(type, run),
  });
}

/**
 * Starts a run, and follows it until it stops. The embedded server is started only if there is something to change.
 * `exportTo` is a folder for the files of a dry run in embedded mode.
 */
export async function carryOut(
  backend: Backend,
  operation: Operation,
  input: RunOptions,
  exportTo?: string,
): Promise<Stop & Partial<WorkflowRef>> {
  const { target, observer } = backend;
  if (target.mode === 'embedded' && input.planOnly)
    return { result: await (await import('./plan.js')).dryRun(target, observer, operation, input, exportTo) };
  if (target.mode === 'embedded' && !backend.role) {
    const ahead = await (await import('./plan.js')).planAhead(target, observer, operation, input);
    if ('result' in ahead) return ahead;
    await backend.embed({ onLaunch: ahead.goOn });
  }
  for (;;) {
    const workflowId = await makeWay(backend, operation.type, input);
    const { attached, ...ref } = await start(backend, operation.type, input, workflowId);
    if (attached) {
      observer.note(`The same request is already open, as workflow ${workflowId}; following it as it was started.`);
      // Another machine may have taken the run over since this workflow last read its lock.
      await backend.call((client) => client.workflow.getHandle(workflowId).signal(Message.recheck)).catch(() => {});
    }
    const stop = await follow(backend, ref);
    const isStale = attached && backend.role === 'owner' && 'result' in stop && stop.result.outcome === 'superseded';
    if (!isStale) return { ...stop, ...ref };
    observer.note(`Run ${stop.result.run} was taken over elsewhere; starting afresh.`);
  }
}

/** Deals with the embedded server's other runs, and returns the id of this request's workflow. */
async function makeWay(backend: Backend, type: RunType, input: RunOptions): Promise<string> {
  const { role, observer } = backend;
  const id = workflowIdOf(type, input);
  if (role === 'client') return id;
  if (role === 'guest')
    observer.note("Another pawl command runs this cluster's worker, so its configuration and variables apply.");
  // One database serves one cluster, under whatever context name each command knew it.
  const request = id.slice(`pawl/${input.cluster}`.length);
  const own = (await backend.call(openRunWorkflows)).find(({ workflowId }) => workflowId.endsWith(request));
  // One that never got past planning starts afresh, with this command's options.
  const isKept = (each: RunWorkflow) => each.workflowId === own?.workflowId && !isUnbegun(each);
  // The request would be refused while interrupted runs hold the lock.
  for (const other of await dropUnwanted(backend, isKept, input.supersede)) {
    const when = kindOf(type)?.perWorkloadCluster && other.type === type ? 'alongside' : 'first';
    observer.note(`Run ${other.memo?.run} (${other.type}), of another request, was interrupted and resumes ${when}.`);
    if (when === 'first') await finish(backend, other);
  }
  return own?.workflowId ?? id;
}

/** For a caller who will not stay to see whether a worker comes. */
export async function assertServed(backend: Backend, cluster: string | undefined): Promise<void> {
  const queue = backend.queueOf(cluster);
  // A worker that has only just started has not polled yet.
  if (!(await backend.hasPollers(queue)) && !(await sleep(FIRST_POLL_MS).then(() => backend.hasPollers(queue))))
    throw new Refusal(noWorker(queue));
}

/** Waits until a new workflow has its run's id or, with `adopted`, until it has taken that run over. */
export async function runIdOf(backend: Backend, ref: WorkflowRef, adopted?: string): Promise<string> {
  const { workflowId } = ref;
  const deadline = performance.now() + (adopted ? BEGIN_MS.takeover : BEGIN_MS.run);
  const watched = await watch<RunResult, { run: string; cluster: string }>(backend, ref, async ({ memo }) => {
    if (memo && memo.run === (adopted ?? memo.run)) return memo;
    if (performance.now() < deadline) return undefined;
    const message = say`The workflow ${{ workflow: workflowId }} has started, and is still waiting for a worker or the cluster.`;
    throw refusal('no-worker/not-begun', message, 'Look under Runs later.');
  });
  const { run, cluster } = 'early' in watched ? watched.early : watched.result;
  if (adopted && run !== adopted && 'result' in watched)
    throw refusal('run/not-taken-over', watched.result.message, 'Look at the run again.');
  backend.lastSeen.set(run, { workflowId, cluster });
  return run;
}

function summaryOf(type: RunType, input: RunOptions): string {
  const text = `${type} on ${input.cluster}: ${JSON.stringify(requestOf(input)).slice(1, -1).replaceAll('"', '')}`;
  return Buffer.from(text.replace(/: $/, '')).subarray(0, LONGEST_SUMMARY).toString();
}
