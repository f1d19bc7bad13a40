/**
 * A few histories of releases 0.1.0 and 0.2.0 do not replay on today's workflows, and Temporal would retry them for
 * ever. A run's lock has all that it takes to finish the run, so a new workflow takes it over from there.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { type DataConverter, defaultPayloadConverter } from '@temporalio/common';
import { Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import { messageOf } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { awaitsOperator, REPLACES_MEMO, type RunMemo } from '../../api/run.js';
import { describeRunWorkflow, isNamed, listRunWorkflows, type RunWorkflow } from './runs.js';
import { workflowCode } from './worker.js';

type History = Awaited<ReturnType<WorkflowHandle['fetchHistory']>>;
type OldWorkflow = RunWorkflow & { memo: RunMemo; history: History };

const CHECK_EVERY_MS = 60_000;
const TERMINATE_EXISTING = 3;
const BEFORE_LOCK = ['planning', 'awaitingApproval', 'waitingForWindow'];
const CANNOT_REPLAY = 'This release of pawl cannot replay the history that an earlier one wrote.';

/** Calls `replace` for each open workflow of an earlier release that does not replay. Returns how many do. */
export async function checkOldWorkflows(
  client: Client,
  taskQueue: string,
  replace: (client: Client, old: OldWorkflow) => Promise<unknown>,
  dataConverter?: DataConverter,
): Promise<number> {
  let replaying = 0;
  for await (const listed of listRunWorkflows(client, 'open')) {
    if (listed.taskQueue !== taskQueue || !listed.memo || listed.memo.format) continue;
    // The list lags, and another worker may have replaced it already.
    const current = await describeRunWorkflow(client, listed.workflowId);
    if (!current?.open || !current.memo || current.memo.format) continue;
    const history = await client.workflow.getHandle(current.workflowId, current.runId).fetchHistory();
    const error = await Worker.runReplayHistory(
      { ...workflowCode(), dataConverter },
      history,
      current.workflowId,
    ).catch((error: unknown) => error);
    if (isNamed(error, 'DeterminismViolationError')) await replace(client, { ...current, memo: current.memo, history });
    else replaying++;
  }
  return replaying;
}

/** For a command, which itself takes over a run that has no workflow; and where there is no lock to go on from. */
export function terminate(client: Client, { workflowId, runId }: OldWorkflow): Promise<unknown> {
  return client.workflow.getHandle(workflowId, runId).terminate(`${CANNOT_REPLAY} Run the command again to finish.`);
}

/** For a service. It checks again while any old workflow is open, since an old worker may still be adding to that. */
export async function replaceOldWorkflows(client: Client, taskQueue: string, log: Logger, signal?: AbortSignal) {
  const replace = async (_: Client, old: OldWorkflow) => {
    const hasNoLock = old.type === 'upgradeFleet' || BEFORE_LOCK.includes(old.memo.phase);
    await (hasNoLock ? terminate : takeOver)(client, old);
    const done = hasNoLock ? 'The workflow was terminated: start it again.' : 'A new workflow takes the run over.';
    log.warn({ run: old.memo.run, workflowId: old.workflowId }, `${CANNOT_REPLAY} ${done}`);
  };
  while (!signal?.aborted) {
    const left = await checkOldWorkflows(client, taskQueue, replace).catch((error: unknown) => {
      log.warn(`The workflows of earlier releases could not be checked: ${messageOf(error)}`);
    });
    if (left === 0) return;
    await sleep(CHECK_EVERY_MS, undefined, { signal, ref: false }).catch(() => {});
  }
}

/** One call ends the old workflow and starts the new, so that no crash leaves the run with neither. */
export function takeOver(client: Client, { type, workflowId, runId, taskQueue, memo, history }: OldWorkflow) {
  const started = history.events?.[0]?.workflowExecutionStartedEventAttributes;
  const payload = started?.input?.payloads?.[0];
  // The lock has the request as it was approved. Its other options were about how the run began.
  const { planDigest, supersede, signed, ...input } = defaultPayloadConverter.fromPayload<RunOptions>(payload ?? {});
  const adopt = { run: memo.run, action: actionFor(memo, input, history) };
  return client.workflowService.startWorkflowExecution({
    namespace: client.options.namespace,
    // To Temporal, a second worker then repeats this request, and does not end the workflow that the first has started.
    requestId: runId,
    workflowId,
    workflowType: { name: type },
    taskQueue: { name: taskQueue },
    input: { payloads: [defaultPayloadConverter.toPayload({ ...input, adopt })] },
    memo: { fields: { [REPLACES_MEMO]: defaultPayloadConverter.toPayload(started?.firstExecutionRunId) } },
    workflowIdConflictPolicy: TERMINATE_EXISTING,
  });
}

/** What the old workflow was last asked to do, which its lock may not show yet. A run that has stopped stays so. */
export function actionFor(memo: RunMemo, { onFailure, adopt }: RunOptions, { events }: History) {
  const refused = new Set(
    (events ?? []).flatMap(({ workflowExecutionUpdateCompletedEventAttributes: update }) =>
      update?.outcome?.failure ? [update.meta?.updateId] : [],
    ),
  );
  const controls = (events ?? []).map((event) => {
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest;
    if (update) return refused.has(update.meta?.updateId) ? undefined : update.input?.name;
    if (event.workflowExecutionCancelRequestedEventAttributes) return 'abort';
    return event.workflowExecutionSignaledEventAttributes?.signalName;
  });
  const asked = [adopt?.action, ...controls];
  const undo = asked.find((name) => name === 'abort' || name === 'rollback');
  if (undo) return undo;
  // Release 0.1.0 dropped an unattended rollback where the cluster did not answer. Another try brings it back.
  if (memo.phase === 'blocked' && onFailure === 'rollback') return 'resume';
  const pauses = asked.findLast((name) => name === 'pause' || name === 'resume') === 'pause';
  return awaitsOperator(memo) || pauses ? 'pause' : 'resume';
}
