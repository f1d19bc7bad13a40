import type { Fault, ProxiedRequest } from '../../lab/fault-proxy.js';
import type { Lab } from '../../lab/lab.js';
import { send } from '../../src/kube/transport.js';
import { sentIn } from './writes.js';

/** Tried at every write. */
export const WRITE_FAULTS = ['fail', 'lose-reply', 'kill', 'fail-reads'] as const;
/** Slow, so tried at a few writes that the seed picks. */
export const OUTAGES = ['api-restart', 'temporal-restart', 'temporal-lost', 'freeze'] as const;
/** Sent as each step begins. With `+outage`, the API server is away at that moment. */
export const CONTROLS = (['pause', 'abort', 'rollback', 'cancel'] as const).flatMap((each) => [
  each,
  `${each}+outage` as const,
]);
export const FAULTS = [...WRITE_FAULTS, ...OUTAGES, ...CONTROLS];
export const FAILURES = ['cut', '500', '503', '429', '409'] as const;

export type FaultKind = (typeof FAULTS)[number];

export interface Case {
  write: string;
  fault: FaultKind;
  /** For `fail` and `fail-reads`. */
  failure?: (typeof FAILURES)[number];
}

export function describeCase({ fault, failure, write }: Case): string {
  return `${fault}${failure ? ` (${failure})` : ''} at ${write}`;
}

/** Keeps a write from landing. Undefined where the API server itself will refuse it. */
export async function failBefore(lab: Lab, request: ProxiedRequest, planned: Case): Promise<Fault | undefined> {
  return planned.failure === '409' && (await outdate(lab, request)) ? undefined : failureOf(planned);
}

export function failureOf({ failure }: Case): Fault {
  return failure === 'cut'
    ? { drop: 'before' }
    : { fail: Number(failure), retryAfter: failure === '429' ? 1 : undefined };
}

/** A conflict tells pawl that someone else has stored the object. Where it can be, that is made true. */
async function outdate(lab: Lab, { path, body }: ProxiedRequest): Promise<boolean> {
  if (!sentIn(body).metadata?.resourceVersion) return false;
  const annotate = (value: string | null) =>
    send(lab.kube.access, {
      method: 'PATCH',
      path: path
        .split('?')[0]
        .replace(/\/(status|scale)$/, '')
        .split('/')
        .slice(1)
        .map(decodeURIComponent),
      contentType: 'application/merge-patch+json',
      body: { metadata: { annotations: { 'example.com/touched': value } } },
      subject: path,
    });
  // Its webhook may be down just now.
  if (!(await annotate('yes').catch(() => undefined))) return false;
  await annotate(null);
  return true;
}
