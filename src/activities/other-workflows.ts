/** What activities ask Temporal itself: about a fleet's runs, about other fleets, and about schedules. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { ScheduleNotFoundError, WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import type { Approval } from '../api/approval.js';
import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { advice, command, control } from '../api/remedies.js';
import { Message, type RunMemo, type RunStatus, SCHEDULED_BY } from '../api/run.js';
import { childStatusOf, childStatusOfFailure, childStatusOfOpen, isAnswered } from '../fleet/child-status.js';
import type { UpgradeFleetInput } from '../fleet/input.js';
import { type ChildStatus, type FleetStatus, fleetLabel, type WatchRequest } from '../fleet/state.js';
import { dig } from '../lib/json.js';
import { type Standing, standingOn, standsOn } from '../run/statement.js';

const QUERY_MS = 10_000;
const OPEN_FLEETS = "WorkflowType = 'upgradeFleet' AND ExecutionStatus = 'Running'";

export async function watchRun(known: WatchRequest): Promise<ChildStatus> {
  const news = await changedStatusOf(known);
  if (news) return news;
  throw ApplicationFailure.create({ type: 'NoNews', message: `Still ${known.state}.`, category: 'BENIGN' });
}

/** The state of a cluster's run, if that differs from what the fleet knows. It asks a worker only on a change. */
async function changedStatusOf(known: WatchRequest): Promise<ChildStatus | undefined> {
  const { client } = Context.current();
  const handle = client.workflow.getHandle(known.workflowId);
  const description = await handle.describe().catch((error: unknown) => {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  });
  const memo = description?.memo?.pawl as RunMemo | undefined;
  const open = description?.status.name === 'RUNNING';
  const isAbandoned = known.run !== undefined && !open && (memo?.run !== known.run || !memo.outcome);
  if (!description || isAbandoned) {
    const remedy = `Unless another server is running it: pawl resume ${known.run ?? 'RUN'}`;
    return {
      state: 'failed',
      run: known.run,
      code: 'run/no-workflow',
      reason: `Its run has no workflow on this Temporal server. ${remedy}`,
    };
  }
  if (!open) {
    return handle.result().then(childStatusOf, (error: unknown) => {
      if (error instanceof WorkflowFailedError) return { run: memo?.run, ...childStatusOfFailure(error) };
      throw error;
    });
  }
  if (!memo || childStatusOfOpen(memo).state === known.state) return undefined;

  const view = await client
    .withDeadline(Date.now() + QUERY_MS, () => handle.query<RunStatus>(Message.status))
    .catch(() => undefined);
  const status = childStatusOfOpen(view ?? memo);
  return status.state === known.state || isAnswered(status, known.resumedFrom) ? undefined : status;
}

/** A second fleet of a name would go past whatever has halted the first. Of two that start together, the earlier stays. */
export async function assertNoOpenFleetOfName({ name, planOnly }: UpgradeFleetInput, startedAt: string): Promise<void> {
  if (name === undefined || planOnly) return;
  const { client, info } = Context.current();
  const own = info.workflowExecution?.workflowId ?? '';
  for await (const { workflowId, taskQueue, memo: listed } of client.workflow.list({ query: OPEN_FLEETS })) {
    const hasSameName = (listed?.pawl as RunMemo | undefined)?.cluster === fleetLabel(name);
    if (!hasSameName || taskQueue !== info.taskQueue || workflowId === own) continue;
    // The list lags.
    const handle = client.workflow.getHandle(workflowId);
    const { status, memo } = await handle.describe();
    const other = memo?.pawl as RunMemo | undefined;
    if (status.name !== 'RUNNING' || !other || other.outcome) continue;
    if (other.phase === 'planning') {
      const planning = await handle.query<FleetStatus>(Message.status);
      if (planning.planOnly || planning.startedAt > startedAt) continue;
    }
    const { run } = other;
    throw refusal(
      'fleet/already-open',
      say`The fleet "${{ name }}" is open as run ${{ run }}, which keeps the input that it was started with.`,
      advice`See it with \`${command`pawl fleet status ${run}`}\`. To use this input instead, end it with \`${control('abort', run)}\` and start again: what is done is skipped.`,
    );
  }
}

/**
 * Whether this activity's workflow is from the schedule for which the request was signed, and that is still there.
 * Another schedule, to which someone has copied the input, was not created at the time of the signature, nor is it named.
 */
export async function isFromItsSchedule(signed: Approval, standing: Standing): Promise<boolean> {
  const { client, info } = Context.current();
  if (!info.workflowExecution) return false;
  const { workflowId, runId } = info.workflowExecution;
  const id = (await client.workflow.getHandle(workflowId, runId).describe()).typedSearchAttributes.get(SCHEDULED_BY);
  if (!id) return false;
  try {
    const { action, info: schedule } = await client.schedule.getHandle(id).describe();
    const holdsIt = dig(action.args?.[0], 'signed', 'request') === signed.statement;
    const createdAt = schedule.createdAt.toISOString();
    return holdsIt && standsOn(signed, standing, { createdAt, standing: standingOn(id, createdAt) });
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return false;
    throw error;
  }
}
