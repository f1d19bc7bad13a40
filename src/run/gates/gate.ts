import type { StepResult } from '../../api/activities.js';
import { type Cause, cause, Refusal, underCheck } from '../../api/errors.js';
import { GATE_POINTS, type GateArgs, type GatePoint, workloadOf } from '../../api/gates.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import { advice, advised, joined, option, remedyOf } from '../../api/remedies.js';
import type { Gate } from '../../config/gates.js';
import { unlessRejected } from '../../kube/errors.js';
import { failuresOf, orPass } from '../checks.js';
import type { KindPlan, Operation, PlanContext, StepContext } from '../operation.js';
import { recordGate } from '../record/record.js';
import { type AskContext, definitionOf, type GateContext } from './context.js';
import { httpReader } from './endpoint.js';
import { askJob, rehearseJob } from './job.js';
import { poll } from './polling.js';
import { prometheusReader } from './prometheus.js';

/** Like any step, it is called again for as long as it returns `waiting`. It keeps its own deadline. */
export function askGate(context: AskContext): Promise<StepResult> {
  const gate = definitionOf(context);
  if (gate.job) return askJob(context, gate.job, gate.timeout);
  const { read, ...timing } = pollingOf(context, gate);
  return poll(context, { ...timing, timeout: gate.timeout }, read);
}

/** Why a gate could not even be asked. It starts no Job and makes no call. */
export async function faultsOfGate(context: GateContext): Promise<Cause[]> {
  try {
    const gate = definitionOf(context);
    if (gate.job) await rehearseJob(context, gate.job, gate.timeout);
    else pollingOf(context, gate);
    return [];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Scripts know every such fault by the check `gate`, also one of a file or a cluster that the gate names.
    return error.causes.map((each) => underCheck('gate', each));
  }
}

function pollingOf(context: GateContext, { http, prometheus }: Gate) {
  if (http) return { ...http, read: httpReader(context, http) };
  if (prometheus) return { ...prometheus, read: prometheusReader(context, prometheus) };
  throw new Error(`The gate "${context.subject.gate}" is of no known kind.`);
}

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
    checks: [...draft.checks, ...orPass('gate', failed, 'Every gate is defined, and has what it needs to be asked.')],
  };
}

/** The step that runs for each gate that a request names. `occasion` is the step's id. */
export async function passGate(
  context: StepContext<unknown>,
  { occasion: stepId, ...args }: GateArgs & { occasion: string },
): Promise<StepResult> {
  const { run, session, kube, writer, recorder, signal, cursor, save, resumedFrom } = context;
  const { clusters, redactor, name: cluster } = session;
  const subject = { ...args, run, cluster };
  const guard = writer.guard;
  const result = await askGate({ clusters, redactor, signal, subject, stepId, guard, cursor, save, resumedFrom });
  if (result.state === 'waiting') return result;
  const { gate, point, version } = args;
  const cause = result.state === 'blocked' ? redactor.text(result.cause) : undefined;
  await unlessRejected(
    recordGate(kube, recorder, run, { gate, point, version, passed: result.state === 'done', cause }),
  );
  if (result.state === 'done') return result;
  const without = advice`To go on without this gate, leave it out of the request and add ${option('supersede', run)}.`;
  return { ...result, ...advised(joined([without, remedyOf(result)])) };
}
