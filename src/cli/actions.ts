/** What a command's action calls. Each loads its machinery on first use, so that `--help` needs none of it. */
import type { Client } from '@temporalio/client';
import type { Command } from 'commander';
import type { z } from 'zod';
import type { Plan, RunType } from '../api/run.js';
import type { ConstellationConfig } from '../config/worker-config.js';
import type { PlanContext } from '../run/operation.js';

/** What a command adds to the embedded worker's settings. A real worker has its own. */
export interface LocalSettings {
  /** Used where `--kubeconfig` is not given, before `KUBECONFIG`. */
  kubeconfig?: string;
  /** Used where `--config` is not given. */
  clusterctlConfig?: string;
  /** Setting any of these is refused with a Temporal server. */
  constellation?: ConstellationConfig;
}

export interface RunCommand {
  type: RunType;
  /** The workflow's own fields. `cluster` and the flags of `addRunOptions` are added. */
  input: Record<string, unknown>;
  /** Checks the input before anything starts; a fault is wrong usage. */
  schema?: z.ZodType;
  local?: LocalSettings;
  /** Lines that follow the summary wherever the plan is shown. `diff` is `--diff`. */
  describe?(plan: Plan, diff: boolean): string[];
}

export interface ReadCommand<Input, Answer> {
  /** The read-only workflow that a Temporal server runs. */
  type: string;
  /** `cluster` is added. */
  input: Record<string, unknown>;
  schema: z.ZodType<Input>;
  local?: LocalSettings;
  /** The same work with no Temporal server. Its answer and its errors are redacted. */
  direct(context: PlanContext, input: Input): Promise<Answer>;
}

export interface ServerAccess {
  client: Client;
  taskQueue: string;
}

/** Starts the run or attaches to it, follows it, prints how it ends and sets the exit status. Needs `addRunOptions`. */
export async function startRun(command: Command, run: RunCommand): Promise<void> {
  await (await import('./start.js')).start(command, run);
}

/** The answer of a read-only workflow, in either mode; print it with `Output`. Needs `addClusterOptions`. */
export async function readCluster<Input, Answer>(command: Command, read: ReadCommand<Input, Answer>): Promise<Answer> {
  return (await import('./read.js')).read(command, read);
}

/** Refuses where no Temporal server is configured. `what` needs one, such as "A schedule". Needs `addServerOptions`. */
export async function withServer<T>(
  command: Command,
  what: string,
  work: (server: ServerAccess) => Promise<T>,
): Promise<T> {
  return (await import('./server.js')).withConfiguredServer(command, what, work);
}
