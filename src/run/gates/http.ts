import type { HttpGate } from '../../config/gates.js';
import { isSuccess } from '../../lib/net/status.js';
import type { GateContext } from './context.js';
import { call, endpointOf, type Reading, readingOfFault } from './endpoint.js';

/** Checks the definition, and gives the way to ask it. 202 says that the check has begun and has no verdict yet. */
export function httpReader(context: GateContext, gate: HttpGate): () => Promise<Reading> {
  const endpoint = endpointOf(context, gate);
  const { method } = gate;
  const body = method === 'POST' ? { type: 'application/json', text: JSON.stringify(context.subject) } : undefined;
  return () =>
    call(context, endpoint, { method, body }, (status, answer) =>
      isSuccess(status) && status !== 202 ? { state: 'passing' } : readingOfFault(endpoint, status, answer),
    );
}
