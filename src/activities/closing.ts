import {
  type Call,
  type Displaced,
  denied,
  type Marked,
  type StepCall,
  type StepReport,
  type UndoQuestion,
  type UndoVerdict,
} from '../api/activities.js';
import { awaitsOperator, type Outcome } from '../api/run.js';
import { unlessRejected } from '../run/lock/acquire.js';
import { release } from '../run/lock/release.js';
import { readLockTable } from '../run/lock/table.js';
import { DisplacedError, WriteGuard } from '../run/lock/write-guard.js';
import { updateRecord } from '../run/record/record.js';
import { operationOf } from '../upgrades/loaded.js';
import type { Dependencies } from './dependencies.js';
import { blockageOf } from './failures.js';
import { contextOf, enter, holdOrWarn, reportOf, underLock } from './step.js';

function displacedBy(error: unknown): Displaced | undefined {
  return error instanceof DisplacedError ? error.answer : undefined;
}

/** The activities with which a run stops, turns back or ends. */
export function closingActivities(dependencies: Dependencies) {
  return {
    /** Notes in the cluster that the run is blocked, paused or waiting for its window. */
    markRun(call: Call): Promise<Marked | Displaced> {
      return underLock<Marked | Displaced>(
        dependencies,
        call,
        async (activity) => {
          const unentered = new WriteGuard(activity.kube, call.lockRef, [call.turn, activity.attempt]);
          const controllersDown = await contextOf(activity, unentered, call)
            .then((context) => operationOf(call.lockRef.type).controllersDown?.(context))
            .catch(() => undefined);
          const view = { ...call.view, controllersDown: controllersDown ?? call.view.controllersDown };
          const { guard, news } = await enter(activity, { ...call, view });
          if (news || activity.attempt > 1)
            await unlessRejected(updateRecord(activity.kube, guard.writer, view, dependencies.clusters.config.console));
          if (awaitsOperator(view)) await holdOrWarn(activity, guard, call);
          return { state: 'marked', controllersDown: view.controllersDown };
        },
        displacedBy,
      );
    },

    judgeUndo(call: Call, question: UndoQuestion): Promise<UndoVerdict | Displaced> {
      return underLock<UndoVerdict | Displaced>(
        dependencies,
        call,
        async (activity) => {
          const { guard } = await enter(activity, call);
          return operationOf(call.lockRef.type).judgeUndo(await contextOf(activity, guard, call), question);
        },
        (error) => {
          const blockage = blockageOf(error);
          return displacedBy(error) ?? (blockage && denied(blockage.code, { ...blockage, message: blockage.cause }));
        },
      );
    },

    releaseRun(call: StepCall<{ outcome: Outcome }>): Promise<StepReport> {
      const { lockRef, view, args } = call;
      return underLock<StepReport>(
        dependencies,
        call,
        async (activity) => {
          const { kube, session } = activity;
          // An earlier attempt may have released the lock and lost the reply.
          const { finished } = await readLockTable(kube);
          if (!finished.some(({ run, outcome }) => run === lockRef.run && outcome === args.outcome)) {
            const { guard } = await enter(activity, call);
            await release(kube, guard, session, { lockRef, view, ...args });
          }
          return { state: 'done', triedMs: activity.elapsedMs() };
        },
        reportOf,
      );
    },
  };
}
