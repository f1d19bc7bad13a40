import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  patched,
  workflowInfo,
} from '@temporalio/workflow';
import { FailureType } from '../../api/errors.js';
import { runInputOverLimit } from '../../api/limits.js';
import { migrated } from '../../api/migration.js';
import type { RunOptions } from '../../api/options.js';
import type { Ending, RunResult } from '../../api/run.js';
import { activities, callStep, failureOf } from './calls.js';
import { Execution, keepsControls } from './execution.js';
import { open } from './opening.js';
import { isContinuation } from './people.js';
import type { Runbook } from './runbook.js';
import { type ClaimedState, type Command, type Event, isOver, mayContinueAsNew, transition } from './runner.js';
import { endingOfOversized, waitAtMost } from './shell.js';
import type { RunState } from './state.js';
import { closedWindow } from './window.js';

/** A workflow's second argument, which only its own continue-as-new passes. */
export type Carried = RunState;

/** Well under the length at which Temporal warns, so that a rollout of days still replays at once. */
const LONGEST_HISTORY = 1000;

/** Every changing workflow: plan, approve, claim, pin, steps, release. */
export function runUpgrade<Input extends RunOptions, Details, Undo>(
  runbook: Runbook<Input, Details, Undo>,
  input: unknown,
  carried?: Carried,
): Promise<RunResult<Details>> {
  if (carried && !isContinuation())
    throw ApplicationFailure.nonRetryable('A workflow takes one argument.', FailureType.refused);
  const execution = new Execution(runbook, input, migrated(carried));
  // A cancel must never cut a step short, so it reaches the run only as a request to abort.
  return CancellationScope.nonCancellable(async () => {
    execution.setPhase(execution.state.view.phase);
    const early = carried ? undefined : (endingOfOversized(runInputOverLimit(input)) ?? (await open(execution)));
    const ending = early ?? (await runSteps(execution));
    return (await execution.end(ending)) as RunResult<Details>;
  });
}

async function runSteps(execution: Execution): Promise<Ending> {
  const { ticket, settings } = execution.state;
  if (!ticket || !settings)
    throw ApplicationFailure.nonRetryable('A workflow takes one argument.', FailureType.refused);
  for (let event: Event = { type: 'ready' }; ; ) {
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    const { state, command, effects } = transition(execution.state as ClaimedState, event, {
      runbook: execution.runbook,
      now: Date.now(),
      historyIsLong: historyLength > LONGEST_HISTORY || continueAsNewSuggested,
      patched: keepsControls(),
    });
    execution.advance(state, effects);
    if (command.type === 'end') return command.ending;
    // An update that arrives in the same workflow task as an answer completes one microtask after it, and histories
    // record the order: it follows a step's trouble and the verdict or backoff that this calls for, and precedes all else.
    if (command.type === 'markRun') await Promise.resolve();
    event = await carryOut(command, execution, settings.heartbeatMs);
    const troubled = event.type === 'runStep' && ['blocked', 'failed'].includes(event.answer.state);
    if (!troubled) await Promise.resolve();
  }
}

function carryOut(command: Command, execution: Execution, heartbeatMs: number): Promise<Event> {
  const { view, input } = execution.state;
  const answered = (call: Promise<unknown>) =>
    call.then(
      (answer) => ({ ...command, answer: migrated(answer) }) as Event,
      (error: unknown) => ({ ...command, answer: failureOf(error, heartbeatMs) }) as Event,
    );
  switch (command.type) {
    case 'runStep':
      return answered(callStep(command.step, heartbeatMs, command.call));
    case 'judgeUndo': {
      const { call, question } = command;
      return answered(activities(`Check whether ${question.mode} is safe`, heartbeatMs).judgeUndo(call, question));
    }
    case 'markRun':
      return answered(activities(`Note that the run is ${view.phase}`, heartbeatMs).markRun(command.call));
    case 'checkWindow':
      return answered(closedWindow(input?.window));
    case 'wait': {
      const heedsPause = command.orUntil.some((reason) => reason === 'pausing' || reason === 'unpaused');
      const wait = heedsPause && !patched('pause-wakes-wait-for-merge') ? { ...command, orUntil: [] } : command;
      return waitAtMost(wait.ms, () => isOver(wait, execution.state)).then(() => ({ type: 'ready' }));
    }
    default:
      return continueUnlessAsked(execution);
  }
}

async function continueUnlessAsked(execution: Execution): Promise<Event> {
  const keeps = keepsControls();
  const isAsked = () => !mayContinueAsNew(execution.state, keeps);
  await condition(() => allHandlersFinished() || isAsked());
  return isAsked() ? { type: 'ready' } : continueAsNew(execution.rawInput, execution.state);
}
