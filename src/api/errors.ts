/** One reason why a request cannot be carried out. */
export interface Cause {
  /** Stable name, for scripts and waivers. */
  check: string;
  message: string;
  /** The way out. */
  remedy: string;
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
}

/** A fault that trying again cannot cure. It blocks the run until someone acts. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';

  constructor(
    message: string,
    readonly details: { object?: string; remedy?: string } = {},
  ) {
    super(message);
  }
}

/** The `type` of the ApplicationFailure with which a workflow ends when it does not succeed. */
export const FailureType = {
  refused: 'Refused',
  aborted: 'Aborted',
  rolledBack: 'RolledBack',
  superseded: 'Superseded',
} as const;

export function describeCause(cause: Cause): string {
  return `${cause.message} ${cause.remedy} [${cause.check}]`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
