import { type Command, InvalidArgumentError } from 'commander';
import type { MaintenanceWindow } from '../api/window.js';
import { type Blackouts, type Opening, parseBlackouts, parseOpening, WindowSyntaxError } from '../run/window-text.js';

export type WindowFlags = { window?: Opening[]; blackout?: Blackouts; timeZone?: string };

export function addWindowOptions(command: Command): Command {
  return command
    .option(
      '--window <when>',
      'start no disruption outside [DAYS] HH:MM-HH:MM, such as "mon-fri 22:00-04:00" or "sat,sun 00:00-24:00"; may be repeated',
      repeated(parseOpening),
    )
    .option(
      '--blackout <dates>',
      'start no disruption on these days, such as 2027-01-01,2027-12-20..2027-12-31',
      repeated(parseBlackouts),
    )
    .option('--time-zone <zone>', 'such as Europe/Berlin (default: UTC)');
}

export function windowOf({ window: open, blackout, timeZone = 'UTC' }: WindowFlags): MaintenanceWindow | undefined {
  if (!open && !blackout) return undefined;
  return { timeZone, ...(open && { open }), ...(blackout && { blackouts: blackout }) };
}

function repeated<Item>(parse: (text: string) => Item | Item[]) {
  return (text: string, earlier: Item[] = []): Item[] => {
    try {
      return earlier.concat(parse(text));
    } catch (error) {
      throw error instanceof WindowSyntaxError ? new InvalidArgumentError(error.message) : error;
    }
  };
}
