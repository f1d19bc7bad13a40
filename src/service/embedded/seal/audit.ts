import type { Payload } from '@temporalio/common';
import { Message } from '../../../api/run.js';
import { isListFor, Origin, tagOf } from '../../../workflows/origin-tags.js';
import type { WorkflowRef } from '../../temporal/runs.js';
import type { SealingCodec } from './codec.js';
import type { HistoryEvent } from './history.js';
import type { Journal } from './journal.js';

const NON_DETERMINISTIC = 24;

/** These bring nothing into a workflow. If a stranger's worker made them, they are either right or fail the replay. */
const HARMLESS = [
  'workflowTaskScheduled',
  'workflowTaskStarted',
  'workflowTaskCompleted',
  'workflowTaskTimedOut',
  'timerStarted',
  'timerFired',
  'timerCanceled',
  'markerRecorded',
  'upsertWorkflowSearchAttributes',
  'activityTaskStarted',
  'activityTaskCancelRequested',
  // The server takes it only after the workflow's own request, and the workflow has not waited for it.
  'activityTaskCanceled',
  'workflowExecutionUpdateCompleted',
  'signalExternalWorkflowExecutionInitiated',
  'signalExternalWorkflowExecutionFailed',
  'externalWorkflowExecutionSignaled',
  'workflowExecutionTerminated',
  'workflowExecutionTimedOut',
];

export type ScheduledActivity = NonNullable<HistoryEvent['activityTaskScheduledEventAttributes']>;

/** What sets those who can read a state folder apart from the other users of its server. */
export interface Seal {
  codec: SealingCodec;
  journal: Journal;
  /** How many of each execution's events an earlier release wrote. */
  earlierEvents: Record<string, number>;
}

/** Goes through one execution's history, and finds the first event that no holder of the key brought about. */
export class Audit {
  lastId = 0;
  /** Says what that event was. */
  fault: string | undefined;
  successor: string | undefined;
  /** By the id of their event. */
  readonly activities = new Map<number, ScheduledActivity>();
  private readonly attempts = new Map<number, number>();
  private readonly usedPlaces = new Set<string>();
  private firstRunId = '';

  constructor(
    private readonly execution: WorkflowRef,
    private readonly seal: Seal,
    /** The execution that this one's predecessor has truly continued as. */
    private readonly successorOf: (runId: string) => Promise<string | undefined>,
  ) {}

  async read(events: HistoryEvent[]): Promise<void> {
    const earlier = this.seal.earlierEvents[this.execution.runId] ?? 0;
    for (const event of events) {
      if (this.fault) return;
      const id = Number(event.eventId);
      if (id > earlier && !(await this.isOurs(event))) this.fault = `event ${id}, ${kindOf(event)}`;
      else this.remember(id, event);
      this.lastId = id;
    }
  }

  private remember(id: number, event: HistoryEvent): void {
    const { activityTaskScheduledEventAttributes: scheduled, activityTaskStartedEventAttributes: started } = event;
    if (scheduled) this.activities.set(id, { ...scheduled, input: undefined });
    if (started) this.attempts.set(id, started.attempt ?? 0);
    this.firstRunId ||= event.workflowExecutionStartedEventAttributes?.firstExecutionRunId ?? '';
    this.successor ??= event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
  }

  private async isOurs(event: HistoryEvent): Promise<boolean> {
    const { runId } = this.execution;
    const { journal } = this.seal;

    const start = event.workflowExecutionStartedEventAttributes;
    if (start?.continuedExecutionRunId) return this.continues(start.continuedExecutionRunId);
    if (start) return this.hasPass(Origin.start(start.workflowType?.name ?? ''), start.input?.payloads);
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest;
    if (update) {
      const place = Origin.update(this.firstRunId, update.input?.name ?? '', update.meta?.updateId ?? '');
      return this.isFirst(place) && this.hasPass(place, update.input?.args?.payloads);
    }
    // It only makes a run read its lock.
    if (event.workflowExecutionSignaledEventAttributes?.signalName === Message.recheck) return true;

    const call = event.activityTaskScheduledEventAttributes;
    if (call) {
      const place = Origin.activity(runId, call.activityId ?? '', call.activityType?.name ?? '');
      return this.isFirst(place) && this.holds(place, call.input?.payloads);
    }
    const { activityTaskCompletedEventAttributes: answer, activityTaskFailedEventAttributes: failed } = event;
    const ended = answer ?? failed ?? event.activityTaskTimedOutEventAttributes;
    if (ended) {
      const id = this.activities.get(Number(ended.scheduledEventId))?.activityId ?? '';
      const attempt = this.attempts.get(Number(ended.startedEventId));
      if (attempt === undefined) return !answer && !failed;
      if (answer) return this.holds(Origin.answer(runId, id, attempt), answer.result?.payloads);
      if (failed) return this.holds(Origin.failure(runId, id, attempt), [failed.failure?.encodedAttributes]);
      // Time-outs block a step, which may roll the run back, so one that a stranger sat out must not count.
      return journal.has(runId, attemptFact(id, attempt));
    }

    const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields;
    if (memo) return Object.values(memo).every((each) => this.holds(Origin.memo(runId), [each]));
    const completion = event.workflowExecutionCompletedEventAttributes;
    if (completion) return this.holds(Origin.end(runId, 'completed'), completion.result?.payloads);
    const failure = event.workflowExecutionFailedEventAttributes?.failure;
    if (failure) return this.holds(Origin.end(runId, 'failed'), [failure.encodedAttributes]);
    const sequel = event.workflowExecutionContinuedAsNewEventAttributes;
    if (sequel) return this.holds(Origin.end(runId, 'continued'), sequel.input?.payloads);
    const task = event.workflowTaskFailedEventAttributes;
    return task ? task.cause !== NON_DETERMINISTIC : HARMLESS.includes(kindOf(event));
  }

  /** Noted, since the server forgets the predecessor after a day. */
  private async continues(predecessor: string): Promise<boolean> {
    const { runId } = this.execution;
    const { journal } = this.seal;
    if (await journal.has(runId, 'continues')) return true;
    if ((await this.successorOf(predecessor)) !== runId) return false;
    await journal.note(runId, 'continues');
    return true;
  }

  private isFirst(place: string): boolean {
    return !this.usedPlaces.has(place) && Boolean(this.usedPlaces.add(place));
  }

  private opened(payloads: (Payload | null | undefined)[] | null | undefined): Payload[] {
    return (payloads ?? []).map((each) => this.seal.codec.open(each ?? {}, this.execution.workflowId));
  }

  private holds(place: string, payloads: (Payload | null | undefined)[] | null | undefined): boolean {
    return isListFor(place, this.opened(payloads));
  }

  private async hasPass(place: string, payloads: Payload[] | null | undefined): Promise<boolean> {
    const opened = this.opened(payloads);
    const [pass, ...others] = new Set(opened.map((each) => tagOf(each)?.pass));
    if (!pass || others.length > 0 || !isListFor(place, opened)) return false;
    return this.seal.journal.spend(pass, this.execution.runId);
  }
}

export function attemptFact(activityId: string, attempt: number): string {
  return `ran ${activityId} ${attempt}`;
}

function kindOf(event: HistoryEvent): string {
  const field = Object.keys(event).find((name) => name.endsWith('EventAttributes'));
  return field?.replace(/EventAttributes$/, '') ?? 'unknown';
}
