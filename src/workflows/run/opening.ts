import { condition, getExternalWorkflowHandle } from '@temporalio/workflow';
import type { PlanAnswer, Planned, Refused } from '../../api/activities.js';
import { namesOfPeople, shortfallOf } from '../../api/approval.js';
import { formatDuration } from '../../api/duration.js';
import { endingOfPlan, hasWork, refused, warningReasonsOf } from '../../api/endings.js';
import { migrated } from '../../api/migration.js';
import type { RunOptions } from '../../api/options.js';
import { awaitsOperator, type Ending, Message } from '../../api/run.js';
import { risksOf } from '../../fleet/state.js';
import { isScheduled } from './audience.js';
import { refusedBy, slowActivities } from './calls.js';
import { adopt } from './controls.js';
import { type Execution, keepsControls } from './execution.js';
import { noteControl, withApproversOfWave } from './people.js';
import { now, waitAtMost } from './shell.js';
import { viewOf, waitingOn, withWarnings } from './state.js';
import { closedWindow } from './window.js';

const PLAN_ATTEMPTS = 4;
const CLAIM_ATTEMPTS = 20;
const ABORTED: Ending = { outcome: 'aborted', message: 'The run was aborted before it changed anything.' };

/** Plan, approve, claim and pin; or take over an unfinished run. Returns an ending where there are no steps to run. */
export async function open(run: Execution): Promise<Ending | undefined> {
  const asked = (run.rawInput ?? {}) as RunOptions;
  if ((asked.adopt || asked.supersede) && isScheduled()) {
    const message = 'A schedule cannot adopt or supersede a run: that is for a person to decide.';
    return refuse(run, {
      kind: 'refused',
      causes: [{ check: 'input', message, remedy: "Take it out of the schedule's input." }],
    });
  }
  for (;;) {
    const planning = slowActivities('Plan', PLAN_ATTEMPTS).planRun(run.request).catch(refusedBy);
    const answer: PlanAnswer | undefined = migrated(
      await Promise.race([planning, condition(() => run.wantsUndo).then(() => undefined)]),
    );
    if (!answer) return ABORTED;
    run.state.settings = answer.settings;
    if (answer.kind === 'refused') return refuse(run, answer);
    run.state.input = answer.input;
    Object.assign(run.state.view, { requestedBy: answer.input.requestedBy, reason: answer.input.reason });
    if (answer.kind === 'planned') return start(run, answer);

    const { input, uid, holder, settings } = answer;
    run.setPhase('claiming');
    const taken = await slowActivities(`Take over run ${holder}`, CLAIM_ATTEMPTS, settings.heartbeatMs)
      .takeOverRun({ ...run.request, input, uid, holder, leaseMs: settings.leaseMs })
      .catch(refusedBy);
    if (taken.kind === 'refused') return refuse(run, taken);
    if (taken.kind === 'adopted') {
      const own = run.state.view.controls ?? [];
      run.state = adopt(run.state, migrated(taken), keepsControls());
      run.state.view.controls = [...(taken.view.controls ?? []), ...own];
      noteControl(run.state.view, input.adopt?.action ?? 'resume', {
        by: input.requestedBy,
        statement: input.signed?.request,
      });
      run.setPhase(awaitsOperator(taken.view) ? taken.view.phase : 'running');
      return wake(run, taken.displaced);
    }
    run.setPhase('planning');
  }
}

async function start(run: Execution, { input, plan, settings, standing }: Planned): Promise<Ending | undefined> {
  run.state.plan = plan;
  run.state.warningReasons = withWarnings(run.state, warningReasonsOf(plan));
  if (input.planOnly || !hasWork(plan, input)) return endingOfPlan(plan, input);

  const { rules = [], requester } = standing ?? {};
  const approvals = withApproversOfWave(standing?.approvals ?? []);
  const { view } = run.state;
  if (requester) Object.assign(view, { requester, requestedBy: requester.name });
  if (approvals.length > 0) Object.assign(view, { approvals, approvedBy: namesOfPeople(approvals) });
  if (rules.length > 0) view.rules = rules;
  const shortfall = shortfallOf(rules, approvals, requester);
  if (input.requireApproval || shortfall) {
    if (shortfall) view.waiting = { on: shortfall, since: now() };
    run.setPhase('awaitingApproval');
    const why = input.reason ? `\nReason: ${input.reason}` : '';
    const risks = risksOf([{ pointOfNoReturn: plan.pointOfNoReturn, waivers: input.waive }]);
    void run.notify('approvalNeeded', plan.summary.join('; ') + why, risks);
    if (!(await condition(() => run.approved || run.wantsUndo, settings.approvalMs))) {
      const message = `Nobody approved the plan within ${formatDuration(settings.approvalMs)}.`;
      const lacking = run.state.view.waiting && ` It needed ${run.state.view.waiting.on}.`;
      return refuse(run, {
        kind: 'refused',
        causes: [{ check: 'approval', message: message + (lacking ?? ''), remedy: 'Start again.' }],
      });
    }
  }

  // The claim would keep others out for no purpose while the window is closed. A successor's is held anyway.
  while (!run.wantsUndo && !input.supersede) {
    const closed = await closedWindow(input.window);
    if (!closed) break;
    run.state.view.waiting = waitingOn(closed.reason, run.state.view.waiting, now());
    run.setPhase('waitingForWindow');
    await waitAtMost(closed.waitMs, () => run.wantsUndo);
  }
  run.state.view.waiting = undefined;
  if (run.wantsUndo) return ABORTED;

  run.setPhase('claiming');
  const { uid, digest } = plan;
  const request = { ...run.request, input, uid, digest, leaseMs: settings.leaseMs, view: viewOf(run.state) };
  const claimed = await slowActivities(
    'Check again, claim the cluster and pin the plan',
    CLAIM_ATTEMPTS,
    settings.heartbeatMs,
  )
    .claimRun(request)
    .catch((error: unknown) => {
      const refusal = refusedBy(error);
      if (!keepsControls()) return refusal;
      // One of the attempts may have made the claim, so the run cannot end before the cluster has said.
      return slowActivities(
        'Give the claim back, if it was made',
        Number.POSITIVE_INFINITY,
        settings.heartbeatMs,
      ).claimRun({ ...request, giveUpFor: refusal.causes });
    });
  if (claimed.kind === 'refused') return refuse(run, claimed);
  run.state.ticket = claimed.ticket;
  run.setPhase('running');
  return wake(run, claimed.displaced);
}

/** Lets a displaced workflow find out now, rather than at its next check. It may be on another server, or gone. */
async function wake(run: Execution, workflowId: string | undefined): Promise<undefined> {
  if (workflowId === undefined || workflowId === run.state.view.workflowId) return;
  await getExternalWorkflowHandle(workflowId)
    .signal(Message.recheck)
    .catch(() => {});
}

function refuse(run: Execution, answer: Refused): Ending {
  const { causes, plan } = migrated(answer);
  run.state.plan = plan ?? run.state.plan;
  return refused(causes);
}
