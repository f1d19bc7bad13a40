import { ApplicationFailure } from '@temporalio/activity';
import { RETRYABLE_FAILURE } from '../api/activities.js';
import type { Blockage } from '../api/errors.js';
import { type Cause, messageOf, PermanentError, Refusal } from '../api/errors.js';
import type { Redactor } from '../api/redactor.js';
import { hasStatus, isRejection } from '../kube/errors.js';
import { dig } from '../kube/objects.js';

const LONGEST_MESSAGE = 2000;
const LONGEST_RETRY_AFTER_MS = 60_000;

/** What to tell the operator where trying again cannot help; undefined where it can. */
export function blockageOf(error: unknown): Blockage | undefined {
  if (error instanceof PermanentError) return { cause: error.message, ...error.details };
  if (error instanceof Refusal) {
    const join = (texts: string[]) => [...new Set(texts)].join(' ');
    return {
      cause: join(error.causes.map((each) => each.message)),
      remedy: join(error.causes.map((each) => each.remedy)),
    };
  }
  if (!isRejection(error)) return undefined;
  const lacksRights = error.status === 403 && /cannot \w+ resource|not currently held/.test(error.message);
  const remedy = lacksRights ? "Grant pawl's user this permission." : 'Remove the cause that the API server names.';
  return { cause: error.message, object: error.object, remedy };
}

/** The same verdict for work that comes before the first write. */
export function causesOf(error: unknown): Cause[] | undefined {
  if (error instanceof Refusal) return error.causes;
  const blockage = blockageOf(error);
  if (blockage) return [{ check: 'cluster', message: blockage.cause, remedy: blockage.remedy ?? '' }];
  return undefined;
}

/** A new failure with no cause and no stack, because the original's may quote a secret. */
export function retryable(error: unknown, redactor: Redactor, triedMs: number): ApplicationFailure {
  const hint = hasStatus(error, 401) ? " The API server does not accept the kubeconfig's credentials." : '';
  const failure = ApplicationFailure.create({
    type: RETRYABLE_FAILURE,
    message: redactor.text(messageOf(error)).slice(0, LONGEST_MESSAGE) + hint,
    details: [Math.round(triedMs)],
    nextRetryDelay: Math.min(Number(dig(error, 'retryAfterMs')), LONGEST_RETRY_AFTER_MS) || undefined,
  });
  failure.stack = '';
  return failure;
}
