import { stripVTControlCharacters } from 'node:util';
import type { Command } from 'commander';
import { type Cause, cause, messageOf, PermanentError, Refusal } from '../api/errors.js';

export const Exit = { done: 0, refused: 1, usage: 2, needsOperator: 3 } as const;

/** Causes that are the command line's fault, although their check is not `usage`. */
export class UsageError extends Refusal {}

/** A signal ended the command. */
export class Interruption extends Error {
  constructor(
    override readonly cause: Cause,
    readonly status: number,
  ) {
    super(cause.message);
  }
}

/** Results go to stdout, as text or as one JSON document. Everything else goes to stderr. */
export class Output {
  private linesShown = 0;

  constructor(readonly json: boolean) {}

  static of(command: Command): Output {
    return new Output(command.opts().output === 'json');
  }

  /** The first lines of the result, ahead of the rest. JSON waits, to stay one document. */
  begin(lines: string[]): void {
    if (this.json) return;
    this.result(undefined, () => lines);
    this.linesShown = lines.length;
  }

  result(value: unknown, lines: () => string[]): void {
    process.stdout.write(
      `${this.json ? JSON.stringify(value, null, 2) : printable(lines().slice(this.linesShown).join('\n'))}\n`,
    );
  }

  readonly note = (text: string): void => {
    process.stderr.write(`${printable(text)}\n`);
  };

  fail(error: unknown): void {
    const causes = causesOf(error);
    const message = causes.map((cause) => cause.message).join('\n');
    const interrupted = error instanceof Interruption;
    if (this.json) this.result({ outcome: interrupted ? 'interrupted' : 'refused', message, causes }, () => []);
    else if (interrupted) this.note(`${message}\n${causes[0]?.remedy}`);
    else this.note(causes.flatMap((cause) => causeLines(cause, 'Error')).join('\n'));
    const isUsage = error instanceof UsageError || causes[0]?.check === 'usage';
    process.exitCode = interrupted ? error.status : isUsage ? Exit.usage : Exit.refused;
  }
}

function causesOf(error: unknown): Cause[] {
  if (error instanceof Refusal) return error.causes;
  if (error instanceof Interruption) return [error.cause];
  const beneath = error instanceof Error && error.cause ? `: ${messageOf(error.cause)}` : '';
  const unexpected = cause('error/unexpected', messageOf(error) + beneath, '');
  if (!(error instanceof PermanentError)) return [unexpected];
  const { cause: _message, ...details } = error.blockage;
  return [{ ...unexpected, ...details }];
}

export function causeLines({ check, message, remedy }: Cause, label: string): string[] {
  return [`${label}: ${message} [${check}]`, ...(remedy ? [`  ${remedy}`] : [])];
}

/** Messages quote what clusters and repositories say, which must not steer the terminal. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');
}

/** Columns as clusterctl sets them: at least ten wide, with three spaces between. */
export function table(rows: string[][]): string[] {
  const widthOf = (column: number) => rows.reduce((most, row) => Math.max(most, (row[column]?.length ?? 0) + 3), 10);
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('')
      .trimEnd(),
  );
}

/** A table with further lines under each row, for what is too long for a column. */
export function tableWithDetails(heading: string[], rows: { cells: string[]; details: string[] }[]): string[] {
  const lines = table([heading, ...rows.map(({ cells }) => cells)]);
  return lines.flatMap((line, index) => [line, ...(rows[index - 1]?.details ?? [])]);
}

/** An ISO 8601 time without its milliseconds. */
export function inSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

/** `awaitingApproval` as `awaiting approval`. */
export function stateText(state: string): string {
  return state.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}
