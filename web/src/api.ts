/** Requests to the console's server. */
import { cause } from '../../src/api/errors.js';
import type { Cause } from '../../src/console/api.js';

export class ApiError extends Error {
  /** `isOutage`: the console, Temporal or the worker did not answer, so the same request may work later. */
  constructor(
    readonly causes: Cause[],
    readonly isOutage = false,
  ) {
    super(causes[0]?.message);
  }
}

const UNREACHABLE = cause('network/no-answer', 'The console does not answer.', 'Check that it is running.');

/** A request with a body is a POST. */
export async function ask<Answer>(path: string, body?: object, signal?: AbortSignal): Promise<Answer> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...post, signal }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer) return answer;
  throw answer?.causes ? new ApiError(answer.causes, response?.status === 503) : new ApiError([UNREACHABLE], true);
}

export function causesOf(error: Error): Cause[] {
  return error instanceof ApiError ? error.causes : [cause('error/page', error.message, 'Reload the page.')];
}
