import { randomUUID } from 'node:crypto';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { type FaultProxy, type SeenRequest, startFaultProxy } from '../lab/fault-proxy.js';
import { type Lab, startLab } from '../lab/lab.js';
import { startTemporal } from '../lab/temporal.js';
import { waitFor } from '../lab/wait.js';
import { Workloads } from '../lab/workload/index.js';
import type { ClusterList } from '../src/api/report.js';
import type { RunResult } from '../src/api/run.js';
import { concurrently } from '../src/kube/concurrently.js';
import { writeSheet } from '../src/run/lock/sheet.js';
import { type Lock, readLockTable, readScope, unguarded, workloadScope } from '../src/run/lock/table.js';
import { store } from '../src/run/store.js';
import { connectClient } from '../src/service/temporal/connection.js';
import { plainServer } from '../src/service/temporal/server.js';
import { median, printTable, startPawl } from './measure.js';

const [FROM, TO] = ['v1.33.0', 'v1.33.1'];
const SAMPLES = 3;
const PATIENTLY = { timeoutMs: 120_000, intervalMs: 100 };

/** What a workload cluster's run costs beside many others, and whether its controls still work. */
export async function claims(sizes: number[]): Promise<void> {
  const [lab, temporal] = await Promise.all([startLab(), startTemporal()]);
  const [proxy, client] = await Promise.all([startFaultProxy(lab), connectClient(plainServer(temporal.address))]);
  const env = { TEMPORAL_ADDRESS: temporal.address, PAWL_LISTEN: '127.0.0.1:0', PAWL_LOG_LEVEL: 'warn' };
  const worker = startPawl(lab, ['worker'], { ...env, KUBECONFIG: proxy.kubeconfig });
  const estate = new Estate(lab, client, env);
  try {
    const model = await estate.open();
    const rows: number[][] = [];
    for (const size of sizes) {
      await estate.fill(model, size);
      rows.push([size, ...(await estate.costOfRun(proxy))]);
      console.error(JSON.stringify(rows.at(-1)));
    }
    const head = ['Open runs, and as many finished', 'Requests', 'KiB', "Requests for pawl's own objects", 'KiB'];
    printTable("One workload cluster's run", [head, ...rows]);
    const controls = await estate.tryControls();
    printTable(`Controls beside ${sizes.at(-1)} open runs`, [['Command', 'Outcome', 'Time (s)'], ...controls]);
  } finally {
    estate.workloads.stop();
    await Promise.all([worker.kill(), client.connection.close()]);
    await Promise.all([proxy.stop(), lab.stop(), temporal.stop()]);
  }
}

class Estate {
  readonly workloads: Workloads;
  private cluster = '';
  private made = 0;
  private filled = 0;

  constructor(
    private readonly lab: Lab,
    private readonly client: Client,
    private readonly env: Record<string, string>,
  ) {
    this.workloads = new Workloads(lab, 'v1beta2');
  }

  /** Gives the lock of a real run, which stays open. */
  async open(): Promise<Lock> {
    await this.workloads.installCrds();
    const { clusters } = (await (await this.start('listClusters', {})).result()) as ClusterList;
    this.cluster = clusters[0]?.name ?? '';
    return (await this.paused()).lock;
  }

  /** The other runs are copies of that lock, each with Secrets as a saved plan has. They have no Cluster and no workflow. */
  async fill(model: Lock, size: number): Promise<void> {
    const { kube } = this.lab;
    const copy = async (name: string, isOpen: boolean) => {
      const [run, scope] = [`workload-${name}`, workloadScope('others', name)];
      const lock = { ...model, run, scope, view: { ...model.view, run, workflowId: run, workload: `others/${name}` } };
      const ended = { run, type: model.type, scope, outcome: 'done', finishedAt: new Date().toISOString() } as const;
      await writeSheet(kube, { scope, locks: isOpen ? [lock] : [], finished: isOpen ? [] : [ended] });
      await store(kube, unguarded(kube), run, 'plan', {});
    };
    await concurrently(Array(size - this.filled).keys(), async (n) => {
      await copy(`open-${this.filled + n}`, true);
      await copy(`ended-${this.filled + n}`, false);
    });
    this.filled = size;
  }

  /** Medians. */
  async costOfRun(proxy: FaultProxy): Promise<number[]> {
    const samples: number[][] = [];
    const sizeOf = (all: SeenRequest[]) => [all.length, all.reduce((sum, { bytes }) => sum + bytes, 0) / 1024];
    while (samples.length < SAMPLES) {
      const web = await this.newCluster();
      const first = proxy.requests.length;
      const { outcome, message } = (await (await this.upgrade(web, { version: TO })).result()) as RunResult;
      if (outcome !== 'done') throw new Error(message);
      const requests = proxy.requests.slice(first);
      const own = requests.filter(({ path }) => /\/pawl-system\/|\/pawl\.dev\//.test(path));
      samples.push([...sizeOf(requests), ...sizeOf(own)]);
    }
    return [0, 1, 2, 3].map((column) => median(samples.map((each) => each[column] ?? 0)));
  }

  async tryControls(): Promise<(string | number)[][]> {
    const rows: (string | number)[][] = [];
    const command = async (title: string, expected: string, ...args: string[]) => {
      const began = performance.now();
      const pawl = startPawl(this.lab, [...args, '--cluster', this.cluster, '-o', 'json'], this.env);
      const status = await pawl.exited;
      if (!pawl.output().includes(`"outcome": "${expected}"`))
        throw new Error(`${title} ended with ${status}:\n${pawl.output().slice(-2000)}`);
      rows.push([title, expected, (performance.now() - began) / 1000]);
    };
    const stranded = async () => {
      const web = await this.newCluster('node:good');
      web.setFaults({ unjoinable: ['node:bad'] });
      const handle = await this.upgrade(web, { image: 'node:bad', timeouts: { lease: '3s' } });
      await waitFor('a new Machine', () => web.made.length > 0, PATIENTLY);
      return { handle, lock: await this.lockOf(web, 'running') };
    };
    for (const lost of [false, true]) {
      for (const [control, expected, begin] of [
        ['resume', 'done', () => this.paused()],
        ['abort', 'aborted', () => this.paused()],
        ['rollback', 'rolledBack', stranded],
      ] as const) {
        const { handle, lock } = await begin();
        if (lost) await handle.terminate();
        await command(`\`pawl ${control}\`${lost ? ', workflow lost' : ''}`, expected, control, lock.run);
      }
    }
    const { locks } = await readLockTable(this.lab.kube);
    if (locks.length !== this.filled + 1) throw new Error(`${locks.length} runs are open.`);
    await command('`pawl upgrade apply`', 'refused', 'upgrade', 'apply', '--contract=v1beta2');
    return rows;
  }

  /** A run that has moved the control plane, and not the workers. */
  private async paused(): Promise<{ handle: WorkflowHandle; lock: Lock }> {
    const web = await this.newCluster();
    web.setFaults({ undrainable: ['web-control-plane'] });
    const handle = await this.upgrade(web, { version: TO });
    await waitFor('a new Machine', () => web.made.length > 0, PATIENTLY);
    const pause = startPawl(this.lab, ['pause', (await this.lockOf(web, 'running')).run], this.env);
    if ((await pause.exited) !== 0) throw new Error(pause.output());
    web.setFaults({});
    return { handle, lock: await this.lockOf(web, 'paused') };
  }

  private async lockOf({ namespace }: { namespace: string }, phase: string): Promise<Lock> {
    const read = async () => (await readScope(this.lab.kube, workloadScope(namespace, 'web'))).locks;
    return waitFor(`a ${phase} run`, async () => (await read()).find(({ view }) => view.phase === phase), PATIENTLY);
  }

  private newCluster(image: string | false = false) {
    return this.workloads.create({ namespace: `team-${++this.made}`, version: FROM, image });
  }

  private upgrade({ namespace }: { namespace: string }, request: object): Promise<WorkflowHandle> {
    return this.start('upgradeWorkloadCluster', { cluster: this.cluster, namespace, name: 'web', ...request });
  }

  private start(type: string, input: object): Promise<WorkflowHandle> {
    return this.client.workflow.start(type, { taskQueue: 'pawl', workflowId: randomUUID(), args: [input] });
  }
}
