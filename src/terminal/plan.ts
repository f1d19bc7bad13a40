import { type Remedy, textOf } from '../api/remedies.js';
import type { Check, Plan } from '../api/run.js';

const LEVELS: Check['level'][] = ['fail', 'unknown', 'warn', 'waived', 'deferred', 'unchecked'];

/** What a kind says of its plan, for the command line and the console alike. A kind's `outline.ts` is free of Node. */
export interface Outline {
  heading?: string;
  facts?: Record<string, Remedy>;
  /** Each is indented below the one that it belongs to. */
  details?: string[];
  /** Its first row is the head. */
  table?: string[][];
}

export function outlinedFacts(facts: Outline['facts'] = {}): string[] {
  return Object.entries(facts).map(([name, fact]) => `${name}: ${textOf(fact)}`);
}

export function indented(lines: string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

/** Nothing at all where there are no lines. */
export function titled(title: string, lines: string[]): string[] {
  return lines.length > 0 ? [`${title}:`, ...indented(lines)] : [];
}

/** Joins those that have something to say, with an empty line between. */
export function paragraphs(...parts: string[][]): string[] {
  return parts.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}

export function warningLines(warnings: string[] = []): string[] {
  return warnings.map((warning) => `Warning: ${warning}`);
}

/** A kind of upgrade adds `details` below the summary, and `footer` above the digest. */
export function planLines(plan: Plan, details: string[] = [], footer: string[] = []): string[] {
  const { changes, summary, checks, pointOfNoReturn, digest } = plan;
  if (!changes) return paragraphs(['There is nothing to change.'], checkLines(checks));
  const noReturn = pointOfNoReturn ? [`Point of no return: ${pointOfNoReturn}`] : [];
  const end = [...noReturn, ...footer, `Plan digest: ${digest}`];
  return paragraphs(['Changes:', ...indented(summary)], details, checkLines(checks), end);
}

/** All that do not pass, the gravest first. */
export function notableChecks(checks: Check[]): Check[] {
  return LEVELS.flatMap((level) => checks.filter((check) => check.level === level));
}

export function checkLines(checks: Check[]): string[] {
  const notable = notableChecks(checks);
  const width = Math.max(9, ...notable.map(({ level }) => level.length + 1));
  const lines = notable.flatMap(({ level, name, message, remedy }) => [
    `${level.toUpperCase().padEnd(width)}${name}: ${message}`,
    ...(remedy ? [`${' '.repeat(width)}${remedy}`] : []),
  ]);
  const passed = new Set(
    checks.map(({ name }) => name).filter((name) => !notable.some((check) => check.name === name)),
  );
  if (passed.size > 0) lines.push(`${'PASS'.padEnd(width)}${[...passed].join(', ')}`);
  return titled('Checks', lines);
}
