import { Command } from 'commander';
import { createProgram } from '../../src/cli/program.js';
import { addClusterOptions, addRunOptions } from '../../src/terminal/flags.js';
import { addTargetOptions } from '../../src/upgrades/providers/commands/flags.js';
import { code, linkTo, page, type Row, type SharedRows, sharedSections, table, tableWithout } from './markdown.js';

const HEAD = ['Argument or flag', 'Meaning'];

const OPENING = `Look up a command's flags here, or with \`--help\`:

\`\`\`sh
pawl upgrade apply --help
\`\`\`

[The command line](cli.md) explains the two modes, the output and the exit status.`;

export function commandsPage(): string {
  const cluster = rowsOf(addClusterOptions(new Command()));
  const shared: SharedRows = {
    'Target flags': rowsOf(addTargetOptions(new Command())),
    'Run flags': rowsOf(addRunOptions(new Command())).filter(([flag]) => !cluster.some(([other]) => other === flag)),
    'Cluster flags': cluster,
  };
  const commands = leavesOf(createProgram());
  const contents = commands.map((command) => [linkTo(pathOf(command)), command.description()]);
  const sections = commands.flatMap((command) => [
    `## ${pathOf(command)}`,
    `${code(`${pathOf(command)} ${command.usage()}`)}: ${command.description()}.`,
    ...tableWithout(shared, HEAD, rowsOf(command)),
  ]);
  return page('Commands', 'the help strings in src/', [
    OPENING,
    table(['Command', 'Use it to'], contents),
    ...sections,
    ...sharedSections(shared, HEAD),
  ]);
}

function leavesOf(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

function rowsOf(command: Command): Row[] {
  const help = command.createHelp();
  const options = command.options.filter(({ hidden }) => !hidden);
  return [
    ...command.registeredArguments.map((each) => [code(each.name()), help.argumentDescription(each)]),
    ...options.map((each) => [code(each.flags), help.optionDescription(each) + (each.mandatory ? ' (required)' : '')]),
  ];
}
