import { condition, deprecatePatch, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import type { Held, Planned, Refused } from '../../api/activities.js';
import type { Approval } from '../../api/approval.js';
import { endingOfPlan, hasWork, refused, warningReasonsOf } from '../../api/endings.js';
import { cause } from '../../api/errors.js';
import { FLEET_MEMO, type FromFleet } from '../../api/fleet-record.js';
import { migrated } from '../../api/migration.js';
import type { RunOptions } from '../../api/options.js';
import { reason, say } from '../../api/reasons.js';
import { awaitsOperator, type Ending, Message, REPLACES_MEMO } from '../../api/run.js';
import { askForApproval, notApproved, showApprovals } from '../shell/approvals.js';
import { refusedBy, slowActivities } from '../shell/calls.js';
import { noteControl } from '../shell/controls.js';
import { isScheduled, waitAtMost } from '../shell/shell.js';
import { closedByOwner, closedWindow } from '../shell/window.js';
import { adopt } from './controls.js';
import type { Execution } from './execution.js';
import { viewOf, withWarnings } from './state.js';

const LOCK_ATTEMPTS = 20;
const TAKEOVER_RETRY_MS = { first: 5000, longest: 120_000 };
const ABORTED: Ending = { outcome: 'aborted', message: 'The run was aborted before it changed anything.' };

/** Histories of release 0.2.0 have this marker, at the first of the places that call this. */
export function skipRetiredPatch(): void {
  deprecatePatch('keep-accepted-controls');
}

/** Plans, waits for approval and takes the lock; or takes over an unfinished run. Returns an ending where there are no steps to run. */
export async function open(run: Execution): Promise<Ending | undefined> {
  const asked = (run.rawInput ?? {}) as RunOptions;
  if ((asked.adopt || asked.supersede) && isScheduled()) {
    const message = 'A schedule cannot adopt or supersede a run: that is for a person to decide.';
    return refused([cause('input/not-for-schedules', message, "Take it out of the schedule's input.")]);
  }
  for (let retryMs = TAKEOVER_RETRY_MS.first; ; retryMs = Math.min(2 * retryMs, TAKEOVER_RETRY_MS.longest)) {
    const planning = slowActivities('Plan').planRun(run.request).catch(refusedBy);
    const answer = migrated(await Promise.race([planning, condition(() => run.wantsUndo).then(() => undefined)]));
    if (!answer) return ABORTED;
    run.state.settings = answer.settings;
    if (answer.kind !== 'refused') {
      run.state.input = answer.input;
      Object.assign(run.view, { requestedBy: answer.input.requestedBy, reason: answer.input.reason });
    }
    if (answer.kind === 'planned') return start(run, answer);

    const taken = answer.kind === 'held' ? await takeOver(run, answer) : answer;
    if (taken.kind === 'adopted') return wake(run, taken.displaced);
    if (taken.kind === 'refused') {
      // No person waits for a worker's own takeover, so that one outlasts an outage, or the last step of the old workflow.
      const mayPass = answer.kind === 'held' || taken.causes.every(({ check }) => check === 'unreachable');
      if (!mayPass || !replacesOldWorkflow()) return refuse(run, taken);
      run.waitOn(reason('takeover/retrying', say`the takeover: ${{ cause: taken.causes[0]?.message }}`));
      await waitAtMost(retryMs, () => run.wantsUndo);
    }
    run.setPhase('planning');
  }
}

function replacesOldWorkflow(): boolean {
  return Boolean(workflowInfo().memo?.[REPLACES_MEMO]);
}

async function takeOver(run: Execution, { input, uid, holder, settings }: Held) {
  run.setPhase('claiming');
  const taken = await slowActivities(`Take over run ${holder}`, settings.heartbeatMs, LOCK_ATTEMPTS)
    .takeOverRun({ ...run.request, input, uid, holder, leaseMs: settings.leaseMs })
    .catch(refusedBy);
  if (taken.kind !== 'adopted') return taken;
  skipRetiredPatch();
  const own = run.view.controls ?? [];
  run.state = adopt(run.state, migrated(taken));
  run.view.controls = [...(taken.view.controls ?? []), ...own];
  const sender = { by: input.requestedBy, statement: input.signed?.request };
  if (!replacesOldWorkflow()) noteControl(run.view, input.adopt?.action ?? 'resume', sender);
  run.setPhase(awaitsOperator(taken.view) ? taken.view.phase : 'running');
  return taken;
}

async function start(run: Execution, { input, plan, settings, approval }: Planned): Promise<Ending | undefined> {
  run.state.plan = plan;
  run.state.warningReasons = withWarnings(run.state, warningReasonsOf(plan));
  if (input.planOnly || !hasWork(plan, input)) return endingOfPlan(plan, input);

  const { rules = [], requester, approvals: verified = [] } = approval ?? {};
  const approvals = [...verified, ...otherApproversOfWave(verified)];
  if (requester) Object.assign(run.view, { requester, requestedBy: requester.name });
  if (rules.length > 0) run.view.rules = rules;
  if (showApprovals(run, approvals.length > 0 ? approvals : undefined) || input.requireApproval) {
    askForApproval(run, plan.summary.join('; '), [{ pointOfNoReturn: plan.pointOfNoReturn, waivers: input.waive }]);
    const answered = await condition(() => run.approved || run.wantsUndo, settings.approvalMs);
    if (!answered) return refused([notApproved(run.view, 'the plan', settings.approvalMs)]);
  }

  // The lock would keep others out for no purpose while the window is closed. A successor's is held anyway.
  const owned = plan.ownerRules;
  for (const since = Date.now(); !run.wantsUndo && !input.supersede; ) {
    run.state.recheck = false;
    const { run: id, type, cluster } = run.view;
    const about = { run: id, type, cluster, window: input.window, waitedMs: Date.now() - since };
    const closure = owned && (await closedByOwner({ ...about, namespace: owned.namespace, name: owned.name }));
    // A fleet's run would still begin after a halt. After a freeze, the plan would be too old.
    if (closure && (workflowInfo().parent || closure.code !== 'window/owner-closed')) {
      const text = say`No run can start now. It would be waiting on ${closure}${closure.message.endsWith('.') ? '' : '.'}`;
      return refused([cause(closure.code, text, 'Start it again after that.')]);
    }
    const closed = closure ? { reason: closure, waitMs: closure.waitMs } : await closedWindow(input.window);
    if (!closed) break;
    run.waitOn(closed.reason);
    if (!closure || run.view.phase !== 'waitingForWindow') run.setPhase('waitingForWindow');
    else run.describe();
    await waitAtMost(closed.waitMs, () => run.wantsUndo || Boolean(closure && run.state.recheck));
  }
  run.waitOn(undefined);
  if (run.wantsUndo) return ABORTED;

  run.setPhase('claiming');
  const { uid, digest } = plan;
  const { leaseMs, heartbeatMs } = settings;
  const request = { ...run.request, input, uid, digest, leaseMs, view: viewOf(run.state) };
  const locked = await slowActivities('Check again, take the lock and save the plan', heartbeatMs, LOCK_ATTEMPTS)
    .claimRun(request)
    .catch((error: unknown) => {
      skipRetiredPatch();
      // One of the attempts may have taken the lock, so the run cannot end before the cluster has answered.
      const { claimRun } = slowActivities('Release the lock, if it was taken', heartbeatMs, Number.POSITIVE_INFINITY);
      return claimRun({ ...request, giveUpFor: refusedBy(error).causes });
    });
  if (locked.kind === 'refused') return refuse(run, locked);
  run.state.lockRef = migrated(locked).lockRef;
  run.setPhase('running');
  return wake(run, locked.displaced);
}

/** Those who approved the run's wave, and whom the worker has not verified, by name alone. */
function otherApproversOfWave(verified: Approval[]): Approval[] {
  const { parent, memo } = workflowInfo();
  const said = parent && (memo?.[FLEET_MEMO] as Partial<FromFleet> | undefined)?.approvals;
  return (Array.isArray(said) ? said : [])
    .filter(({ name, at }) => !verified.some((each) => each.name === name && each.at === at))
    .map(({ name, at }) => ({ name, at, verified: false }));
}

/** Lets a displaced workflow find out now, rather than at its next check. It may be on another server, or gone. */
async function wake(run: Execution, workflowId: string | undefined): Promise<undefined> {
  if (workflowId === undefined || workflowId === run.view.workflowId) return;
  await getExternalWorkflowHandle(workflowId)
    .signal(Message.recheck)
    .catch(() => {});
}

function refuse(run: Execution, answer: Refused): Ending {
  const { causes, plan } = migrated(answer);
  run.state.plan = plan ?? run.state.plan;
  return refused(causes);
}
