/** What a route costs. The first that differs decides. */
const ORDER = ['machines', 'platformStages', 'providerMoves', 'runs', 'distance', 'detour'] as const;

/**
 * - `platformStages`: upgrades of the providers, or of cert-manager alone.
 * - `runs`: of workload clusters.
 * - `distance`: by how many releases Cluster API moves.
 * - `detour`: how far cert-manager is from the one that goes with Cluster API.
 */
export type Cost = Record<(typeof ORDER)[number], number>;

export const FREE: Cost = { machines: 0, platformStages: 0, providerMoves: 0, runs: 0, distance: 0, detour: 0 };

export function plus(cost: Cost, more: Partial<Cost>): Cost {
  const sum = { ...cost };
  for (const key of ORDER) sum[key] += more[key] ?? 0;
  return sum;
}

export function isCheaper(cost: Cost, other: Cost): boolean {
  const key = ORDER.find((each) => cost[each] !== other[each]);
  return key !== undefined && cost[key] < other[key];
}

/** The first of those that cost least. */
export function cheapest<Each extends { cost: Cost }>(all: Iterable<Each>): Each | undefined {
  let best: Each | undefined;
  for (const each of all) if (!best || isCheaper(each.cost, best.cost)) best = each;
  return best;
}
