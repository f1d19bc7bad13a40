import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { unlessNotFound } from '../../temporal/runs.js';
import type { UnsealedData } from '../state.js';
import { digestOf } from './codec.js';
import { eventsAfter, executionsOf, msOf } from './history.js';

/** Lists what a release without a key had stored by `until`. Nothing else is ever taken without a seal. */
export async function listUnsealed(client: Client, until: number): Promise<UnsealedData> {
  const events: UnsealedData['events'] = {};
  const digests = new Set<string>();
  for (const execution of await executionsOf(client, '')) {
    const history = (await eventsAfter(client, execution, 0).catch(unlessNotFound)) ?? [];
    // A reset makes a new execution out of old events.
    const original = history[0]?.workflowExecutionStartedEventAttributes?.originalExecutionRunId;
    if (original !== execution.runId) continue;
    for (const event of history) {
      if (msOf(event.eventTime) > until) break;
      events[execution.runId] = Number(event.eventId);
      for (const payload of payloadsIn(event)) digests.add(digestOf(payload));
    }
  }
  return { events, payloads: [...digests] };
}

function payloadsIn(value: unknown): Payload[] {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return [];
  return (value as Payload).metadata?.encoding ? [value as Payload] : Object.values(value).flatMap(payloadsIn);
}
