/** What may come next on a command line, read from the commands themselves. Pure. */
import type { Argument, Command, Option } from 'commander';
import { FILES } from './scripts.js';

const PATHS = /^(file|dir|folder|path)$/;

/** The lines for a completion script. The last word is the one under the cursor. A value comes without its `--flag=`. */
export function offersFor(program: Command, words: string[]): string[] {
  const { command, awaiting, operands } = walk(program, words.slice(0, -1));
  const typed = words.at(-1) ?? '';
  if (awaiting) return valuesOf(awaiting, typed);
  const [, flag, value = ''] = /^(--[^=]+)=(.*)/.exec(typed) ?? [];
  if (flag) return valuesOf(optionOf(command, flag), value);

  const help = command.createHelp();
  const isFlag = typed.startsWith('-');
  if (!isFlag && command.commands.length === 0) return valuesOf(command.registeredArguments[operands], typed);
  const offers = isFlag
    ? help.visibleOptions(command).map(({ long, description }) => `${long}\t${description}`)
    : help.visibleCommands(command).map((each) => `${each.name()}\t${each.description()}`);
  return offers.filter((offer) => offer.startsWith(typed)).map((offer) => offer.replaceAll('\n', ' '));
}

function walk(program: Command, words: string[]) {
  let command = program;
  let awaiting: Option | undefined;
  let operands = 0;
  for (const word of words) {
    const inner: Command | undefined = command.commands.find((each) => each.name() === word);
    const option = optionOf(command, word);
    if (awaiting) awaiting = undefined;
    else if (word.startsWith('-')) awaiting = option?.required ? option : undefined;
    else if (inner) [command, operands] = [inner, 0];
    else operands++;
  }
  return { command, awaiting, operands };
}

function optionOf(command: Command, flag: string): Option | undefined {
  return command.options.find(({ long, short }) => flag === long || flag === short);
}

function valuesOf(taker: Option | Argument | undefined, typed: string): string[] {
  if (!taker) return [];
  const placeholder = 'flags' in taker ? /<(.*)>/.exec(taker.flags)?.[1] : taker.name();
  if (PATHS.test(placeholder ?? '')) return [FILES];
  return (taker.argChoices ?? []).filter((choice) => choice.startsWith(typed));
}
