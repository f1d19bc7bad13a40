/** Gates after a fleet's wave. They belong to no cluster, and so to no claim. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { StepResult } from '../api/activities.js';
import { Refusal } from '../api/errors.js';
import type { GateSubject } from '../api/gates.js';
import { Redactor } from '../api/redactor.js';
import type { WaveGateRequest, WaveSettings } from '../fleet/state.js';
import { type AskContext, definitionOf } from '../run/gates/context.js';
import { askGate, faultsOfGate } from '../run/gates/gate.js';
import type { Dependencies } from './dependencies.js';
import { blockageOf, retryable } from './failures.js';

const SLICE_MS = 10_000;
const POLL_MS = 1000;

const subjectOf = (run: string, wave: string, gate: string): GateSubject => ({ gate, point: 'afterWave', run, wave });

/** Refuses with every gate that could not be asked. */
export async function assertWaveGates({ clusters }: Dependencies, waves: WaveSettings[]): Promise<void> {
  const context = { clusters, redactor: new Redactor(), signal: Context.current().cancellationSignal };
  const causes = [];
  for (const gate of new Set(waves.flatMap(({ gates = [] }) => gates))) {
    causes.push(...(await faultsOfGate({ ...context, subject: subjectOf('plan', 'any', gate) })));
  }
  if (causes.length > 0) throw new Refusal(context.redactor.deep(causes));
}

export function waveGateActivities({ clusters }: Dependencies) {
  return {
    async passWaveGate(request: WaveGateRequest): Promise<StepResult & { cursor?: string }> {
      const { run, wave, gate, round, resumedFrom } = request;
      const { cancellationSignal: signal, heartbeat, info } = Context.current();
      const started = performance.now();
      let cursor: string | undefined = info.heartbeatDetails ?? request.cursor;
      const context: AskContext = {
        clusters,
        signal,
        resumedFrom,
        subject: subjectOf(run, wave, gate),
        redactor: new Redactor(),
        stepId: `${wave}/${round}`,
        guard: async () => signal.throwIfAborted(),
        get cursor() {
          return cursor;
        },
        save(next) {
          cursor = next;
          heartbeat(cursor);
        },
      };
      const beating = setInterval(() => heartbeat(cursor), 2 * POLL_MS);
      try {
        const cluster = definitionOf(context).job?.cluster;
        if (cluster) context.redactor = (await clusters.open(cluster)).redactor;
        for (; ; await sleep(POLL_MS, undefined, { signal })) {
          const result = await askGate(context);
          // The first call ends at once, so that the fleet can say on what it waits.
          const isOver = !request.cursor || performance.now() - started > SLICE_MS;
          if (result.state !== 'waiting' || isOver) return { ...context.redactor.deep(result), cursor };
        }
      } catch (error) {
        const blockage = blockageOf(error);
        if (!blockage) throw retryable(error, context.redactor, performance.now() - started);
        return { state: 'blocked', ...context.redactor.deep(blockage), cursor };
      } finally {
        clearInterval(beating);
      }
    },
  };
}
