import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import type { RunMemo } from '../../api/run.js';
import { KINDS } from '../../upgrades/index.js';

const RUN_TYPES = [...KINDS.flatMap(({ runTypes }) => runTypes), 'upgradeFleet'];
const OF_A_RUN_TYPE = `WorkflowType IN (${RUN_TYPES.map((type) => `'${type}'`).join(', ')})`;

/** How far back anyone looks for a run that has ended. */
export const MOST_CLOSED_SEARCHED = 2000;

export interface WorkflowRef {
  workflowId: string;
  /** Any execution of the chain that continue-as-new makes. */
  runId: string;
}

/** A run's workflow as Temporal lists it, which needs no worker. `memo` is absent until a worker has seen it. */
export interface RunWorkflow extends WorkflowRef {
  type: string;
  open: boolean;
  taskQueue: string;
  memo: RunMemo | undefined;
  /** The workflow that started it. */
  parentId?: string;
  startedAt: string;
  closedAt?: string;
}

/** Newest first. The list lags a little behind the workflows. */
export async function* listRunWorkflows(client: Client, which: 'open' | 'closed'): AsyncIterable<RunWorkflow> {
  const state = which === 'open' ? "= 'Running'" : "IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'TimedOut')";
  for await (const info of client.workflow.list({
    query: `${OF_A_RUN_TYPE} AND ExecutionStatus ${state}`,
    pageSize: 200,
  })) {
    yield runWorkflowOf(info);
  }
}

/** The open runs and fleets of one task queue. */
export async function openRuns(client: Client, taskQueue: string): Promise<(RunMemo & { type: string })[]> {
  const runs = [];
  for await (const each of listRunWorkflows(client, 'open')) {
    if (each.memo && each.taskQueue === taskQueue) runs.push({ ...each.memo, type: each.type });
  }
  return runs;
}

/** The newest workflow with this id, as it is now. */
export async function describeRunWorkflow(client: Client, workflowId: string): Promise<RunWorkflow | undefined> {
  try {
    return runWorkflowOf(await client.workflow.getHandle(workflowId).describe());
  } catch (error) {
    if (isNamed(error, 'WorkflowNotFoundError')) return undefined;
    throw error;
  }
}

/** For an execution that the server has removed, as it does some time after a continue-as-new: where its workflow is now. */
export async function latestContinuation(client: Client, gone: WorkflowRef): Promise<WorkflowRef | undefined> {
  try {
    const { workflowId, runId, raw } = await client.workflow.getHandle(gone.workflowId).describe();
    const isAnother = raw.workflowExecutionInfo?.firstRunId === runId;
    return isAnother || runId === gone.runId ? undefined : { workflowId, runId };
  } catch (error) {
    if (isNamed(error, 'WorkflowNotFoundError')) return undefined;
    throw error;
  }
}

/** Every open run, as it is now. It asks about each, so it suits the embedded server's few. */
export async function openRunWorkflows(client: Client): Promise<RunWorkflow[]> {
  const open: RunWorkflow[] = [];
  for await (const { workflowId } of listRunWorkflows(client, 'open')) {
    const current = await describeRunWorkflow(client, workflowId);
    if (current?.open) open.push(current);
  }
  return open;
}

/** By name, since loading the SDK for its classes would hold up the start of the embedded server. */
export function isNamed(error: unknown, name: string): error is Error {
  return error instanceof Error && error.name === name;
}

function runWorkflowOf(info: Omit<WorkflowExecutionInfo, 'raw'>): RunWorkflow {
  return {
    workflowId: info.workflowId,
    runId: info.runId,
    type: info.type,
    open: info.status.name === 'RUNNING',
    taskQueue: info.taskQueue,
    memo: info.memo?.pawl as RunMemo | undefined,
    parentId: info.parentExecution?.workflowId ?? undefined,
    startedAt: info.startTime.toISOString(),
    closedAt: info.closeTime?.toISOString(),
  };
}
