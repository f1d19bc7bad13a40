/** The open runs, by cluster. Temporal knows them, also one that awaits approval and so holds no lock yet. */
import { useMemo } from 'react';
import type { RunIdentity } from '../../../src/api/run.js';
import type { RunSummary } from '../../../src/console/api.js';
import { grouped } from '../../../src/lib/grouped.js';
import { RunLink, State } from '../parts/state.js';
import { useApi } from '../reading.js';

/** `CLUSTER`, or `CLUSTER/NAMESPACE/NAME`. */
export const keyOfRun = ({ cluster, workload }: Pick<RunIdentity, 'cluster' | 'workload'>) =>
  workload ? `${cluster}/${workload}` : cluster;

/** `on` takes a cluster's key. It finds nothing while `reading` has no data, so show that reading's error. */
export function useOpenRuns() {
  const reading = useApi<{ runs: RunSummary[] }>('/api/runs', 5000);
  const { data } = reading;
  const on = useMemo(() => {
    const byCluster = grouped(data?.runs.filter(({ unfinished }) => unfinished) ?? [], keyOfRun);
    return (key: string) => byCluster.get(key) ?? [];
  }, [data]);
  return { reading, on };
}

export type Open = Pick<RunSummary, 'run' | 'cluster' | 'phase' | 'terminated'>;

/** A line for each, with its state and a link. */
export function OpenRuns({ of }: { of: Open[] }) {
  return of.map(({ run, cluster, phase, terminated }) => (
    <div key={run}>
      <State is={terminated ? 'terminated' : phase} /> <RunLink run={run} cluster={cluster} />
    </div>
  ));
}
