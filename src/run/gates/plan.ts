import { GATE_POINTS, type GatePoint, workloadOf } from '../../api/gates.js';
import type { RunOptions } from '../../api/options.js';
import type { Check } from '../../api/run.js';
import type { Draft, Operation, PlanContext } from '../operation.js';
import { faultsOfGate } from './gate.js';

/** Adds the request's gates to a kind's plan: a line for each point, and a failed check for each that cannot be asked. */
export async function withGates<Details, Pinned>(
  draft: Draft<Details, Pinned>,
  operation: Operation,
  { session, signal, run = 'plan' }: PlanContext,
  input: RunOptions,
): Promise<Draft<Details, Pinned>> {
  const points = (Object.keys(GATE_POINTS) as GatePoint[]).filter((point) => input.gates?.[point]?.length);
  if (points.length === 0) return draft;
  const { clusters, redactor } = session;
  const failed = new Map<string, Check>();
  const fail = (message: string, remedy: string) =>
    failed.set(message, { name: 'gate', level: 'fail', message, remedy });

  if (points.includes('afterControlPlane')) {
    const { whyWorkersCannotWait = () => `${operation.type} does not start them separately` } = operation;
    const reason = whyWorkersCannotWait(draft.details);
    if (reason) fail(`No gate can stand ${GATE_POINTS.afterControlPlane}: ${reason}.`, 'Name it in afterHop instead.');
  }
  for (const point of points) {
    const workload = workloadOf(input);
    // Each hop brings its own.
    const version = workload.name && point !== 'before' ? 'v0.0.0' : undefined;
    for (const gate of input.gates?.[point] ?? []) {
      const subject = { gate, point, run, cluster: input.cluster, ...workload, version };
      for (const cause of await faultsOfGate({ clusters, subject, redactor, signal }))
        fail(cause.message, cause.remedy);
    }
  }
  const passed: Check = { name: 'gate', level: 'pass', message: 'Every gate is defined, and can be asked.' };
  const lines = points.map((point) => `Gates ${GATE_POINTS[point]}: ${input.gates?.[point]?.join(', ')}`);
  return {
    ...draft,
    summary: draft.changes ? [...draft.summary, ...lines] : draft.summary,
    checks: [...draft.checks, ...(failed.size > 0 ? failed.values() : [passed])],
  };
}
