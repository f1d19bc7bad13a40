import { Refusal } from '../../../api/errors.js';
import type { Check } from '../../../api/run.js';
import { INSIDE_CHECKS } from '../inside/inspect.js';
import { RELEASED, SUPPORT } from './support.js';

/** The checks of a plan whose failure `--waive` can pass. */
export const WAIVABLE = [
  ...['gitops', 'settled', 'pinned-image', 'mixed-images', 'hold', 'stray-machines', 'unverifiable'],
  SUPPORT,
  RELEASED,
  ...INSIDE_CHECKS,
];

/** Collects a plan's checks, so that a refusal lists every cause. */
export class Findings {
  private readonly found = new Map<string, Check>();

  add(level: Check['level'], name: string, message: string, remedy?: string): void {
    this.found.set(`${name}/${message}`, { name, level, message, ...(remedy && { remedy }) });
  }

  fail(name: string, message: string, remedy: string): void {
    this.add('fail', name, message, remedy);
  }

  warn(name: string, message: string, remedy?: string): void {
    this.add('warn', name, message, remedy);
  }

  /** Notes a Refusal of `work` as failed checks, and goes on. */
  attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      for (const { check, message, remedy } of error.causes) this.fail(check, message, remedy);
      return undefined;
    }
  }

  /** Notes that a check passed, unless it had something to say. */
  pass(name: string, message: string): void {
    if (!this.checks.some((check) => check.name === name)) this.add('pass', name, message);
  }

  hasFailed(name: string): boolean {
    return this.checks.some((check) => check.name === name && check.level === 'fail');
  }

  get checks(): Check[] {
    return [...this.found.values()];
  }
}
