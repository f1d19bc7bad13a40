import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import { messageOf, Refusal } from '../api/errors.js';
import type { RunOptions } from '../api/options.js';
import {
  type Control,
  type ControlAnswer,
  type ControlRequest,
  Message,
  type Outcome,
  type RunStatus,
} from '../api/run.js';
import { workflowIdOf } from '../api/workflow-id.js';
import { NO_FLEET_ROLLBACK } from '../fleet/state.js';
import { isNamed, openRunWorkflows, type WorkflowRef } from '../service/temporal/runs.js';
import { rollbackUpgradeSchema } from '../upgrades/providers/input.js';
import type { RunCommand } from './actions.js';
import type { Backend } from './backend.js';
import { choose, isUnfinished, type KnownRun } from './catalogue.js';
import { follow, queryStatus, type Stop } from './follow.js';
import { dropUnwanted, finishOthers } from './leftovers.js';
import { type Found, withRuns } from './lookup.js';
import { given, whoAmI } from './options.js';
import { Exit, Output, UsageError } from './output.js';
import type { Progress } from './progress.js';
import { stateText } from './render/run.js';
import { report, styleOf } from './report.js';
import { carryOut, inputOf, start, startOrAttach } from './start.js';
import { clusterOf } from './target.js';
import { noWorker } from './watch.js';

const SLOW_ANSWER_MS = 5000;

/** The outcomes with which a control has done what it was asked. */
const WANTED: Record<Control, Outcome[]> = {
  pause: [],
  resume: ['done', 'nothingToDo'],
  approve: ['done'],
  abort: ['aborted'],
  rollback: ['rolledBack'],
};

/** A control that is on its way. */
interface Sent {
  ref: WorkflowRef;
  message: string;
  /** Whether a halt is still the one from before the control. */
  outdated?: (status: RunStatus) => boolean;
}

export function control(command: Command, action: Control, id: string | undefined): Promise<void> {
  if (action === 'rollback' && command.opts().supersede) return start(command, rollbackOf(command));
  return withRuns(command, { purpose: 'control', id, closed: id === undefined ? 0 : 1 }, async (found) => {
    const { backend, progress } = found;
    const known = choose(found.runs, id);
    const isFleet = known?.type === 'upgradeFleet';
    if (isFleet && action === 'rollback') throw new Refusal(NO_FLEET_ROLLBACK);
    if (!known || !isUnfinished(known) || !backend) {
      if (action === 'rollback') return rollBackLast(command, known, found);
      throw refusal(
        known ? endedText(known) : `There is no unfinished run on "${found.target.cluster}" to ${action}.`,
        '`pawl list` shows the runs.',
      );
    }
    if (action === 'rollback') assertNoPlanFlags(command, known);
    if (backend.role === 'owner') {
      const others = (await backend.call(openRunWorkflows)).filter(({ memo }) => memo?.run !== known.run);
      for (const { memo } of await dropUnwanted(backend, others, progress))
        progress.note(`Run ${memo?.run} was interrupted, and resumes too.`);
    }

    const live = known.workflow?.open ? known.workflow : undefined;
    const sent = live
      ? await update(command, action, known, live, backend, progress)
      : await adopt(action, known, found, backend);
    // A pause may be a long way from a safe point, and only an owner is needed for the run to get there.
    if (command.opts().wait === false || (action === 'pause' && live && backend.role !== 'owner')) {
      const { workflowId } = sent.ref;
      return Output.of(command).result({ run: known.run, workflowId, message: sent.message }, () => [sent.message]);
    }
    progress.noteOnce(sent.message);
    if (isFleet) return (await import('./fleet.js')).followToStop(command, backend, sent.ref, action === 'abort');
    conclude(command, action, await follow(backend, sent.ref, progress, sent.outdated), known);
    await finishOthers(backend, sent.ref.workflowId, progress);
  });
}

function conclude(command: Command, action: Control, stop: Stop, { claim }: KnownRun): void {
  // To resume a run that is being undone is to ask for the rest of the undoing.
  const mode = claim?.view.mode ?? 'upgrade';
  const undone = action === 'resume' && mode !== 'upgrade' ? WANTED[mode] : [];
  report(command, stop, styleOf(command), [...WANTED[action], ...undone]);
  if (!('status' in stop)) return;
  const { phase, mode: now, pending } = stop.status;
  if (action === 'pause' && phase === 'paused') process.exitCode = Exit.done;
  if ((action === 'abort' || action === 'rollback') && now === 'upgrade' && !pending) process.exitCode = Exit.refused;
}

async function update(
  command: Command,
  action: Control,
  known: KnownRun,
  ref: WorkflowRef,
  backend: Backend,
  progress: Progress,
): Promise<Sent> {
  const request: ControlRequest = { by: whoAmI(), planDigest: command.opts().planDigest };
  const updateId = randomUUID();
  const { message, remedy } = noWorker(backend);
  const slow = setTimeout(async () => {
    const silent = backend.role === 'client' && !(await queryStatus(backend, ref.workflowId).catch(() => undefined));
    progress.note(
      silent ? `${message} The request waits for one. ${remedy}` : 'Waiting for the current step to take the request.',
    );
  }, SLOW_ANSWER_MS);
  backend.work();
  try {
    const answer = await backend.call((client) =>
      client.workflow
        .getHandle(ref.workflowId)
        .executeUpdate<ControlAnswer, [ControlRequest]>(Message[action], { args: [request], updateId }),
    );
    return { ref, message: answer.message };
  } catch (error) {
    const ended = isNamed(error, 'WorkflowNotFoundError');
    if (!ended && !isNamed(error, 'WorkflowUpdateFailedError')) throw error;
    // A run whose command was killed needs no more than a worker.
    const moving = !['blocked', 'paused', 'awaitingApproval'].includes(known.phase);
    if (action === 'resume' && moving) return { ref, message: `Going on with run ${known.run}.` };
    const reason = ended ? 'The run has just ended.' : messageOf((error as Error).cause);
    const refused = refusal(reason, `\`pawl status ${known.run}\` shows where it stands.`);
    // This worker has set interrupted runs going again, and must not leave them in mid-step.
    clearTimeout(slow);
    if (backend.isAlone && known.phase === 'running') progress.note(reason);
    await finishOthers(backend, undefined, progress);
    throw refused;
  } finally {
    clearTimeout(slow);
  }
}

/** The claim's workflow is gone, so a new one takes the run over, with the control as its first order. */
async function adopt(action: Control, { run, claim }: KnownRun, { target }: Found, backend: Backend): Promise<Sent> {
  if (!claim || action === 'approve')
    throw refusal(`Run ${run} is not awaiting approval.`, `See \`pawl status ${run}\`.`);
  const { view } = claim;
  const { supersede: _run, planDigest: _digest, requireApproval: _approval, ...kept } = claim.input;
  const input: RunOptions = { ...kept, cluster: clusterOf(target), adopt: { run, action } };
  const { ref, attached } = await startOrAttach(backend, view.type, input, workflowIdOf(view.type, input));
  if (attached && action !== 'resume') {
    throw refusal(`The workflow ${ref.workflowId} is already taking over run ${run}.`, 'Try again once it has.');
  }
  return {
    ref,
    message: `Run ${run} has no workflow on this Temporal server; taking it over from the cluster.`,
    // A denied abort or rollback leaves the halt as it was, and adds a warning.
    outdated: ({ since, warnings }) => action !== 'pause' && since === view.since && warnings.length === 0,
  };
}

function rollbackOf(command: Command): RunCommand {
  const { pauseClusters, hold } = command.opts();
  return { type: 'rollbackUpgrade', schema: rollbackUpgradeSchema, input: { ...given({ pauseClusters, hold }) } };
}

async function rollBackLast(
  command: Command,
  named: KnownRun | undefined,
  { runs, target, backend, progress }: Found,
): Promise<void> {
  if (named) {
    const last = runs.find(
      ({ type, outcome }) => outcome === 'done' && (type === 'upgradeProviders' || type === 'rollbackUpgrade'),
    );
    if (named !== last || last.type !== 'upgradeProviders') {
      const remedy = last?.type === 'upgradeProviders' ? `That is ${last.run}.` : 'There is none that still stands.';
      throw refusal(
        `${endedText(named)} Of finished runs, only the last upgrade of providers can be rolled back.`,
        remedy,
      );
    }
  }
  const run = rollbackOf(command);
  if (!backend || (target.mode === 'embedded' && command.opts().dryRun)) return start(command, run);
  return carryOut(command, run, inputOf(command, run, target), backend, progress);
}

/** These promise a look before any change, which the rollback of an unfinished run does not offer. */
function assertNoPlanFlags(command: Command, { run }: KnownRun): void {
  const { dryRun, requireApproval, planDigest, window, blackout } = command.opts();
  if (!given({ dryRun, requireApproval, planDigest, window, blackout })) return;
  throw new UsageError(
    `Run ${run} is unfinished, and its rollback starts at once: --dry-run, --require-approval, --plan-digest, --window and --blackout do not apply.`,
    'Leave them out. The rollback is refused if it is not safe.',
  );
}

function endedText({ run, outcome }: KnownRun): string {
  return `Run ${run} has ended (${outcome ? stateText(outcome) : 'terminated'}).`;
}

function refusal(message: string, remedy: string): Refusal {
  return new Refusal({ check: 'run', message, remedy });
}
