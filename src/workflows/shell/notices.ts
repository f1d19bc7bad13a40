import { condition, ParentClosePolicy, patched, startChild, uuid4 } from '@temporalio/workflow';
import type { RunNotice } from '../../api/run.js';
import { activities, reasonOf } from './calls.js';

/** Long enough that a webhook which answers has the notice before anyone has the result. */
const LONGEST_DELAY_OF_RESULT = '2s';

/** It never fails, and gives up after a short while. */
export async function sendNotice(notice: RunNotice): Promise<void> {
  const isLast = notice.event !== 'approvalNeeded' && notice.event !== 'blocked';
  if (isLast && patched('last-notice-outlives-run')) return handOver(notice);
  await activities(`Notify: ${notice.event}`, 0, { scheduleToCloseTimeout: '20s', startToCloseTimeout: '10s' })
    .notify(notice)
    .catch(reasonOf);
}

/** Sends a run's last notice. It is a workflow of its own, so that it can go on trying after the run has ended. */
export async function deliverNotice(notice: RunNotice): Promise<void> {
  await activities(`Notify: ${notice.event}`, 0, {
    scheduleToCloseTimeout: '15m',
    startToCloseTimeout: '10s',
    retry: { initialInterval: '1s', backoffCoefficient: 4, maximumAttempts: 5 },
  })
    .notify(notice)
    .catch(reasonOf);
}

async function handOver(notice: RunNotice): Promise<void> {
  const delivery = await startChild(deliverNotice, {
    workflowId: `notice:${notice.run}:${uuid4()}`,
    args: [notice],
    parentClosePolicy: ParentClosePolicy.ABANDON,
  });
  let ended = false;
  const end = () => {
    ended = true;
  };
  delivery.result().then(end, end);
  await condition(() => ended, LONGEST_DELAY_OF_RESULT);
}
