import type { Command } from 'commander';
import { Refusal } from '../api/errors.js';
import type { ClusterRuns } from '../api/run.js';
import { runsOf } from '../run/listing.js';
import { StateFolder } from '../service/embedded/state.js';
import { Backend, closing } from './backend.js';
import { catalogueOf, type KnownRun, workflowsOf } from './catalogue.js';
import { Interruption } from './output.js';
import { Progress } from './progress.js';
import { ask } from './read.js';
import { clusterOf, directly, type LocalTarget, type RemoteTarget, type Target, targetOf } from './target.js';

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
}

/** Finds runs in either mode, and keeps the way to them open while `work` lasts. */
export async function withRuns(command: Command, lookup: Lookup, work: (found: Found) => Promise<void>): Promise<void> {
  const target = await targetOf(command);
  if (target.mode === 'embedded') return withLocalRuns(command, target, lookup, work);
  if (lookup.purpose !== 'list' && lookup.id === undefined) clusterOf(target);
  return closing(await Backend.remote(target), async (backend) => work(await remoteRuns(backend, target, lookup)));
}

async function remoteRuns(backend: Backend, target: RemoteTarget, { purpose, id, closed }: Lookup): Promise<Found> {
  const progress = new Progress();
  const workflows = await workflowsOf(backend, { cluster: target.cluster, id, closed });
  const [named] = id === undefined ? [] : workflows;
  const cluster = target.cluster ?? named?.memo?.cluster;
  // An open workflow speaks for itself, also while its cluster is down. A fleet is in no cluster.
  const inCluster =
    cluster === undefined || named?.open || named?.type === 'upgradeFleet'
      ? undefined
      : await ask<ClusterRuns>(backend, 'listRuns', { cluster }, progress).catch((error: unknown) => {
          const helps = purpose === 'control' ? workflows.some(({ open }) => open) : workflows.length > 0;
          if (!helps || !(error instanceof Refusal) || error instanceof Interruption) throw error;
          progress.note(`Going by Temporal alone, since the cluster cannot be read. ${error.causes[0]?.message}`);
          return undefined;
        });
  return { runs: await catalogueOf(backend, workflows, inCluster), target: { ...target, cluster }, backend, progress };
}

async function withLocalRuns(
  command: Command,
  first: LocalTarget,
  { purpose }: Lookup,
  work: (found: Found) => Promise<void>,
): Promise<void> {
  const progress = new Progress();
  const inCluster = await directly(first, { progress: progress.doing }, ({ kube }) => runsOf(kube, first.cluster));
  const state = new StateFolder(process.env, inCluster.uid);
  const controls = purpose === 'control';
  if (!state.mayHoldUnclaimedRuns() && !(controls && inCluster.unfinished.length > 0)) {
    return work({ runs: await catalogueOf(undefined, [], inCluster), target: first, backend: undefined, progress });
  }
  const target = controls ? ((await targetOf(command, await state.savedSources())) as LocalTarget) : first;
  const clusters = controls ? target.clusters : undefined;
  const backend = await Backend.embedded({ state, clusters, verbosity: target.verbosity, note: progress.note });
  return closing(backend, async () => {
    const runs = await catalogueOf(backend, await workflowsOf(backend, { closed: 0 }), inCluster);
    await work({ runs, target, backend, progress });
  });
}
