import type { Cause } from '../../api/errors.js';
import { cause, Refusal } from '../../api/errors.js';
import { GATE_POINTS, type GatePoint, workloadOf } from '../../api/gates.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import { failuresOf, orPass } from '../checks.js';
import type { KindPlan, Operation, PlanContext } from '../operation.js';
import { faultsOfGate } from './gate.js';

/** Adds the request's gates to a kind's plan: a line for each point, and a failed check for each that cannot be asked. */
export async function withGates<Details, Pinned>(
  draft: KindPlan<Details, Pinned>,
  operation: Operation,
  { session, signal, run = 'plan' }: PlanContext,
  input: RunOptions,
): Promise<KindPlan<Details, Pinned>> {
  const points = (Object.keys(GATE_POINTS) as GatePoint[]).filter((point) => input.gates?.[point]?.length);
  if (points.length === 0) return draft;
  const { clusters, redactor } = session;
  const causes: Cause[] = [];
  if (points.includes('afterControlPlane')) {
    const { whyWorkersCannotWait = () => `${operation.type} does not start them separately` } = operation;
    const why = whyWorkersCannotWait(draft.details);
    const text = say`No gate can run ${GATE_POINTS.afterControlPlane}: ${{ why }}.`;
    if (why) causes.push(cause('gate/workers-cannot-wait', text, 'Name it in afterHop instead.'));
  }
  for (const point of points) {
    const workload = workloadOf(input);
    // Each hop brings its own.
    const version = workload.name && point !== 'before' ? 'v0.0.0' : undefined;
    for (const gate of input.gates?.[point] ?? []) {
      const subject = { gate, point, run, cluster: input.cluster, ...workload, version };
      causes.push(...(await faultsOfGate({ clusters, subject, redactor, signal })));
    }
  }
  const failed = failuresOf(new Refusal([...new Map(causes.map((each) => [each.message, each])).values()]));
  const lines = points.map((point) => `Gates ${GATE_POINTS[point]}: ${input.gates?.[point]?.join(', ')}`);
  return {
    ...draft,
    summary: draft.changes ? [...draft.summary, ...lines] : draft.summary,
    checks: [...draft.checks, ...orPass('gate', failed, 'Every gate is defined, and can be asked.')],
  };
}
