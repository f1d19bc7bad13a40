import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { Refusal } from '../../api/errors.js';
import { TASK_QUEUE } from '../../api/run.js';
import { type Host, type HostOptions, joinOrHost } from '../../service/embedded/host.js';
import type { WorkflowRef } from '../../service/temporal/runs.js';
import { configuredServer } from '../../service/temporal/server.js';
import type { ClusterFlags } from '../../terminal/flags.js';
import { type RemoteTarget, taskQueueOf } from './target.js';

/** How long after a failed call the owner's end may still explain it. */
const EXPLANATION_MS = 200;

/** The Temporal server that a command talks to, in either mode. */
export class Backend {
  private working = false;
  private rejoining: Promise<void> | undefined;
  /** One listener for each call in flight; racing `host.ended` itself would keep every answer for as long as it lasts. */
  private readonly waiting = new Set<() => void>();
  private over = false;
  private closed = false;

  private constructor(
    private host: Host,
    readonly taskQueue: string,
    private readonly embedded?: HostOptions,
  ) {
    this.watch();
  }

  static async remote({ server, taskQueue }: Pick<RemoteTarget, 'server' | 'taskQueue'>): Promise<Backend> {
    const client = await (await import('../../service/temporal/connection.js')).connectClient(server);
    const close = async () => {};
    const ended = new Promise<void>(() => {});
    const objectionTo = async () => undefined;
    return new Backend(
      { role: 'client', client, objectionTo, ended, work: () => {}, guests: () => 0, close },
      taskQueue,
    );
  }

  static async embedded(options: HostOptions): Promise<Backend> {
    return new Backend(await joinOrHost(options), TASK_QUEUE, options);
  }

  /** The same server, for the worker of another task queue. */
  on(taskQueue = this.taskQueue): Backend {
    return taskQueue === this.taskQueue ? this : new Backend(this.host, taskQueue);
  }

  get role(): Host['role'] {
    return this.host.role;
  }

  /** No other process is there to carry runs on once this command ends. */
  get isAlone(): boolean {
    return this.over || (this.role === 'owner' && this.host.guests() === 0);
  }

  /** Where the worker's log is, for messages. */
  get log(): string {
    return this.embedded?.state.log ?? "the worker's log";
  }

  work(): void {
    this.working = true;
    this.host.work();
  }

  /** `use` must bear repeating: where the owner goes away under it, this command takes over and calls it again. */
  async call<T>(use: (client: Client) => Promise<T>): Promise<T> {
    for (;;) {
      if (this.over) await this.rejoin();
      const { host } = this;
      let wake = () => {};
      const ended = new Promise<undefined>((resolve) => {
        wake = () => resolve(undefined);
      });
      this.waiting.add(wake);
      try {
        const answer = await Promise.race([use(host.client).then((value) => ({ value })), ended]);
        if (answer) return answer.value;
      } catch (error) {
        if (host.role === 'guest') await Promise.race([ended, sleep(EXPLANATION_MS)]);
        if (!this.over && host === this.host) throw error;
      } finally {
        this.waiting.delete(wake);
      }
    }
  }

  objectionTo(workflow: WorkflowRef): Promise<string | undefined> {
    return this.call(() => this.host.objectionTo(workflow));
  }

  close(): Promise<void> {
    this.closed = true;
    return this.host.close();
  }

  private watch(): void {
    const end = () => {
      if (this.closed) return;
      this.over = true;
      for (const wake of this.waiting) wake();
    };
    this.over = false;
    this.host.ended.then(end, end);
  }

  private rejoin(): Promise<void> {
    this.rejoining ??= (async () => {
      await this.host.ended;
      await this.host.close();
      if (!this.embedded) return;
      this.embedded.note('The command that ran the embedded worker has ended; taking over from it.');
      this.host = await joinOrHost(this.embedded);
      if (this.working) this.host.work();
      this.watch();
      this.rejoining = undefined;
    })();
    return this.rejoining;
  }
}

/** For fleets and schedules. `what` needs the server, such as "A schedule". Its connection ends with the process. */
export async function connectToServer(flags: ClusterFlags, what: string): Promise<Backend> {
  const server = await configuredServer(process.env);
  if (server) return Backend.remote({ server, taskQueue: taskQueueOf(flags) });
  throw new Refusal({
    check: 'temporal',
    message: `${what} needs a Temporal server and a worker that outlive this command, and no server is configured.`,
    remedy: 'Set TEMPORAL_ADDRESS or TEMPORAL_PROFILE, and run `pawl worker` against that server.',
  });
}

export async function closing<T>(backend: Backend, work: (backend: Backend) => Promise<T>): Promise<T> {
  try {
    return await work(backend);
  } finally {
    await backend.close();
  }
}
