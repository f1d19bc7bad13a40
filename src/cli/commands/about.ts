/** The commands about pawl itself. They need no cluster, server or configuration. */
import { Argument, type Command } from 'commander';
import { addOutputOption } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';
import { SCRIPTS } from '../completion/scripts.js';

export function addVersionCommand(program: Command): void {
  const command = program.command('version').description("show pawl's version, and the date of its tables of releases");
  addOutputOption(command).action(async () => {
    const { SHIPPED } = await import('../../config/shipped-tables.js');
    const { isSupportDataStale } = await import('../../releases/support.js');
    const { node } = process.versions;
    const about = {
      version: program.version(),
      tables: { date: SHIPPED.date, stale: isSupportDataStale(SHIPPED, new Date()) },
      node,
      platform: `${process.platform}/${process.arch}`,
    };
    Output.of(command).result(about, () => [
      `pawl ${about.version}`,
      `Tables of releases from ${SHIPPED.date}${about.tables.stale ? '; they lack the later ones' : ''}`,
      `Node.js ${node} on ${about.platform}`,
    ]);
  });
}

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .description("print a script with which a shell completes pawl's commands and flags")
    .addArgument(new Argument('<shell>', 'bash, zsh or fish').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell]));
}
