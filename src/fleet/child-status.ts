/** What a fleet makes of the state or the result of a cluster's run. Workflow code may import it. */
import { migrated } from '../api/migration.js';
import { awaitsOwner, describeRolledMachines, type Phase, type RunResult, type RunView } from '../api/run.js';
import type { Closure } from '../api/window.js';
import { describeForFleet } from './advice.js';
import type { ChildStatus, ClusterRow } from './state.js';

const WAITING: Partial<Record<Phase, Pick<ChildStatus, 'code' | 'reason'>>> = {
  paused: { code: 'run/paused', reason: 'Its run is paused.' },
  waitingForWindow: { code: 'window/closed', reason: 'Its run waits for the maintenance window.' },
  awaitingApproval: { code: 'approval/needed', reason: 'Its run awaits approval.' },
};

export function awaitsOwnApproval({ state, code }: Pick<ClusterRow, 'state' | 'code'>): boolean {
  return state === 'waiting' && code === 'approval/needed';
}

const OVERTAKEN = ['claim', 'stale-plan', 'plan-digest', 'workload-cluster'];

/** What an owner has decided. An annotation that cannot be read is a fault like any other. */
export const PUT_OFF_CODES = ['freeze/active', 'window/owner-closed', 'window/no-overlap'];
/** Any weekly window opens by then. */
const LONGEST_WAIT_MS = 8 * 86_400_000;

/** Whether a fleet goes on without the cluster, rather than wait. */
export function isLasting({ code, opensAt }: Pick<Closure, 'code' | 'opensAt'>, now: number): boolean {
  return code !== 'window/owner-closed' || !opensAt || Date.parse(opensAt) - now > LONGEST_WAIT_MS;
}

export function childStatusOfOpen(view: Pick<RunView, 'run' | 'phase'> & Partial<RunView>): ChildStatus {
  if (view.waiting && awaitsOwner(view)) {
    const { on: message, code, facts } = view.waiting;
    const opensAt = (facts.until ?? facts.opensAt) as string | undefined;
    const waits = { state: 'waiting', run: view.run, code, reason: `Its run waits on ${message}.` } as const;
    return PUT_OFF_CODES.includes(code) && isLasting({ code, opensAt }, Date.now())
      ? { ...waits, closure: { on: message, workload: view.workload } }
      : waits;
  }
  const { run, phase, blocked, step, controllersDown } = view;
  if (phase !== 'blocked') return { state: phase in WAITING ? 'waiting' : 'running', run, ...WAITING[phase] };
  const down = controllersDown ? 'Controllers are down. ' : '';
  const reason = blocked ? `${down}${step?.title}: ${blocked.cause}` : `See \`pawl status ${run}\`.`;
  return { state: 'blocked', run, reason, code: blocked?.code, blockedSince: blocked?.since };
}

/** Whether it still shows the block that began at `resumedFrom`, which the fleet has just answered with `resume`. */
export function isAnswered({ state, blockedSince }: ChildStatus, resumedFrom: string | undefined): boolean {
  return state === 'blocked' && resumedFrom !== undefined && (blockedSince ?? resumedFrom) === resumedFrom;
}

export function childStatusOf(result: RunResult): ChildStatus {
  const { outcome, run, message, causes, warningReasons = [], rolledMachines } = migrated(result);
  const haltReason = rolledMachines && describeRolledMachines(rolledMachines);
  if (outcome === 'done') return { state: 'done', run, haltReason, reason: haltReason };
  if (outcome === 'nothingToDo') return { state: 'upToDate' };
  const why = causes.length > 0 ? causes.map(describeForFleet).join('\n') : message;
  const blockage = warningReasons.filter(({ code }) => code === 'run/was-blocked').map((each) => each.message);
  const overtaken = (outcome === 'refused' && causes.some(({ check }) => OVERTAKEN.includes(check))) || undefined;
  const isPast = causes.some(({ code }) => code.split('/').includes('downgrade')) || result.plan?.changes === false;
  return {
    state: 'failed',
    run,
    haltReason,
    overtaken,
    ...(causes.some(({ code }) => PUT_OFF_CODES.includes(code)) && { putOff: true }),
    ...(outcome === 'refused' && isPast && { outrun: true }),
    ...(outcome === 'superseded' && { displaced: true }),
    code: causes[0]?.code ?? `run/${outcome === 'rolledBack' ? 'rolled-back' : outcome}`,
    reason: [why, ...blockage].join(' '),
  };
}

/** `failure` is the error of a workflow that did not complete, whose cause carries the run's result if it has one. */
export function childStatusOfFailure(failure: unknown): ChildStatus {
  const cause = (failure as { cause?: { message?: string; details?: unknown[] } }).cause;
  const result = cause?.details?.[0] as RunResult | undefined;
  if (result?.outcome) return childStatusOf(result);
  return {
    state: 'failed',
    code: 'run/no-result',
    reason: `Its workflow ended without a result: ${cause?.message ?? 'no reason given'}.`,
  };
}
