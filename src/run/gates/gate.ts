import type { StepResult } from '../../api/activities.js';
import { type Cause, Refusal, underCheck } from '../../api/errors.js';
import type { Gate } from '../../config/gates.js';
import { type AskContext, definitionOf, type GateContext } from './context.js';
import { httpReader } from './http.js';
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
