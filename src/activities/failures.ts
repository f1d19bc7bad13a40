import { ApplicationFailure } from '@temporalio/activity';
import type { Refused } from '../api/activities.js';
import {
  type Blockage,
  blockage,
  type Cause,
  cause,
  messageOf,
  PermanentError,
  Refusal,
  underCheck,
} from '../api/errors.js';
import type { Redactor } from '../api/redactor.js';
import { joined, remedyOf } from '../api/remedies.js';
import { hasStatus, isRejection, remedyForRejection, serverSays } from '../kube/errors.js';
import { dig } from '../kube/objects.js';

const LONGEST_MESSAGE = 2000;
const LONGEST_RETRY_AFTER_MS = 60_000;

/** What to tell the operator where trying again cannot help; undefined where it can. */
export function blockageOf(error: unknown): Blockage | undefined {
  if (error instanceof PermanentError) return error.blockage;
  if (error instanceof Refusal) {
    // Of several causes, the first gives the code.
    const { code, facts } = error.causes[0] as Cause;
    const message = [...new Set(error.causes.map((each) => each.message))].join(' ');
    const remedies = new Map(error.causes.map((each) => [each.remedy, remedyOf(each)]));
    return blockage(code, { message, facts }, { remedy: joined([...remedies.values()]) });
  }
  if (!isRejection(error)) return undefined;
  const lacksRights = error.status === 403 && serverSays(error, 'lacksPermission', 'grantsTooMuch');
  const { message, object, status } = error;
  const code = lacksRights ? 'cluster/forbidden' : 'cluster/rejected';
  return blockage(code, { message, facts: { object, status } }, { object, remedy: remedyForRejection(error) });
}

/** The same verdict for work that comes before the first write. */
export function causesOf(error: unknown): Cause[] | undefined {
  if (error instanceof Refusal) return error.causes;
  const found = blockageOf(error);
  if (!found) return undefined;
  const { cause: message, code, facts } = found;
  return [underCheck('cluster', cause(code, { message, facts }, remedyOf(found) ?? ''))];
}

export function refusalOf(error: unknown): Refused | undefined {
  const causes = causesOf(error);
  return causes && { kind: 'refused', causes };
}

/** For work that reaches no cluster, such as checking an input: a Refusal is its answer. */
export async function orRefused<Answer>(work: () => Promise<Answer>): Promise<Answer | Refused> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Refusal) return { kind: 'refused', causes: error.causes };
    throw error;
  }
}

/** A new failure with no cause and no stack, because the original's may quote a secret. Its detail is the time tried. */
export function retryable(error: unknown, redactor: Redactor, triedMs: number): ApplicationFailure {
  const hint = hasStatus(error, 401) ? " The API server does not accept the kubeconfig's credentials." : '';
  const failure = ApplicationFailure.create({
    type: 'Retryable',
    message: redactor.text(messageOf(error)).slice(0, LONGEST_MESSAGE) + hint,
    details: [Math.round(triedMs)],
    nextRetryDelay: Math.min(Number(dig(error, 'retryAfterMs')), LONGEST_RETRY_AFTER_MS) || undefined,
  });
  failure.stack = '';
  return failure;
}
