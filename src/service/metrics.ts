import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { messageOf } from '../api/errors.js';
import type { ClusterRuns, RunMemo } from '../api/run.js';
import type { Clusters } from '../config/clusters.js';
import { gaugesOf } from '../fleet/report/gauges.js';
import { wholeReport } from '../fleet/report/pages.js';
import { reportOn } from '../fleet/report/read.js';
import { concurrently } from '../kube/concurrently.js';
import { keptFor } from '../lib/kept.js';
import { runsOf } from '../run/lock/listing.js';
import type { ScheduleView } from './schedule/schedules.js';

const FRESH_MS = 15_000;
/** Under Prometheus's default time-out for a scrape. */
const LONGEST_WAIT_MS = 5000;
const READ_MS = 10_000;
/** Each holds all of its cluster's Machines in memory. */
const REPORTS_AT_ONCE = 2;

type OpenRun = RunMemo & { type: string };
type NewGauge = (name: string, help: string, ...labelNames: string[]) => Gauge;

export interface MetricSources {
  clusters: Clusters;
  /** Clusters and schedules of other queues are left to their own workers. */
  taskQueue: string;
  schedules(): Promise<ScheduleView[]>;
  /** The open runs and fleets of this queue. */
  runs(): Promise<OpenRun[]>;
  log: Logger;
}

/** Metrics of runs, read from the clusters and from Temporal, so that every worker gives the same, also after a restart. */
export class Metrics {
  private readonly process = new Registry();
  /** A cluster that stops answering keeps its last runs, or the outage would clear its alerts. */
  private readonly known = new Map<string, { up: boolean; runs?: ClusterRuns }>();
  private schedules: ScheduleView[] = [];
  private open: OpenRun[] = [];
  private report = '';
  private readonly refresh = keptFor(FRESH_MS, () => Promise.all([this.readClusters(), this.readTemporal()]));

  constructor(private readonly sources: MetricSources) {
    collectDefaultMetrics({ register: this.process });
  }

  /** In Prometheus's text format. */
  async text(): Promise<string> {
    // A scrape waits only so long for a reading, and then makes do with what the last one left.
    await Promise.race([this.refresh(), sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
    const registry = new Registry();
    const gauge: NewGauge = (name, help, ...labelNames) => new Gauge({ name, help, labelNames, registers: [registry] });
    this.describeClusters(gauge);
    this.describeOpenRuns(gauge);
    this.describeSchedules(gauge);
    return `${await Registry.merge([registry, this.process]).metrics()}\n${this.report}`;
  }

  /** The gauges of `pawl report`, which takes too long for a scrape to wait. Reads now, and `everyMs` after each reading. */
  async keepReportFresh(everyMs: number, signal: AbortSignal): Promise<void> {
    const { clusters, log } = this.sources;
    const reportOf = (cluster: string) => wholeReport((after) => reportOn(clusters, { cluster, after }, { signal }));
    do {
      try {
        const readAt = new Date();
        this.report = await gaugesOf(await concurrently(await this.ownClusters(), reportOf, REPORTS_AT_ONCE), readAt);
      } catch (error) {
        if (!signal.aborted) log.warn(`The report cannot be read: ${messageOf(error)}`);
      }
    } while (await sleep(everyMs, true, { signal }).catch(() => false));
  }

  private async ownClusters(): Promise<string[]> {
    const { clusters, taskQueue } = this.sources;
    return (await clusters.list()).flatMap(({ name, taskQueue: queue = taskQueue }) =>
      queue === taskQueue ? name : [],
    );
  }

  private async readClusters(): Promise<void> {
    const { clusters, log } = this.sources;
    const own = await this.ownClusters().catch((error: unknown) => void log.warn(messageOf(error)));
    await concurrently(own ?? [], async (name) => {
      const runs = await clusters
        .open(name)
        .then(({ kube }) => runsOf(kube.withSignal(AbortSignal.timeout(READ_MS)), name))
        .catch(() => undefined);
      this.known.set(name, { up: runs !== undefined, runs: runs ?? this.known.get(name)?.runs });
    });
  }

  private async readTemporal(): Promise<void> {
    const { schedules, runs, taskQueue, log } = this.sources;
    try {
      this.open = await runs();
      this.schedules = (await schedules()).filter((schedule) => schedule.taskQueue === taskQueue);
    } catch (error) {
      log.warn(`Fleets and schedules cannot be read: ${messageOf(error)}`);
    }
  }

  private describeClusters(gauge: NewGauge): void {
    const up = gauge('pawl_cluster_up', "1 where the cluster's runs could be read.", 'cluster');
    const blocked = gauge('pawl_runs_blocked', 'Runs that wait for an operator after a failure.', 'cluster');
    const down = gauge('pawl_controllers_down', '1 while a run has the controllers down.', 'cluster');
    const since = gauge(
      'pawl_run_phase_timestamp_seconds',
      'When an unfinished run entered its phase.',
      ...['cluster', 'run', 'type', 'phase'],
    );
    const success = gauge('pawl_last_success_timestamp_seconds', 'When a change last succeeded.', 'cluster', 'type');
    for (const [cluster, { up: isUp, runs }] of this.known) {
      up.set({ cluster }, Number(isUp));
      if (!runs) continue;
      const views = runs.unfinished.map(({ view }) => view);
      blocked.set({ cluster }, views.filter(({ phase }) => phase === 'blocked').length);
      down.set({ cluster }, Number(views.some((view) => view.controllersDown)));
      for (const { run, type, phase, since: time } of views) since.set({ cluster, run, type, phase }, secondsOf(time));
      for (const { type, outcome, finishedAt } of runs.finished.toReversed()) {
        if (outcome === 'done') success.set({ cluster, type }, secondsOf(finishedAt));
      }
    }
  }

  private describeOpenRuns(gauge: NewGauge): void {
    const halted = gauge('pawl_fleet_halted', '1 while an open fleet run is halted.', 'fleet', 'run');
    const awaiting = gauge('pawl_runs_awaiting_approval', 'Runs and fleets that wait for approval.', 'cluster');
    for (const cluster of this.known.keys()) awaiting.set({ cluster }, 0);
    for (const { cluster, run, phase, type } of this.open) {
      if (type === 'upgradeFleet') halted.set({ fleet: cluster, run }, Number(phase === 'blocked'));
      if (phase === 'awaitingApproval') awaiting.inc({ cluster });
    }
  }

  private describeSchedules(gauge: NewGauge): void {
    const paused = gauge('pawl_schedule_paused', '1 while the schedule is paused.', 'schedule');
    const success = gauge(
      'pawl_schedule_last_success_timestamp_seconds',
      'When its last run that succeeded began; with none among the last ten, when it was created.',
      'schedule',
    );
    for (const { name: schedule, paused: isPaused, recent, createdAt } of this.schedules) {
      paused.set({ schedule }, Number(isPaused));
      success.set({ schedule }, secondsOf(recent.find(({ state }) => state === 'succeeded')?.at ?? createdAt));
    }
  }
}

function secondsOf(time: string): number {
  return Date.parse(time) / 1000;
}
