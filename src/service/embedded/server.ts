import { type Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { findTool } from '../../lib/tools/index.js';
import { freePort, retryOnPortClash, spawnTethered, type TetheredProcess } from '../../lib/tools/process.js';
import type { StateFolder } from './state.js';

const START_MS = 90_000;
const RESTARTS = 3;

/** One namespace, one worker and a handful of workflows need little of what a server sets up by default. */
const DYNAMIC_CONFIG = {
  'worker.perNamespaceWorkerCount': 0,
  'worker.taskQueueScannerEnabled': false,
  'worker.historyScannerEnabled': false,
  'system.enableParentClosePolicyWorker': false,
  'system.enableActivityEagerExecution': true,
  // Other users of the machine could get past a workflow with the one, and route tasks to nobody with the other.
  'activity.enableStandalone': false,
  'system.enableDeploymentVersions': false,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'history.transferProcessorMaxPollRPS': 200,
  'history.transferProcessorSchedulerWorkerCount': 8,
  'history.timerProcessorSchedulerWorkerCount': 8,
  // By default no timer is shorter than a second, and nor is the wait before an activity's next attempt.
  'history.timerProcessorMaxTimeShift': '50ms',
  'history.visibilityProcessorSchedulerWorkerCount': 8,
  'history.memoryTimerProcessorSchedulerWorkerCount': 4,
};

/** Collecting less often shortens the start, and the limit keeps that from costing memory. */
const GO_RUNTIME = { GOGC: '400', GOMEMLIMIT: '72MiB' };

/** SQLite's words. The server only logs them and tries again, so a run would hang with no message. */
const DISK_FAULT = /database or disk is full|disk I\/O error|attempt to write a readonly database/;

/** A real Temporal server on loopback, which ends with this process and is started again if it dies before. */
export class EmbeddedServer {
  /** Rejects once the server is gone for good. */
  readonly failed: Promise<never>;
  /** Its address, once it serves. */
  readonly ready: Promise<string>;
  private process: TetheredProcess | undefined;
  private stopped = false;
  private diskFault: string | undefined;

  /** Returns as soon as the program runs, so that the caller can load its modules while the server starts. */
  static async launch(state: StateFolder, note: (text: string) => void): Promise<EmbeddedServer> {
    const [program, port] = await Promise.all([findTool('temporal', { log: note }), freePort()]);
    return new EmbeddedServer(program, state, port, note);
  }

  private constructor(
    private readonly program: string,
    private readonly state: StateFolder,
    private port: number,
    private readonly note: (text: string) => void,
  ) {
    this.ready = retryOnPortClash(async () => {
      if (this.process) this.port = await freePort();
      await this.start();
      return `127.0.0.1:${this.port}`;
    });
    this.failed = this.ready.then(() => this.supervise());
    this.failed.catch(() => {});
  }

  /** Every answer that it gave is already on disk, so there is nothing to wait for. */
  async stop(): Promise<void> {
    this.stopped = true;
    await this.process?.kill();
  }

  private async supervise(): Promise<never> {
    for (let restarts = 0; ; restarts++) {
      const status = await this.process?.exited;
      if (this.stopped) return new Promise(() => {});
      if (restarts === RESTARTS || this.diskFault) throw this.failure(`keeps ending (${status})`);
      this.note(`The embedded Temporal server ended (${status}); starting it again.`);
      await this.start();
    }
  }

  private async start(): Promise<void> {
    const args = [
      ...['server', 'start-dev', '--headless', '--ip=127.0.0.1', `--port=${this.port}`, '--log-level=error'],
      ...[`--db-filename=${this.state.database}`, '--sqlite-pragma=journal_mode=WAL'],
      ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
    ];
    // Settings meant for another server, such as its TLS or API key, must not reach this one.
    const foreign = Object.keys(process.env).filter((name) => name.startsWith('TEMPORAL_'));
    const env = { ...GO_RUNTIME, ...Object.fromEntries(foreign.map((name) => [name, undefined])) };
    const server = spawnTethered(this.program, args, { env });
    this.process = server;
    server.child.stderr?.on('data', (text: string) => {
      this.diskFault ??= DISK_FAULT.exec(text)?.[0];
      if (this.diskFault) void server.kill();
    });
    const fault = await new Promise<string | undefined>((resolve) => {
      server.child.stdout?.on('data', (text: string) => text.includes('Server:') && resolve(undefined));
      void server.exited.then((status) => resolve(`ended as it started (${status})`));
      setTimeout(resolve, START_MS, `did not start in ${START_MS / 1000} s`).unref();
    });
    if (fault === undefined) return;
    await server.kill();
    throw this.failure(fault);
  }

  private failure(what: string): Refusal {
    if (this.diskFault) return this.state.unwritable(this.diskFault);
    const said = this.process?.output().trim().split('\n').slice(-3).join(' ').slice(-600);
    return refusal(
      'embedded-server/failed',
      say`The embedded Temporal server (${{ program: this.program }}) ${what}${said ? `: ${said}` : '.'}`,
      `If its database is damaged, move ${this.state.path} away: a run that has begun is taken over from the cluster.`,
    );
  }
}
