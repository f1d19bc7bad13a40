import { continueAsNew, proxyActivities } from '@temporalio/workflow';

const within = (startToCloseTimeout) => proxyActivities({ startToCloseTimeout, retry: { maximumAttempts: 1 } });

/** Two activities in each of its executions. */
export async function toy({ continuations = 0, secondWithin = '5m' }) {
  const { work } = within('5m');
  await work('first');
  await within(secondWithin)
    .work('second')
    .catch(() => work('undo'));
  return continuations > 0 ? continueAsNew({ continuations: continuations - 1 }) : 'done';
}
