import { useQuery } from '@tanstack/react-query';
import { cause } from '../../src/api/errors.js';
import type { Cause, ClusterAccess, RunPage } from '../../src/console/api.js';

export class ApiError extends Error {
  constructor(readonly causes: Cause[]) {
    super(causes[0]?.message);
  }
}

const UNREACHABLE = cause('network/no-answer', 'The console does not answer.', 'Check that it is running.');
const REFRESH_MS = 2000;
/** Each look at a run with no workflow reads its cluster. */
const REFRESH_LOST_MS = 10_000;

export function pathOf(...segments: string[]): string {
  return `/${segments.map(encodeURIComponent).join('/')}`;
}

/** A request with a body is a POST. */
export async function ask<Answer>(path: string, body?: object): Promise<Answer> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer) return answer;
  throw new ApiError(answer?.causes ?? [UNREACHABLE]);
}

export function useApi<Answer>(path: string, refetchInterval?: number) {
  return useQuery({ queryKey: [path], queryFn: () => ask<Answer>(path), refetchInterval });
}

/** `cluster` helps to find a run that Temporal does not have. Only the run's own page keeps it `live`. */
export function useRun(run: string, { cluster, live }: { cluster?: string | null; live?: boolean } = {}) {
  const path = pathOf('api', 'runs', run);
  return useQuery({
    queryKey: [path],
    queryFn: () => ask<RunPage>(cluster ? `${path}?${new URLSearchParams({ cluster })}` : path),
    staleTime: REFRESH_MS,
    refetchInterval: ({ state: { data, error } }) => {
      const isUnknown = error instanceof ApiError && error.causes[0]?.code === 'run/not-found';
      if (!live || isUnknown || data?.status.phase === 'finished') return false;
      return data?.terminated ? REFRESH_LOST_MS : REFRESH_MS;
    },
  });
}

export const useClusters = () => useApi<{ clusters: ClusterAccess[] }>('/api/clusters');
