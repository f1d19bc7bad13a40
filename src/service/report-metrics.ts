import type { Logger } from 'pino';
import { messageOf } from '../api/errors.js';
import type { Clusters } from '../config/clusters.js';
import { gaugesOf } from '../fleet/report/gauges.js';
import { wholeReport } from '../fleet/report/pages.js';
import { reportOn } from '../fleet/report/read.js';
import { concurrently } from '../kube/concurrently.js';

/** Each holds all of its cluster's Machines in memory. */
const CLUSTERS_AT_ONCE = 2;

/** The gauges of `pawl report`, for a worker's `/metrics`. A report takes too long for a scrape to wait for it. */
export class ReportMetrics {
  text = '';
  private readonly stopped = new AbortController();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly sources: { clusters: Clusters; taskQueue: string; log: Logger }) {}

  /** Reads now, and again `everyMs` after each reading has ended. */
  async keepFresh(everyMs: number): Promise<void> {
    const { signal } = this.stopped;
    try {
      this.text = await this.read(signal);
    } catch (error) {
      if (!signal.aborted) this.sources.log.warn(`The report cannot be read: ${messageOf(error)}`);
    }
    if (!signal.aborted) this.timer = setTimeout(() => this.keepFresh(everyMs), everyMs);
  }

  stop(): void {
    this.stopped.abort();
    clearTimeout(this.timer);
  }

  private async read(signal: AbortSignal): Promise<string> {
    const { clusters, taskQueue } = this.sources;
    const readAt = new Date();
    const own = (await clusters.list()).filter((entry) => (entry.taskQueue ?? taskQueue) === taskQueue);
    const reports = await concurrently(
      own,
      ({ name: cluster }) => wholeReport((after) => reportOn(clusters, { cluster, after }, { signal })),
      CLUSTERS_AT_ONCE,
    );
    return gaugesOf(reports, readAt);
  }
}
