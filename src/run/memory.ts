/**
 * What a step remembers between polls. Declare a slot beside the step, and read it through the step's context:
 *
 *     const progress = slot('call', () => ({ installed: false }));
 *     context.memory.get(progress).installed = true;
 *
 * Memory lives in one worker's process and can be lost at any time, so use it only to save work. What must survive goes
 * into the cluster or the step's cursor.
 */
import { LRUCache } from 'lru-cache';

export interface Slot<Value> {
  /** `call`: one call of one step, with all its polls. `run`: every step of the run that this worker executes. */
  lifetime: 'call' | 'run';
  initial(): Value;
}

export const slot = <Value>(lifetime: Slot<Value>['lifetime'], initial: () => Value): Slot<Value> => ({
  lifetime,
  initial,
});

type Values = Map<Slot<unknown>, unknown>;

const recentRuns = new WeakMap<object, LRUCache<string, Values>>();

export class StepMemory {
  private readonly values: Record<Slot<unknown>['lifetime'], Values>;

  /** Calls with the same `runKey` and session share their `run` slots. Two workers in one process share none. */
  constructor(runKey = '', session: object = {}) {
    const runs = recentRuns.get(session) ?? new LRUCache<string, Values>({ max: 64, memoMethod: () => new Map() });
    recentRuns.set(session, runs);
    this.values = { call: new Map(), run: runs.memo(runKey) };
  }

  get<Value>(key: Slot<Value>): Value {
    const values = this.values[key.lifetime];
    if (!values.has(key)) values.set(key, key.initial());
    return values.get(key) as Value;
  }
}
