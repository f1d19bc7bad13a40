/** Notes who approves and controls a run or a fleet. What is noted here is shown; the worker checks again before a claim. */
import { ApplicationFailure, CancellationScope, workflowInfo } from '@temporalio/workflow';
import type { ApprovalSubject } from '../../activities/approvals.js';
import { type Approval, type ControlEntry, namesOfPeople, shortfallOf, whyNotCounted } from '../../api/approval.js';
import { FailureType } from '../../api/errors.js';
import { FLEET_MEMO, type FromFleet } from '../../api/fleet-record.js';
import type { ControlRequest } from '../../api/run.js';
import { activities } from './calls.js';
import { type BareView, now } from './shell.js';

/** The claim keeps them, and they reach the record long before so many more have come. */
const MOST_CONTROLS = 20;
const LONGEST_STATEMENT = 8000;

type Request = ControlRequest | null | undefined;

function nameIn(request: Request): string | undefined {
  return typeof request?.by === 'string' ? request.by.slice(0, 200) : undefined;
}

export function statementIn(request: Request): string | undefined {
  const statement = request?.statement;
  return typeof statement === 'string' && statement.length <= LONGEST_STATEMENT ? statement : undefined;
}

export function noteControl(view: BareView, control: string, request?: Request): ControlEntry {
  const entry = { control, at: now(), by: nameIn(request), statement: statementIn(request) };
  view.controls = [...(view.controls ?? []), entry].slice(-MOST_CONTROLS);
  return entry;
}

/** The approvals that the worker has verified, and by name alone the others that the run's wave has had. */
export function withApproversOfWave(verified: Approval[]): Approval[] {
  const { parent, memo } = workflowInfo();
  const said = parent && (memo?.[FLEET_MEMO] as Partial<FromFleet> | undefined)?.approvals;
  const others = (Array.isArray(said) ? said : [])
    .filter(({ name, at }) => !verified.some((each) => each.name === name && each.at === at))
    .map(({ name, at }) => ({ name, at, verified: false }));
  return [...verified, ...others];
}

/** For a validator: under rules, only a signed approval is worth a look. */
export function objectionToUnsigned({ rules = [], approvals = [], requester }: BareView, request: Request) {
  return statementIn(request) ? undefined : whyNotCounted(rules, approvals, requester, { verified: false });
}

export function unverifiedApproval(request: Request): Approval {
  return { name: nameIn(request), verified: false, at: now() };
}

/** A statement that the worker cannot verify is only a name. */
export async function approvalOf(request: Request, subject: ApprovalSubject, taskQueue?: string): Promise<Approval> {
  const verifying = () =>
    activities('Verify an approval', 0, { taskQueue, scheduleToCloseTimeout: '1m' }).verifyApproval(
      statementIn(request),
      subject,
    );
  return (await CancellationScope.nonCancellable(verifying)) ?? unverifiedApproval(request);
}

/** Adds an approval, or refuses its update. Says what is still lacking. */
export function addApproval(view: BareView, approval: Approval): string | undefined {
  const { rules = [], approvals = [], requester, phase } = view;
  const unverified = "The worker cannot verify the approval's signature. Check its console.publicKeys.";
  const objection =
    (phase !== 'awaitingApproval' && `The run is ${phase}, not awaiting approval.`) ||
    (rules.length > 0 && !approval.verified && unverified) ||
    whyNotCounted(rules, approvals, requester, approval);
  if (objection) throw ApplicationFailure.nonRetryable(objection, FailureType.refused);
  view.approvals = [...approvals, approval];
  view.approvedBy = namesOfPeople(view.approvals);
  return shortfallOf(rules, view.approvals, requester);
}

/**
 * Whether a workflow's second argument can only have come from its own continue-as-new. Otherwise a caller could hand it a
 * state of their own making. Retries and cron runs have a predecessor too, and are given the caller's arguments again.
 */
export function isContinuation(): boolean {
  const { continuedFromExecutionRunId, attempt, cronSchedule } = workflowInfo();
  return Boolean(continuedFromExecutionRunId) && attempt === 1 && !cronSchedule;
}
