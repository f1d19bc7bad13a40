import type { Command } from 'commander';
import { shellWord } from '../api/remedies.js';

/** A URL may hold a token, and output often ends up in a log. */
function shown(value: unknown): string {
  return /^\w+:\/\/.*[@?]/.test(String(value)) ? 'URL' : shellWord(String(value));
}

/** The flags that were typed for this command, but `except`, so that a command which it advises means the same. */
export function typedFlags(command: Command, except: string[]): string[] {
  const values = command.optsWithGlobals();
  return command.options.flatMap((option) => {
    const name = option.attributeName();
    if (!option.long || except.includes(name) || command.getOptionValueSourceWithGlobals(name) !== 'cli') return [];
    return option.isBoolean() ? [option.long] : [option.long, shown(values[name])];
  });
}
