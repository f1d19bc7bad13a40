import { useMutation, useQuery, useQueryClient } from '@tanstack/react-query';
import { useRef } from 'react';
import { ApiError, ask } from './api.js';

const PROBE_MS = 2000;

export interface Sending<Input, Answer> {
  /** Does nothing while an earlier call is under way. */
  send(input: Input): void;
  isSending: boolean;
  answer?: Answer;
  error?: Error;
  /** It failed in an outage that is now over, so there is no `error` any more. It may or may not have arrived. */
  isBack: boolean;
  reset(): void;
}

/** The one way to change something. Afterwards, all that keeps itself up to date is read again at once. */
export function useSending<Input, Answer>(
  work: (input: Input) => Promise<Answer>,
  onAnswer?: (answer: Answer, input: Input) => void,
): Sending<Input, Answer> {
  const queries = useQueryClient();
  // A second click can come before the page is drawn again.
  const underWay = useRef(false);
  const { mutate, isPending, data, error, submittedAt, reset } = useMutation({
    mutationFn: work,
    onSettled: () => {
      underWay.current = false;
      void queries.invalidateQueries({ predicate: ({ meta }) => Boolean(meta?.isLive) });
    },
  });
  const [first] = error instanceof ApiError ? error.causes : [];
  // That one did arrive, and no probe says when it stops waiting.
  const isOutage = error instanceof ApiError && error.isOutage && first?.code !== 'no-worker/not-begun';
  // The worker that is missing may not be the one that answers the console.
  const taskQueue = first?.facts?.taskQueue;
  const query = typeof taskQueue === 'string' ? `?${new URLSearchParams({ taskQueue })}` : '';
  const { isSuccess: isBack } = useQuery({
    queryKey: ['ready', submittedAt],
    queryFn: ({ signal }) => ask(`/api/ready${query}`, undefined, signal),
    enabled: isOutage,
    retry: true,
    retryDelay: PROBE_MS,
    gcTime: 0,
  });
  return {
    send(input) {
      if (underWay.current) return;
      underWay.current = true;
      mutate(input, { onSuccess: (answer) => onAnswer?.(answer, input) });
    },
    isSending: isPending,
    answer: data,
    error: (!isBack && error) || undefined,
    isBack,
    reset,
  };
}
