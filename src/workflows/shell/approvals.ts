/** Collects the approvals of a run's plan or a fleet's wave. They are only shown; the worker checks again before it locks. */
import { CancellationScope } from '@temporalio/workflow';
import type { ApprovalSubject } from '../../activities/service.js';
import { type Approval, namesOfPeople, shortfallOf, whyNotCounted } from '../../api/approval.js';
import { formatDuration } from '../../api/duration.js';
import { type Cause, cause } from '../../api/errors.js';
import { reason, say } from '../../api/reasons.js';
import type { RunView } from '../../api/run.js';
import { type Risks, risksOf } from '../../fleet/state.js';
import { activities, refuse } from './calls.js';
import { type Request, senderOf } from './controls.js';
import { now, type Shell } from './shell.js';

/** Shows who has approved. Returns what the rules still require, which the workflow then waits on. */
export function showApprovals(shell: Shell, approvals: Approval[] | undefined): string | undefined {
  const { view } = shell;
  Object.assign(view, { approvals, approvedBy: namesOfPeople(approvals ?? []) });
  const shortfall = shortfallOf(view.rules ?? [], approvals ?? [], view.requester);
  shell.waitOn(shortfall ? reason('approval/needed', shortfall) : undefined);
  return shortfall;
}

export function askForApproval(shell: Shell, summary: string, plans: Risks[]): void {
  shell.setPhase('awaitingApproval');
  const why = shell.view.reason ? `\nReason: ${shell.view.reason}` : '';
  void shell.notify('approvalNeeded', summary + why, risksOf(plans));
}

export function notApproved({ waiting }: RunView, what: string, afterMs: number): Cause {
  const needed = waiting ? ` It needed ${waiting.on}.` : '';
  const text = say`Nobody approved ${what} within ${{ timeout: formatDuration(afterMs) }}.${needed}`;
  return cause('approval/timed-out', text, 'Start again.');
}

/** For a validator: under rules, only a signed approval is worth a look. */
export function objectionToUnsigned({ rules = [], approvals = [], requester }: RunView, request: Request) {
  return senderOf(request).statement ? undefined : whyNotCounted(rules, approvals, requester, { verified: false });
}

/** Calls `count` at once for an unsigned approval, and otherwise once a worker has checked the signature. */
export function withApproval(
  request: Request,
  { taskQueue, ...subject }: ApprovalSubject & { taskQueue?: string },
  count: (approval: Approval) => string,
): string | Promise<string> {
  const { by: name, statement } = senderOf(request);
  const unverified = () => ({ name, verified: false, at: now() });
  if (!statement) return count(unverified());
  const { verifyApproval } = activities('Verify an approval', 0, { taskQueue, scheduleToCloseTimeout: '1m' });
  return CancellationScope.nonCancellable(() => verifyApproval(statement, subject)).then((approval) =>
    count(approval ?? unverified()),
  );
}

/** Adds an approval, or refuses its update. Returns what the rules still require. */
export function addApproval(shell: Shell, approval: Approval): string | undefined {
  const { rules = [], approvals = [], requester, phase } = shell.view;
  const unverified = "The worker cannot verify the approval's signature. Check its console.publicKeys.";
  const objection =
    (phase !== 'awaitingApproval' && `The run is ${phase}, not awaiting approval.`) ||
    (rules.length > 0 && !approval.verified && unverified) ||
    whyNotCounted(rules, approvals, requester, approval);
  if (objection) refuse(objection);
  return showApprovals(shell, [...approvals, approval]);
}
