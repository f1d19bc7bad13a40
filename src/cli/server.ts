import type { Command } from 'commander';
import { Refusal } from '../api/errors.js';
import { TASK_QUEUE } from '../api/run.js';
import { configuredServer, type TemporalServer } from '../service/temporal/server.js';
import type { ServerAccess } from './actions.js';

export function taskQueueOf(command: Command): string {
  return command.opts().taskQueue || process.env.PAWL_TASK_QUEUE || TASK_QUEUE;
}

export async function withConfiguredServer<T>(
  command: Command,
  what: string,
  work: (access: ServerAccess) => Promise<T>,
): Promise<T> {
  const server = await configuredServer(process.env);
  if (server) return withClient(server, taskQueueOf(command), work);
  throw new Refusal({
    check: 'temporal',
    message: `${what} needs a Temporal server and a worker that outlive this command, and no server is configured.`,
    remedy: 'Set TEMPORAL_ADDRESS or TEMPORAL_PROFILE, and run `pawl worker` against that server.',
  });
}

export async function withClient<T>(
  server: TemporalServer,
  taskQueue: string,
  work: (access: ServerAccess) => Promise<T>,
): Promise<T> {
  const client = await (await import('../service/temporal/connection.js')).connectClient(server);
  return work({ client, taskQueue }).finally(() => client.connection.close());
}
