import {
  type Call,
  denied,
  type Marked,
  type StepCall,
  type StepReport,
  type UndoQuestion,
} from '../api/activities.js';
import type { Blockage } from '../api/errors.js';
import { awaitsOperator, type Outcome } from '../api/run.js';
import { unlessRejected } from '../kube/errors.js';
import { release } from '../run/lock/release.js';
import { readScope } from '../run/lock/table.js';
import { WriteGuard } from '../run/lock/write-guard.js';
import { updateRecord } from '../run/record/record.js';
import { operationOf } from '../upgrades/loaded.js';
import type { ClusterActivity, Dependencies } from './boundary.js';
import { blockedReport, contextOf, enter, holdOrWarn, underLock } from './step.js';

/** The activities with which a run stops, turns back or ends. */
export function closingActivities(dependencies: Dependencies) {
  const denial = ({ code, cause: message, facts }: Blockage) => denied(code, { message, facts });
  return {
    markRun: underLock(dependencies, markRun),
    judgeUndo: underLock(dependencies, judgeUndo, denial),
    releaseRun: underLock(dependencies, releaseRun, blockedReport),
  };
}

/** Notes in the cluster that the run is blocked, paused or waiting for its window. */
async function markRun(activity: ClusterActivity, call: Call): Promise<Marked> {
  const { kube, attempt, clusters } = activity;
  const unentered = new WriteGuard(kube, call.lockRef, [call.turn, attempt]);
  const controllersDown = await contextOf(activity, unentered, call)
    .then((context) => operationOf(call.lockRef.type).controllersDown?.(context))
    .catch(() => undefined);
  const view = { ...call.view, controllersDown: controllersDown ?? call.view.controllersDown };
  const { guard, news } = await enter(activity, { ...call, view });
  if (news || attempt > 1) await unlessRejected(updateRecord(kube, guard.writer, view, clusters.config.console));
  if (awaitsOperator(view)) await holdOrWarn(activity, guard, call);
  return { state: 'marked', controllersDown: view.controllersDown };
}

async function judgeUndo(activity: ClusterActivity, call: Call, question: UndoQuestion) {
  const { guard } = await enter(activity, call);
  return operationOf(call.lockRef.type).judgeUndo(await contextOf(activity, guard, call), question);
}

async function releaseRun(activity: ClusterActivity, call: StepCall<{ outcome: Outcome }>): Promise<StepReport> {
  const { kube, session } = activity;
  const { lockRef, view, args } = call;
  // An earlier attempt may have released the lock and lost the reply.
  const { finished } = await readScope(kube, lockRef.scope);
  if (!finished.some(({ run, outcome }) => run === lockRef.run && outcome === args.outcome)) {
    const { guard } = await enter(activity, call);
    await release(kube, guard, session, { lockRef, view, ...args });
  }
  return { state: 'done', triedMs: activity.elapsedMs() };
}
