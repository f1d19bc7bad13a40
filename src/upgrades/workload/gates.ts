/** What it takes for the workers to wait for a gate after the control plane. */
import type { Draft } from '../../run/operation.js';
import type { UpgradeWorkloadClusterInput, WorkloadDetails } from './input.js';
import type { Pinned } from './pinned.js';

export function whyWorkersCannotWait({ topology, hops }: WorkloadDetails): string | undefined {
  if (!topology || hops.every(({ changesVersion }) => changesVersion)) return undefined;
  return 'under a ClusterClass, Cluster API can hold the workers back from a new version, but from no other change';
}

/** The topology controller would start the workers the moment that the control plane is done. */
export function holdingWorkers(
  draft: Draft<WorkloadDetails, Pinned>,
  { gates }: UpgradeWorkloadClusterInput,
): Draft<WorkloadDetails, Pinned> {
  if (!gates?.afterControlPlane?.length || !draft.details.topology) return draft;
  const hops = draft.pinned.hops.map((hop) => ({ ...hop, holdsWorkers: true }));
  return { ...draft, pinned: { ...draft.pinned, hops } };
}
