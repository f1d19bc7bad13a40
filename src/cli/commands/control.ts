import type { Command } from 'commander';
import { Refusal, refusalsOf } from '../../api/errors.js';
import type { Control } from '../../api/remedies.js';
import { addClusterOptions, addNoWaitOption, addRunOptions, given, RUN_HELP, whoAmI } from '../../terminal/flags.js';
import { Output, UsageError } from '../../terminal/output.js';
import { addCarryingOutOptions, carryingOutOf } from '../../upgrades/constellation/commands/flags.js';
import { addRunningOptions } from '../../upgrades/providers/commands/flags.js';
import type { Found, KnownRun } from '../backend/index.js';

const refusal = refusalsOf('run');

export function addControlCommands(program: Command): void {
  const add = (action: Control, description: string) =>
    program
      .command(action)
      .description(description)
      .argument('[run]', RUN_HELP)
      .action((id, _flags, command) => control(command, action, id));

  addClusterOptions(add('pause', 'pause a run at its next safe point'));
  addClusterOptions(addNoWaitOption(add('resume', 'go on with a paused, blocked or interrupted run')));
  const approve = add('approve', 'approve the plan that a run waits with');
  addClusterOptions(
    addNoWaitOption(approve.option('--plan-digest <digest>', 'approve only the plan with this digest')),
  );
  addClusterOptions(addNoWaitOption(add('abort', 'stop a run, leaving working controllers behind')));
  const rollback = add('rollback', 'undo an unfinished run, or a finished upgrade of providers or Constellation');
  addRunningOptions(rollback.optionsGroup('Of a finished upgrade of providers:'));
  addRunOptions(addCarryingOutOptions(rollback.optionsGroup('Of a finished upgrade of Constellation:')));
}

async function control(command: Command, action: Control, id: string | undefined): Promise<void> {
  const { supersede, planDigest, wait } = command.opts();
  const { withRuns, choose, isUnfinished, sendControl, follow, followFleet, fleetStatus, finishOthers } = await import(
    '../backend/index.js'
  );
  const { endedText, isRollback, rollbackOf, successorOf } = await import('../rollback.js');
  const { reportControl, reportFleet } = await import('../render/report.js');
  const { noFleetRollback } = await import('../../fleet/advice.js');
  const lookup = { purpose: 'control', id: supersede ?? id, closed: id === undefined ? 0 : 1 } as const;
  await withRuns(command.optsWithGlobals(), lookup, async (found) => {
    const { backend, progress, runs, target } = found;
    if (action === 'rollback' && supersede) return runRollback(command, successorOf(runs, supersede, id), found);
    const known = choose(runs, id);
    const isFleet = known?.type === 'upgradeFleet';
    if (isFleet && action === 'rollback' && backend)
      throw new Refusal(noFleetRollback(await fleetStatus(backend, known.run)));
    if (!known || !isUnfinished(known) || !backend) {
      if (action !== 'rollback') {
        const none = `There is no unfinished run on "${target.cluster}" to ${action}.`;
        throw refusal(known ? endedText(known).message : none, '`pawl list` shows the runs.');
      }
      return runRollback(command, rollbackOf(runs, known), found);
    }
    // The same command again goes on with its rollback. Undoing that takes its id.
    if (action === 'rollback' && id === undefined && known.claim && isRollback(known)) {
      const { requestOf } = await import('../../api/options.js');
      return runRollback(command, { ...requestOf(known.claim.input), type: known.type }, found);
    }
    if (action === 'rollback') assertNoPlanFlags(command, known);

    const said = { by: whoAmI(), planDigest };
    const request =
      target.mode === 'client' ? await (await import('../login.js')).signedControl(known.run, action, said) : said;
    const { ref, message, outdated } = await sendControl(backend, found, known, action, request);
    // A pause may be a long way from a safe point, and only an owner is needed for the run to get there.
    if (wait === false || (action === 'pause' && known.workflow?.open && backend.role !== 'owner')) {
      return Output.of(command).result({ run: known.run, workflowId: ref.workflowId, message }, () => [message]);
    }
    progress.noteOnce(message);
    if (isFleet) return reportFleet(command, await followFleet(backend, ref), action === 'abort');
    reportControl(command, action, await follow(backend, ref, progress, outdated), known.claim?.view.mode);
    await finishOthers(backend, ref.workflowId, progress);
  });
}

/** The rollback of a finished upgrade is a run of its own. */
async function runRollback(command: Command, { type, ...request }: { type: string }, found?: Found): Promise<void> {
  const { run } = await import('../requests.js');
  const { pauseClusters, hold } = command.opts();
  const flags = type === 'rollbackUpgrade' ? given({ pauseClusters, hold }) : carryingOutOf(command);
  return run(command, { type, input: { ...request, ...flags } }, found);
}

/** These promise a review before any change, which the rollback of an unfinished run does not offer. */
function assertNoPlanFlags(command: Command, { run }: KnownRun): void {
  const { dryRun, requireApproval, planDigest, window, blackout } = command.opts();
  if (!given({ dryRun, requireApproval, planDigest, window, blackout })) return;
  throw new UsageError(
    `Run ${run} is unfinished, and its rollback starts at once: --dry-run, --require-approval, --plan-digest, --window and --blackout do not apply.`,
    'Leave them out. The rollback is refused if it is not safe.',
  );
}
