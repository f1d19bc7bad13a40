import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { shellWord } from '../../api/remedies.js';
import type { WorkflowRef } from '../temporal/runs.js';
import { findSchedule, type ScheduleView, viewOf } from './schedules.js';

const LOOKS = { count: 75, everyMs: 200 };

/** Has the schedule start its run now, also while it is paused. As at its own times, it starts none beside an open one. */
export async function triggerSchedule(client: Client, name: string): Promise<[WorkflowRef, ScheduleView]> {
  const { info: before } = await findSchedule(client, name);
  await client.schedule.getHandle(name).trigger('SKIP');
  // Temporal answers before it has acted.
  for (let look = 0; look < LOOKS.count; look++, await sleep(LOOKS.everyMs)) {
    const now = await findSchedule(client, name);
    const { numActionsTaken, numActionsSkippedOverlap, recentActions, runningActions } = now.info;
    const latest = recentActions.at(-1)?.action.workflow;
    if (latest && numActionsTaken > before.numActionsTaken)
      return [{ workflowId: latest.workflowId, runId: latest.firstExecutionRunId }, viewOf(now)];
    if (numActionsSkippedOverlap === before.numActionsSkippedOverlap) continue;
    const workflow = (runningActions[0]?.workflow ?? latest)?.workflowId ?? '';
    throw refusal(
      'schedule/run-open',
      say`The schedule "${{ name }}" has started no run, since its last one is still open, as workflow ${{ workflow }}.`,
      `Let that end, or abort it. See where it is: pawl status ${shellWord(workflow)}`,
    );
  }
  throw refusal(
    'schedule/trigger-pending',
    say`Temporal has accepted the trigger of the schedule "${{ name }}", and has started no run yet.`,
    `Look later: pawl schedule describe ${name}`,
  );
}
