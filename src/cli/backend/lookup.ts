import { Refusal } from '../../api/errors.js';
import type { ClusterRuns } from '../../api/run.js';
import { concurrently } from '../../kube/concurrently.js';
import { seemsIdle } from '../../run/lock/lease.js';
import { runsOf } from '../../run/lock/listing.js';
import { readLockTable } from '../../run/lock/table.js';
import { StateFolder } from '../../service/embedded/state.js';
import { noWorker } from '../../service/temporal/calls.js';
import { openRuns, type RunWorkflow } from '../../service/temporal/runs.js';
import type { ClusterFlags } from '../../terminal/flags.js';
import { Interruption, stateText, UsageError } from '../../terminal/output.js';
import { Progress } from '../progress.js';
import { Backend, closing } from './backend.js';
import { queryStatus } from './follow.js';
import { isTerminated, isUnfinished, type KnownRun, knownRuns, workflowsOf } from './known-runs.js';
import { execute } from './read.js';
import { directly, type LocalTarget, type RemoteTarget, type Target, targetOf } from './target.js';
import { lastView, type ShownView, unservedText, withWaysOut } from './unserved.js';

/** Long enough for a query to get past the task that a killed worker held. */
const EMBEDDED_QUERY_MS = 20_000;

export interface Lookup {
  /** `list` and `status` must leave every run where it is; a control is about to move one. */
  purpose: 'list' | 'status' | 'control';
  id?: string;
  closed: number;
}

export interface Found {
  runs: KnownRun[];
  /** With a Temporal server, its cluster is the named run's. */
  target: Target;
  /** Absent where no embedded server was needed. */
  backend: Backend | undefined;
  progress: Progress;
  /** The open workflow that was asked, and for which no worker answered. */
  unserved?: RunWorkflow | undefined;
}

/** Finds runs in either mode, and keeps the way to them open while `work` lasts. */
export async function withRuns(
  flags: ClusterFlags,
  lookup: Lookup,
  work: (found: Found) => Promise<void>,
): Promise<void> {
  const target = await targetOf(flags);
  if (target.mode === 'embedded') return withLocalRuns(flags, target, lookup, work);
  if (lookup.purpose !== 'list' && lookup.id === undefined && target.cluster === undefined) {
    throw new UsageError(
      'A Temporal server is configured, so it must be told which run is meant.',
      'Name the run or the fleet run by its id, which `pawl list` shows. Or give --cluster NAME, or add --embedded to use your own kubeconfig.',
    );
  }
  return work(await remoteRuns(await Backend.remote(target), target, lookup));
}

async function remoteRuns(backend: Backend, target: RemoteTarget, { purpose, id, closed }: Lookup): Promise<Found> {
  const progress = new Progress();
  const workflows = await workflowsOf(backend, { cluster: target.cluster, id, closed });
  const [named] = id === undefined ? [] : workflows;
  const cluster = target.cluster ?? named?.memo?.cluster;
  const first = purpose === 'list' ? undefined : workflows.find(({ open, type }) => open && type !== 'upgradeFleet');
  const unserved = first && !(await queryStatus(backend, first.workflowId)) ? first : undefined;
  if (unserved && purpose === 'control')
    progress.note(unservedText(backend.on(unserved.taskQueue), await lastView(backend, unserved.workflowId)));
  // An open workflow knows where it stands, also while its cluster is down. A fleet is in no cluster.
  const inCluster =
    cluster === undefined || named?.open || named?.type === 'upgradeFleet' || (unserved && purpose === 'status')
      ? undefined
      : await execute<ClusterRuns>(backend, 'listRuns', { cluster }, progress).catch((error: unknown) => {
          const helps = purpose === 'control' ? workflows.some(({ open }) => open) : workflows.length > 0;
          if (!helps || !(error instanceof Refusal) || error instanceof Interruption) throw error;
          progress.note(`Going by Temporal alone, since the cluster cannot be read. ${error.causes[0]?.message}`);
          return undefined;
        });
  const others = cluster === undefined ? await clustersOfTerminated(backend, workflows, progress) : [];
  const runs = await knownRuns(backend, workflows, inCluster, ...others);
  if (purpose === 'control' && id === undefined && !runs.some(isUnfinished)) await noteOpenFleets(backend, progress);
  return { runs, target: { ...target, cluster }, backend, progress, unserved };
}

/** Only its cluster knows whether a run whose workflow was terminated is still unfinished. */
async function clustersOfTerminated(backend: Backend, workflows: RunWorkflow[], progress: Progress) {
  const latest = workflows.filter((each) => each === workflows.find(({ memo }) => memo?.run === each.memo?.run));
  const lost = latest.filter((each) => isTerminated(each) && each.type !== 'upgradeFleet');
  const queues = new Map(lost.map(({ memo, taskQueue }) => [memo?.cluster, taskQueue]));
  const isLost = (run: string) => lost.some(({ memo }) => memo?.run === run);
  return concurrently(queues, async ([cluster, taskQueue]) => {
    try {
      const runs = await execute<ClusterRuns>(backend.on(taskQueue), 'listRuns', { cluster }, progress);
      return { ...runs, finished: runs.finished.filter(({ run }) => isLost(run)) };
    } catch (error) {
      if (!(error instanceof Refusal) || error instanceof Interruption) throw error;
      progress.note(`A terminated run may still hold "${cluster}", which cannot be read. ${error.causes[0]?.message}`);
      return undefined;
    }
  });
}

async function noteOpenFleets(backend: Backend, progress: Progress): Promise<void> {
  for (const { type, run, cluster, phase } of await backend.call((client) => openRuns(client, backend.taskQueue))) {
    if (type === 'upgradeFleet')
      progress.note(
        `Run ${run} (${cluster}) is ${stateText(phase)}. To mean a fleet, give its id in place of --cluster.`,
      );
  }
}

async function withLocalRuns(
  flags: ClusterFlags,
  first: LocalTarget,
  { purpose }: Lookup,
  work: (found: Found) => Promise<void>,
): Promise<void> {
  const progress = new Progress();
  const inCluster = await directly(first, { progress: progress.doing }, ({ kube }) => runsOf(kube, first.cluster));
  const state = new StateFolder(process.env, inCluster.uid);
  const controls = purpose === 'control';
  if (!state.mayHoldUnclaimedRuns() && !(controls && inCluster.unfinished.length > 0)) {
    return work({ runs: await knownRuns(undefined, [], inCluster), target: first, backend: undefined, progress });
  }
  const target = controls ? ((await targetOf(flags, await state.savedSources())) as LocalTarget) : first;
  const clusters = controls ? target.clusters : undefined;
  const backend = await Backend.embedded({ state, clusters, verbosity: target.verbosity, note: progress.note });
  return closing(backend, async () => {
    const runs = await knownRuns(backend, await workflowsOf(backend, { closed: 0 }), inCluster);
    await work({ runs, target, backend, progress });
  });
}

/** The workflow knows best while a worker runs it; otherwise the claim does, or else the workflow's history. */
export async function viewOf(known: KnownRun, found: Found): Promise<ShownView | undefined> {
  const { run, claim, workflow, terminated } = known;
  const { backend, progress, unserved } = found;
  const served = backend && workflow && !(claim && backend.role === 'owner');
  if (served && (workflow.open || workflow.memo?.outcome)) {
    backend.work();
    const withinMs = backend.role === 'client' ? undefined : EMBEDDED_QUERY_MS;
    const { workflowId } = workflow;
    const live = workflowId === unserved?.workflowId ? undefined : await queryStatus(backend, workflowId, withinMs);
    if (live?.run === run) return live;
    if (!live) {
      const worker = backend.role === 'client' ? backend.on(workflow.taskQueue) : backend;
      const { message, remedy } = noWorker(worker);
      const last = claim?.view ?? (workflow.open ? await lastView(backend, workflowId) : undefined);
      progress.note(`${message} This is what was recorded last.${last ? '' : ` ${remedy}`}`);
      if (last && backend.role === 'client') return withWaysOut(worker, { ...last, phase: known.phase });
    }
  }
  if (claim && terminated && claim.view.next.length === 0)
    return { ...claim.view, next: [`It keeps its claim, and nothing works on it. Go on: pawl resume ${run}`] };
  if (!claim || served || claim.view.next.length > 0) return claim?.view;
  if (claim.view.controllersDown && (await isAbandoned(run, found.target))) {
    const next = [`No worker is active on this run, and its controllers are down. Go on with it: pawl resume ${run}`];
    return { ...claim.view, noWorker: true, next };
  }
  const next = [`Nothing here is working on this run. Unless another machine is, go on with it: pawl resume ${run}`];
  return { ...claim.view, next };
}

/** Only a command with the cluster's kubeconfig can see whether another machine renews the run's lease. */
async function isAbandoned(run: string, target: Target): Promise<boolean> {
  if (target.mode === 'client') return false;
  return directly(target, { progress: () => {} }, async ({ kube, signal }) => {
    const claim = (await readLockTable(kube)).claims.find((each) => each.run === run);
    return claim !== undefined && seemsIdle(kube, claim, signal);
  });
}
