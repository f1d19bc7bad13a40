/** What can be said of a run while no worker answers for it. */
import type { RunView } from '../../api/run.js';
import { dig } from '../../lib/json.js';
import { noWorker } from '../../service/temporal/calls.js';
import type { Backend } from './backend.js';

/** `noWorker`: the run should be moving, and nothing works on it. */
export type ShownView = RunView & { noWorker?: true };

const ANSWER_MS = 5000;
/** Pages count batches of events, of which one call of a step makes about four. */
const LATEST_BATCHES = 50;

/** Every call of a step carries the run's view, so the history has it. Undefined before the first step. */
export async function lastView(backend: Backend, workflowId: string): Promise<RunView | undefined> {
  const { defaultPayloadConverter } = await import('@temporalio/common');
  const reading = backend.call(async (client) => {
    const request = { namespace: client.options.namespace, execution: { workflowId }, maximumPageSize: LATEST_BATCHES };
    const { history } = await client.withDeadline(Date.now() + ANSWER_MS, () =>
      client.workflowService.getWorkflowExecutionHistoryReverse(request),
    );
    for (const event of history?.events ?? []) {
      const call = event.activityTaskScheduledEventAttributes?.input?.payloads?.[0];
      const carried = event.workflowExecutionStartedEventAttributes?.input?.payloads?.[1];
      const payload = call ?? carried;
      const view = payload && dig(defaultPayloadConverter.fromPayload(payload), 'view');
      if (view) return view as RunView;
    }
    return undefined;
  });
  return reading.catch(() => undefined);
}

export function unservedText(backend: Backend, view: RunView | undefined): string {
  const { message, remedy } = noWorker(backend);
  if (!view?.controllersDown) return `${message} The run waits for one. ${remedy}`;
  return `${message} The run waits for one, and its controllers are down. ${remedy} ${takeOver(view)}`;
}

export function withWaysOut(backend: Backend, view: RunView): ShownView {
  const { message, remedy } = noWorker(backend);
  // A run that has stopped needs its operator first, and one that waits for its window holds nothing up.
  if (view.phase !== 'running') return { ...view, next: [`${message} ${remedy}`, ...view.next] };
  return { ...view, noWorker: true, next: [`${message} ${remedy}`, takeOver(view)] };
}

function takeOver({ run }: RunView): string {
  return `Or finish it from here, with the cluster as your kubeconfig's context: pawl resume ${run} --embedded`;
}
