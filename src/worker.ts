import { setMaxListeners } from 'node:events';
import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Connection } from '@temporalio/client';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { type Logger, levels, pino, stdTimeFunctions } from 'pino';
import { createActivities } from './activities/index.js';
import { webhookUrlOf } from './activities/webhook.js';
import { durationMs } from './api/duration.js';
import { messageOf, refusal } from './api/errors.js';
import { say } from './api/reasons.js';
import { TASK_QUEUE } from './api/run.js';
import { Clusters } from './config/clusters.js';
import { loadWorkerConfig } from './config/worker-config.js';
import { keptFor } from './lib/kept.js';
import type { Environment } from './lib/text/environment.js';
import { serveEndpoints } from './service/endpoints.js';
import { Metrics } from './service/metrics.js';
import { whyNoCredentials, whyUnready } from './service/readiness.js';
import { listSchedules } from './service/schedule/schedules.js';
import { sdkMetrics } from './service/sdk-metrics.js';
import { connectClient } from './service/temporal/connection.js';
import { replaceOldWorkflows } from './service/temporal/old-workflows.js';
import { openRuns } from './service/temporal/runs.js';
import { installRuntime } from './service/temporal/runtime.js';
import { findSearchAttributes } from './service/temporal/search-attributes.js';
import { configuredServer, plainServer, unreachable } from './service/temporal/server.js';
import { createWorker } from './service/temporal/worker.js';
import { assertKnownStandingWaivers } from './upgrades/standing-waivers.js';

const DEFAULT_ADDRESS = '127.0.0.1:7233';
/** Longer than a step's slice of work. What still runs then is cancelled, and another worker takes it up. */
const GRACE_MS = 20_000;
/** Within the 30 s that Kubernetes allows by default. */
const FORCE_MS = 27_000;
const CREDENTIALS_FRESH_MS = 5000;
/** Under an hour, the shortest retention that Temporal allows. */
const SCHEDULES_MS = 30 * 60_000;

export interface ServiceOptions {
  /** Default: `PAWL_CONFIG`. */
  config?: string;
  /** Default: `PAWL_TASK_QUEUE`, else `pawl`. */
  taskQueue?: string;
  /** Default: `PAWL_LISTEN`, else the configuration's `metrics.listen`, else a port on loopback. */
  listen?: string;
  env?: Environment;
}

/** Runs the service until SIGTERM or SIGINT. */
export async function runWorker({ env = process.env, ...options }: ServiceOptions = {}): Promise<void> {
  const log = createLogger(env.PAWL_LOG_LEVEL);
  const taskQueue = options.taskQueue || env.PAWL_TASK_QUEUE || TASK_QUEUE;
  const config = await loadWorkerConfig({ path: options.config, env });
  await assertKnownStandingWaivers(config);
  // A missing URL stops the worker now, rather than lose the first notification.
  const url = webhookUrlOf(config, env)?.href;
  const clusters = new Clusters({ ...config, ...(url && { notifications: { ...config.notifications, url } }) }, env);
  const server = (await configuredServer(env, DEFAULT_ADDRESS)) ?? plainServer(DEFAULT_ADDRESS);
  const { namespace } = server;

  const closers: (() => unknown)[] = [() => clusters.close()];
  try {
    const sdk = await sdkMetrics();
    installRuntime(log, sdk.options);
    const client = await connectClient(server);
    closers.push(() => client.connection.close());
    const connection = await NativeConnection.connect(server.options).catch((error) => {
      throw unreachable(server, error);
    });
    closers.push(() => connection.close());

    let worker: Worker | undefined;
    const inTemporal = { schedules: () => listSchedules(client), runs: () => openRuns(client, taskQueue) };
    // A schedule notes how its last run ended only when it is read or starts the next, and by then that may be gone.
    const reading = setInterval(() => inTemporal.schedules().catch(() => {}), SCHEDULES_MS);
    closers.push(() => clearInterval(reading));
    const credentialsFault = keptFor(CREDENTIALS_FRESH_MS, () =>
      whyNoCredentials(clusters, taskQueue).catch(messageOf),
    );
    const metrics = new Metrics({ clusters, taskQueue, log, ...inTemporal });
    const stopped = new AbortController();
    closers.push(() => stopped.abort());
    if (config.metrics?.reportEvery)
      void metrics.keepReportFresh(durationMs(config.metrics.reportEvery), stopped.signal);
    const endpoints = await serveEndpoints(options.listen || env.PAWL_LISTEN || config.metrics?.listen, {
      unready: async () => (await whyUnready(worker, client)) ?? credentialsFault(),
      metrics: async () => (await Promise.all([metrics.text(), sdk.text()])).join('\n'),
    });
    closers.push(endpoints.close);

    const { searchAttributes, whyEmpty } = await findSearchAttributes(
      client.connection as Connection,
      namespace,
      config.searchAttributes,
    );
    if (whyEmpty) log.warn(whyEmpty);
    const signalled = new AbortController();
    setMaxListeners(0, signalled.signal);
    const activities = createActivities({ clusters, log, searchAttributes, stopping: signalled.signal });
    const stopping = { shutdownGraceTime: GRACE_MS, shutdownForceTime: FORCE_MS };
    worker = await createWorker({ connection, namespace, taskQueue, activities, ...stopping });
    const running = runUntilSignal(worker, log, signalled);
    void replaceOldWorkflows(client, taskQueue, log, stopped.signal);
    const { address } = server.options;
    const fault = await credentialsFault();
    const about = { address, namespace, taskQueue, searchAttributes, listen: endpoints.address };
    if (fault) log.error({ ...about, reason: fault }, 'worker not ready');
    else log.info(about, 'worker ready');
    await running;
    log.info('worker stopped');
  } finally {
    // After a forced stop the worker still holds its connection, and that complaint must not hide the real one.
    for (const close of closers.reverse()) await Promise.resolve(close()).catch(() => {});
  }
}

function createLogger(level?: string): Logger {
  const known = [...Object.keys(levels.values), 'silent'];
  if (level && !known.includes(level)) {
    const remedy = `Use one of: ${known.join(', ')}.`;
    throw refusal('log-level/unknown', say`PAWL_LOG_LEVEL is "${{ level }}", which is not a log level.`, remedy);
  }
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level: level || 'info', timestamp: stdTimeFunctions.isoTime, formatters });
}

/** The first signal lets the steps in hand end. A second one ends the process at once, which runs survive too. */
async function runUntilSignal(worker: Worker, log: Logger, signalled: AbortController): Promise<void> {
  const unhook = () => process.off('SIGTERM', stop).off('SIGINT', stop);
  const stop = (signal: string) => {
    unhook();
    log.info({ signal }, 'worker stopping');
    if (worker.getState() === 'RUNNING') worker.shutdown();
    signalled.abort();
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  await worker.run().finally(unhook);
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  await runWorker().catch((error: unknown) => {
    createLogger().fatal(messageOf(error));
    process.exit(1);
  });
}
