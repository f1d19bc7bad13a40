import { ActivityFailure, TimeoutFailure } from '@temporalio/workflow';
import { formatDuration } from '../../api/duration.js';
import { type Address, keyOfMember } from '../../fleet/state.js';
import { activities, reasonOf } from '../shell/calls.js';
import type { Fleet } from './fleet.js';

const CLUSTERS_PER_CALL = 50;
/** All that one workflow task schedules must fit into a gRPC message of 4 MB. */
export const CALLS_AT_ONCE = 8;

/** Activities that reach one cluster, on the task queue of the worker that serves it. */
export function activitiesFor(fleet: Fleet, member: Address, purpose: string, whom = keyOfMember(member)) {
  return activities(`${purpose} ${whom}`, undefined, {
    startToCloseTimeout: '30m',
    retry: { initialInterval: 250, maximumInterval: 5000, maximumAttempts: 4 },
    // With no worker on the fleet's own queue everything waits; with none on another, only that cluster is lost.
    ...(member.taskQueue && { taskQueue: member.taskQueue, scheduleToStartTimeout: fleet.settings.workerMs }),
  });
}

/** The clusters of one call share a task queue. */
export function callsFor(clusters: Address[]): Address[][] {
  const calls: Address[][] = [];
  for (const address of clusters) {
    const last = calls.findLast(([first]) => first?.taskQueue === address.taskQueue);
    if (last && last.length < CLUSTERS_PER_CALL) last.push(address);
    else calls.push([address]);
  }
  return calls;
}

export function addressOf({ cluster, namespace, name }: Address): Address {
  return { cluster, namespace, name };
}

export function faultOf(error: unknown, fleet: Fleet, { taskQueue }: Address): string {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  if (!(cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START')) return reasonOf(error);
  return `No worker took work from the task queue "${taskQueue}" in ${formatDuration(fleet.settings.workerMs)}.`;
}
