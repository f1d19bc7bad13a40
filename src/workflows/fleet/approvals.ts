/** A wave is approved as a whole. Each of its runs is given the statements, and its worker checks them for itself. */
import { type ApprovalRule, partsOf } from '../../api/approval.js';
import type { FromFleet } from '../../api/fleet-record.js';
import type { RunOptions } from '../../api/options.js';
import { addApproval, showApprovals, withApproval } from '../shell/approvals.js';
import type { Request } from '../shell/controls.js';
import type { Fleet, Wave } from './fleet.js';
import type { Member } from './members.js';

export function needsApproval(wave: Wave, pending: Member[]): boolean {
  const asking = pending.filter(({ rules }) => wave.requireApproval || rules);
  if (!wave.approved) return asking.length > 0;
  const shown = new Set<string | undefined>(wave.plans);
  return asking.some(({ digest, planMark }) => digest && !shown.has(planMark));
}

/** One plan is not the one that was approved. Others may have changed too, and the approvers are asked once for all. */
export function withdrawApproval(wave: Wave, pending: Member[]): void {
  Object.assign(wave, { approved: false, approvals: [] });
  for (const member of pending) member.stale = true;
}

/** Fixes the plans that the approvers are asked about. */
export function fixPlansToApprove(fleet: Fleet, wave: Wave, pending: Member[]): void {
  const plans = pending.flatMap(({ planMark }) => planMark ?? []);
  const rules = new Map<string, ApprovalRule>(
    pending.flatMap((each) => each.rules ?? []).map((rule) => [JSON.stringify(rule), rule]),
  );
  if (String(wave.plans) !== String(plans)) wave.approvals = [];
  wave.plans = plans;
  fleet.view.rules = rules.size > 0 ? [...rules.values()] : undefined;
  showApprovals(fleet, wave.approvals);
}

export function approveWave(fleet: Fleet, request: Request): string | Promise<string> {
  const { view, wave } = fleet;
  if (!wave) return 'Every wave has ended.';
  const { taskQueue } = fleet.membersOf(wave).find(({ rules }) => rules) ?? {};
  const subject = { run: view.run, wave: wave.name, parts: partsOf(wave.plans ?? []), taskQueue };
  return withApproval(request, subject, (approval) => {
    if (fleet.wave !== wave) return `Wave ${wave.name} has ended.`;
    const shortfall = addApproval(fleet, approval);
    wave.approvals = view.approvals;
    fleet.note('approvals', { ...approval, wave: wave.name });
    fleet.touch();
    if (shortfall) return `Approved. Wave ${wave.name} still needs ${shortfall}.`;
    wave.approved = true;
    fleet.enter('running');
    return `Approved wave ${wave.name}.`;
  });
}

/** The management clusters about which the approvers are asked: those with rules, if any has them. */
export function clustersToApprove(members: Member[]): string[] {
  const pending = members.filter(({ state }) => state === 'pending');
  const ruled = pending.filter(({ rules }) => rules);
  return [...new Set((ruled.length > 0 ? ruled : pending).map(({ cluster }) => cluster))];
}

/** For a member's memo. Under rules only the statements count, which may be spent. */
export function approversFor({ approvals = [] }: Wave, { rules }: Member): FromFleet['approvals'] {
  return rules ? [] : approvals.map(({ name, at }) => ({ name, at }));
}

/** For a member's input. Only a worker that has given a `planMark` knows the field. */
export function signedFor({ approvals = [], plans = [] }: Wave, { planMark }: Member): Pick<RunOptions, 'signed'> {
  const wave = approvals.flatMap(({ statement }) => statement ?? []);
  const parts = partsOf(plans);
  // With another part, the run still learns who asked.
  const part = parts.find((each) => planMark && each.includes(planMark)) ?? parts[0];
  return planMark && wave.length > 0 ? { signed: { wave, part } } : {};
}
