/** Anyone can change these on the server, and they would outlast the command. */
import type { Client } from '@temporalio/client';
import { TASK_QUEUE } from '../../../api/run.js';

const REGISTERED = 1;
const ACTIVITY_QUEUE = 2;

/** False once it has been deprecated or deleted, which cannot be undone, or bars a worker. */
export async function isNamespaceUsable({ workflowService, options: { namespace } }: Client): Promise<boolean> {
  const { namespaceInfo, config } = await workflowService.describeNamespace({ namespace });
  return namespaceInfo?.state === REGISTERED && Object.keys(config?.badBinaries?.binaries ?? {}).length === 0;
}

export async function liftRateLimits({ workflowService, options: { namespace } }: Client): Promise<void> {
  const queue = { namespace, taskQueueType: ACTIVITY_QUEUE };
  const { config } = await workflowService.describeTaskQueue({
    ...queue,
    taskQueue: { name: TASK_QUEUE },
    reportConfig: true,
  });
  if (!config?.queueRateLimit?.rateLimit && !config?.fairnessKeysRateLimitDefault?.rateLimit) return;
  const none = { updateQueueRateLimit: {}, updateFairnessKeyRateLimitDefault: {} };
  await workflowService.updateTaskQueueConfig({ ...queue, taskQueue: TASK_QUEUE, ...none });
}
