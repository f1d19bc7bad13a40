/** Requests that change nothing. */
import { randomBytes } from 'node:crypto';
import type { CheckedRequest } from '../../activities/fleet.js';
import { type Cause, Refusal, refusal } from '../../api/errors.js';
import type { HistoryPage, ReadHistoryInput } from '../../api/history.js';
import {
  type ClusterList,
  type ClusterReport,
  type ListClustersInput,
  type ReportClusterInput,
  unreachableCluster,
} from '../../api/report.js';
import type { ClusterRuns } from '../../api/run.js';
import { historyOfAll } from '../../fleet/history.js';
import { wholeReport } from '../../fleet/report/pages.js';
import { concurrently } from '../../kube/concurrently.js';
import { runsOf } from '../../run/lock/listing.js';
import type { PlanContext } from '../../run/operation.js';
import { faultText } from '../../run/reporting.js';
import { Interruption } from '../../terminal/output.js';
import type { OneShot } from '../../upgrades/kind.js';
import type { Backend } from './backend.js';
import { noWorker } from './no-worker.js';
import { directly, type LocalTarget } from './target.js';
import { type PendingWork, watch } from './watch.js';

/** How long a task may lie in the queue: where no worker has ever polled, and where one has. */
const UNSERVED_MS = { noPoller: 3000, atMost: 30_000 };
/** Ends the workflow of a caller who has gone away. */
const LONGEST_READ = '1h';
export const CLUSTERS_AT_ONCE = 8;

/** In embedded mode these need no server. */
const READ_HERE = ['listClusters', 'listRuns', 'readHistory', 'reportCluster'];

type Input = { cluster?: string; after?: string; planOnly?: boolean; run?: string };

/** The answer of a read-only workflow, or of the same work in this process. A refusal is thrown, unless it has a plan. */
export async function read<Answer>(backend: Backend, type: string, input: Input, queue?: string): Promise<Answer> {
  const { target, observer } = backend;
  const reading =
    target.mode === 'embedded' && READ_HERE.includes(type)
      ? readHere(target, type, input, observer.doing)
      : askWorker(backend, type, input, queue ?? backend.queueOf(input.cluster));
  return reading.finally(() => observer.end()) as Promise<Answer>;
}

/** Nobody wants the answer later, so with no worker the request is withdrawn. */
async function askWorker(backend: Backend, type: string, input: Input, taskQueue: string): Promise<unknown> {
  const { observer } = backend;
  const { cluster = 'all' } = input;
  const ref = await backend.startOrAttach(type, {
    workflowId: `pawl/${cluster}/${type}/${randomBytes(8).toString('hex')}`,
    taskQueue,
    args: [input],
    staticSummary: `${type} on ${cluster}`.slice(0, 100),
    workflowExecutionTimeout: LONGEST_READ,
  });
  const onPoll = async ({ doing, unservedMs }: PendingWork) => {
    observer.doing(doing);
    if (unservedMs <= UNSERVED_MS.noPoller) return undefined;
    const mayCome = unservedMs <= UNSERVED_MS.atMost && (await backend.hasPollers(taskQueue).catch(() => true));
    if (!mayCome) return noWorker(taskQueue);
    observer.noteOnce(`No worker has taken the request yet; waiting up to ${UNSERVED_MS.atMost / 1000} s for one.`);
    return undefined;
  };
  const watched = await watch<{ causes: Cause[]; plan?: unknown }, Cause>(backend, ref, onPoll);
  if ('early' in watched) {
    await backend.terminate(ref, watched.early.message).catch(() => {});
    throw new Refusal(watched.early);
  }
  if (watched.failed && !watched.result.plan) throw new Refusal(watched.result.causes);
  return watched.result;
}

async function readHere(local: LocalTarget, type: string, input: Input, progress: PlanContext['progress']) {
  const { clusters, cluster } = local;
  if (type === 'listClusters') return { clusters: await clusters.list() };
  // The kubeconfig may have changed under a console.
  const target = { ...local, session: await clusters.open(cluster) };
  if (type === 'reportCluster') {
    // A plugin may have a person log in, which no deadline should cut short. A failure comes again, as a row.
    await target.session.kube.access.credentials().catch(() => {});
    return (await import('../../fleet/report/read.js')).reportOn(clusters, { cluster, ...input }, { progress });
  }
  if (type === 'listRuns') return directly(target, { progress }, ({ kube }) => runsOf(kube, cluster, input.run));
  const { readHistory } = await import('../../run/record/history.js');
  return directly(target, { progress }, ({ kube }) =>
    readHistory(kube, { cluster, ...input }, clusters.config.console),
  );
}

/** A kind's own read-only request. A worker answers in one piece, so only embedded mode calls `show`. */
export function answer(
  backend: Backend,
  oneShot: OneShot,
  input: { cluster: string; supersede?: string },
  show?: PlanContext['soFar'],
) {
  const { target, observer } = backend;
  if (target.mode === 'client') return read(backend, oneShot.type, input);
  const soFar = (part: unknown) => {
    // The line of progress would be erased together with what is printed under it.
    observer.end();
    show?.(part);
  };
  const about = { progress: observer.doing, superseding: input.supersede, soFar };
  return directly(target, about, (context) => oneShot.run(context, input)).finally(() => observer.end());
}

/** The worker's management clusters. From then on, a request about one of them goes to its task queue. */
export async function listClusters(backend: Backend, selection: ListClustersInput = {}): Promise<ClusterList> {
  const list = await read<ClusterList>(backend, 'listClusters', selection, backend.target.taskQueue);
  for (const { name, taskQueue } of list.clusters) backend.queues.set(name, taskQueue);
  return list;
}

/** All that a cluster knows of its runs, however many results that takes. In embedded mode, `run` alone is read where it can be. */
export async function listRuns(backend: Backend, cluster: string, queue?: string, run?: string): Promise<ClusterRuns> {
  const only = backend.target.mode === 'embedded' && { run };
  const pages: ClusterRuns[] = [await read(backend, 'listRuns', { cluster, ...only }, queue)];
  for (let after = pages[0]?.more; after; after = pages.at(-1)?.more)
    pages.push(await read(backend, 'listRuns', { cluster, after }, queue));
  const [unfinished, finished] = [pages.flatMap((each) => each.unfinished), pages.flatMap((each) => each.finished)];
  return { ...(pages.at(-1) as ClusterRuns), unfinished, finished };
}

/** The one that the command names, or all that match. */
export async function selectedClusters(backend: Backend, selection: ListClustersInput): Promise<string[]> {
  const { mode, cluster } = backend.target;
  if (mode === 'embedded' && selection.clusterSelector !== undefined) {
    const message = "--cluster-selector chooses among a worker's clusters, and no Temporal server is configured.";
    throw refusal('usage/selector-needs-server', message, 'Name a context with --cluster, or set TEMPORAL_ADDRESS.');
  }
  const { clusters } = await listClusters(backend, { ...selection, cluster });
  return clusters.map(({ name }) => name);
}

export function report(
  backend: Backend,
  input: ReportClusterInput,
  onError?: (error: unknown) => ClusterReport | Promise<never>,
) {
  return wholeReport((after) =>
    read<ClusterReport>(backend, 'reportCluster', { ...input, ...(after && { after }) }).catch(onError),
  );
}

/** A workflow for each cluster, since all of them would not fit in one result. One that fails becomes a row. */
export async function reports(
  backend: Backend,
  selection: ListClustersInput,
  request: Omit<ReportClusterInput, 'cluster'>,
) {
  const clusters = await selectedClusters(backend, selection);
  const rowFor = (name: string) => (error: unknown) =>
    error instanceof Refusal ? unreachableCluster(name, faultText(error)) : Promise.reject(error);
  return concurrently(
    clusters,
    (name) => report(backend, { ...request, cluster: name }, rowFor(name)),
    CLUSTERS_AT_ONCE,
  );
}

export function history(backend: Backend, clusters: string[], filter: Omit<ReadHistoryInput, 'cluster'>) {
  const page = (cluster: string, after?: string) =>
    read<HistoryPage>(backend, 'readHistory', { ...filter, cluster, ...(after && { after }) });
  return historyOfAll(clusters, page, (error) => error instanceof Interruption);
}

/** Only a worker knows the clusters' names and the checks that can be waived. Undefined where none answers. */
export async function checkRequest(backend: Backend, type: string, input: unknown) {
  if (!(await backend.hasPollers(backend.target.taskQueue))) return undefined;
  return read<CheckedRequest>(backend, 'checkRequest', { type, input } as Input).catch((error: unknown) =>
    error instanceof Refusal && error.causes[0]?.check === 'no-worker' ? undefined : Promise.reject(error),
  );
}
