import type { Command } from 'commander';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, command, control } from '../../api/remedies.js';
import type { FleetStatus } from '../../fleet/state.js';
import { addNoWaitOption, addServerOptions, assertApprovable, given, whoAmI } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';
import { runsOnServer } from '../runs.js';

const WHAT = 'A fleet';
const RUN = "a fleet run's id, or its workflow's";

export function addFleetCommand(program: Command): void {
  const fleet = program
    .command('fleet')
    .description('upgrade many management or workload clusters in waves (needs a Temporal server)');
  const withFile = (name: string, description: string) =>
    addServerOptions(fleet.command(name).description(description))
      .requiredOption('-f, --file <file>', "the fleet's waves and its upgrade, in YAML or JSON")
      .option('--diff', 'show the objects and fields that change, once for equal clusters');

  withFile('plan', 'show, cluster by cluster, what is installed, what would change and what is in the way').action(
    (_flags, command) => upgrade(command, true),
  );
  addNoWaitOption(withFile('upgrade', 'plan every cluster, then upgrade them wave by wave'))
    .option('--dry-run', 'the same as `pawl fleet plan`')
    .option('--require-approval', 'wait for `pawl approve` before each wave that does not say otherwise')
    .option('--plan-digest <digest>', 'refuse any plan but the one with this digest; twelve characters are enough')
    .option('--reason <text>', 'why, for the record')
    .option('--requested-by <name>', 'who asks, for the record (default: user@host)')
    .action((flags, command) => upgrade(command, flags.dryRun));
  addServerOptions(fleet.command('status').description("show a fleet run's clusters"))
    .argument('[run]', `${RUN} (default: the open one, else the latest)`)
    .action((run, _flags, command) => status(command, run));
  addServerOptions(fleet.command('skip').description('leave clusters out of an open fleet run'))
    .argument('<run>', RUN)
    .argument('<clusters...>', 'management or workload clusters, as `pawl fleet status` shows them')
    .action((run, clusters, _flags, command) => skip(command, run, clusters));
}

async function upgrade(command: Command, planOnly: boolean | undefined): Promise<void> {
  const { causesWithLines, readInputFile, withLines } = await import('../input-file.js');
  const { fleetWorkflowIdOf, parseFleet } = await import('../../fleet/input.js');
  const { reportFleet, reportStart } = await import('../render/report.js');

  const { file, requireApproval, planDigest, diff, reason, requestedBy, wait } = command.opts();
  const flags = given({ planOnly, requireApproval, planDigest, diff, reason, requestedBy });
  // In place, since a wrong file may have very many keys.
  const written = Object.assign(await readInputFile(file), flags);
  written.requestedBy ??= whoAmI();
  const input = withLines(written, () => parseFleet(written, `the fleet in ${file}`));
  assertApprovable(planOnly, requireApproval);
  const workflowId = fleetWorkflowIdOf(input);

  const runs = await runsOnServer(command, WHAT);
  const signed = await (await import('../login.js')).signedRequest('upgradeFleet', input);
  const started = await runs.start('upgradeFleet', signed, workflowId);
  if (started.attached && input.planDigest)
    assertHeldTo(await runs.fleetStatus(await runs.findFleet(workflowId)), input.planDigest);
  if (started.attached)
    Output.of(command).note(
      `This fleet is already open, as workflow ${workflowId}; following it as it was started. For an edit of its file or a flag to apply, abort it and start again.`,
    );
  if (wait === false) return reportStart(command, started);
  const stop = await runs.followFleet(started);
  reportFleet(command, 'causes' in stop ? { ...stop, causes: causesWithLines(stop.causes, written) } : stop);
}

/** To follow an open run of the same file would pass for having held it to the digest. */
function assertHeldTo({ run, heldTo }: FleetStatus, expected: string): void {
  if (heldTo && (heldTo.startsWith(expected) || expected.startsWith(heldTo))) return;
  throw refusal(
    'plan-digest/other-run',
    say`This fleet is already open as run ${{ run }}, which is not held to the digest ${{ expected }}.`,
    advice`Follow it: ${command`pawl fleet status ${run}`}. Or end it, and start again: ${control('abort', run)}`,
  );
}

async function status(command: Command, id: string | undefined): Promise<void> {
  const runs = await runsOnServer(command, WHAT);
  const { reportFleetStatus } = await import('../render/report.js');
  reportFleetStatus(command, await runs.fleetStatus(await runs.findFleet(id)));
}

async function skip(command: Command, id: string, clusters: string[]): Promise<void> {
  const runs = await runsOnServer(command, WHAT);
  const by = (await (await import('../login.js')).nameOfLogin()) ?? whoAmI();
  const answer = await runs.skipClusters(await runs.findFleet(id), { clusters, by });
  Output.of(command).result(answer, () => [answer.message]);
}
