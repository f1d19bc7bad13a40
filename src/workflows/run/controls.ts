/** Which controls a run accepts, and what they do to its state. Pure; the runner acts on that state. */
import type { Adopted, StopControl } from '../../api/activities.js';
import type { Control } from '../../api/remedies.js';
import { awaitsOperator, awaitsOwner } from '../../api/run.js';
import { NO_EFFORT, RELEASE_STEP, type RunState, type UndoRequest } from './state.js';

/** The lock keeps it. */
const LONGEST_REASON = 300;

export function objectionTo(state: RunState, control: Control, planDigest?: string): string | undefined {
  const { view, plan } = state;
  const { phase, mode, pending } = view;
  if (phase === 'finished') return `The run has ended (${view.outcome}).`;
  if (view.step?.id === RELEASE_STEP && mode === 'upgrade' && control !== 'resume') {
    return 'The change is complete; the run is only releasing its lock.';
  }
  switch (control) {
    case 'approve':
      if (phase !== 'awaitingApproval') return `The run is ${phase}, not awaiting approval.`;
      if (planDigest && !plan?.digest.startsWith(planDigest)) {
        return `The plan has the digest ${plan?.digest}, not the one given.`;
      }
      return undefined;
    case 'resume':
      if (awaitsOperator(view) || awaitsOwner(view) || pending === 'pause') return undefined;
      return `The run is ${phase}, so there is nothing to resume.`;
    case 'pause':
      if (awaitsOperator(view)) return `The run is already ${phase}.`;
      return mode !== 'upgrade' || pending === 'abort' ? 'The run is already being stopped.' : undefined;
    case 'abort':
    case 'rollback':
      if (mode !== 'upgrade') {
        return `The run's ${mode} is already under way${phase === 'blocked' ? ', and blocked; resume or supersede it' : ''}.`;
      }
      return control === 'rollback' && !state.lockRef
        ? 'The run has changed nothing yet; abort it instead.'
        : undefined;
  }
}

/** What is worth offering: it would be accepted, would change something, and is not known to be unsafe. */
export function isPossible(state: RunState, control: Control): boolean {
  const { pending, blocked, phase } = state.view;
  const isPointless = control === pending || (control === 'pause' && phase === 'awaitingApproval');
  return !objectionTo(state, control) && !isPointless && !(control === 'rollback' && blocked?.noRollback);
}

/** `update` is the id of the update that waits for the verdict on an abort or a rollback. */
export function accept(state: RunState, control: StopControl | 'resume' | 'cancel', update?: string): RunState {
  if (control === 'resume') return resume(state);
  const mode = control === 'cancel' ? 'abort' : control;
  const noted = { ...state, unrecorded: [...new Set([...state.unrecorded, mode])] };
  if (mode === 'pause') return { ...noted, view: { ...state.view, pending: state.view.pending ?? 'pause' } };
  if (control !== 'cancel') return { ...noted, requests: [...state.requests, { mode, update }] };
  return { ...noted, cancelled: true, requests: [...state.requests, { mode, cancel: true }] };
}

/** The run's controls, with the reason on those that asked for `mode`, but for as many as still await their verdict. */
export function withRefusal({ view, requests }: RunState, mode: UndoRequest['mode'], reason: string) {
  const asked = (view.controls ?? []).filter(
    ({ control, refused }) => !refused && (control === 'cancel' ? 'abort' : control) === mode,
  );
  const waiting = requests.filter((each) => each.mode === mode).length;
  const denied = asked.slice(0, Math.max(0, asked.length - waiting));
  const refused = reason.slice(0, LONGEST_REASON);
  return view.controls?.map((each) => (denied.includes(each) ? { ...each, refused } : each));
}

function resume(state: RunState): RunState {
  const { view, requests } = state;
  const unpaused = {
    ...state,
    view: { ...view, pending: view.pending === 'pause' ? undefined : view.pending },
    unrecorded: state.unrecorded.filter((control) => control !== 'pause'),
  };
  if (awaitsOwner(view)) Object.assign(unpaused, { recheck: true });
  if (!requests[0]?.asked) return { ...unpaused, resumed: state.resumed || awaitsOperator(view) };
  // What has stopped the run is the missing verdict, so that is what gets another try.
  const asked = { failures: 0, triedMs: 0 };
  return { ...unpaused, recheck: true, requests: requests.map((request) => ({ ...request, asked })) };
}

/** Goes on where the lock says that the run is, with the controls that it had accepted and that of this workflow. */
export function adopt(own: RunState, taken: Adopted): RunState {
  const { lockRef, plan, view } = taken;
  const { requested = [], unattended, begun = false, ...position } = taken.position;
  const { cluster, workload, workflowId } = own.view;
  const action = own.input?.adopt?.action ?? 'resume';
  const stopped = awaitsOperator(view);
  const blocked = stopped ? view.blocked : undefined;
  // A run that only waits for a verdict may go on by itself.
  const staysStopped = stopped && !blocked?.awaitsVerdict;
  const pending = own.view.pending ?? view.pending;
  const state: RunState = {
    ...own,
    lockRef,
    plan,
    position,
    // The run keeps its id, request and history; only the way to reach it is this workflow's.
    view: { ...view, cluster, workload, workflowId, waiting: undefined, blocked, pending },
    input: { ...taken.input, cluster, window: own.input?.window ?? taken.input.window },
    effort: { ...NO_EFFORT, begun },
    requests: [
      ...requested.map((mode) => ({ mode, ...(mode === 'rollback' && unattended && { unattended }) })),
      ...own.requests,
    ],
    resumed: stopped && (action === 'resume' || position.mode !== 'upgrade'),
  };
  if (view.pending === 'abort') state.view.pending = 'abort';
  else if (action === 'pause' && !staysStopped) state.view.pending = 'pause';
  return action === 'resume' || (action === 'pause' && staysStopped) ? state : accept(state, action);
}
