import { refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import type { Control } from '../../api/remedies.js';
import { type ControlAnswer, type ControlRequest, Message, type RunStatus } from '../../api/run.js';
import { FleetMessage } from '../../fleet/state.js';
import type { RunWorkflow, WorkflowRef } from '../temporal/runs.js';
import type { Backend } from './backend.js';
import type { KnownRun } from './known.js';
import { dropUnwanted } from './leftovers.js';
import { noteNoWorker } from './no-worker.js';
import { start } from './start.js';
import { fleetStatus } from './status.js';

const SLOW_ANSWER_MS = 5000;

/** `outdated` says whether a halt is still the one from before the control. */
type Sent = { ref: WorkflowRef; outdated?(status: RunStatus): boolean } & (ControlAnswer | { rejected: string });

/** Sends a control to a run or a fleet. A run whose workflow is lost is taken over for it. */
export async function sendControl(
  backend: Backend,
  known: KnownRun,
  action: Control,
  request: ControlRequest,
): Promise<Sent> {
  const { observer } = backend;
  for (const { memo } of await dropUnwanted(backend, (each) => each.memo?.run === known.run))
    observer.note(`Run ${memo?.run} was interrupted, and resumes too.`);
  const ref = known.workflow;
  if (!ref) return adopt(backend, known, action, request);

  backend.work();
  const sayWhySlow = async () => {
    if (backend.role === 'client' && !(await backend.query(ref))) await noteNoWorker(backend, ref.workflowId);
    else observer.noteOnce('Waiting for the current step to take the request.');
  };
  const slow = setTimeout(() => sayWhySlow().catch(() => {}), SLOW_ANSWER_MS);
  return { ref, ...(await backend.update(ref, Message[action], request).finally(() => clearTimeout(slow))) };
}

/** A new workflow takes the run over from its lock, with the control as its first order. */
async function adopt(
  backend: Backend,
  { run, cluster, lock }: KnownRun,
  action: Control,
  { by, statement }: ControlRequest,
): Promise<Sent> {
  if (!lock || action === 'approve')
    throw refusal(
      'run/not-awaiting-approval',
      say`Run ${{ run }} is not awaiting approval.`,
      `See \`pawl status ${run}\`.`,
    );
  const { view } = lock;
  const { supersede: _run, planDigest: _digest, requireApproval: _approval, ...kept } = lock.input;
  // The run keeps its own input, so these two say who sends the control.
  const sender = { requestedBy: by, signed: statement ? { request: statement } : undefined };
  const input: RunOptions = { ...kept, ...sender, cluster, adopt: { run, action } };
  const { attached, ...ref } = await start(backend, view.type, input);
  if (attached && action !== 'resume') {
    const message = say`The workflow ${{ workflow: ref.workflowId }} is already taking over run ${{ run }}.`;
    throw refusal('run/being-taken-over', message, 'Try again once it has.');
  }
  return {
    ref,
    message: `Run ${run} has no workflow on this Temporal server; taking it over from the cluster.`,
    // A denied abort or rollback leaves the halt as it was, and adds a warning.
    outdated: ({ since, warnings }) => action !== 'pause' && since === view.since && warnings.length === 0,
  };
}

export async function skipClusters(backend: Backend, fleet: RunWorkflow, request: object): Promise<ControlAnswer> {
  // With no worker this refuses, where the update would wait.
  await fleetStatus(backend, fleet);
  const answer = await backend.update(fleet, FleetMessage.skip, request);
  if ('rejected' in answer) throw refusal('run/skip-rejected', answer.rejected, 'See `pawl fleet status`.');
  return answer;
}
