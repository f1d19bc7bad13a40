import { renameSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { destination, type Logger, pino } from 'pino';
import { createActivities } from '../../activities/index.js';
import { TASK_QUEUE } from '../../api/run.js';
import type { Clusters } from '../../config/clusters.js';
import { installRuntime } from '../temporal/runtime.js';
import { createWorker } from '../temporal/worker.js';

const LONGEST_LOG = 5_000_000;
const HAND_BACK_MS = 2000;
const STDERR = 2;

export interface EmbeddedWorkerOptions {
  /** Absent for a worker that only answers queries, and so can change nothing. */
  clusters: Clusters | undefined;
  logFile: string;
  /** Above 0, the log goes to stderr instead. */
  verbosity: number;
}

/** The worker inside a command. */
export class EmbeddedWorker {
  private constructor(private readonly worker: Worker) {}

  static async create(address: Promise<string>, options: EmbeddedWorkerOptions): Promise<EmbeddedWorker> {
    const { clusters } = options;
    const log = openLog(options);
    installRuntime(log);
    const worker = await createWorker({
      connection: await NativeConnection.connect({ address: await address }),
      namespace: 'default',
      taskQueue: TASK_QUEUE,
      activities: clusters ? createActivities({ clusters, log, searchAttributes: [] }) : {},
      enableNonLocalActivities: clusters !== undefined,
    });
    return new EmbeddedWorker(worker);
  }

  run(): Promise<void> {
    return this.worker.run();
  }

  /** Hands running activities back, so that the next owner need not wait for them to time out. */
  async stop(): Promise<void> {
    const busy = () => this.worker.getStatus().numInFlightActivities > 0;
    if (this.worker.getState() !== 'RUNNING') return;
    const wasBusy = busy();
    this.worker.shutdown();
    if (!wasBusy) return;
    const deadline = performance.now() + HAND_BACK_MS;
    while (this.worker.getState() !== 'STOPPED' && performance.now() < deadline) await sleep(25);
  }
}

function openLog({ logFile, verbosity }: EmbeddedWorkerOptions): Logger {
  if (verbosity > 0) return pino({ level: verbosity >= 5 ? 'debug' : 'info' }, destination(STDERR));
  if ((statSync(logFile, { throwIfNoEntry: false })?.size ?? 0) > LONGEST_LOG) renameSync(logFile, `${logFile}.old`);
  // A full disk is no reason to stop an upgrade half way.
  return pino(destination({ dest: logFile, mode: 0o600 }).on('error', () => {}));
}
