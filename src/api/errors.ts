import { type Coded, type Reason, reason, type Text, topicOf } from './reasons.js';
import { type Advised, advised, type Remedy } from './remedies.js';

/** One reason why a request cannot be carried out. */
export interface Cause extends Reason, Advised {
  /** Stable name, for scripts and waivers: the topic of `code`. */
  check: string;
  remedy: string;
}

/** Why a run cannot go on. */
export interface Blockage extends Coded, Advised {
  cause: string;
  object?: string;
}

export interface About {
  object?: string;
  remedy?: Remedy;
}

export function cause(code: string, text: Text, remedy: Remedy): Cause {
  return { check: topicOf(code), ...reason(code, text), ...advised(remedy) };
}

/** The same cause under a check that scripts already know: `file/missing` under `gate` has the code `gate/file-missing`. */
export function underCheck(check: string, cause: Cause): Cause {
  return cause.check === check ? cause : { ...cause, check, code: `${check}/${cause.code.replace('/', '-')}` };
}

export function refusal(code: string, text: Text, remedy: Remedy): Refusal {
  return new Refusal(cause(code, text, remedy));
}

export function blockage(code: string, text: Text, { object, remedy }: About = {}): Blockage {
  const { message, facts } = reason(code, text);
  return { cause: message, code, facts, ...(object && { object }), ...advised(remedy) };
}

export function permanent(code: string, text: Text, about?: About): PermanentError {
  return new PermanentError(blockage(code, text, about));
}

/** Bad input or a failed check. Before the first write it refuses the run; after it, it blocks the run. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly causes: Cause[];

  constructor(causes: Cause | Cause[]) {
    const all = Array.isArray(causes) ? causes : [causes];
    super(all.map(describeCause).join('\n'));
    this.causes = all;
  }

  /** Like `Promise.all`, but it lets all work end, and joins the refusals so that every cause is told at once. */
  static async collect<const T extends readonly unknown[]>(
    work: T,
  ): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
    const errors = (await Promise.allSettled(work)).flatMap((each) =>
      each.status === 'rejected' ? [each.reason] : [],
    );
    const causes = errors.flatMap((error) => (error instanceof Refusal ? error.causes : []));
    if (causes.length > 0) throw new Refusal([...new Map(causes.map((cause) => [cause.message, cause])).values()]);
    return Promise.all(work);
  }
}

/** A fault that trying again cannot cure. It blocks the run until someone acts. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';

  constructor(readonly blockage: Blockage) {
    super(blockage.cause);
  }
}

/** The `type` of the ApplicationFailure with which a workflow ends when it does not succeed. */
export const FailureType = {
  refused: 'Refused',
  aborted: 'Aborted',
  rolledBack: 'RolledBack',
  superseded: 'Superseded',
} as const;

const MISTAKES = ['input', 'waves', 'provider', 'version', 'workload-cluster', 'set', 'released'];

/** The request is malformed, or names something that is not there. */
export function isMistake({ check, code }: Cause): boolean {
  return MISTAKES.includes(check) || code === 'cluster/unknown';
}

export function describeCause(cause: Cause): string {
  return `${cause.message} ${cause.remedy} [${cause.check}]`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
