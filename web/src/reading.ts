/** All that the pages read comes with its time, and an error stays until an answer replaces it. */
import { type QueryKey, queryOptions, type UseQueryResult, useQueries, useQuery } from '@tanstack/react-query';
import type { ClusterAccess, RunPage } from '../../src/console/api.js';
import { isFleet } from '../../src/fleet/state.js';
import { ask, causesOf } from './api.js';
import { pathOf, withQuery } from './paths.js';

/** With an error, `data` is the last answer before it. */
interface Last<Data> {
  data?: Data;
  readAt?: number;
  error?: Error;
}

export interface Reading<Data> extends Last<Data> {
  isBusy: boolean;
  /** From this time on, `data` should have been replaced. */
  dueAt?: number;
  again(): void;
}

export interface Source<Data> {
  key: QueryKey;
  load(signal: AbortSignal): Promise<Data>;
  /** How often to read it again while it is in view. */
  everyMs?: number | ((last: Last<Data>) => number | undefined);
  /** How long an answer serves another view. Without this, none outlives its view. */
  keepMs?: number;
}

const periodOf = <Data>({ everyMs }: Source<Data>, last: Last<Data> = {}) =>
  typeof everyMs === 'function' ? everyMs(last) : everyMs;

function optionsOf<Data>(source: Source<Data>) {
  const { key, load, everyMs, keepMs = 0 } = source;
  return queryOptions<Last<Data>>({
    queryKey: key,
    // The library forgets an error as soon as it tries again, so an error is kept as a result.
    queryFn: ({ client, signal }) =>
      load(signal).then(
        (data) => ({ data, readAt: Date.now() }),
        (error: Error) => ({ ...client.getQueryData<Last<Data>>(key), error }),
      ),
    meta: { isLive: everyMs !== undefined },
    gcTime: keepMs,
    staleTime: ({ state }) => (state.data?.error ? 0 : keepMs),
    refetchInterval: ({ state }) => periodOf(source, state.data) ?? false,
    refetchOnWindowFocus: everyMs !== undefined,
    refetchOnReconnect: ({ state }) => everyMs !== undefined || Boolean(state.data?.error),
  });
}

function readingOf<Data>(source: Source<Data>, { data: last, isFetching, refetch }: UseQueryResult<Last<Data>>) {
  const period = periodOf(source, last);
  const dueAt = period && last?.readAt && last.readAt + period;
  return { ...last, isBusy: isFetching, dueAt, again: () => void refetch() } satisfies Reading<Data>;
}

export function useReading<Data>(source: Source<Data>): Reading<Data> {
  return readingOf(source, useQuery(optionsOf(source)));
}

export function useReadings<Data>(sources: Source<Data>[]): Reading<Data>[] {
  const results = useQueries({ queries: sources.map(optionsOf) });
  return results.map((result, index) => readingOf(sources[index] as Source<Data>, result));
}

export function sourceAt<Data>(path: string, everyMs?: Source<Data>['everyMs']): Source<Data> {
  return { key: [path], load: (signal) => ask<Data>(path, undefined, signal), everyMs };
}

export const useApi = <Data>(path: string, everyMs?: Source<Data>['everyMs']) =>
  useReading(sourceAt<Data>(path, everyMs));

const RUN_EVERY_MS = 2000;
/** Each look at a run with no workflow reads its cluster, and each at a large fleet takes several queries. */
const COSTLY_RUN_EVERY_MS = 10_000;
const LARGE_FLEET = 200;

/** It is kept up to date until the run ends. `cluster` helps to find a run that Temporal does not have. */
export function runSource(run: string, cluster?: string | null): Source<RunPage> {
  const path = pathOf('api', 'runs', run);
  return {
    ...sourceAt<RunPage>(withQuery(path, { cluster }), ({ data, error }) => {
      if (error) return causesOf(error)[0]?.code === 'run/not-found' ? undefined : RUN_EVERY_MS;
      if (data?.status.phase === 'finished') return undefined;
      const isLarge = data && isFleet(data.status) && data.status.clusters.length > LARGE_FLEET;
      return data?.terminated || isLarge ? COSTLY_RUN_EVERY_MS : RUN_EVERY_MS;
    }),
    key: [path],
  };
}

export const useRun = (run: string, cluster?: string | null) => useReading(runSource(run, cluster));

export const useClusters = () =>
  useReading({ ...sourceAt<{ clusters: ClusterAccess[] }>('/api/clusters', 30_000), keepMs: 30_000 });
