import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { type Refusal, refusal } from '../api/errors.js';
import { inPackage } from '../lib/package.js';
import { addInheritedOptions } from '../terminal/flags.js';
import { Exit, Output } from '../terminal/output.js';
import { KINDS } from '../upgrades/index.js';
import type { Cli, Kind } from '../upgrades/kind.js';
import { addCompletionCommand, addVersionCommand } from './commands/about.js';
import { addControlCommands } from './commands/control.js';
import { addFleetCommand } from './commands/fleet.js';
import { addMirrorCommand } from './commands/mirror.js';
import { addReportCommand } from './commands/report.js';
import { addRouteCommand } from './commands/route.js';
import { addScheduleCommand } from './commands/schedule.js';
import { addConsoleCommands, addWorkerCommand } from './commands/serve.js';
import { addHistoryCommand, addListCommand, addStatusCommand } from './commands/show.js';
import { COMPLETE } from './completion/scripts.js';
import { withRuns } from './runs.js';

/** Command files are loaded for `--help` too, so they import anything heavy inside their actions. */
const COMMANDS = [
  addReportCommand,
  addRouteCommand,
  addFleetCommand,
  addScheduleCommand,
  addListCommand,
  addHistoryCommand,
  addStatusCommand,
  addControlCommands,
  addMirrorCommand,
  addWorkerCommand,
  addConsoleCommands,
  addVersionCommand,
  addCompletionCommand,
];

function cliFor(kind: Kind): Cli {
  const requests = () => import('./requests.js');
  return {
    run: (command, request) =>
      withRuns(command, async (runs) => (await requests()).runWith(runs, command, request), request.local),
    ask: (command, request, soFar) =>
      withRuns(command, async (runs) => (await requests()).askWith(runs, command, request, kind, soFar), request.local),
    connect: (command, local) =>
      withRuns(command, async ({ target }) => (target.mode === 'embedded' ? target.session.kube : undefined), local),
  };
}

export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(inPackage('package.json'), 'utf8'));
  const program = new Command('pawl')
    .description('Upgrades Kubernetes platforms as durable Temporal workflows.')
    .version(version, '--version')
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .addHelpText('after', '\nExit status: 0 done, 1 refused or undone, 2 wrong usage, 3 waiting for an operator.');
  addInheritedOptions(program);
  for (const kind of KINDS) kind.addCommands(program, cliFor(kind));
  for (const add of COMMANDS) add(program);
  return program;
}

/** Sets `process.exitCode`, and never throws. */
export async function runProgram(argv: string[]): Promise<void> {
  // clusterctl takes `-v=5` for `-v 5`.
  const args = argv.flatMap((arg) => (/^-[a-z]=/.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg]));
  const program = createProgram();
  if (argv[0] === COMPLETE) {
    const offers = (await import('./completion/offers.js')).offersFor(program, argv.slice(1));
    return void process.stdout.write(offers.map((offer) => `${offer}\n`).join(''));
  }
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    // The flags may be the very thing that could not be parsed.
    const output = new Output(/(^| )(-o ?|--output[= ])json( |$)/.test(args.join(' ')));
    if (!(error instanceof CommanderError)) output.fail(error);
    else if (error.code === 'commander.help' && error.exitCode !== 0) process.exitCode = Exit.usage;
    else if (/unknown option '--version['=]/.test(error.message)) output.fail(noVersionFlag(program, args));
    else if (error.exitCode !== 0) output.fail(refusal('usage/command-line', sentenceOf(error.message), 'See --help.'));
  }
}

/** Commander would suggest `--reason`, which is spelt most alike. */
function noVersionFlag(program: Command, args: string[]): Refusal {
  const command = args.reduce((parent, arg) => parent.commands.find((each) => each.name() === arg) ?? parent, program);
  const meant = command.options.find(({ long }) => long?.endsWith('-version'))?.long;
  const remedy = meant ? `Did you mean ${meant}?` : "See --help. For pawl's own version, run: pawl --version";
  return refusal('usage/no-version-flag', "Unknown option '--version'.", remedy);
}

function sentenceOf(complaint: string): string {
  const text = complaint.replace(/^error: /, '').replace(/\n\((.*)\)$/, '. $1');
  return text.charAt(0).toUpperCase() + text.slice(1).replace(/([^.?])$/, '$1.');
}
