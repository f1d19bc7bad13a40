import type { Client, ScheduleDescription } from '@temporalio/client';
import { durationMs, formatDuration } from '../../api/duration.js';
import { type Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { concurrently } from '../../kube/concurrently.js';
import { dig } from '../../kube/objects.js';
import { ONE_SHOTS } from '../../upgrades/loaded.js';
import { isNamed, unlessNotFound } from '../temporal/runs.js';
import { DEFAULT_CATCH_UP, SCHEDULED_TYPES, type ScheduleRequest, whenOf } from './request.js';

const LONGEST_SAFE_CATCH_UP_MS = 6 * 3_600_000;
/** `temporal schedule create` can schedule these too. */
const ONE_SHOT_TYPES = ONE_SHOTS.map(([, { type }]) => type);
const INVALID_ARGUMENT = 3;
type RunState = 'running' | 'succeeded' | 'failed' | 'unknown';
/** By Temporal's numbers for a workflow's status. It has 0 for a run that was removed before the schedule saw its end. */
const RUN_STATES: Record<number, RunState> = { 0: 'unknown', 1: 'running', 2: 'succeeded', 6: 'running' };

export type ScheduleView = ReturnType<typeof viewOf>;

export async function createSchedule(client: Client, request: ScheduleRequest, taskQueue: string) {
  const { name, type, input, cron = [], every, timeZone, catchUp = DEFAULT_CATCH_UP, paused } = request;
  const when = whenOf(request);
  const handle = await client.schedule
    .create({
      scheduleId: name,
      spec: { cronExpressions: cron, intervals: every ? [{ every: durationMs(every) }] : [], timezone: timeZone },
      action: {
        type: 'startWorkflow',
        workflowType: type,
        taskQueue,
        args: [input],
        workflowId: `pawl/schedule/${name}`,
      },
      policies: { overlap: 'SKIP', catchupWindow: durationMs(catchUp) },
      state: { paused },
      memo: { when },
    })
    .catch((error: unknown) => {
      throw refusalOfCreation(name, error) ?? error;
    });
  const view = viewOf(await handle.describe());
  if (view.next.length > 0) return view;
  await handle.delete();
  throw neverDue(when, 'Correct it. Nothing was created.');
}

export function neverDue(when: string, remedy: string): Refusal {
  return refusal('schedule/never-due', say`The time "${{ when }}" never comes.`, remedy);
}

export async function describeSchedule(client: Client, name: string): Promise<ScheduleView> {
  return withCurrentStates(client, viewOf(await findSchedule(client, name)));
}

/** Every schedule that starts one of pawl's workflows, whoever created it. */
export async function listSchedules(client: Client): Promise<ScheduleView[]> {
  const names: string[] = [];
  let nextPageToken: Uint8Array | undefined;
  // The SDK's own list would decode all of other teams' schedules, and fail on any that it cannot.
  do {
    const page = await client.workflowService.listSchedules({ namespace: client.options.namespace, nextPageToken });
    for (const { scheduleId, info } of page.schedules) {
      // The list learns a new schedule's workflow type a moment late.
      if (scheduleId && (!info?.workflowType?.name || isPawls(info.workflowType.name))) names.push(scheduleId);
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
  const found = await concurrently(names.sort(), (name) => describe(client, name), 8);
  const views = found.flatMap((each) => (each && isPawls(each.action.workflowType) ? [viewOf(each)] : []));
  return concurrently(views, (view) => withCurrentStates(client, view), 8);
}

/** A schedule may go on listing a run as running after that has ended, and before Temporal 1.27 it keeps no outcomes. */
async function withCurrentStates(client: Client, view: ScheduleView): Promise<ScheduleView> {
  const recent = view.recent.map(async (run) => {
    if (run.state === 'succeeded' || run.state === 'failed') return run;
    const state = await client.workflow
      .getHandle(run.workflowId)
      .describe()
      .then(({ status }): RunState => RUN_STATES[status.code] ?? 'failed')
      .catch((error: unknown) => (isNamed(error, 'WorkflowNotFoundError') ? 'unknown' : run.state));
    return { ...run, state };
  });
  return { ...view, recent: await Promise.all(recent) };
}

/** None of these touches a run that has started. */
export async function changeSchedule(
  client: Client,
  name: string,
  change: 'pause' | 'resume' | 'delete',
  note: string,
) {
  const found = await findSchedule(client, name);
  const handle = client.schedule.getHandle(name);
  if (change === 'delete') await handle.delete();
  else await (change === 'pause' ? handle.pause(note) : handle.unpause(note));
  return viewOf(change === 'delete' ? found : await handle.describe());
}

export async function findSchedule(client: Client, name: string): Promise<ScheduleDescription> {
  const found = await describe(client, name);
  if (!found)
    throw refusal(
      'schedule/not-found',
      say`There is no schedule "${{ name }}".`,
      '`pawl schedule list` shows the names.',
    );
  if (!isPawls(found.action.workflowType)) {
    const message = say`The schedule "${{ name }}" starts ${{ type: found.action.workflowType }}, which is not one of pawl's workflows.`;
    throw refusal('schedule/foreign', message, 'Use `temporal schedule` for it.');
  }
  return found;
}

/** It changes with each update, pause and resume. */
export function revisionOf({ raw }: ScheduleDescription): string {
  return Buffer.from(raw.conflictToken ?? []).toString('hex');
}

function describe(client: Client, name: string): Promise<ScheduleDescription | undefined> {
  return client.schedule.getHandle(name).describe().catch(unlessNotFound);
}

export function viewOf(description: ScheduleDescription) {
  const { scheduleId, action, spec, state, policies, info, memo, raw } = description;
  const when = action.memo?.pawlWhen ?? memo?.when;
  const input = action.args?.[0];
  const statuses = raw.info?.recentActions?.map((each) => each.startWorkflowStatus ?? 0) ?? [];
  const recent = info.recentActions.map((each, index) => ({
    at: each.takenAt.toISOString(),
    workflowId: each.action.workflow.workflowId,
    state: RUN_STATES[statuses[index] ?? 0] ?? ('failed' as const),
  }));
  return {
    name: scheduleId,
    type: action.workflowType,
    /** The management cluster or, for a fleet, its name. */
    target: String(dig(input, 'cluster') ?? dig(input, 'name') ?? 'fleet'),
    input,
    taskQueue: action.taskQueue,
    /** As it was typed. Temporal keeps only a compiled form, so a schedule that pawl did not create has none. */
    when: typeof when === 'string' ? when : undefined,
    catchUp: formatDuration(policies.catchupWindow),
    timeZone: spec.timezone || 'UTC',
    paused: state.paused,
    note: state.note,
    createdAt: info.createdAt.toISOString(),
    revision: revisionOf(description),
    /** How often it was due and started no run. */
    passedOver: { runOpen: info.numActionsSkippedOverlap, tooLate: info.numActionsMissedCatchupWindow },
    next: info.nextActionTimes.slice(0, 3).map((time) => time.toISOString()),
    /** The last ten runs, newest first. */
    recent: recent.reverse(),
    warnings: warningsOf(description),
  };
}

/** Settings that pawl would not have chosen. */
function warningsOf({ policies, action }: ScheduleDescription): string[] {
  const input = action.args?.[0];
  return [
    policies.catchupWindow > LONGEST_SAFE_CATCH_UP_MS &&
      `Its catch-up window is ${formatDuration(policies.catchupWindow)}, so a missed run may start at any time.`,
    policies.overlap !== 'SKIP' && `Its overlap policy is ${policies.overlap}, not SKIP.`,
    (action.workflowExecutionTimeout || action.workflowRunTimeout) && 'Its time-out would end a run in mid-step.',
    (dig(input, 'adopt') || dig(input, 'supersede')) && 'Its input takes over a run, which can work only once.',
  ].filter((warning) => typeof warning === 'string');
}

function refusalOfCreation(name: string, error: unknown): Refusal | undefined {
  if (isNamed(error, 'ScheduleAlreadyRunning')) {
    return refusal(
      'schedule/exists',
      say`The schedule "${{ name }}" already exists.`,
      'Choose another name, or change it with `pawl schedule update`.',
    );
  }
  return refusalOfSpec(error);
}

export function refusalOfSpec(error: unknown): Refusal | undefined {
  const rejection = [error, dig(error, 'cause')].find((each) => dig(each, 'code') === INVALID_ARGUMENT);
  const reason = error instanceof TypeError ? error.message : dig(rejection, 'details');
  if (!reason) return undefined;
  const remedy = 'A cron expression has five fields, such as "0 22 * * mon-thu".';
  const message = say`Temporal does not accept the schedule: ${{ reason: String(reason).replace(/\.$/, '') }}.`;
  return refusal('schedule/rejected', message, remedy);
}

function isPawls(type: string): boolean {
  return [...SCHEDULED_TYPES, ...ONE_SHOT_TYPES].includes(type);
}
