/** Starts the clusters' runs and follows them. It knows each by its workflow id, so it can follow any run. */
import { getExternalWorkflowHandle, patched, startChild } from '@temporalio/workflow';
import { blockage } from '../../api/errors.js';
import { FLEET_MEMO, type FromFleet } from '../../api/fleet-record.js';
import { migrated } from '../../api/migration.js';
import { say } from '../../api/reasons.js';
import { type ControlRequest, Message, type RunResult } from '../../api/run.js';
import { childStatusOf, childStatusOfFailure } from '../../fleet/child-status.js';
import type { FleetUpgrade } from '../../fleet/input.js';
import { type ChildStatus, inputOfMember, keyOfMember } from '../../fleet/state.js';
import { PARENT_FLEET_MEMO } from '../run/fleet-notifier.js';
import { approversFor, signedFor } from './approvals.js';
import type { Fleet } from './fleet.js';
import { hasOpenRun, isTroubled, type Member } from './members.js';
import { monitor } from './monitor.js';
import { setAside, yieldToOwner } from './owners.js';
import { accept, survey } from './planning.js';

export async function startMember(fleet: Fleet, member: Member): Promise<void> {
  const { upgrade, workflowId } = member;
  const manager = fleet.managerOf(member);
  if (manager && isTroubled(manager)) {
    const reason = `Its management cluster comes first, and is in trouble (${manager.state}). Fix or skip ${manager.cluster}.`;
    return fleet.update(member, { state: 'refused', code: 'member/management-cluster-failed', reason });
  }
  // An earlier run may have had the same workflow id.
  fleet.heard.delete(member);
  fleet.update(member, { state: 'running' });
  fleet.starting++;
  if (!(member.owned && (await yieldToOwner(fleet, member))))
    await (upgrade && workflowId ? startRun(fleet, member, upgrade, workflowId) : planAgain(fleet, member));
  fleet.starting--;
  fleet.touch();
}

/** The clusters in trouble whose turn has come, or that of their stage. */
export function retriable(fleet: Fleet): Member[] {
  const { stage } = fleet.data.waves[fleet.data.stageAt ?? -1] ?? {};
  const isDue = (member: Member) => fleet.waveOf(member).opened || (stage !== undefined && member.stage === stage);
  return fleet.members.filter((member) => isTroubled(member) && isDue(member));
}

/** Gives each of those another try. Returns how many. */
export function retryTroubled(fleet: Fleet, sender: ControlRequest): number {
  const troubled = retriable(fleet);
  for (const member of troubled) {
    Object.assign(fleet.waveOf(member), { passed: false, soak: undefined });
    if (member.state === 'blocked' && member.workflowId) {
      // If it has ended meanwhile, the watch says how.
      getExternalWorkflowHandle(member.workflowId)
        .signal<[ControlRequest]>(Message.resume, sender)
        .catch(() => {});
      fleet.update(member, { state: 'running', reason: undefined });
    } else {
      const anew = {
        workflowId: undefined,
        reason: undefined,
        overtaken: undefined,
        outrun: undefined,
        displaced: undefined,
      };
      fleet.update(member, { ...anew, state: fleet.waveOf(member).opened ? 'pending' : 'unplanned', stale: true });
    }
  }
  return troubled.length;
}

/** It goes back to pending rather than start at once, since the fleet may have halted meanwhile. */
async function planAgain(fleet: Fleet, member: Member): Promise<void> {
  const settled = fleet.chosenFor(member).versions.length;
  const found = await survey(fleet, member);
  if (member.state !== 'running') return;
  if (!accept(fleet, member, found, settled)) fleet.update(member, { state: 'pending' });
  else if (member.foreign) void follow(fleet, member);
}

async function startRun(fleet: Fleet, member: Member, upgrade: FleetUpgrade, workflowId: string): Promise<void> {
  const { settings, view } = fleet;
  const { requester, reason } = settings;
  const requestedBy = requester?.name?.slice(0, 200) ?? settings.requestedBy;
  const wave = fleet.waveOf(member);
  const why = `Fleet run ${view.run}${reason ? `: ${reason}` : ''}`.slice(0, 500);
  // Before the answer, since an abort may come first.
  member.begun = true;
  try {
    const input = { ...inputOfMember(upgrade, member), planDigest: member.digest, requestedBy, reason: why };
    const child = await startChild<(input: object) => Promise<RunResult>>(upgrade.type, {
      workflowId,
      taskQueue: member.taskQueue,
      args: [{ ...input, ...signedFor(wave, member) }],
      memo: {
        [FLEET_MEMO]: { run: view.run, approvals: approversFor(wave, member) } satisfies FromFleet,
        [PARENT_FLEET_MEMO]: view.workflowId,
      },
      parentClosePolicy: 'ABANDON',
      cancellationType: 'ABANDON',
      staticSummary: `${upgrade.type} on ${keyOfMember(member)}`.slice(0, 200),
    });
    void follow(fleet, member, child.result().then(childStatusOf, childStatusOfFailure));
  } catch (error) {
    // The same request is open already, perhaps from an earlier run of this fleet.
    const { name, message } = error as Error;
    if (name === 'WorkflowExecutionAlreadyStartedError') return void follow(fleet, member);
    see(fleet, member, { state: 'failed', code: 'run/not-started', reason: `Its workflow did not start: ${message}` });
  }
}

/** A blocked run stays open, so its result alone would never tell. */
export function follow(fleet: Fleet, member: Member, ending?: Promise<ChildStatus>): Promise<void> {
  return monitor(fleet, member, ending, (status) => see(fleet, member, migrated(status)));
}

/** Days can pass between the plan and a wave. A refusal counts only once, since the cause may be one that no plan sees. */
function whyPlanAgain(
  member: Member,
  { overtaken, outrun, displaced, haltReason, putOff }: ChildStatus,
): Partial<Member> | undefined {
  if (putOff) return { owned: true };
  if (overtaken && !member.overtaken && patched('plan-overtaken-again')) return { overtaken };
  if (outrun && !member.outrun && patched('others-may-finish')) return { outrun };
  if (displaced && !haltReason && patched('others-may-finish')) return member.foreign ? {} : { displaced };
  return undefined;
}

/** Returns whether the run is still open. */
function see(fleet: Fleet, member: Member, status: ChildStatus): boolean {
  const { state, run, reason, code, blockedSince, haltReason } = status;
  if (status.closure?.workload === `${member.namespace}/${member.name}`) {
    setAside(fleet, member, status);
    return false;
  }
  const why = whyPlanAgain(member, status);
  if (why) {
    fleet.waveOf(member).passed = false;
    const anew = { workflowId: undefined, run: undefined, foreign: undefined, reason: undefined };
    fleet.update(member, { ...anew, state: 'pending', ...why });
    return false;
  }
  if (status.closure) {
    // A management cluster must not wait for weeks on the lock of a run that another cluster's owner holds up.
    const why = `Run ${run} has the lock, and waits on ${status.closure.on}. Abort that run to go on.`;
    fleet.update(member, {
      state: 'refused',
      code: 'member/locked',
      reason: why,
      workflowId: undefined,
      foreign: undefined,
    });
    return false;
  }
  const succeeded = state === 'done' || state === 'upToDate';
  if (haltReason)
    fleet.halt(blockage('fleet/machines-rolled', say`On ${{ cluster: keyOfMember(member) }}: ${haltReason}`));
  if (state === 'done') {
    // Also for a run that someone resumed by hand after its wave had passed.
    Object.assign(fleet.waveOf(member), { fresh: true, soak: undefined });
    member.changed ||= !member.foreign;
  }
  const next = succeeded && member.foreign ? 'pending' : succeeded && member.changed ? 'done' : state;
  if (next === 'pending') fleet.waveOf(member).passed = false;
  // The plan's note on a cluster stays for as long as nothing else is to be said.
  const note = member.state === 'running' && !member.foreign ? member.reason : undefined;
  fleet.update(member, { state: next, run: run ?? member.run, reason: reason ?? note, code, blockedSince });
  if (hasOpenRun(member)) return true;
  fleet.update(member, { workflowId: undefined, foreign: undefined, ...(next === 'pending' && { run: undefined }) });
  return false;
}
