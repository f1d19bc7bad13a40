import { renameSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { destination, type Logger, pino } from 'pino';
import { createActivities } from '../../activities/index.js';
import { TASK_QUEUE } from '../../api/run.js';
import type { Clusters } from '../../config/clusters.js';
import { checkOldWorkflows, terminate } from '../temporal/old-workflows.js';
import { installRuntime } from '../temporal/runtime.js';
import { createWorker } from '../temporal/worker.js';
import { guardActivities } from './seal/activities.js';
import type { SealedClient } from './seal/seal.js';

const LONGEST_LOG = 5_000_000;
const HAND_BACK_MS = 2000;
const STDERR = 2;

/** The worker inside a command. With no `clusters` it only answers queries, and so can change nothing. */
export async function createEmbeddedWorker(
  address: Promise<string>,
  connecting: Promise<SealedClient>,
  { clusters, logFile, verbosity }: { clusters: Clusters | undefined; logFile: string; verbosity: number },
) {
  const log = openLog(logFile, verbosity);
  installRuntime(log);
  const [connection, sealed] = await Promise.all([NativeConnection.connect({ address: await address }), connecting]);
  const dataConverter = { payloadCodecs: [sealed.seal.codec] };
  const checking = checkOldWorkflows(sealed.client, TASK_QUEUE, terminate, dataConverter).catch((err) =>
    log.warn({ err }),
  );
  const worker = await createWorker({
    connection,
    dataConverter,
    interceptors: { activity: [guardActivities(sealed)] },
    namespace: 'default',
    taskQueue: TASK_QUEUE,
    activities: clusters ? createActivities({ clusters, log, searchAttributes: [], isEmbedded: true }) : {},
    enableNonLocalActivities: clusters !== undefined,
  });
  await checking;
  return { run: () => worker.run(), stop: () => stop(worker) };
}

/** Hands running activities back, so that the next owner need not wait for them to time out. */
async function stop(worker: Worker): Promise<void> {
  if (worker.getState() !== 'RUNNING') return;
  const wasBusy = worker.getStatus().numInFlightActivities > 0;
  worker.shutdown();
  if (!wasBusy) return;
  const deadline = performance.now() + HAND_BACK_MS;
  while (worker.getState() !== 'STOPPED' && performance.now() < deadline) await sleep(25);
}

/** With a verbosity above 0, the log goes to stderr instead of the file. */
function openLog(logFile: string, verbosity: number): Logger {
  if (verbosity > 0) return pino({ level: verbosity >= 5 ? 'debug' : 'info' }, destination(STDERR));
  if ((statSync(logFile, { throwIfNoEntry: false })?.size ?? 0) > LONGEST_LOG) renameSync(logFile, `${logFile}.old`);
  // A full disk is no reason to stop an upgrade half way.
  return pino(destination({ dest: logFile, mode: 0o600 }).on('error', () => {}));
}
