import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { latestContinuation, unlessNotFound, type WorkflowRef } from '../../temporal/runs.js';
import { Audit, type ScheduledActivity, type Seal } from './audit.js';
import { eventsAfter, executionsOf, msOf } from './history.js';

const MOST_TASK_ATTEMPTS = 5;
/** Above the longest wait that an activity asks for. */
const LONGEST_BACKOFF_MS = 120_000;

/**
 * The server obeys everyone, so its histories are checked before they count. A workflow that a stranger has had a
 * hand in is terminated. The stranger could have done that too, and a run is then taken over from the cluster.
 */
export class Guard {
  private readonly audits = new LRUCache<string, { audit: Audit; turn: Promise<unknown> }>({ max: 256 });

  constructor(
    private readonly client: Client,
    private readonly seal: Seal,
  ) {}

  /** Why the workflow, through all its continuations, is not to be believed. */
  async objectionTo({ workflowId, runId }: WorkflowRef): Promise<string | undefined> {
    const audit = await this.audit({ workflowId, runId }).catch(unlessNotFound);
    if (!audit) {
      // A continuation passes only if all that came before it has passed.
      const latest = await latestContinuation(this.client, { workflowId, runId });
      return latest ? this.objectionTo(latest) : 'Its history is gone, so it cannot be checked';
    }
    const { fault, successor } = audit;
    if (fault) return reasonFor(fault);
    return successor && this.objectionTo({ workflowId, runId: successor });
  }

  /** Throws unless the execution's history, up to now, is all pawl's. */
  async admit(execution: WorkflowRef): Promise<void> {
    const { fault } = await this.audit(execution);
    if (!fault) return;
    await this.terminate(execution, fault);
    throw new Error(reasonFor(fault));
  }

  /** Terminates what strangers have started, changed or stalled. Returns the executions that stay open. */
  async sweep(note: (text: string) => void): Promise<WorkflowRef[]> {
    const kept: WorkflowRef[] = [];
    for (const execution of await executionsOf(this.client, "ExecutionStatus = 'Running'")) {
      const fault = await this.faultOf(execution).catch(unlessNotFound);
      if (!fault) kept.push(execution);
      else if (await this.terminate(execution, fault))
        note(`Terminated a workflow on the embedded server. ${reasonFor(fault)}.`);
    }
    return kept;
  }

  /** Temporal lets anyone pause or change a pending activity, and that leaves no event. */
  private async faultOf(execution: WorkflowRef): Promise<string | undefined> {
    const { workflowService, options } = this.client;
    const now = await workflowService.describeWorkflowExecution({ namespace: options.namespace, execution });
    const { fault, activities } = await this.audit(execution);
    if (fault) return fault;
    if ((now.pendingWorkflowTask?.attempt ?? 0) > MOST_TASK_ATTEMPTS) return 'a task that keeps failing';
    const stalled = now.pendingActivities.some(({ activityId, activityOptions, paused, nextAttemptScheduleTime }) => {
      const scheduled = [...activities.values()].find((each) => each.activityId === activityId);
      const changed = scheduled && activityOptions && !isDeepStrictEqual(termsOf(scheduled), termsOf(activityOptions));
      return paused || changed || msOf(nextAttemptScheduleTime) > Date.now() + LONGEST_BACKOFF_MS;
    });
    return stalled ? 'an activity that was paused, delayed or changed' : undefined;
  }

  private audit(execution: WorkflowRef): Promise<Audit> {
    const { workflowId, runId } = execution;
    const successorOf = async (predecessor: string) =>
      (await this.audit({ workflowId, runId: predecessor }).catch(unlessNotFound))?.successor;
    const entry = this.audits.get(`${runId} ${workflowId}`) ?? {
      audit: new Audit(execution, this.seal, successorOf),
      turn: Promise.resolve(),
    };
    this.audits.set(`${runId} ${workflowId}`, entry);
    const { audit } = entry;
    const reading = entry.turn.then(async () => audit.read(await eventsAfter(this.client, execution, audit.lastId)));
    entry.turn = reading.catch(() => {});
    return reading.then(() => audit);
  }

  /** Undefined where it had ended already. */
  private terminate({ workflowId, runId }: WorkflowRef, fault: string) {
    return this.client.workflow.getHandle(workflowId, runId).terminate(reasonFor(fault)).catch(unlessNotFound);
  }
}

function reasonFor(fault: string): string {
  return `It holds something that did not come from pawl with the key in PAWL_HOME: ${fault}`;
}

function termsOf(
  activity: Pick<ScheduledActivity, 'taskQueue' | 'heartbeatTimeout' | 'startToCloseTimeout' | 'retryPolicy'>,
) {
  const { taskQueue, heartbeatTimeout, startToCloseTimeout, retryPolicy } = activity;
  return [taskQueue?.name, msOf(heartbeatTimeout), msOf(startToCloseTimeout), retryPolicy?.maximumAttempts];
}
