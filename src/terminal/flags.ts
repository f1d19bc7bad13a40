import { hostname, userInfo } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { refusal } from '../api/errors.js';
import type { RunOptions } from '../api/options.js';
import { addWindowOptions, windowOf } from './window-flags.js';

/** The flags of `addClusterOptions`. */
export interface ClusterFlags {
  cluster?: string;
  kubeconfig?: string;
  kubeconfigContext?: string;
  config?: string;
  embedded?: boolean;
  taskQueue?: string;
  v?: number;
  /** From `addNoWaitOption`. */
  wait?: boolean;
}

export const RUN_HELP = "a run's id, or its workflow's (default: the management cluster's unfinished run)";

const TIMEOUTS = {
  step: 'how long a step is tried without progress before it blocks (default: 10m; 30m for a workload cluster)',
  approval: 'how long a plan waits for approval (default: 24h)',
  heartbeat: 'how long a worker may be silent before its step goes to another (default: 10s)',
  lease: 'how long a run must be idle before it can be taken over (default: 15s)',
};

/** For a flag that may be repeated, and takes commas. */
export function commaList(value: string, earlier: string[] = []): string[] {
  const added = value.split(',').map((each) => each.trim());
  return [...earlier, ...added.filter(Boolean)];
}

export function wholeNumber(value: string): number {
  if (!/^\d{1,9}$/.test(value)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(value);
}

/** An unset shell variable must not pass for "the default cluster". */
function name(value: string): string {
  if (value === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

function inheritedOptions(): Option[] {
  return [
    new Option('--config <file>', "clusterctl's configuration file, or its URL"),
    new Option('-v, --v <level>', "above 0, show the embedded worker's log; from 5, in detail").argParser(wholeNumber),
  ];
}

/** clusterctl takes these before a subcommand too. */
export function addInheritedOptions(group: Command): Command {
  for (const option of inheritedOptions()) group.addOption(option.hideHelp());
  return group;
}

export function addOutputOption(command: Command): Command {
  return command.addOption(new Option('-o, --output <format>', 'the format of the result').choices(['text', 'json']));
}

/** For a command that needs a real Temporal server, and no one cluster. */
export function addServerOptions(command: Command): Command {
  return addOutputOption(command).option('--task-queue <name>', 'default: PAWL_TASK_QUEUE, else pawl');
}

/** Which cluster, through which Temporal server, and `-o`. */
export function addClusterOptions(command: Command): Command {
  command
    .optionsGroup('Management cluster:')
    .option(
      '--cluster <name>',
      "the management cluster: the worker's name for it or, with no Temporal server, a context",
      name,
    )
    .option('--kubeconfig <file>', "the management cluster's (default: KUBECONFIG, else ~/.kube/config)")
    .option('--kubeconfig-context <name>', "the management cluster's (default: the current context)")
    .option('--embedded', 'run a Temporal server and a worker inside this command, even where a server is configured');
  for (const option of inheritedOptions()) command.addOption(option);
  return addServerOptions(command).optionsGroup('Options:');
}

export function addNoWaitOption(command: Command): Command {
  return command.option('--no-wait', 'return once Temporal has the request (needs a Temporal server)');
}

/** The flags of every changing command: those of `addClusterOptions`, and one for each of `runOptions`. */
export function addRunOptions(command: Command): Command {
  command
    .optionsGroup('Run:')
    .option('--dry-run', 'plan and report, and change nothing')
    .option('--diff', 'show the objects and fields that the plan changes')
    .option('--require-approval', 'wait for `pawl approve` after the plan')
    .option('--plan-digest <digest>', 'refuse any plan but the one with this digest; twelve characters are enough')
    .option('--waive <checks>', 'ignore these failed checks, by name', commaList)
    .addOption(
      new Option('--on-failure <action>', 'what to do when a step cannot go on (default: block)').choices([
        'block',
        'rollback',
      ]),
    )
    .option('--supersede <run>', "take over this unfinished run's lock with a new plan")
    .option('--gate-before <gates>', 'gates that must pass before the first change, by name', commaList)
    .option(
      '--gate-after-control-plane <gates>',
      "gates that must pass between a workload cluster's control plane and workers",
      commaList,
    )
    .option('--gate-after-hop <gates>', 'gates that must pass after each hop, including the last', commaList)
    .option('--reason <text>', 'why, for the record')
    .option('--requested-by <name>', 'who asks, for the record (default: user@host)');
  addWindowOptions(addNoWaitOption(command));
  for (const [which, help] of Object.entries(TIMEOUTS)) command.option(`--${which}-timeout <duration>`, help);
  return addClusterOptions(command);
}

/** For a changing command whose plan can give files. */
export function addExportOption(command: Command): Command {
  return command.option(
    '--export <dir>',
    'change nothing, and write the edits or manifests there, to commit by hand',
    name,
  );
}

/** What the flags of `addRunOptions` put into a workflow's input. It is not validated yet. */
export function runOptionsOf(command: Command): Omit<RunOptions, 'cluster'> {
  const flags = command.opts();
  const { requireApproval, planDigest, waive, onFailure, supersede, reason } = flags;
  const dryRun = flags.export ? true : flags.dryRun;
  assertApprovable(dryRun, requireApproval);
  const window = windowOf(flags);
  const gates = given({
    before: flags.gateBefore,
    afterControlPlane: flags.gateAfterControlPlane,
    afterHop: flags.gateAfterHop,
  });
  const timeouts = given(Object.fromEntries(Object.keys(TIMEOUTS).map((key) => [key, flags[`${key}Timeout`]])));
  return {
    ...given({
      planOnly: dryRun,
      requireApproval,
      planDigest,
      waive,
      onFailure,
      supersede,
      reason,
      window,
      gates,
      timeouts,
    }),
    requestedBy: flags.requestedBy ?? whoAmI(),
  };
}

export function assertApprovable(dryRun: boolean | undefined, requireApproval: boolean | undefined): void {
  if (dryRun && requireApproval)
    throw refusal(
      'usage/nothing-to-approve',
      '--dry-run changes nothing, so there is nothing to approve.',
      'Give one of the two.',
    );
}

/** Without the fields that are undefined; undefined where that leaves none. */
export function given<Fields extends object>(fields: Fields): Partial<Fields> | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as Partial<Fields>) : undefined;
}

export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return `uid-${process.getuid?.()}@${hostname()}`;
  }
}
