import { Context } from '@temporalio/activity';
import { ScheduleNotFoundError } from '@temporalio/client';
import type { Approval } from '../api/approval.js';
import { SCHEDULED_BY } from '../api/run.js';
import { dig } from '../lib/json.js';
import { isFresh } from '../run/statement.js';

/**
 * Whether this activity's workflow is from the schedule for which the request was signed, and that is still there.
 * Another schedule, to which someone has copied the input, was not created at the time of the signature.
 */
export async function isFromItsSchedule(signed: Approval): Promise<boolean> {
  const { client, info } = Context.current();
  if (!info.workflowExecution) return false;
  const { workflowId, runId } = info.workflowExecution;
  const id = (await client.workflow.getHandle(workflowId, runId).describe()).typedSearchAttributes.get(SCHEDULED_BY);
  if (!id) return false;
  try {
    const { action, info: schedule } = await client.schedule.getHandle(id).describe();
    const holdsIt = dig(action.args?.[0], 'signed', 'request') === signed.statement;
    return holdsIt && isFresh(signed, schedule.createdAt.toISOString());
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return false;
    throw error;
  }
}
