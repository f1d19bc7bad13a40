import type { Client, WorkflowHandle } from '@temporalio/client';
import type { WorkflowRef } from '../../temporal/runs.js';

export type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[0];

/** In order. It reads backwards, so that a look at a long history costs only what is new. */
export async function eventsAfter(client: Client, execution: WorkflowRef, lastId: number): Promise<HistoryEvent[]> {
  const request = { namespace: client.options.namespace, execution, maximumPageSize: lastId === 0 ? 256 : 6 };
  const events: HistoryEvent[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService.getWorkflowExecutionHistoryReverse({ ...request, nextPageToken });
    events.push(...(page.history?.events ?? []));
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0 && Number(events.at(-1)?.eventId) > lastId + 1);
  return events.filter(({ eventId }) => Number(eventId) > lastId).reverse();
}

export function msOf(time: HistoryEvent['eventTime']): number {
  return Number(time?.seconds ?? 0) * 1000 + (time?.nanos ?? 0) / 1e6;
}

/** Of any type, and whoever started them. */
export async function executionsOf(client: Client, query: string): Promise<WorkflowRef[]> {
  const executions: WorkflowRef[] = [];
  for await (const { workflowId, runId } of client.workflow.list({ query })) executions.push({ workflowId, runId });
  return executions;
}
