import { condition, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../../api/duration.js';
import { endingOfPlan, hasWork, refused, warningsOf } from '../../api/endings.js';
import type { Adopted, PlanAnswer, Refused, RunSettings } from '../../api/frame.js';
import type { RunOptions } from '../../api/options.js';
import { type Ending, Message, type Plan } from '../../api/run.js';
import { refusedBy, slowActivities } from './calls.js';
import type { Controls } from './controls.js';
import { now, waitAtMost } from './shell.js';
import { NO_EFFORT, type RunState } from './state.js';
import { checkWindow, unlessOpen } from './window.js';

const SCHEDULED_BY = { name: 'TemporalScheduledById', type: 'KEYWORD' } as const;
const PLAN_ATTEMPTS = 4;
const CLAIM_ATTEMPTS = 20;
const ABORTED: Ending = { outcome: 'aborted', message: 'The run was aborted before it changed anything.' };

/** Plan, approve, claim and pin; or take over an unfinished run. Returns an ending where there are no steps to run. */
export async function open(state: RunState, controls: Controls): Promise<Ending | undefined> {
  const asked = (state.rawInput ?? {}) as RunOptions;
  if ((asked.adopt || asked.supersede) && workflowInfo().typedSearchAttributes.get(SCHEDULED_BY)) {
    const message = 'A schedule cannot adopt or supersede a run: that is for a person to decide.';
    return refuse(state, {
      kind: 'refused',
      causes: [{ check: 'input', message, remedy: "Take it out of the schedule's input." }],
    });
  }
  for (;;) {
    const planning = slowActivities('Plan', PLAN_ATTEMPTS).planRun(state.request).catch(refusedBy);
    const answer: PlanAnswer | undefined = await Promise.race([
      planning,
      condition(() => controls.wantsUndo).then(() => undefined),
    ]);
    if (!answer) return ABORTED;
    state.data.settings = answer.settings;
    if (answer.kind === 'refused') return refuse(state, answer);
    state.data.input = answer.input;
    state.view.requestedBy = answer.input.requestedBy;
    if (answer.kind === 'planned') return start(state, controls, answer);

    const { input, uid, holder, settings } = answer;
    state.setPhase('claiming');
    const taken = await slowActivities(`Take over run ${holder}`, CLAIM_ATTEMPTS, settings.heartbeatMs)
      .takeOverRun({ ...state.request, input, uid, holder, leaseMs: settings.leaseMs })
      .catch(refusedBy);
    if (taken.kind === 'refused') return refuse(state, taken);
    if (taken.kind === 'adopted') return adopt(state, controls, input, taken);
    state.setPhase('planning');
  }
}

async function start(
  state: RunState,
  controls: Controls,
  { input, plan, settings }: { input: RunOptions; plan: Plan; settings: RunSettings },
): Promise<Ending | undefined> {
  state.data.plan = plan;
  state.warn(warningsOf(plan));
  if (input.planOnly || !hasWork(plan, input)) return endingOfPlan(plan, input);

  if (input.requireApproval) {
    state.setPhase('awaitingApproval');
    void state.notify('approvalNeeded', plan.summary.join('; '));
    if (!(await condition(() => controls.approved || controls.wantsUndo, settings.approvalMs))) {
      const message = `Nobody approved the plan within ${formatDuration(settings.approvalMs)}.`;
      return refuse(state, { kind: 'refused', causes: [{ check: 'approval', message, remedy: 'Start again.' }] });
    }
  }

  // The claim would keep others out for no purpose while the window is closed. A successor's is held anyway.
  while (!controls.wantsUndo && !input.supersede) {
    const wait = await timeUntilWindow(state);
    if (wait === 0) break;
    state.setPhase('waitingForWindow');
    await waitAtMost(wait, () => controls.wantsUndo);
  }
  state.view.waiting = undefined;
  if (controls.wantsUndo) return ABORTED;

  state.setPhase('claiming');
  const { uid, digest } = plan;
  const claimed = await slowActivities(
    'Check again, claim the cluster and pin the plan',
    CLAIM_ATTEMPTS,
    settings.heartbeatMs,
  )
    .claimRun({ ...state.request, input, uid, digest, leaseMs: settings.leaseMs, view: state.currentView() })
    .catch(refusedBy);
  if (claimed.kind === 'refused') return refuse(state, claimed);
  state.data.ticket = claimed.ticket;
  state.setPhase('running');
  await wake(state, claimed.displaced);
  return undefined;
}

async function adopt(state: RunState, controls: Controls, own: RunOptions, taken: Adopted): Promise<undefined> {
  const { ticket, plan, position, view } = taken;
  const { cluster, workflowId, pending } = state.view;
  // The run keeps its id, request and history; only the way to reach it is this workflow's.
  state.data.view = { ...view, cluster, workflowId, waiting: undefined, pending: pending ?? view.pending };
  state.data.input = { ...taken.input, cluster, window: own.window ?? taken.input.window };
  // A run that stood at a safe point has still to wait for its window.
  const begun = position.step !== undefined && view.phase !== 'waitingForWindow' && view.phase !== 'paused';
  Object.assign(state.data, { ticket, plan, position, effort: { ...NO_EFFORT, begun } });

  const action = own.adopt?.action ?? 'resume';
  const wasHeld = view.phase === 'blocked' || view.phase === 'paused';
  if (action === 'pause' && !wasHeld) state.view.pending = 'pause';
  if (action === 'abort' || action === 'rollback') controls.undoRequests.push({ mode: action });
  controls.resumed = wasHeld && (action === 'resume' || position.mode !== 'upgrade');
  state.setPhase(wasHeld ? view.phase : 'running');
  await wake(state, taken.displaced);
  return undefined;
}

/** Lets a displaced workflow find out now, rather than at its next check. It may be on another server, or gone. */
async function wake(state: RunState, workflowId: string | undefined): Promise<void> {
  if (workflowId === undefined || workflowId === state.view.workflowId) return;
  await getExternalWorkflowHandle(workflowId)
    .signal(Message.recheck)
    .catch(() => {});
}

function refuse(state: RunState, { causes, plan }: Refused): Ending {
  state.data.plan = plan ?? state.data.plan;
  return refused(causes);
}

/** 0 where the maintenance window is open. */
export async function timeUntilWindow(state: RunState): Promise<number> {
  const window = state.data.input?.window;
  const closed = window && unlessOpen(await checkWindow(window));
  if (closed) state.view.waiting = { on: closed.on, since: state.view.waiting?.since ?? now() };
  return closed?.waitMs ?? 0;
}
