import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo } from '@temporalio/activity';
import { Client, Connection, WorkflowFailedError } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { pino } from 'pino';
import { startTemporal } from '../../lab/temporal.js';
import { waitFor } from '../../lab/wait.js';
import { createActivities } from '../../src/activities/index.js';
import { cause } from '../../src/api/errors.js';
import { advice, option } from '../../src/api/remedies.js';
import { Clusters } from '../../src/config/clusters.js';
import { workerConfigSchema } from '../../src/config/worker-config.js';
import { digestOf } from '../../src/releases/digest.js';
import { digestObjections } from '../../src/run/plan/planning.js';
import { installRuntime } from '../../src/service/temporal/runtime.js';
import { createWorker } from '../../src/service/temporal/worker.js';
import { FleetVersions } from '../../src/upgrades/fleet-versions.js';

export const UPGRADE = { type: 'ensureCertManager' };
const SETTINGS = { stepMs: 6e5, verifyMs: 6e5, approvalMs: 6e5, heartbeatMs: 6e4, leaseMs: 1000, searchAttributes: [] };

/**
 * Clusters that are only a version number each. Temporal, the fleet, its children and the activities that resolve and
 * watch are real; those that would reach a cluster or a webhook are stand-ins.
 */
export class World {
  latest = 'v1.1.0';
  /** Where it is set, each cluster goes to this patch of its own minor. */
  patch;
  planBytes = 0;
  /** Where it is set, each cluster has a diff of its own, of this size. */
  diffBytes = 0;
  /** Undefined stands for workers of release 0.1.0, whose runs tell a fleet nothing. */
  signals = true;
  readonly versions = new Map();
  /** By cluster, where it has been made again. */
  readonly uids = new Map();
  /** What every plan says besides. */
  risks = {};
  /** An approval's statement is verified once this has settled. */
  verifying;
  /** An owner's annotations, which are always open, are read once this has settled. */
  readingOwner;
  /** The input of each cluster's latest run. */
  readonly inputs = new Map();
  /** By cluster: `unreachable`, `refuses` or `locked` (its run), `blocks`, `rolls` (Machines), `hangs`, `taken` (over) or `unhealthy`. */
  readonly faults = new Map();
  /** Clusters in the order in which their runs began. */
  readonly started = [];
  /** The task queue on which each cluster's step ran. */
  readonly queues = new Map();
  /** The round of each plan, by cluster. */
  readonly rounds = new Map();
  readonly healthChecks = [];
  readonly notices = [];
  /** The fleet's record, as each cluster has it. */
  readonly records = new Map();
  private readonly working = new Set();
  mostAtOnce = 0;

  constructor(readonly id: string = randomUUID()) {}

  versionOf(cluster) {
    return this.versions.get(cluster) ?? 'v1.0.0';
  }

  digestOf(cluster) {
    return digestOf([cluster, this.uids.get(cluster), this.versionOf(cluster)]).slice(0, 16);
  }

  childIdOf(cluster, certManagerVersion = 'v1.1.0') {
    return `${this.id}/${cluster}/${certManagerVersion}`;
  }

  activities() {
    const targets = new Map();
    return {
      surveyMember: async (request) => {
        const { address, upgrade, versions, staged, ahead } = request;
        const { cluster } = address;
        this.rounds.set(cluster, [...(this.rounds.get(cluster) ?? []), request.round?.id]);
        if (this.faults.get(cluster) === 'unreachable') return { state: 'refused', reason: `${cluster} is down.` };
        const chooser = new FleetVersions(versions);
        const installed = this.versionOf(cluster);
        const own = this.patch ? installed.replace(/\d+$/, this.patch) : this.latest;
        const component = { name: 'cert-manager', installed, own };
        const named = staged && upgrade.certManagerVersion;
        const version = named
          ? chooser.take(component, named)
          : chooser.choose(component, this.patch ? 'patch' : 'any');
        const about = {
          installed: `cert-manager ${installed}`,
          resolved: chooser.resolved,
          signals: this.signals,
          identity: this.signals && digestOf([cluster, this.uids.get(cluster)]).slice(0, 12),
        };
        if (version === installed) return { ...about, state: 'upToDate' };
        if (ahead?.own) return { ...about, state: 'later' };
        const exact = {
          upgrade: { ...upgrade, certManagerVersion: version },
          workflowId: this.childIdOf(cluster, version),
          ...(this.signals && { digest: this.digestOf(cluster), planMark: `${this.digestOf(cluster)}-marked` }),
          gets: [{ name: 'cert-manager', version }],
          upgradedTo: `cert-manager ${version}`,
          ...this.risks,
          ...(this.diffBytes && { shape: digestOf(cluster).slice(0, 12) }),
          ...(request.diff?.room > this.diffBytes && { diff: { changes: ['x'.repeat(this.diffBytes)], objects: [] } }),
        };
        return { ...about, state: 'pending', changes: [`${installed} -> ${version}`], ...exact };
      },
      checkOwner: async () => {
        await this.readingOwner?.();
        return null;
      },
      checkMember: async ({ address: { cluster } }) => {
        this.healthChecks.push(cluster);
        return this.faults.get(cluster) === 'unhealthy' ? { fault: 'A pod keeps crashing.' } : {};
      },
      planRun: async ({ type, input }) => {
        const { cluster } = input;
        // A real plan is refused before it has a digest.
        if (this.versionOf(cluster) > input.certManagerVersion)
          return { kind: 'refused', causes: [cause('downgrade/cert-manager', 'It would be a downgrade.', '')] };
        const stale = digestObjections(this.digestOf(cluster), input);
        if (stale.length > 0) return { kind: 'refused', causes: stale };
        this.started.push(cluster);
        this.inputs.set(cluster, input);
        const check = { refuses: 'test', locked: 'claim' }[this.faults.get(cluster)];
        const remedy = advice`To go on anyway: ${option('waive', ['skew'])}.`;
        if (check) return { kind: 'refused', causes: [cause(`${check}/failed`, 'A check failed.', remedy)] };
        this.mostAtOnce = Math.max(this.mostAtOnce, this.working.add(cluster).size);
        targets.set(cluster, input.certManagerVersion);
        const details = { certManager: { managedBy: 'absent' }, hops: [], filler: 'x'.repeat(this.planBytes) };
        const plan = { type, cluster, uid: cluster, digest: 'd', changes: true, summary: [], checks: [], details };
        return { kind: 'planned', input, settings: SETTINGS, plan };
      },
      claimRun: async ({ type, run, input: { cluster } }) => ({
        kind: 'claimed',
        lockRef: { cluster, uid: cluster, type, scope: 'cluster', run, epoch: 1, leaseMs: 1000 },
      }),
      pullImages: async ({ lockRef: { cluster } }) => {
        this.queues.set(cluster, activityInfo().taskQueue);
        const fault = this.faults.get(cluster);
        if (fault === 'blocks') return { state: 'blocked', cause: 'An image cannot be pulled.', triedMs: 0 };
        if (fault === 'taken') return { state: 'superseded', by: 'another-run', triedMs: 0 };
        if (fault === 'hangs') return sleep(500, { state: 'waiting', on: 'a pod', triedMs: 0 });
        if (fault === 'rolls')
          return { state: 'done', triedMs: 0, rolledMachines: [{ cluster: 'default/web', count: 1 }] };
        return { state: 'done', triedMs: 0 };
      },
      markRun: async () => ({ state: 'marked', controllersDown: false }),
      judgeUndo: async () => ({ state: 'allowed', undo: {} }),
      releaseRun: async ({ lockRef: { cluster }, args }) => {
        if (args.outcome === 'done') this.versions.set(cluster, targets.get(cluster));
        this.working.delete(cluster);
        return { state: 'done', triedMs: 0 };
      },
      readRuns: async ({ cluster }) => ({ cluster, uid: cluster, unfinished: [], finished: [] }),
      recordFleet: async (clusters, record) => {
        const down = clusters.filter((cluster) => this.faults.get(cluster) === 'unreachable');
        for (const cluster of clusters) if (!down.includes(cluster)) this.records.set(cluster, record);
        return down.map((cluster) => `${cluster}: It does not answer.`);
      },
      verifyApproval: async (statement) => {
        await this.verifying?.();
        return { name: 'anna', verified: true, subject: 'anna', at: new Date().toISOString(), statement };
      },
      notify: async (notice) => void this.notices.push(notice),
    };
  }
}

export const QUEUE = 'pawl';

/** One worker serves every world, which it tells apart by the start of a workflow's id. */
export async function startStandIns(workerOptions = {}) {
  const temporal = await startTemporal({
    args: ['--sqlite-pragma=journal_mode=MEMORY', '--sqlite-pragma=synchronous=OFF'],
  });
  const log = pino({ level: 'silent' });
  installRuntime(log);
  const connection = await Connection.connect({ address: temporal.address });
  const native = await NativeConnection.connect({ address: temporal.address });
  const client = new Client({ connection });
  const worlds = new Map();
  const stops = [];

  function activitiesOf(world, clusters, remindEvery = '1h', gates = {}) {
    const notifications = { url: 'http://127.0.0.1/unused', remindEvery };
    const config = workerConfigSchema.parse({ version: 1, clusters, notifications, gates });
    return {
      ...createActivities({ clusters: new Clusters(config, {}), log, searchAttributes: [] }),
      ...world.activities(),
    };
  }

  async function serve(taskQueue) {
    // A run's last notice comes from a workflow with an id of its own.
    const idOf = (name, [notice]) => (name === 'notify' ? notice : activityInfo().workflowExecution).workflowId;
    const call = (name, args) => (worlds.get(idOf(name, args).split('/')[0]) ?? worlds.get('pawl'))[name](...args);
    const names = Object.keys(activitiesOf(new World(), {}));
    const activities = Object.fromEntries(names.map((name) => [name, (...args) => call(name, args)]));
    const worker = await createWorker({
      connection: native,
      namespace: 'default',
      taskQueue,
      activities,
      ...workerOptions,
    });
    const running = worker.run();
    stops.push(async () => {
      worker.shutdown();
      await running;
    });
  }

  await serve(QUEUE);
  return {
    client,
    temporal,
    serve,
    /** A new world. `clusters` are names, or a worker's configuration of them. */
    open(clusters, { remindEvery, id, gates } = {}) {
      const world = new World(id);
      const configured = Array.isArray(clusters) ? Object.fromEntries(clusters.map((name) => [name, {}])) : clusters;
      worlds.set(world.id, activitiesOf(world, configured, remindEvery, gates));
      const start = async (input) => {
        const options = {
          taskQueue: QUEUE,
          workflowId: `${world.id}/${randomUUID()}`,
          args: [{ ...(!input.stages && { upgrade: UPGRADE }), ...input }],
        };
        return fleetOf(await client.workflow.start('upgradeFleet', options));
      };
      const childOf = (cluster) => client.workflow.getHandle(world.childIdOf(cluster));
      return { world, start, childOf };
    },
    async stop() {
      await Promise.all(stops.map((stop) => stop()));
      await Promise.all([native.close(), connection.close()]);
      await temporal.stop();
    },
  };
}

export function statesOf({ clusters }) {
  return Object.fromEntries(clusters.map(({ cluster, state }) => [cluster, state]));
}

/** On a harness, whose worker and clusters are real. */
export async function startFleet({ client, taskQueue }, input) {
  return fleetOf(await client.workflow.start('upgradeFleet', { taskQueue, workflowId: randomUUID(), args: [input] }));
}

export function fleetOf(handle) {
  return {
    handle,
    status: () => handle.query('status'),
    send: (name, ...args) =>
      handle.executeUpdate(name, { args }).then(
        ({ message }) => message,
        (error) => Promise.reject(error.cause ?? error),
      ),
    until(wanted) {
      const isWanted = typeof wanted === 'string' ? (status) => status.phase === wanted : wanted;
      let status;
      const describe = () => `${wanted}; the fleet is at ${JSON.stringify(status).slice(0, 3000)}`;
      const look = async () => {
        status = await handle.query('status');
        if (!isWanted(status) && status.phase === 'finished') throw new Error(`Expected ${describe()}`);
        return isWanted(status) && status;
      };
      return waitFor(describe, look, { intervalMs: 400 });
    },
    /** Also of a run that fails. */
    result: () =>
      handle.result().catch((error) => {
        if (error instanceof WorkflowFailedError && error.cause?.details?.[0]) return error.cause.details[0];
        throw error;
      }),
  };
}

/** For each history in a chain of continue-as-new: its size, its largest payload, and the children that it left open. */
export async function historiesOf(client, { workflowId, firstExecutionRunId }) {
  const chain = [];
  for (let runId = firstExecutionRunId; runId; ) {
    const handle = client.workflow.getHandle(workflowId, runId);
    const [history, { historySize }] = await Promise.all([handle.fetchHistory(), handle.describe()]);
    const { events } = history;
    const isRun = (child) => child && child.workflowType.name !== 'deliverNotice';
    const count = (how) => events.filter((event) => isRun(event[`childWorkflowExecution${how}EventAttributes`])).length;
    const open = count('Started') - count('Completed') - count('Failed');
    chain.push({ history, events: events.length, bytes: historySize, payload: largestPayloadIn(events), open });
    runId = events.at(-1).workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  return chain;
}

/** A run whose own plan differs from the fleet's is refused, and only a second one succeeds. */
export async function failedRunsOf({ handle }) {
  const { events } = await handle.fetchHistory();
  return events.flatMap((event) => event.childWorkflowExecutionFailedEventAttributes?.failure.message ?? []);
}

function largestPayloadIn(value) {
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce((most, each) => Math.max(most, largestPayloadIn(each)), 0);
}
