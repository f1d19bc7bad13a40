import { CancellationScope, condition, continueAsNew, patched, workflowInfo } from '@temporalio/workflow';
import { runInputOverLimit } from '../../api/limits.js';
import { migrated } from '../../api/migration.js';
import type { RunOptions } from '../../api/options.js';
import type { Ending, RunResult } from '../../api/run.js';
import { activities, callStep, failureOf, watchStep } from '../shell/calls.js';
import { assertOwnState, endingOfOversized, waitAtMost } from '../shell/shell.js';
import { closedWindow } from '../shell/window.js';
import { Execution } from './execution.js';
import { open, skipRetiredPatch } from './opening.js';
import type { Runbook } from './runbook.js';
import { type Command, type Event, isOver, type LockedState, mayContinueAsNew, transition } from './runner.js';
import { isDisturbed } from './sleep.js';
import type { RunState } from './state.js';

/** A workflow's second argument, which only its own continue-as-new passes. */
export type Carried = RunState;

/** Well under the length at which Temporal warns, so that a rollout of days still replays at once. */
const LONGEST_HISTORY = 1000;

/** Every changing workflow: plan, approve, lock, save the plan, run the steps, unlock. */
export function runUpgrade<Input extends RunOptions, Details, Undo>(
  runbook: Runbook<Input, Details, Undo>,
  input: unknown,
  carried?: Carried,
): Promise<RunResult<Details>> {
  assertOwnState(carried);
  const execution = new Execution(runbook, input, migrated(carried));
  return execution.execute(async () => {
    const early = carried ? undefined : (endingOfOversized(runInputOverLimit(input)) ?? (await open(execution)));
    return (await execution.end(early ?? (await runSteps(execution)))) as RunResult<Details>;
  });
}

async function runSteps(execution: Execution): Promise<Ending> {
  for (let event: Event = { type: 'ready' }; ; ) {
    skipRetiredPatch();
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    const { state, command, effects } = transition(execution.state as LockedState, event, {
      runbook: execution.runbook,
      now: Date.now(),
      historyIsLong: historyLength > LONGEST_HISTORY || continueAsNewSuggested,
    });
    execution.advance(state, effects);
    if (command.type === 'end') return command.ending;
    event = await carryOut(command, execution, state);
  }
}

function carryOut(command: Command, execution: Execution, { view, input, settings }: LockedState): Promise<Event> {
  const { heartbeatMs } = settings;
  const answered = (call: Promise<unknown>) =>
    call.then(
      (answer) => ({ ...command, answer: migrated(answer) }) as Event,
      (error: unknown) => ({ ...command, answer: failureOf(error, heartbeatMs) }) as Event,
    );
  switch (command.type) {
    case 'runStep':
      return answered(callStep(command.step, heartbeatMs, command.call));
    case 'watchStep': {
      const { step, watch, call } = command;
      const scope = new CancellationScope();
      const watching = scope.run(() => watchStep(step, watch, call));
      let hasEnded = false;
      void Promise.allSettled([watching]).then(() => {
        hasEnded = true;
      });
      return condition(() => hasEnded || isDisturbed(call, execution.state)).then(() => {
        if (hasEnded) return answered(watching);
        scope.cancel();
        return { type: 'dropped' };
      });
    }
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
  const isAsked = () => !mayContinueAsNew(execution.state);
  await execution.awaitQuiet(isAsked);
  return isAsked() ? { type: 'ready' } : continueAsNew(execution.rawInput, execution.state);
}
