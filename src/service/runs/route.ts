import type { Goal, Preview, Route } from '../../api/route.js';
import { ROUTE_READS } from '../../fleet/route/read.js';
import { findRoute } from '../../fleet/route/route.js';
import type { Estate } from '../../run/estate.js';
import type { Backend } from './backend.js';
import { answer, CLUSTERS_AT_ONCE, selectedClusters } from './read.js';

/** For the management cluster that was named, or for all that `clusterSelector` matches. Reads only. */
export async function route(backend: Backend, goal: Goal, clusterSelector?: string): Promise<Route> {
  const { readWholeEstate, previewEachUpgrade } = ROUTE_READS;
  const reader = {
    estate: (input: { cluster: string }) => answer(backend, readWholeEstate, input) as Promise<Estate>,
    previews: (input: { cluster: string }) => answer(backend, previewEachUpgrade, input) as Promise<Preview[]>,
    // In embedded mode every request goes to the same API server.
    atOnce: backend.target.mode === 'embedded' ? 1 : CLUSTERS_AT_ONCE,
  };
  return findRoute(reader, await selectedClusters(backend, { clusterSelector }), goal);
}
