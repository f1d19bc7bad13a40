import type { Command } from 'commander';
import type { Control } from '../../api/run.js';
import { addClusterOptions, addNoWaitOption, addRunOptions, wholeNumber } from '../options.js';
import { addRunningOptions } from '../provider-flags.js';

const RUN = "a run's id, or its workflow's (default: the cluster's unfinished run)";

export function register(program: Command): void {
  const list = program
    .command('list')
    .description('list the unfinished runs, and the latest finished ones')
    .option('--limit <count>', 'how many finished runs', wholeNumber, 20);
  addClusterOptions(list).action(async () => (await import('../inspect.js')).list(list));

  const status = program
    .command('status')
    .description('show where a run stands, and what to do next')
    .argument('[run]', RUN)
    .option('--diff', "show the run's plan, with objects and fields, where its workflow can be asked");
  addClusterOptions(status).action(async (run) => (await import('../inspect.js')).status(status, run));

  const control = (action: Control, description: string) =>
    program
      .command(action)
      .description(description)
      .argument('[run]', RUN)
      .action(async (run, _flags, command) => (await import('../control.js')).control(command, action, run));

  addClusterOptions(control('pause', 'pause a run at its next safe point'));
  addClusterOptions(addNoWaitOption(control('resume', 'go on with a paused, blocked or interrupted run')));
  const approve = control('approve', 'approve the plan that a run waits with');
  addClusterOptions(
    addNoWaitOption(approve.option('--plan-digest <digest>', 'approve only the plan with this digest')),
  );
  addClusterOptions(addNoWaitOption(control('abort', 'stop a run, leaving working controllers behind')));
  addRunOptions(
    addRunningOptions(control('rollback', 'undo an unfinished run or, with none, the last upgrade of providers')),
  );
}
