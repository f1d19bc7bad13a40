import type { RunOptions } from '../../api/options.js';
import type { Control } from '../../api/remedies.js';
import { type ControlRequest, Message, type RunStatus } from '../../api/run.js';
import { workflowIdOf } from '../../api/workflow-id.js';
import { noWorker, runRefusal, update } from '../../service/temporal/calls.js';
import { openRunWorkflows, type RunWorkflow, type WorkflowRef } from '../../service/temporal/runs.js';
import type { Progress } from '../progress.js';
import type { Backend } from './backend.js';
import { noWorkerForFleet } from './fleet-unserved.js';
import { needsOperator, queryStatus } from './follow.js';
import type { KnownRun } from './known-runs.js';
import { dropUnwanted, finishOthers } from './leftovers.js';
import type { Found } from './lookup.js';
import { startWorkflow } from './start.js';
import { clusterOf } from './target.js';

const SLOW_ANSWER_MS = 5000;

/** A control that is on its way. */
interface Sent {
  ref: WorkflowRef;
  message: string;
  /** Whether a halt is still the one from before the control. */
  outdated?: (status: RunStatus) => boolean;
}

/** Sends a control to an unfinished run, whether or not it still has a workflow. */
export async function sendControl(
  backend: Backend,
  { target, progress }: Found,
  known: KnownRun,
  action: Control,
  request: ControlRequest,
): Promise<Sent> {
  if (backend.role === 'owner') {
    const others = (await backend.call(openRunWorkflows)).filter(({ memo }) => memo?.run !== known.run);
    for (const { memo } of await dropUnwanted(backend, others, progress))
      progress.note(`Run ${memo?.run} was interrupted, and resumes too.`);
  }
  const ref = known.workflow;
  if (!ref?.open) return adopt(backend, known, action, clusterOf(target), request);

  backend.work();
  const slow = setTimeout(sayWhySlow, SLOW_ANSWER_MS, backend, ref, progress);
  const answer = await update(backend, ref.workflowId, Message[action], request).finally(() => clearTimeout(slow));
  if ('message' in answer) return { ref, message: answer.message };
  // A run whose command was killed needs no more than a worker.
  if (action === 'resume' && !needsOperator(known)) return { ref, message: `Going on with run ${known.run}.` };
  // This worker has set interrupted runs going again, and must not leave them in mid-step.
  if (backend.isAlone && known.phase === 'running') progress.note(answer.rejected);
  await finishOthers(backend, undefined, progress);
  throw runRefusal(answer.rejected, `\`pawl status ${known.run}\` shows where it stands.`);
}

async function sayWhySlow(backend: Backend, { workflowId, type }: RunWorkflow, progress: Progress): Promise<void> {
  const silent = backend.role === 'client' && !(await queryStatus(backend, workflowId).catch(() => undefined));
  const ofFleet = silent && type === 'upgradeFleet' && (await noWorkerForFleet(backend, workflowId).catch(() => {}));
  const { message, remedy } = ofFleet || noWorker(backend);
  progress.note(
    silent
      ? `${message} The request waits for a worker. ${remedy}`
      : 'Waiting for the current step to take the request.',
  );
}

/** The claim's workflow is gone, so a new one takes the run over, with the control as its first order. */
async function adopt(
  backend: Backend,
  { run, claim }: KnownRun,
  action: Control,
  cluster: string,
  { by, statement }: ControlRequest,
): Promise<Sent> {
  if (!claim || action === 'approve')
    throw runRefusal(`Run ${run} is not awaiting approval.`, `See \`pawl status ${run}\`.`);
  const { view } = claim;
  const { supersede: _run, planDigest: _digest, requireApproval: _approval, ...kept } = claim.input;
  // The run keeps its own input, so these two say who sends the control.
  const sender = { requestedBy: by, signed: statement ? { request: statement } : undefined };
  const input: RunOptions = { ...kept, ...sender, cluster, adopt: { run, action } };
  const { attached, ...ref } = await startWorkflow(backend, view.type, input, workflowIdOf(view.type, input));
  if (attached && action !== 'resume') {
    throw runRefusal(`The workflow ${ref.workflowId} is already taking over run ${run}.`, 'Try again once it has.');
  }
  return {
    ref,
    message: `Run ${run} has no workflow on this Temporal server; taking it over from the cluster.`,
    // A denied abort or rollback leaves the halt as it was, and adds a warning.
    outdated: ({ since, warnings }) => action !== 'pause' && since === view.since && warnings.length === 0,
  };
}
