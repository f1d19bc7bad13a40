import type { Command } from 'commander';
import { Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Control } from '../../api/remedies.js';
import type { Runs } from '../../service/runs/index.js';
import {
  addClusterOptions,
  addNoWaitOption,
  addRunOptions,
  givenFlags,
  RUN_HELP,
  whoAmI,
} from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';
import { addCarryingOutOptions, carryingOutOf } from '../../upgrades/constellation/commands/flags.js';
import { addRunningOptions } from '../../upgrades/providers/commands/flags.js';
import { assertNoOpenFleet, settleCluster } from '../default-cluster.js';
import { withRuns } from '../runs.js';

export function addControlCommands(program: Command): void {
  const add = (action: Control, description: string) =>
    program
      .command(action)
      .description(description)
      .argument('[run]', RUN_HELP)
      .action((id, _flags, command) => withRuns(command, (runs) => control(runs, command, action, id)));

  addClusterOptions(add('pause', 'pause a run at its next safe point'));
  addClusterOptions(addNoWaitOption(add('resume', 'go on with a paused, blocked or interrupted run')));
  const approve = add('approve', 'approve the plan of a run that awaits approval');
  addClusterOptions(
    addNoWaitOption(approve.option('--plan-digest <digest>', 'approve only the plan with this digest')),
  );
  addClusterOptions(addNoWaitOption(add('abort', 'stop a run, leaving working controllers behind')));
  const rollback = add('rollback', 'undo an unfinished run, or a finished upgrade of providers or Constellation');
  addRunningOptions(rollback.optionsGroup('Of a finished upgrade of providers:'));
  addRunOptions(addCarryingOutOptions(rollback.optionsGroup('Of a finished upgrade of Constellation:')));
}

async function control(runs: Runs, command: Command, action: Control, id: string | undefined): Promise<void> {
  const { supersede, planDigest, wait } = command.opts();
  const { choose, isUnfinished, needsOperator } = await import('../../service/runs/index.js');
  const { endedText, isRollback, rollbackOf, successorOf } = await import('../rollback.js');
  const { reportControl, reportFleet } = await import('../render/report.js');
  const output = Output.of(command);
  if ((supersede ?? id) === undefined) {
    await assertNoOpenFleet(runs, action);
    await settleCluster(runs, command);
  }
  const found = await runs.find({ purpose: 'control', id: supersede ?? id, closed: id === undefined ? 0 : 1 });
  const rollBack = (request: { type: string }) => runRollback(runs, command, request, found[0]?.cluster);
  if (action === 'rollback' && supersede) return rollBack(successorOf(found, supersede, id));
  const known = choose(found, id);
  const fleet = known?.type === 'upgradeFleet' ? known.workflow : undefined;
  if (fleet && action === 'rollback')
    throw new Refusal((await import('../../fleet/advice.js')).noFleetRollback(await runs.fleetStatus(fleet)));
  if (!known || !isUnfinished(known)) {
    if (action === 'rollback') return rollBack(rollbackOf(found, known));
    if (known) throw refusal('run/ended', endedText(known), '`pawl list` shows the runs.');
    const none = say`There is no unfinished run on "${{ cluster: runs.target.cluster }}" to ${action}.`;
    throw refusal('run/none-unfinished', none, '`pawl list` shows the runs.');
  }
  // The same command again goes on with its rollback. Undoing that takes its id.
  if (action === 'rollback' && id === undefined && known.lock && isRollback(known))
    return rollBack({ ...(await import('../../api/options.js')).requestOf(known.lock.input), type: known.type });
  if (action === 'rollback') assertNoPlanFlags(command, known.run);

  const said = { by: whoAmI(), planDigest };
  const request =
    runs.target.mode === 'client' ? await (await import('../login.js')).signedControl(known.run, action, said) : said;
  const { ref, outdated, ...answer } = await runs.control(known, action, request);
  // A run whose command was killed needs no more than a worker, so to resume it is only to follow it.
  if ('rejected' in answer && (action !== 'resume' || needsOperator(known))) {
    // This worker has set interrupted runs going again, and must not leave them in mid-step.
    if (runs.ownsWorker() && known.phase === 'running') output.note(answer.rejected);
    await runs.finishOthers();
    throw refusal('run/control-rejected', answer.rejected, `\`pawl status ${known.run}\` shows its state.`);
  }
  const message = 'message' in answer ? answer.message : `Going on with run ${known.run}.`;
  // A pause may be a long way from a safe point, and only an owner is needed for the run to get there.
  if (wait === false || (action === 'pause' && known.workflow && !runs.ownsWorker()))
    return output.result({ run: known.run, workflowId: ref.workflowId, message }, () => [message]);
  runs.observer.noteOnce(message);
  if (fleet) return reportFleet(command, await runs.followFleet(ref), action === 'abort');
  reportControl(command, action, await runs.follow(ref, outdated), known.lock?.view.mode);
  await runs.finishOthers(ref.workflowId);
}

/** The rollback of a finished upgrade is a run of its own. `cluster` is that of the run that was named. */
async function runRollback(runs: Runs, command: Command, { type, ...request }: { type: string }, cluster?: string) {
  const { runWith } = await import('../requests.js');
  const flags =
    type === 'rollbackUpgrade' ? givenFlags(command, 'strategy', 'pauseClusters', 'hold') : carryingOutOf(command);
  return runWith(runs, command, { type, input: { ...request, ...flags, cluster } });
}

/** These promise a review before any change, which the rollback of an unfinished run does not offer. */
function assertNoPlanFlags(command: Command, run: string): void {
  if (!givenFlags(command, 'dryRun', 'requireApproval', 'planDigest', 'strategy', 'window', 'blackout')) return;
  throw refusal(
    'usage/rollback-starts-at-once',
    say`Run ${{ run }} is unfinished, and its rollback starts at once: --dry-run, --require-approval, --plan-digest, --strategy, --window and --blackout do not apply.`,
    'Leave them out. The rollback is refused if it is not safe.',
  );
}
