import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ScheduleDescription } from '@temporalio/client';
import { defaultPayloadConverter, msToTs } from '@temporalio/common';
import { durationMs } from '../../api/duration.js';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { dig } from '../../kube/objects.js';
import { type ScheduleRequest, whenOf } from './request.js';
import { findSchedule, neverDue, refusalOfSpec, revisionOf, type ScheduleView, viewOf } from './schedules.js';

type Raw = NonNullable<ScheduleDescription['raw']['schedule']>;

const LOOKS = { count: 50, everyMs: 200 };
/** gRPC's FAILED_PRECONDITION. */
const CONFLICT = 9;

/**
 * Writes what the request has over the schedule as `seen` showed it. The rest goes back as Temporal sent it, since the
 * SDK's own update drops settings that it does not know, and overwrites what someone else has changed meanwhile.
 */
export async function updateSchedule(client: Client, seen: ScheduleView, request: ScheduleRequest, taskQueue?: string) {
  const before = await findSchedule(client, seen.name);
  if (revisionOf(before) !== seen.revision) throw changedMeanwhile(seen.name);
  const old = before.raw.schedule as Raw;
  const when = whenOf(request);
  const id = randomUUID();
  const after = await replace(client, before, rewritten(old, request, id, taskQueue));
  if (dig(after.action.memo, 'pawlUpdate') !== id) throw changedMeanwhile(seen.name);
  const view = viewOf(after);
  if (view.next.length > 0 || !when) return view;
  await replace(client, after, old);
  throw neverDue(when, 'Correct it. The schedule stays as it was.');
}

function rewritten(old: Raw, request: ScheduleRequest, id: string, taskQueue: string | undefined): Raw {
  const { type, input, cron = [], every, timeZone, catchUp } = request;
  const payload = (value: unknown) => defaultPayloadConverter.toPayload(value);
  const when = whenOf(request);
  const start = old.action?.startWorkflow;
  const interval = every ? [{ interval: msToTs(durationMs(every)) }] : [];
  return {
    ...old,
    spec: {
      ...old.spec,
      ...(when && { structuredCalendar: [], calendar: [], cronString: cron, interval }),
      timezoneName: timeZone,
    },
    policies: { ...old.policies, ...(catchUp && { catchupWindow: msToTs(durationMs(catchUp)) }) },
    action: {
      startWorkflow: {
        ...start,
        workflowType: { name: type },
        input: { payloads: [payload(input)] },
        ...(taskQueue && { taskQueue: { name: taskQueue } }),
        // Most servers cannot change a schedule's own memo.
        memo: { fields: { ...start?.memo?.fields, pawlUpdate: payload(id), ...(when && { pawlWhen: payload(when) }) } },
      },
    },
  };
}

/** Gives the schedule's next state. Temporal accepts an update first, and drops it without a word if it conflicts. */
async function replace(client: Client, before: ScheduleDescription, schedule: Raw): Promise<ScheduleDescription> {
  const { namespace, identity } = client.options;
  const { scheduleId, raw } = before;
  const request = { namespace, identity, scheduleId, schedule, conflictToken: raw.conflictToken };
  await client.workflowService.updateSchedule({ ...request, requestId: randomUUID() }).catch((error: unknown) => {
    throw dig(error, 'code') === CONFLICT ? changedMeanwhile(scheduleId) : (refusalOfSpec(error) ?? error);
  });
  for (let look = 0; look < LOOKS.count; look++, await sleep(LOOKS.everyMs)) {
    const now = await findSchedule(client, scheduleId);
    if (revisionOf(now) !== revisionOf(before)) return now;
  }
  throw refusal(
    'schedule/update-pending',
    say`Temporal has accepted the change of the schedule "${{ name: scheduleId }}", and has not made it yet.`,
    `Look later: pawl schedule describe ${scheduleId}`,
  );
}

function changedMeanwhile(name: string) {
  const message = say`Someone else has changed the schedule "${{ name }}" just now.`;
  return refusal(
    'schedule/changed-meanwhile',
    message,
    `See what it is, and try again: pawl schedule describe ${name}`,
  );
}
