import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { runId } from '../../api/options.js';
import type { RunMemo } from '../../api/run.js';
import { KINDS } from '../../upgrades/index.js';

const RUN_TYPES = [...KINDS.flatMap(({ runTypes }) => runTypes), 'upgradeFleet'];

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
export async function* listRunWorkflows(client: Client, which: 'open' | 'closed', type?: string) {
  const state = which === 'open' ? "= 'Running'" : "IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'TimedOut')";
  const types = (type ? [type] : RUN_TYPES).map((each) => `'${each}'`).join(', ');
  const query = `WorkflowType IN (${types}) AND ExecutionStatus ${state}`;
  for await (const info of client.workflow.list({ query, pageSize: 200 })) yield runWorkflowOf(info);
}

/** The workflows that name this run in their search attribute. None where the namespace lacks that, which is optional. */
export async function workflowsMarked(client: Client, run: string): Promise<RunWorkflow[]> {
  if (!runId.safeParse(run).success) return [];
  const found: RunWorkflow[] = [];
  try {
    const query = `PawlRun = '${run}' AND ExecutionStatus != 'ContinuedAsNew'`;
    for await (const info of client.workflow.list({ query })) found.push(runWorkflowOf(info));
  } catch (error) {
    if (isTransient(error)) throw error;
  }
  return found.sort((a, b) => Number(b.open) - Number(a.open) || b.startedAt.localeCompare(a.startedAt));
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
  return client.workflow.getHandle(workflowId).describe().then(runWorkflowOf, unlessNotFound);
}

/** For an execution that the server has removed, as it does some time after a continue-as-new: where its workflow is now. */
export async function latestContinuation(client: Client, gone: WorkflowRef): Promise<WorkflowRef | undefined> {
  const latest = await client.workflow.getHandle(gone.workflowId).describe().catch(unlessNotFound);
  if (!latest || [gone.runId, latest.raw.workflowExecutionInfo?.firstRunId].includes(latest.runId)) return undefined;
  return { workflowId: latest.workflowId, runId: latest.runId };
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

/** For `catch`: a workflow or a schedule that Temporal does not know gives undefined. */
export function unlessNotFound(error: unknown): undefined {
  // The SDK names some errors, and leaves gRPC's NOT_FOUND on others.
  const isGone = isNamed(error, 'WorkflowNotFoundError') || isNamed(error, 'ScheduleNotFoundError');
  if (isGone || (error as { code?: unknown } | undefined)?.code === 5) return undefined;
  throw error;
}

/** gRPC's CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, FAILED_PRECONDITION, INTERNAL and UNAVAILABLE. */
export function isTransient(error: unknown): boolean {
  const code = error instanceof Error && (error.cause as { code?: unknown } | undefined)?.code;
  return [1, 4, 8, 9, 13, 14].includes(Number(code));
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
