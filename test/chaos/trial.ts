import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowFailedError } from '@temporalio/client';
import type { Fault, ProxiedRequest, SeenRequest } from '../../lab/fault-proxy.js';
import { waitFor } from '../../lab/wait.js';
import { awaitsOperator } from '../../src/api/run.js';
import { readLockTable } from '../../src/run/lock/table.js';
import { isPinned } from '../../src/run/plan/pin.js';
import { type Case, CONTROLS, failBefore, failureOf } from './faults.js';
import type { Lane } from './lane.js';
import type { Scenario } from './scenario.js';
import { scaledDown } from './state.js';
import { spawnWorker, type WorkerProcess } from './workers.js';
import { nameOfWrite, repeatsByTimer } from './writes.js';

const SHORT_TIMEOUTS = { heartbeat: '2s', lease: '2s' };
/** With no write and no end for this long, a run is stuck. */
const LONGEST_SILENCE_MS = 120_000;
/** More than the client's own retries, so that the activity fails. */
const FAILED_READS = 6;
/** Enough for the step to run out of attempts, and for what the control does next to fail as well. */
const REQUESTS_IN_OUTAGE = 30;
const ATTEMPT_ENDED = /activity ended|willRetry/;

const landed = ({ status }: SeenRequest) => status !== undefined && status < 300;

/** One run of a scenario in a prepared lab, with faults at the writes that its cases name. */
export class Trial {
  private readonly seen: { name: string; write: string; request: SeenRequest; stopped: boolean }[] = [];
  private readonly fired = new Map<Case, () => boolean>();
  private readonly workers: WorkerProcess[] = [];
  private readonly frozen: WorkerProcess[] = [];
  /** While one outage is being staged, no other fault fires. */
  private outage: Promise<void> | undefined;
  private broken: unknown;
  private lastWriteAt = Date.now();
  private handle;
  /** What the next requests meet, one entry each. */
  private readonly failingReads: (() => Fault)[] = [];
  private droppedRequests = 0;
  /** A control has been accepted, and the run has not been seen paused since. */
  controlPending = false;

  constructor(
    private readonly lane: Lane,
    private readonly scenario: Scenario,
    private readonly cases: Case[],
  ) {}

  /** The writes that landed, in order of arrival. */
  get writes(): string[] {
    return [...new Set(this.seen.filter(({ request }) => landed(request)).map(({ write }) => write))];
  }

  /** The cases whose fault was seen to happen as planned. */
  get hit(): Case[] {
    return this.cases.filter((each) => this.fired.get(each)?.());
  }

  /** Gives the run's result. */
  async run() {
    const { proxy } = this.lane;
    proxy.intercept = (request) => {
      if (this.droppedRequests > 0) {
        this.droppedRequests--;
        return { drop: 'before' };
      }
      if (request.isWrite) return this.intercept(request, proxy.requests.at(-1));
      return request.method === 'GET' ? this.failingReads.shift()?.() : undefined;
    };
    try {
      await this.addWorker();
      await this.start();
      const result = await this.follow();
      await this.workers.at(-1).kill();
      await this.wakeFrozen();
      return result;
    } finally {
      proxy.intercept = undefined;
      await this.outage;
      await Promise.all(this.workers.map((worker) => worker.kill()));
    }
  }

  private async intercept(request: ProxiedRequest, seen: SeenRequest): Promise<Fault | undefined> {
    this.lastWriteAt = Date.now();
    const plain = nameOfWrite(request);
    const name = this.scenario.stable?.(plain) ?? plain;
    // A write that did not land is tried again under the same number.
    const earlier = this.seen.filter(
      (each) => each.name === name && !each.stopped && (each.request.status ?? 200) < 300,
    );
    const write = `${name} #${repeatsByTimer(name) ? 1 : earlier.length + 1}`;
    const entry = { name, write, request: seen, stopped: false };
    this.seen.push(entry);
    const planned = this.cases.find((each) => each.write === write && !this.fired.get(each)?.());
    if (!planned || this.outage || this.controlPending) return undefined;

    if (planned.fault === 'fail') {
      entry.stopped = true;
      this.fired.set(planned, () => !landed(seen));
      return failBefore(this.lane.harness.lab, request, planned);
    }
    if (planned.fault === 'lose-reply') {
      this.fired.set(planned, () => landed(seen));
      return { drop: 'after' };
    }
    if (planned.fault === 'fail-reads') return { after: () => landed(seen) && this.failReads(planned) };
    if (CONTROLS.includes(planned.fault)) return { after: () => landed(seen) && this.sendControl(planned) };
    const writer = this.workers.at(-1);
    return {
      after: async () => {
        if (!landed(seen) || this.outage || writer !== this.workers.at(-1)) return;
        this.fired.set(planned, () => true);
        await new Promise<void>((begun) => {
          this.outage = this.stage(planned, writer, begun)
            .catch((error) => {
              this.broken = error;
            })
            .finally(() => {
              this.outage = undefined;
              begun();
            });
        });
      },
    };
  }

  private failReads(planned: Case): void {
    const fail = () => {
      this.fired.set(planned, () => true);
      return failureOf(planned);
    };
    this.failingReads.push(...Array.from({ length: FAILED_READS }, () => fail));
  }

  /** The step's first write gets its reply only once the workflow has accepted the control. */
  private async sendControl(planned: Case): Promise<void> {
    const [control, outage] = planned.fault.split('+');
    this.controlPending = true;
    if (control === 'cancel') await this.handle.cancel();
    else await this.handle.startUpdate(control, { waitForStage: 'ACCEPTED' });
    this.fired.set(planned, () => true);
    if (outage) this.droppedRequests = REQUESTS_IN_OUTAGE;
  }

  /** The write's reply is held back until `begun` is called, so the worker cannot get ahead of the fault. */
  private async stage({ fault }: Case, worker: WorkerProcess, begun: () => void): Promise<void> {
    const { lab } = this.lane.harness;
    const stayDown = () => {
      begun();
      return sleep(1000);
    };
    if (fault === 'api-restart') return lab.restartApiServer(stayDown);
    if (fault === 'temporal-restart') return this.lane.restartTemporal(stayDown);
    if (fault === 'freeze') {
      worker.signal('SIGSTOP');
      this.frozen.push(worker);
    } else {
      await worker.kill();
    }
    begun();
    if (fault !== 'temporal-lost') return this.addWorker();
    await this.lane.replaceTemporal();
    await this.addWorker();
    await this.start();
  }

  private async addWorker(): Promise<void> {
    const { harness, setup, proxy } = this.lane;
    const { locks } = await readLockTable(harness.lab.kube);
    const pinned = locks[0] ? await isPinned(harness.lab.kube, locks[0].run) : this.hasReleased();
    const keys = pinned ? setup.resuming : setup.planning;
    this.workers.push(await spawnWorker(harness, { ...keys, kubeconfig: proxy.kubeconfig }));
  }

  private hasReleased(): boolean {
    return this.writes.some((write) => write.includes('(no lock)'));
  }

  /** The same request every time, unless the run is one that only an operator's command may adopt. */
  private async start(): Promise<void> {
    const { client, lab, taskQueue } = this.lane.harness;
    const { type, input, whenBlocked } = this.scenario;
    const [lock] = (await readLockTable(lab.kube)).locks;
    const held = lock && (awaitsOperator(lock.view) || lock.position.mode !== 'upgrade');
    const action = lock?.position.mode === 'upgrade' ? whenBlocked : 'resume';
    const timeouts = { ...input.timeouts, ...SHORT_TIMEOUTS };
    const args = [{ cluster: 'lab', ...input, timeouts, ...(held && { adopt: { run: lock.run, action } }) }];
    const options = { taskQueue, workflowId: randomUUID(), args, workflowTaskTimeout: '4s' };
    this.handle = await client.workflow.start(type, options);
  }

  private async follow() {
    for (; ; await sleep(200)) {
      await this.outage;
      if (this.broken) throw this.broken;
      const { handle } = this;
      const worker = this.workers.at(-1);
      if (!worker.running() && !this.outage) throw new Error(`The worker ended by itself:\n${worker.output()}`);
      const description = await handle.describe().catch(() => undefined);
      if (this.outage || handle !== this.handle) continue;
      if (description && !['RUNNING', 'CONTINUED_AS_NEW'].includes(description.status.name)) {
        return handle.result().catch((error) => {
          if (error instanceof WorkflowFailedError && error.cause?.details?.[0]) return error.cause.details[0];
          throw error;
        });
      }
      if (description?.memo?.pawl?.phase === 'blocked') await this.answerBlock(handle);
      if (description?.memo?.pawl?.phase === 'paused') await this.answerPause(handle);
      if (Date.now() - this.lastWriteAt > LONGEST_SILENCE_MS) {
        throw new Error(`The run is stuck after ${this.writes.at(-1)}:\n${worker.output().slice(-1000)}`);
      }
    }
  }

  private async answerPause(handle): Promise<void> {
    const problems = await scaledDown(this.lane.harness.lab);
    if (problems.length > 0) throw new Error(`The run is paused, but ${problems[0]}`);
    this.controlPending = false;
    await handle.signal('resume');
    // By then it may be paused again, by the next case.
    const goesOn = async () => this.controlPending || (await handle.describe()).memo.pawl.phase !== 'paused';
    await waitFor('the run to go on', goesOn);
  }

  private async answerBlock(handle): Promise<void> {
    const { connection } = this.lane.harness.client;
    // The worker or the server may be lost while it answers; the next look asks again.
    const ask = (call) => connection.withDeadline(Date.now() + 10_000, call).catch(() => undefined);
    const status = await ask(() => handle.query('status'));
    if (status?.phase !== 'blocked') return;
    const { whenBlocked } = this.scenario;
    if (!whenBlocked || status.mode !== 'upgrade') {
      throw new Error(`The run is blocked at ${status.step.id}: ${status.blocked.cause}`);
    }
    await ask(() => handle.executeUpdate(whenBlocked));
  }

  /** No other worker is left, so whatever is written now comes from one that was frozen. */
  private async wakeFrozen(): Promise<void> {
    const mark = this.seen.length;
    for (const worker of this.frozen) {
      const logged = worker.log().length;
      worker.signal('SIGCONT');
      await waitFor("the woken worker's attempt to end", () => ATTEMPT_ENDED.test(worker.log().slice(logged)));
    }
    if (this.frozen.length > 0) await sleep(500);
    const late = this.seen.slice(mark).filter(({ request }) => landed(request));
    if (late.length > 0) throw new Error(`A woken worker wrote: ${late.map(({ name }) => name).join(', ')}`);
  }
}
