import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { type Logger, pino } from 'pino';
import { createActivities } from './activities/index.js';
import { messageOf } from './api/errors.js';
import { TASK_QUEUE } from './api/run.js';
import { Clusters } from './config/clusters.js';
import { loadWorkerConfig } from './config/worker-config.js';
import { connectClient, registeredSearchAttributes } from './temporal/connection.js';
import { installRuntime } from './temporal/runtime.js';
import { configuredServer, plainServer, type TemporalServer, unreachable } from './temporal/server.js';
import { createWorker } from './temporal/worker.js';
import type { Environment } from './text/environment.js';

const DEFAULT_ADDRESS = '127.0.0.1:7233';

export interface ServiceOptions {
  /** Default: `PAWL_CONFIG`. */
  config?: string;
  /** Default: `PAWL_TASK_QUEUE`, else `pawl`. */
  taskQueue?: string;
  env?: Environment;
  log?: Logger;
}

/** Runs the service until SIGTERM or SIGINT. */
export async function runWorker({ env = process.env, ...options }: ServiceOptions = {}): Promise<void> {
  const log = options.log ?? pino({ level: env.PAWL_LOG_LEVEL || 'info' });
  const taskQueue = options.taskQueue || env.PAWL_TASK_QUEUE || TASK_QUEUE;
  const clusters = new Clusters(await loadWorkerConfig({ path: options.config, env }), env);
  const server = (await configuredServer(env, DEFAULT_ADDRESS)) ?? plainServer(DEFAULT_ADDRESS);
  const { namespace } = server;

  installRuntime(log);
  const searchAttributes = await searchAttributesOf(server);
  const connection = await NativeConnection.connect(server.options).catch((error) => {
    throw unreachable(server, error);
  });
  try {
    const activities = createActivities({ clusters, log, searchAttributes });
    const worker = await createWorker({ connection, namespace, taskQueue, activities });
    const stop = (signal: string) => {
      log.info({ signal }, 'worker stopping');
      if (worker.getState() === 'RUNNING') worker.shutdown();
    };
    const running = worker.run();
    process.once('SIGTERM', stop).once('SIGINT', stop);
    log.info({ address: server.options.address, namespace, taskQueue, searchAttributes }, 'worker ready');
    await running.finally(() => process.off('SIGTERM', stop).off('SIGINT', stop));
    log.info('worker stopped');
  } finally {
    clusters.close();
    await connection.close();
  }
}

async function searchAttributesOf(server: TemporalServer): Promise<string[]> {
  const connection = (await connectClient(server)).connection as Connection;
  return registeredSearchAttributes(connection, server.namespace).finally(() => connection.close());
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  await runWorker().catch((error: unknown) => {
    pino().fatal(messageOf(error));
    process.exitCode = 1;
  });
}
