/** What a rollout step remembers between its calls, and how it reports. None of it decides what is written. */
import type { StepResult } from '../../../api/activities.js';
import type { Progress } from '../../../api/run.js';
import type { Assessment } from '../cluster/assess.js';
import { CLUSTER_NAME, DEPLOYMENT_NAME } from '../cluster/contract.js';
import type { Group } from '../cluster/observe.js';
import { preflightOf, type Stall } from '../cluster/stalls.js';
import { type Context, kindsOf } from './live-state.js';

export interface RollArgs {
  hop: number;
  /** Go back to where the hop began. */
  back?: boolean;
}

export type Stage = 'controlPlane' | 'workers';

interface Memory {
  /** Moves that were seen written. One that is found unwritten again was reverted. */
  written: number[];
  /** Moves that were seen finished, so that later scaling does not count as their rollout. */
  finished: number[];
  total: number;
}

type Count = Pick<Assessment, 'desired' | 'remaining'> & { group: Group };

const PARTS = [
  { name: 'control plane', isControlPlane: true },
  { name: 'workers', isControlPlane: false },
];

const sum = (counts: Count[], field: 'desired' | 'remaining') => counts.reduce((all, each) => all + each[field], 0);

export class RolloutCursor {
  private readonly memory: Memory;

  constructor(
    private readonly context: Context,
    stage: Stage,
  ) {
    // The step before the workers' has written the first move.
    const fresh = { written: stage === 'workers' ? [0] : [], finished: [], total: 0 };
    this.memory = context.cursor ? (JSON.parse(context.cursor) as Memory) : fresh;
  }

  has(list: 'written' | 'finished', index: number): boolean {
    return this.memory[list].includes(index);
  }

  note(list: 'written' | 'finished', index: number, is = true): void {
    if (this.has(list, index) === is) return;
    this.memory[list] = is ? [...this.memory[list], index] : this.memory[list].filter((each) => each !== index);
    this.save();
  }

  /** The total never shrinks, so that a scale-down cannot put the count below a high that it will not reach again. */
  progress(counts: Count[]): Progress | undefined {
    const total = Math.max(this.memory.total, sum(counts, 'desired'));
    if (total !== this.memory.total) {
      this.memory.total = total;
      this.save();
    }
    const done = Math.max(0, total - sum(counts, 'remaining'));
    const parts = PARTS.map(({ name, isControlPlane }) => {
      const own = counts.filter(({ group }) => (group.role === 'controlPlane') === isControlPlane);
      return { name, done: Math.max(0, sum(own, 'desired') - sum(own, 'remaining')), total: sum(own, 'desired') };
    }).filter((part) => part.total > 0);
    return total > 0 ? { done, total, unit: 'machines replaced', parts } : undefined;
  }

  private save(): void {
    this.context.save(JSON.stringify(this.memory));
  }
}

export function waiting(stall: Stall, progress?: Progress): StepResult {
  return { state: 'waiting', ...stall, progress };
}

/** A MachineDeployment's preflight checks show on its MachineSets, which are read only when nothing else explains a wait. */
export async function explained(context: Context, group: Group, stall: Stall, unexplained = false): Promise<Stall> {
  if (!unexplained || group.role !== 'deployment') return stall;
  const { namespace, name } = context.pinned;
  const labels = { [CLUSTER_NAME]: name, [DEPLOYMENT_NAME]: group.object.metadata.name };
  const sets = await context.kube.list((await kindsOf(context)).core('MachineSet'), { namespace, labels });
  return sets.map(preflightOf).find(Boolean) ?? stall;
}

/** Writing again at once would fight the other writer, with a downgrade in every round. */
export function reverted(object: string): StepResult {
  return {
    state: 'blocked',
    cause: `Something has reverted pawl's change to ${object}.`,
    object,
    remedy: 'Stop whatever did, such as a GitOps tool. A resume makes the change again.',
  };
}
