/** The one lab and the one Temporal server that all rows share. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { type Lab, startLab } from '../../lab/lab.js';
import { installSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { startTemporal } from '../../lab/temporal.js';
import { workloadCrds } from '../../lab/workload/crds.js';
import { TASK_QUEUE } from '../../src/api/run.js';
import { connectClient } from '../../src/service/temporal/connection.js';
import { plainServer } from '../../src/service/temporal/server.js';
import { startPawl } from '../measure.js';
import { Clusters, type Made } from './clusters.js';
import { type Figures, Interfaces, WORKER_FILE } from './interfaces.js';
import type { Random } from './random.js';
import { SIZES, type Size } from './row.js';

/** The worker's name for the lab. */
export const CLUSTER = 'lab';
export const VERSIONS = ['v1.31.14', 'v1.32.13', 'v1.33.13', 'v1.34.13'];

const ATTRIBUTES = ['PawlCluster', 'PawlPhase', 'PawlRun'].map((name) => `--search-attribute=${name}=Keyword`);

interface Serving {
  /** More of the worker's configuration: at its top, and for the cluster. */
  config?: object;
  cluster?: object;
  env?: Record<string, string>;
}

export class Site {
  size: Size = SIZES.usual;
  private readonly estate: Clusters;
  private readonly releases: string;
  private readonly stops: (() => unknown)[] = [];
  private readonly kept = new Map<unknown, unknown>();
  private serving: Interfaces | undefined;
  private figures: Figures[] = [];

  private constructor(
    readonly lab: Lab,
    readonly client: Client,
    readonly random: Random,
    private readonly address: string,
  ) {
    this.estate = new Clusters(lab, random.of('clusters'));
    this.releases = writeSampleRepository(join(lab.dir, 'releases'));
  }

  /** With sample providers at v1.11.0, and no workload cluster yet. */
  static async start(random: Random): Promise<Site> {
    const [lab, temporal] = await Promise.all([startLab(), startTemporal({ args: ATTRIBUTES })]);
    const client = await connectClient(plainServer(temporal.address));
    const site = new Site(lab, client, random, temporal.address);
    site.atEnd(() => client.connection.close().finally(() => Promise.all([lab.stop(), temporal.stop()])));
    // The sample Cluster API brings the Cluster's own CRD.
    const crds = workloadCrds('v1beta2').filter(({ metadata }) => !metadata.name.startsWith('clusters.'));
    await lab.load(crds, { fieldManager: 'lab' });
    await installSamples(lab, { core: 'v1.11.0' });
    return site;
  }

  /** Grows the lab to `size.clusters`, each with the label `env`. Clusters that a row makes for itself have none. */
  clusters(count = this.size.clusters): Promise<Made[]> {
    return this.estate.grow(count);
  }

  /** Starts a worker in place of the last, so that no row is charged with another's memory. */
  async serve({ config, cluster, env }: Serving = {}): Promise<Interfaces> {
    await this.serving?.stop();
    const file = join(this.lab.dir, WORKER_FILE);
    const settings = {
      version: 1,
      clusterctlConfig: this.releases,
      workloads: { versions: VERSIONS.map((version) => ({ version, image: `node:${version}` })) },
      clusters: { [CLUSTER]: { kubeconfig: this.lab.kubeconfig, ...cluster } },
      ...config,
    };
    writeFileSync(file, JSON.stringify(settings));
    const common = { TEMPORAL_ADDRESS: this.address, PAWL_LOG_LEVEL: 'warn' };
    const worker = startPawl(this.lab, ['worker', `--config=${file}`, '--listen=127.0.0.1:0'], { ...common, ...env });
    this.serving = new Interfaces(this.lab, common, worker, (figures) => this.figures.push(figures));
    const first = this.client.workflow.execute('listClusters', { taskQueue: TASK_QUEUE, workflowId: randomUUID() });
    if (typeof (await Promise.race([first, worker.exited])) !== 'object')
      throw new Error(`The worker has ended:\n${worker.output()}`);
    return this.serving;
  }

  /** Makes something once for this lab. */
  once<T>(make: (site: Site) => T): T {
    if (!this.kept.has(make)) this.kept.set(make, make(this));
    return this.kept.get(make) as T;
  }

  /** What was timed since the last call. */
  takeFigures(): Figures[] {
    return this.figures.splice(0);
  }

  atEnd(stop: () => unknown): void {
    this.stops.unshift(stop);
  }

  async stop(): Promise<void> {
    await this.serving?.stop();
    for (const stop of this.stops) await stop();
  }
}
