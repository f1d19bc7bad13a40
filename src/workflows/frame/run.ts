import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
} from '@temporalio/workflow';
import { FailureType } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import type { Ending, RunResult } from '../../api/run.js';
import { Controls } from './controls.js';
import { open } from './opening.js';
import type { Runbook } from './runbook.js';
import { Runner } from './runner.js';
import { conclude } from './shell.js';
import { type Carried, RunState } from './state.js';

export type { Carried };

/**
 * Every changing workflow: plan, approve, claim, pin, steps, release.
 * `carried` is the workflow's second argument, which only its own continue-as-new passes.
 */
export function runUpgrade<Input extends RunOptions, Details, Undo>(
  runbook: Runbook<Input, Details, Undo>,
  input: unknown,
  carried?: Carried,
): Promise<RunResult<Details>> {
  const state = new RunState(runbook, input, carried);
  const controls = new Controls(state);
  // A cancel must never cut a step short, so it reaches the run only as a request to abort.
  return CancellationScope.nonCancellable(async () => {
    state.setPhase(state.view.phase);
    const ending = (carried ? undefined : await open(state, controls)) ?? (await runSteps(state, controls));
    return (await end(state, controls, ending)) as RunResult<Details>;
  });
}

async function runSteps(state: RunState, controls: Controls): Promise<Ending> {
  const { ticket, settings } = state.data;
  if (!ticket || !settings)
    throw ApplicationFailure.nonRetryable('A workflow takes one argument.', FailureType.refused);
  const runner = new Runner(state, controls, ticket, settings);
  for (;;) {
    const ending = await runner.run();
    if (ending) return ending;
    await condition(() => allHandlersFinished() || controls.wantsUndo);
    if (!controls.wantsUndo && !controls.resumed) return continueAsNew(state.rawInput, state.data);
  }
}

function end(state: RunState, controls: Controls, { outcome, message, causes = [] }: Ending): Promise<RunResult> {
  const { run, type, cluster } = state.view;
  const result: RunResult = {
    outcome,
    run,
    type,
    cluster,
    message,
    causes,
    warnings: state.data.warnings,
    plan: state.data.plan,
  };
  state.result = result;
  Object.assign(state.view, { outcome, waiting: undefined, pending: undefined });
  state.setPhase('finished');
  controls.close(outcome);
  return conclude(result, state);
}
