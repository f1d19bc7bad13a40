import { Worker, type WorkerOptions } from '@temporalio/worker';
import { IS_BUILT, inPackage } from '../../lib/package.js';
import { activitySlots } from './slots.js';

/** A worker that is small, and whose runs go on within seconds of its death. Any other option overrides these. */
export function createWorker(setup: WorkerOptions): Promise<Worker> {
  const { interceptors, ...code } = workflowCode();
  return Worker.create({
    ...code,
    // A dead worker's workflows wait this long before another gets them.
    stickyQueueScheduleToStartTimeout: '2s',
    // Heartbeats carry cursors, progress and cancellation.
    maxHeartbeatThrottleInterval: '1s',
    defaultHeartbeatThrottleInterval: '1s',
    workflowThreadPoolSize: 1,
    maxCachedWorkflows: 64,
    tuner: {
      workflowTaskSlotSupplier: { type: 'fixed-size', numSlots: 8 },
      activityTaskSlotSupplier: activitySlots(32),
      localActivityTaskSlotSupplier: { type: 'fixed-size', numSlots: 1 },
      nexusTaskSlotSupplier: { type: 'fixed-size', numSlots: 1 },
    },
    maxConcurrentWorkflowTaskPolls: 2,
    maxConcurrentActivityTaskPolls: 2,
    ...setup,
    interceptors: { ...interceptors, ...setup.interceptors },
  });
}

export function workflowCode(): Pick<WorkerOptions, 'workflowBundle' | 'workflowsPath' | 'interceptors'> {
  const codePath = process.env.PAWL_WORKFLOW_BUNDLE || (IS_BUILT && inPackage('dist/workflow-bundle.js'));
  if (codePath) return { workflowBundle: { codePath } };
  const source = (name: string) => inPackage(`src/workflows/${name}.ts`);
  return { workflowsPath: source('index'), interceptors: { workflowModules: [source('interceptors')] } };
}
