import type { Call, Displaced, Marked, StepCall, StepReport, UndoQuestion, UndoVerdict } from '../api/activities.js';
import type { Outcome, RunType } from '../api/run.js';
import { awaitsOperator } from '../api/run.js';
import { unlessRejected } from '../run/lock/claim.js';
import { release } from '../run/lock/release.js';
import { readLockTable } from '../run/lock/table.js';
import { DisplacedError, WriteGuard } from '../run/lock/write-guard.js';
import type { Operation } from '../run/operation.js';
import { updateRecord } from '../run/record/record.js';
import type { Dependencies } from './dependencies.js';
import { blockageOf } from './failures.js';
import { claimedAttempt, contextOf, enter, holdOrWarn, reportOf } from './step.js';

function displacedBy(error: unknown): Displaced | undefined {
  return error instanceof DisplacedError ? error.answer : undefined;
}

/** The activities with which a run stops, turns back or ends. */
export function closingActivities(dependencies: Dependencies, operationOf: (type: RunType) => Operation) {
  return {
    /** Notes in the cluster that the run is blocked, paused or waiting for its window. */
    markRun(call: Call): Promise<Marked | Displaced> {
      return claimedAttempt<Marked | Displaced>(
        dependencies,
        call,
        async (current) => {
          const unentered = new WriteGuard(current.kube, call.ticket, [call.turn, current.number]);
          const controllersDown = await contextOf(current, unentered, call)
            .then((context) => operationOf(call.ticket.type).controllersDown?.(context))
            .catch(() => undefined);
          const view = { ...call.view, controllersDown: controllersDown ?? call.view.controllersDown };
          const { guard, news } = await enter(current, { ...call, view });
          if (news || current.number > 1)
            await unlessRejected(updateRecord(current.kube, guard.writer, view, dependencies.clusters.config.console));
          if (awaitsOperator(view)) await holdOrWarn(current, guard, call);
          return { state: 'marked', controllersDown: view.controllersDown };
        },
        displacedBy,
      );
    },

    judgeUndo(call: Call, question: UndoQuestion): Promise<UndoVerdict | Displaced> {
      return claimedAttempt<UndoVerdict | Displaced>(
        dependencies,
        call,
        async (current) => {
          const { guard } = await enter(current, call);
          return operationOf(call.ticket.type).judgeUndo(await contextOf(current, guard, call), question);
        },
        (error) => {
          const blockage = blockageOf(error);
          return displacedBy(error) ?? (blockage && { state: 'denied', reason: blockage.cause });
        },
      );
    },

    releaseRun(call: StepCall<{ outcome: Outcome }>): Promise<StepReport> {
      const { ticket, view, args } = call;
      return claimedAttempt<StepReport>(
        dependencies,
        call,
        async (current) => {
          const { kube, session } = current;
          // An earlier attempt may have released the claim and lost the reply.
          const { finished } = await readLockTable(kube);
          if (!finished.some(({ run, outcome }) => run === ticket.run && outcome === args.outcome)) {
            const { guard } = await enter(current, call);
            await release(kube, guard, session, { ticket, view, ...args });
          }
          return { state: 'done', triedMs: current.elapsedMs() };
        },
        reportOf,
      );
    },
  };
}
