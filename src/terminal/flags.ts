import { hostname, userInfo } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { refusal } from '../api/errors.js';
import type { RunOptions } from '../api/options.js';
import { shellWord } from '../api/remedies.js';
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
export function notEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

export function defaultCluster(): string | undefined {
  return process.env.PAWL_CLUSTER?.trim() || undefined;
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

export function addOutputOption(command: Command, more: string[] = []): Command {
  const output = new Option('-o, --output <format>', 'the format of the result');
  return command.addOption(output.choices(['text', 'json', ...more]));
}

/** For a command that needs a real Temporal server, and no one cluster. */
export function addServerOptions(command: Command, formats?: string[]): Command {
  return addOutputOption(command, formats).option('--task-queue <name>', 'default: PAWL_TASK_QUEUE, else pawl');
}

/** Which cluster, through which Temporal server, and `-o`. `formats` are those besides text and JSON. */
export function addClusterOptions(command: Command, formats?: string[]): Command {
  command
    .optionsGroup('Management cluster:')
    .option(
      '--cluster <name>',
      "the management cluster: the worker's name for it or, with no Temporal server, a context (where one is needed, default: PAWL_CLUSTER, else the worker's only one)",
      notEmpty,
    )
    .option('--kubeconfig <file>', "the management cluster's (default: KUBECONFIG, else ~/.kube/config)")
    .option('--kubeconfig-context <name>', "the management cluster's (default: the current context)")
    .option('--embedded', 'run a Temporal server and a worker inside this command, even where a server is configured');
  for (const option of inheritedOptions()) command.addOption(option);
  return addServerOptions(command, formats).optionsGroup('Options:');
}

export function addNoWaitOption(command: Command): Command {
  return command.option('--no-wait', 'return once Temporal has the request (needs a Temporal server)');
}

export function onFailureOption(): Option {
  const option = new Option('--on-failure <action>', 'what to do when a step cannot go on (default: block)');
  return option.choices(['block', 'rollback']);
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
    .addOption(onFailureOption())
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
    notEmpty,
  );
}

/** What the flags of `addRunOptions` put into a workflow's input. It is not validated yet. */
export function runOptionsOf(command: Command): Omit<RunOptions, 'cluster'> {
  const flags = command.opts();
  const planOnly = flags.export ? true : flags.dryRun;
  assertApprovable(planOnly, flags.requireApproval);
  const window = windowOf(flags);
  const gates = given({
    before: flags.gateBefore,
    afterControlPlane: flags.gateAfterControlPlane,
    afterHop: flags.gateAfterHop,
  });
  const timeouts = given(Object.fromEntries(Object.keys(TIMEOUTS).map((key) => [key, flags[`${key}Timeout`]])));
  return {
    ...givenFlags(command, 'requireApproval', 'planDigest', 'waive', 'onFailure', 'supersede', 'reason'),
    ...given({ planOnly, window, gates, timeouts }),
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

/** Those of these flags that have a value, for an input whose fields have the same names. */
export function givenFlags(command: Command, ...names: string[]) {
  return given(Object.fromEntries(names.map((name) => [name, command.getOptionValue(name)])));
}

/** The flags that were typed for this command, but `except`, so that a command which it advises means the same. */
export function typedFlags(command: Command, except: string[]): string[] {
  const values = command.optsWithGlobals();
  // A URL may hold a token, and output often ends up in a log.
  const shown = (value: string) => (/^\w+:\/\/.*[@?]/.test(value) ? 'URL' : shellWord(value));
  return command.options.flatMap((option) => {
    const name = option.attributeName();
    if (!option.long || except.includes(name) || command.getOptionValueSourceWithGlobals(name) !== 'cli') return [];
    return option.isBoolean() ? [option.long] : [option.long, shown(String(values[name]))];
  });
}

export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return `uid-${process.getuid?.()}@${hostname()}`;
  }
}
