/** Gates after a fleet's wave. They belong to no cluster, and so to no lock. */
import { Context } from '@temporalio/activity';
import { Refusal } from '../api/errors.js';
import type { GateSubject } from '../api/gates.js';
import { Redactor } from '../api/redactor.js';
import type { WaveGateAnswer, WaveGateRequest, WaveSettings } from '../fleet/state.js';
import { type AskContext, definitionOf } from '../run/gates/context.js';
import { askGate, faultsOfGate } from '../run/gates/gate.js';
import { type Activity, type Dependencies, runActivity } from './boundary.js';
import { blockageOf } from './failures.js';
import { Pace } from './pace.js';
import { pollStep } from './step.js';

const subjectOf = (run: string, wave: string, gate: string): GateSubject => ({ gate, point: 'afterWave', run, wave });

/** Refuses with every gate that cannot be run. */
export async function assertWaveGates({ clusters }: Dependencies, waves: WaveSettings[]): Promise<void> {
  const context = { clusters, redactor: new Redactor(), signal: Context.current().cancellationSignal };
  const causes = [];
  for (const gate of new Set(waves.flatMap(({ gates = [] }) => gates))) {
    causes.push(...(await faultsOfGate({ ...context, subject: subjectOf('plan', 'any', gate) })));
  }
  if (causes.length > 0) throw new Refusal(context.redactor.deep(causes));
}

export function passWaveGate(dependencies: Dependencies, request: WaveGateRequest): Promise<WaveGateAnswer> {
  const { run, wave, gate, round, cursor, resumedFrom, waitingOn, waitingSince } = request;
  const ask = async (activity: Activity) => {
    const { clusters, signal, redactor, heartbeat, save } = activity;
    heartbeat.cursor ??= cursor;
    const context: AskContext = {
      clusters,
      signal,
      redactor,
      resumedFrom,
      subject: subjectOf(run, wave, gate),
      stepId: `${wave}/${round}`,
      guard: async () => signal.throwIfAborted(),
      get cursor() {
        return heartbeat.cursor;
      },
      save,
    };
    const cluster = definitionOf(context).job?.cluster;
    if (cluster) activity.redactor = (await clusters.open(cluster)).redactor;
    context.redactor = activity.redactor;
    // A fleet of an earlier release would call again at once.
    const maySleep = waitingSince !== undefined;
    const { look, ...result } = await pollStep(activity, context, () => askGate(context), waitingOn, maySleep);
    if (result.state !== 'waiting' || !maySleep) return result;
    const restMs = new Pace(result.on === waitingOn ? waitingSince : undefined).restMs();
    const untilDue = look.dueAt - Date.now();
    const askAgainInMs = look.polls || !Number.isFinite(untilDue) ? Math.min(restMs, untilDue) : untilDue;
    return { ...result, askAgainInMs: Math.max(1, Math.ceil(askAgainInMs)) };
  };
  return runActivity<WaveGateAnswer>(dependencies, { run }, ask, (error, { heartbeat }) => {
    const blockage = blockageOf(error);
    return blockage && { state: 'blocked', ...blockage, cursor: heartbeat.cursor };
  });
}
