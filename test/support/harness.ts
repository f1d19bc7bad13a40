import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection, WorkflowFailedError } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { pino } from 'pino';
import { startLab } from '../../lab/lab.js';
import { startTemporal } from '../../lab/temporal.js';
import { waitFor } from '../../lab/wait.js';
import { createActivities } from '../../src/activities/index.js';
import { Clusters } from '../../src/config/clusters.js';
import { loadWorkerConfig } from '../../src/config/worker-config.js';
import { spawnTethered } from '../../src/lib/tools/process.js';
import { installRuntime } from '../../src/service/temporal/runtime.js';
import { createWorker } from '../../src/service/temporal/worker.js';
import { entryPoint, ROOT } from './cli.js';

/** A lab, a Temporal server, and ways to start workers and runs. The cluster's name is `lab`. */
export async function startHarness(labOptions = {}, start = startLab) {
  const [lab, temporal] = await Promise.all([start(labOptions), startTemporal()]);
  const logs = [];
  const log = pino({ level: 'debug' }, { write: (line) => logs.push(line) });
  installRuntime(log);
  const connection = await Connection.connect({ address: temporal.address });
  const native = await NativeConnection.connect({ address: temporal.address });
  const client = new Client({ connection });
  const workers = new Set();

  /** `cluster` holds keys of a cluster in the worker's configuration, such as `clusterctlConfig`; `extra` top-level ones. */
  function writeWorkerConfig(cluster, extra) {
    const path = join(lab.dir, `${randomUUID()}.pawl.json`);
    const clusters = { lab: { kubeconfig: lab.kubeconfig, ...cluster }, ...extra?.clusters };
    // The lab's workload clusters have no API server of their own, so pawl cannot see which APIs they use.
    writeFileSync(path, JSON.stringify({ version: 1, waiveUnknown: ['removed-apis'], ...extra, clusters }));
    return path;
  }

  const harness = {
    lab,
    temporal,
    client,
    /** Every line that a worker has logged. */
    logs,
    /** Where workers poll and runs start. */
    taskQueue: randomUUID(),

    /** A worker in this process. */
    async startWorker(cluster = {}, extra = {}, env = {}) {
      const clusters = new Clusters(await loadWorkerConfig({ path: writeWorkerConfig(cluster, extra), env: {} }), env);
      const activities = createActivities({ clusters, log, searchAttributes: [] });
      const worker = await createWorker({
        connection: native,
        namespace: 'default',
        taskQueue: harness.taskQueue,
        activities,
      });
      const running = worker.run();
      const handle = {
        async stop() {
          if (!workers.delete(handle)) return;
          worker.shutdown();
          await running;
          clusters.close();
        },
      };
      workers.add(handle);
      return handle;
    },

    /** A worker in a process of its own, which can be killed or frozen. */
    async spawnWorker(cluster = {}, extra = {}, moreEnv = {}) {
      const env = {
        ...moreEnv,
        TEMPORAL_ADDRESS: temporal.address,
        PAWL_TASK_QUEUE: harness.taskQueue,
        PAWL_CONFIG: writeWorkerConfig(cluster, extra),
      };
      const worker = spawnTethered(process.execPath, entryPoint('worker'), { cwd: ROOT, env });
      let ready = false;
      for (const stream of [worker.child.stdout, worker.child.stderr]) {
        stream.on('data', (chunk) => {
          logs.push(String(chunk));
          ready ||= /worker (not )?ready/.test(String(chunk));
        });
      }
      const handle = {
        pid: worker.child.pid,
        async stop() {
          workers.delete(handle);
          await worker.kill();
        },
      };
      workers.add(handle);
      await waitFor('the worker to start', () => {
        if (!worker.running()) throw new Error(`The worker ended:\n${worker.output()}`);
        return ready;
      });
      return handle;
    },

    async start(type, input, workflowId = randomUUID()) {
      const args = [{ cluster: 'lab', ...input }];
      return runOf(await client.workflow.start(type, { taskQueue: harness.taskQueue, workflowId, args }));
    },

    /** A run that something else has started. */
    attach: (workflowId) => runOf(client.workflow.getHandle(workflowId)),

    async run(type, input) {
      return (await harness.start(type, input)).result();
    },

    /** Ends every workflow and worker, so that the next test can reset the lab. */
    async clear() {
      for await (const { workflowId } of client.workflow.list({ query: 'ExecutionStatus="Running"' })) {
        await client.workflow
          .getHandle(workflowId)
          .terminate()
          .catch(() => {});
      }
      await Promise.all([...workers].map((worker) => worker.stop()));
      harness.taskQueue = randomUUID();
    },

    async stop() {
      await Promise.all([...workers].map((worker) => worker.stop()));
      await Promise.all([native.close(), connection.close()]);
      await Promise.all([lab.stop(), temporal.stop()]);
    },
  };
  return harness;
}

function runOf(handle) {
  const run = {
    handle,
    status: () => handle.query('status'),
    /** Sends a control, and gives the answer's message. A refusal is thrown with its own message. */
    async send(control, ...args) {
      const answer = await handle
        .executeUpdate(control, { args })
        .catch((error) => Promise.reject(error.cause ?? error));
      return answer.message;
    },
    /** Waits for a phase, or for a status that `wanted` accepts. Fails at once if the run ends instead. */
    until(wanted) {
      const isWanted = typeof wanted === 'string' ? (status) => status.phase === wanted : wanted;
      let status;
      const describe = () =>
        `${wanted}; the run is at ${JSON.stringify({ ...status, plan: undefined, steps: undefined })}`;
      return waitFor(
        describe,
        async () => {
          status = await run.status();
          if (!isWanted(status) && status.phase === 'finished') throw new Error(`Expected ${describe()}`);
          return isWanted(status) && status;
        },
        { intervalMs: 100 },
      );
    },
    /** The RunResult, also of a run that fails. A run that stays blocked fails the test, with the cause. */
    async result() {
      let ended = false;
      const outcome = handle.result().catch((error) => {
        if (error instanceof WorkflowFailedError && error.cause?.details?.[0]) return error.cause.details[0];
        throw error;
      });
      const blocked = async () => {
        for (let looks = 0; !ended; ) {
          await new Promise((resolve) => setTimeout(resolve, 1500));
          const memo = ended ? undefined : (await handle.describe().catch(() => undefined))?.memo?.pawl;
          looks = memo?.phase === 'blocked' ? looks + 1 : 0;
          if (looks > 3) throw new Error(`The run is blocked: ${JSON.stringify((await run.status()).blocked)}`);
        }
      };
      return Promise.race([outcome, blocked()]).finally(() => {
        ended = true;
      });
    },
  };
  return run;
}
