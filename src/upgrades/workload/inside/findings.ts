import { messageOf, Refusal } from '../../../api/errors.js';
import type { Check } from '../../../api/run.js';

/** What a check says. Its caller adds the name. */
export type Finding = Omit<Check, 'name'>;

/** `subject` lets a waiver name this finding alone. It is left out where a shell would not take it as one word. */
export function finding(level: 'fail' | 'warn', subject: string, message: string, remedy: string): Finding {
  return { level, message, remedy, ...(/^\w[\w./:-]*$/.test(subject) && { subject }) };
}

export function notChecked(what: string, error: unknown): Finding {
  const [cause] = error instanceof Refusal ? error.causes : [];
  const reason =
    error instanceof Error && error.name === 'TimeoutError'
      ? 'The cluster did not answer in time.'
      : (cause?.message ?? messageOf(error));
  return { level: 'unchecked', message: `Could not check ${what}. ${reason}`, ...(cause && { remedy: cause.remedy }) };
}

/** What `work` finds, or the finding that it could not look. */
export function attempt(what: string, work: () => Promise<Finding[]>): Promise<Finding[]> {
  return work().catch((error: unknown) => [notChecked(what, error)]);
}

export function subjectOf({
  metadata: { namespace, name },
}: {
  metadata: { namespace?: string; name: string };
}): string {
  return namespace ? `${namespace}/${name}` : name;
}
