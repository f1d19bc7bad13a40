/** The open runs, by cluster. Temporal knows them, also one that awaits approval and so holds no lock yet. */
import type { RunIdentity } from '../../../src/api/run.js';
import type { RunPage, RunSummary } from '../../../src/console/api.js';
import { isFleet } from '../../../src/fleet/state.js';
import { grouped } from '../../../src/lib/grouped.js';
import { RunLink, State, stateOfRun } from '../parts/state.js';
import { runSource, type Source, useApi, useReadings } from '../reading.js';

const LIST_EVERY_MS = 5000;
const GLANCE_EVERY_MS = 15_000;

export type Open = Pick<RunSummary, 'run' | 'cluster' | 'phase' | 'terminated'>;

/** `CLUSTER`, or `CLUSTER/NAMESPACE/NAME`. */
export const keyOfRun = ({ cluster, workload }: Pick<RunIdentity, 'cluster' | 'workload'>) =>
  workload ? `${cluster}/${workload}` : cluster;

/** A run's page, for a view that shows only a line of it. What was read in another phase is not shown. */
export function glanceAt({ run, cluster, phase }: Open): Source<RunPage> {
  return { ...runSource(run, cluster), key: ['glance', run, phase], everyMs: GLANCE_EVERY_MS };
}

/** The clusters of the wave that a fleet wants approved. They have no runs of their own yet. */
function awaitedIn({ status }: RunPage): string[] {
  if (!isFleet(status) || status.phase !== 'awaitingApproval') return [];
  const next = status.steps.find(({ state }) => state !== 'done')?.id;
  return status.clusters.flatMap(({ cluster, wave, state }) => (wave === next && state === 'pending' ? cluster : []));
}

/** `on` takes a cluster's key. It finds nothing while `reading` has no data, so show that reading's error. */
export function useOpenRuns() {
  const reading = useApi<{ runs: RunSummary[] }>('/api/runs', LIST_EVERY_MS);
  const open = reading.data?.runs.filter(({ unfinished }) => unfinished) ?? [];
  const fleets = open.filter(({ type, phase }) => type === 'upgradeFleet' && phase === 'awaitingApproval');
  const pages = useReadings(fleets.map(glanceAt));
  const all = [
    ...open.map((run) => ({ key: keyOfRun(run), run })),
    ...fleets.flatMap((run, at) => {
      const page = pages[at]?.data;
      return page ? awaitedIn(page).map((key) => ({ key, run })) : [];
    }),
  ];
  const byCluster = grouped(all, ({ key }) => key);
  return { reading, on: (key: string) => byCluster.get(key)?.map(({ run }) => run) ?? [] };
}

/** A line for each, with its state and a link. */
export function OpenRuns({ of }: { of: Open[] }) {
  return of.map(({ run, cluster, phase, terminated }) => (
    <div key={run}>
      <State is={stateOfRun({ phase, terminated })} /> <RunLink run={run} cluster={cluster} />
    </div>
  ));
}
