/** What a rollout step remembers between its calls, and how it reports. None of it decides what is written. */
import type { StepResult, Waiting } from '../../../api/activities.js';
import { say } from '../../../api/reasons.js';
import type { Progress } from '../../../api/run.js';
import { blocked } from '../../../run/step-result.js';
import type { Assessment } from '../cluster/assess.js';
import { CLUSTER_NAME, DEPLOYMENT_NAME } from '../cluster/contract.js';
import type { Group } from '../cluster/group.js';
import { preflightOf, sentenceOf } from '../cluster/waits.js';
import type { Hop, HopArgs } from '../pinned.js';
import { type Context, kindsOf } from './live-state.js';
import { machinesOf } from './machines.js';

export type Stage = 'controlPlane' | 'workers';

/** One poll of a rollout step. On the way back, `hop` is reversed. */
export interface Roll {
  hop: Hop;
  args: HopArgs;
  stage: Stage;
  cursor: RolloutCursor;
}

interface Memory {
  /** Moves that were seen written. One that is found unwritten again was reverted. */
  written: number[];
  /** Moves that were seen finished, so that later scaling does not count as their rollout. */
  finished: number[];
  total: number;
}

type Count = Pick<Assessment, 'desired' | 'remaining' | 'old'> & { group: Group };

const PARTS = [
  { name: 'control plane', isControlPlane: true },
  { name: 'workers', isControlPlane: false },
];

const sum = (counts: Count[], field: 'desired' | 'remaining') => counts.reduce((all, each) => all + each[field], 0);

export class RolloutCursor {
  private readonly memory: Memory;
  private counted: Count[] = [];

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
    this.save({ [list]: is ? [...this.memory[list], index] : this.memory[list].filter((each) => each !== index) });
  }

  /** The total never shrinks, so that a scale-down cannot put the count below a high that it will not reach again. */
  progress(counts: Count[]): Progress | undefined {
    this.counted = counts;
    const total = Math.max(this.memory.total, sum(counts, 'desired'));
    if (total !== this.memory.total) this.save({ total });
    const done = Math.max(0, total - sum(counts, 'remaining'));
    const parts = PARTS.map(({ name, isControlPlane }) => {
      const own = counts.filter(({ group }) => (group.role === 'controlPlane') === isControlPlane);
      return { name, done: Math.max(0, sum(own, 'desired') - sum(own, 'remaining')), total: sum(own, 'desired') };
    }).filter((part) => part.total > 0);
    return total > 0 ? { done, total, unit: 'machines replaced', parts } : undefined;
  }

  /** Adds the Machines that this poll has counted. */
  withMachines(result: StepResult): StepResult {
    const machines = result.state !== 'done' && machinesOf(this.counted, result.object);
    return machines ? { ...result, machines } : result;
  }

  private save(changed: Partial<Memory>): void {
    this.context.save(JSON.stringify(Object.assign(this.memory, changed)));
  }
}

/** A MachineDeployment's preflight checks show on its MachineSets, which are read only when nothing else explains a wait. */
export async function explained(context: Context, group: Group, wait: Waiting, unexplained = false): Promise<Waiting> {
  if (!unexplained || group.role !== 'deployment') return wait;
  const { namespace, name } = context.pinned;
  const labels = { [CLUSTER_NAME]: name, [DEPLOYMENT_NAME]: group.object.metadata.name };
  const sets = await context.kube.list((await kindsOf(context)).core('MachineSet'), { namespace, labels });
  return sets.map(preflightOf).find(Boolean) ?? wait;
}

export function blockedByKubelet(due: Assessment[]): StepResult | undefined {
  const wrong = due.find((each) => each.wrongKubelet)?.wrongKubelet;
  const remedy = 'Upgrade to an image that fits the version.';
  return wrong && blocked('machine/wrong-kubelet', sentenceOf(wrong), { object: wrong.object, remedy });
}

/** Writing again at once would fight the other writer, with a downgrade in every round. */
export function reverted(object: string): StepResult {
  const remedy = 'Stop whatever did, such as a GitOps tool. A resume makes the change again.';
  return blocked('rollout/reverted', say`Something has reverted pawl's change to ${{ object }}.`, { object, remedy });
}
