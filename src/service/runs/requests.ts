/** What a caller needs who does not stay with a run, and may lose an answer. */
import { randomBytes } from 'node:crypto';
import { refusal } from '../../api/errors.js';
import { type RunOptions, workflowIdOf } from '../../api/options.js';
import type { RunType } from '../../api/run.js';
import type { FleetResult } from '../../fleet/state.js';
import { unlessNotFound } from '../temporal/runs.js';
import type { Backend, Started } from './backend.js';
import { followFleet } from './follow.js';
import type { KnownRun } from './known.js';
import { start } from './start.js';

const ATTEMPT_MEMO = 'pawlAttempt';
/** Ends the plan of a caller who has gone away. */
const LONGEST_PLAN = '1h';

/** As `start`, but a repeated `attempt` is given the run that it started, even once that has ended. */
export async function startOnce(
  backend: Backend,
  type: RunType,
  input: object,
  attempt: string | undefined,
  workflowId = workflowIdOf(type, input as RunOptions),
): Promise<Started> {
  if (!attempt) return start(backend, type, input, workflowId);
  const last = await backend.call((client) => client.workflow.getHandle(workflowId).describe().catch(unlessNotFound));
  if (last?.memo?.[ATTEMPT_MEMO] === attempt) return { workflowId, runId: last.runId, attached: true };
  return start(backend, type, input, workflowId, { [ATTEMPT_MEMO]: attempt });
}

/** Its workflow is its own, since an open plan of the same waves may have other pacing, and so another digest. */
export async function planFleet(backend: Backend, input: object): Promise<FleetResult> {
  const ref = await backend.startOrAttach('upgradeFleet', {
    workflowId: `pawl/fleet/upgradeFleet/plan-${randomBytes(8).toString('hex')}`,
    taskQueue: backend.target.taskQueue,
    args: [{ ...input, planOnly: true, diff: true }],
    workflowExecutionTimeout: LONGEST_PLAN,
  });
  const stop = await followFleet(backend, ref);
  if (!('phase' in stop)) return stop;
  await backend.terminate(ref, 'Nobody waits for this plan any more.');
  throw refusal('run/plan-stopped', 'The plan was stopped before it was whole.', 'Plan again.');
}

/** What a run was asked for. It need not have passed its schema. */
export async function inputOfRun(backend: Backend, { workflow, lock }: KnownRun): Promise<unknown> {
  if (lock || !workflow) return lock?.input;
  const { defaultPayloadConverter } = await import('@temporalio/common');
  const execution = { workflowId: workflow.workflowId, runId: workflow.runId };
  const { history } = await backend.call(({ workflowService, options: { namespace } }) =>
    workflowService.getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 1 }),
  );
  const payload = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  return payload && defaultPayloadConverter.fromPayload(payload);
}
