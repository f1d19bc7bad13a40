/** The one way in which the command line and the console reach runs, fleets and schedules, in either mode. */

import type { RunOptions } from '../../api/options.js';
import type { Goal } from '../../api/route.js';
import type { RunResult } from '../../api/run.js';
import type { ScheduleRequest } from '../schedule/request.js';
import type { ScheduleView } from '../schedule/schedules.js';
import { Backend } from './backend.js';
import { sendControl, skipClusters } from './control.js';
import { find, findFleet } from './find.js';
import { follow, followFleet } from './follow.js';
import { finishOthers, serve } from './leftovers.js';
import { type Observer, SILENT } from './observer.js';
import { answer, checkRequest, history, listClusters, read, report, reports } from './read.js';
import { inputOfRun, planFleet, startOnce } from './requests.js';
import { assertServed, carryOut, runIdOf, start } from './start.js';
import { fleetStatus, statusOf } from './status.js';
import type { Target } from './target.js';

export type { ScheduleView } from '../schedule/schedules.js';
export { isTransient, type RunWorkflow } from '../temporal/runs.js';
export type { Started } from './backend.js';
export type { Stop } from './follow.js';
export { choose, isUnfinished, type KnownRun, needsOperator, type RunSummary, summaryOf } from './known.js';
export { noWorker } from './no-worker.js';
export { type Observer, SILENT } from './observer.js';
export { noStatus, type ShownStatus } from './status.js';
export { serverTargetOf, type Target, targetOf } from './target.js';

export type Runs = ReturnType<typeof runsOn>;

type Work<Args extends unknown[], Answer> = (backend: Backend, ...args: Args) => Answer;

/** It connects, or starts the embedded server, only once something needs that. */
export function runsOn(target: Target, observer: Observer = SILENT) {
  const backend = new Backend(target, observer);
  const bound =
    <Args extends unknown[], Answer>(work: Work<Args, Answer>) =>
    (...args: Args) =>
      work(backend, ...args);
  // It loads every kind's operations, which most commands do not need.
  const schedules = () => import('../schedule/schedules.js');
  return {
    target,
    observer,
    namespace: target.mode === 'client' ? target.server.namespace : 'default',
    /** This process runs the embedded worker, so runs move only while it lasts. */
    ownsWorker: () => backend.role === 'owner',
    serve: <Server>(listen: () => Promise<Server>) => serve(backend, listen),
    close: () => backend.close(),

    start: bound(start),
    startOnce: bound(startOnce),
    inputOfRun: bound(inputOfRun),
    carryOut: bound(carryOut),
    assertServed: bound(assertServed),
    hasWorker: (taskQueue: string) => backend.hasPollers(taskQueue),
    runIdOf: bound(runIdOf),
    find: bound(find),
    findFleet: bound(findFleet),
    statusOf: bound(statusOf),
    fleetStatus: bound(fleetStatus),
    follow: bound(follow),
    followFleet: bound(followFleet),
    control: bound(sendControl),
    skipClusters: bound(skipClusters),
    finishOthers: bound(finishOthers),

    plan: (type: string, input: RunOptions) => read<RunResult>(backend, type, { ...input, planOnly: true }),
    planFleet: bound(planFleet),
    answer: bound(answer),
    clusters: bound(listClusters),
    report: bound(report),
    reports: bound(reports),
    history: bound(history),
    route: async (goal: Goal, clusterSelector?: string) =>
      (await import('./route.js')).route(backend, goal, clusterSelector),

    checkRequest: bound(checkRequest),
    schedules: async () => backend.call((await schedules()).listSchedules),
    schedule: (name: string) => backend.call(async (client) => (await schedules()).describeSchedule(client, name)),
    updateSchedule: (seen: ScheduleView, request: ScheduleRequest, taskQueue?: string) =>
      backend.call(async (client) =>
        (await import('../schedule/update.js')).updateSchedule(client, seen, request, taskQueue),
      ),
    triggerSchedule: (name: string) =>
      backend.call(async (client) => (await import('../schedule/trigger.js')).triggerSchedule(client, name)),
    createSchedule: (request: ScheduleRequest, taskQueue = target.taskQueue) =>
      backend.call(async (client) => (await schedules()).createSchedule(client, request, taskQueue)),
    changeSchedule: (name: string, change: 'pause' | 'resume' | 'delete', note: string) =>
      backend.call(async (client) => (await schedules()).changeSchedule(client, name, change, note)),
  };
}
