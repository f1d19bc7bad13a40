/** Reads the clusters, and reads each again as soon as a run has moved on it. */
import pLimit from 'p-limit';
import { useEffect } from 'react';
import { unreachableCluster } from '../../../src/api/report.js';
import type { ClusterAccess, ClusterReport, RunSummary } from '../../../src/console/api.js';
import { grouped } from '../../../src/lib/grouped.js';
import { ApiError, ask, causesOf } from '../api.js';
import { pathOf } from '../paths.js';
import { type Reading, useClusters, useReadings } from '../reading.js';
import { type Open, useOpenRuns } from '../runs/open-runs.js';
import { byUrgency, type Row, rowsOf } from './rows.js';

/** A browser opens six connections, and the other views need some. */
const fewAtOnce = pLimit(4);
/** For what changes with no run that Temporal knows. */
const FRESH_MS = 60_000;
const RETRY_MS = 10_000;

type Runs = Reading<{ runs: RunSummary[] }>;

const mayHaveWritten = ({ phase, outcome }: RunSummary) =>
  phase !== 'planning' && phase !== 'awaitingApproval' && outcome !== 'refused';

/** Each answer is kept with the state that its cluster's runs had before it was asked for. */
export function useAfterRuns<Data>(runs: Runs, wanted: { cluster: string; path: string }[]): Reading<Data>[] {
  const byCluster = grouped(runs.data?.runs.filter(mayHaveWritten) ?? [], ({ cluster }) => cluster);
  const asked = (runs.data || runs.error ? wanted : []).map(({ cluster, path }) => ({
    path,
    mark: (byCluster.get(cluster) ?? []).map(({ run, phase }) => `${run} ${phase}`).join(),
  }));
  const readings = useReadings<{ answer: Data; mark: string }>(
    asked.map(({ path, mark }) => ({
      key: ['estate', path],
      load: async (signal) => ({ answer: await fewAtOnce(() => ask<Data>(path, undefined, signal)), mark }),
      everyMs: ({ error }) => (error ? RETRY_MS : FRESH_MS),
      keepMs: FRESH_MS,
    })),
  );
  useEffect(() => {
    for (const [at, { data, error, isBusy, again }] of readings.entries())
      if (data && !error && !isBusy && data.mark !== asked[at]?.mark) again();
  });
  // A large estate takes longer to read than a page waits before it calls an answer late.
  return readings.map((each) => ({ ...each, data: each.data?.answer, dueAt: undefined }));
}

/** One reading of several, with each cause of their errors once. */
function joined<Data>(readings: Reading<unknown>[], data: Data | undefined): Reading<Data> {
  const causes = readings.flatMap(({ error }) => (error ? causesOf(error) : []));
  const distinct = [...new Map(causes.map((each) => [each.message, each])).values()];
  const times = readings.flatMap(({ readAt }) => readAt ?? []);
  return {
    data,
    error: distinct.length > 0 ? new ApiError(distinct) : undefined,
    readAt: data && times.length > 0 ? Math.min(...times) : undefined,
    isBusy: readings.some(({ isBusy }) => isBusy),
    again: () => readings.map(({ again }) => again()),
  };
}

export interface Estate {
  clusters: ClusterAccess[];
  /** Of those that have answered, or failed to. */
  reports: ClusterReport[];
  /** By urgency. */
  rows: Row[];
  /** Every open run, or undefined where they could not be read. */
  runs?: RunSummary[];
  runsOn(row: Pick<Row, 'key' | 'cluster' | 'lock'>): Open[];
}

/** All that this person may see, or one cluster of it. `reports` is for `ReadAt`. */
export function useEstate(only?: { cluster: string; namespace?: string; name?: string }) {
  const list = useClusters();
  const { reading: runs, on } = useOpenRuns();
  const { cluster: named, ...workload } = only ?? {};
  const clusters = list.data?.clusters.filter(({ name }) => name === (named ?? name));
  const query = 'name' in workload ? `?${new URLSearchParams(workload as Record<string, string>)}` : '';
  const readings = useAfterRuns<ClusterReport>(
    runs,
    clusters?.map(({ name }) => ({ cluster: name, path: pathOf('api', 'clusters', name, 'report') + query })) ?? [],
  );
  const read = (clusters ?? []).flatMap(({ name, labels }, at) => {
    const { data, error } = readings[at] ?? {};
    const report = data ?? (error && unreachableCluster(name, error.message));
    return report ? [{ report, labels }] : [];
  });
  const listed = new Set(runs.data?.runs.map(({ run }) => run));
  const estate: Estate | undefined = clusters && {
    clusters,
    reports: read.map(({ report }) => report),
    rows: byUrgency(read.flatMap(({ report, labels }) => rowsOf(report, labels, Date.now()))),
    runs: runs.data?.runs.filter(({ unfinished }) => unfinished),
    // Only its lock tells of a run that another Temporal server has, or that was started under another name.
    runsOn: ({ key, cluster, lock }) => [...on(key), ...(lock && !listed.has(lock.run) ? [{ ...lock, cluster }] : [])],
  };
  const hasBegun = read.length > 0 || clusters?.length === 0;
  return { reading: joined([list, runs, ...readings], hasBegun ? estate : undefined), reports: readings, runs };
}
