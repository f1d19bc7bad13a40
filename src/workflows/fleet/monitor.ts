/** Tracks the state of the clusters' runs. They signal their changes, since Temporal Cloud bills each retry of an activity. */
import {
  CancellationScope,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  setHandler,
} from '@temporalio/workflow';
import { LARGEST_MESSAGE, sizeOf } from '../../api/limits.js';
import { Message } from '../../api/run.js';
import { isAnswered } from '../../fleet/child-status.js';
import { type ChildStatus, FleetMessage, keyOfMember, RUN_STATES, type RunNews } from '../../fleet/state.js';
import { activities } from '../shell/calls.js';
import type { Fleet } from './fleet.js';
import { hasOpenRun, type Member } from './members.js';

/** A workflow that is terminated cannot say so, and Temporal tells only the execution that started it. */
const LOOKING_FOR_TERMINATION = { initialInterval: 1000, backoffCoefficient: 4, maximumInterval: 15 * 60_000 };

export function hearRuns(fleet: Fleet): void {
  setHandler(defineSignal<[Partial<RunNews> | null]>(FleetMessage.runChanged), (news) => {
    const { workflowId, status } = news ?? {};
    if (!workflowId || !status || !RUN_STATES.includes(status.state) || sizeOf(news) > LARGEST_MESSAGE) return;
    for (const member of fleet.members) {
      if (member.workflowId === workflowId) fleet.heard.set(member, status);
    }
  });
}

/** Calls `see` with each change, until that returns false. `ending` is the result of this execution's own child. */
export async function monitor(
  fleet: Fleet,
  member: Member,
  ending: Promise<ChildStatus> | undefined,
  see: (status: ChildStatus) => boolean,
): Promise<void> {
  const { workflowId, signals } = member;
  if (!workflowId) return;
  // If the run is gone, the first look says so.
  if (signals && !ending) {
    await getExternalWorkflowHandle(workflowId)
      .signal(Message.follow, fleet.view.workflowId)
      .catch(() => {});
  }
  while (hasOpenRun(member)) {
    const { state } = member;
    const scope = new CancellationScope();
    const status = await scope.run(() =>
      Promise.race([
        ...(ending ? [ending] : []),
        ...(signals && ending ? [] : [look(member, workflowId)]),
        condition(() => member.state !== state || fleet.heard.has(member)).then(() => undefined),
      ]),
    );
    scope.cancel();
    const news = member.state === state && (status ?? takeHeard(fleet, member));
    if (news && !see(news)) return;
  }
}

function takeHeard(fleet: Fleet, member: Member): ChildStatus | undefined {
  const status = fleet.heard.get(member);
  fleet.heard.delete(member);
  if (!status || member.state === 'blocked' || status.closure) return status;
  return status.state === member.state || isAnswered(status, member.blockedSince) ? undefined : status;
}

/** It looks again by being retried, which adds nothing to the history and holds no worker's slot. */
function look(member: Member, workflowId: string): Promise<ChildStatus> {
  const { state, foreign, run, blockedSince } = member;
  return activities(`Watch ${keyOfMember(member)}`, 0, {
    startToCloseTimeout: '20s',
    retry: LOOKING_FOR_TERMINATION,
  }).watchRun({ workflowId, state, run: foreign ? run : undefined, resumedFrom: blockedSince });
}
