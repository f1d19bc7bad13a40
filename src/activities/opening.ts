import type { z } from 'zod';
import type { Locked, PlanAnswer, Refused, RunRequest, RunSettings, TakeoverAnswer } from '../api/activities.js';
import { durationMs } from '../api/duration.js';
import { hasWork } from '../api/endings.js';
import type { RunOptions } from '../api/options.js';
import { parseInput } from '../api/parse.js';
import { verifyApprovals, whyNeverApproved } from '../run/approvals.js';
import { assertSameCluster, clusterUid } from '../run/home.js';
import { type LockRequest, lockAndSave } from '../run/lock/acquire.js';
import { heldBy } from '../run/lock/holders.js';
import { readLockTable } from '../run/lock/table.js';
import { findHolder, type TakeoverRequest, takeOver } from '../run/lock/takeover.js';
import type { PlanContext } from '../run/operation.js';
import { freshPlan } from '../run/plan/fresh-plans.js';
import { objectionsTo } from '../run/plan/planning.js';
import { operationOf } from '../upgrades/loaded.js';
import { type Dependencies, onCluster, workerSettingsOf } from './boundary.js';
import { orRefused, refusalOf } from './failures.js';
import { isFromItsSchedule } from './other-workflows.js';

const DEFAULT_TIMEOUTS = { step: '10m', verify: '5m', approval: '24h', heartbeat: '10s', lease: '15s' };

/** Work that comes before the first step: whatever trying again cannot cure refuses the run. */
export function beforeSteps<Input extends { cluster: string; supersede?: string }, Result>(
  dependencies: Dependencies,
  request: { schema: z.ZodType<Input>; input: unknown; run?: string; uid?: string },
  work: (context: PlanContext, input: Input) => Promise<Result>,
): Promise<Result | Refused> {
  return orRefused(() => {
    const input = parseInput(request.schema, request.input, 'the input');
    return onCluster<Result | Refused>(
      dependencies,
      { cluster: input.cluster, run: request.run },
      async ({ session, kube, signal, progress }) => {
        if (request.uid) await assertSameCluster(kube, input.cluster, request.uid);
        const uid = request.uid ?? (await clusterUid(kube));
        return work({ session, kube, uid, run: request.run, signal, progress, superseding: input.supersede }, input);
      },
      refusalOf,
    );
  });
}

/** The activities with which a run begins: plan, then lock or take over. */
export function openingActivities(dependencies: Dependencies) {
  function settingsOf(timeouts: RunOptions['timeouts']): RunSettings {
    const { step, verify, approval, heartbeat, lease } = { ...DEFAULT_TIMEOUTS, ...timeouts };
    return {
      stepMs: durationMs(step),
      verifyMs: durationMs(verify),
      approvalMs: durationMs(approval),
      heartbeatMs: durationMs(heartbeat),
      leaseMs: durationMs(lease),
      ...workerSettingsOf(dependencies),
    };
  }

  return {
    async planRun(request: RunRequest): Promise<PlanAnswer> {
      const operation = operationOf(request.type);
      const answer = await beforeSteps(
        dependencies,
        { ...request, schema: operation.input },
        async (context, input): Promise<PlanAnswer> => {
          const settings = settingsOf(input.timeouts);
          const scope = operation.scopeOf(input);
          const table = await readLockTable(context.kube, scope);
          const holder = await findHolder(context.kube, table, operation.type, scope, input);
          // Whoever has taken the run over since knows better than the old workflow what it should do.
          if (holder && request.replaces && ![request.replaces, request.execution].includes(holder.execution))
            throw heldBy(holder);
          if (holder) return { kind: 'held', input, settings, uid: context.uid, holder: holder.run };
          const { plan } = await freshPlan(operation, context, input, table);
          const causes = objectionsTo(plan, input, operation.waivable);
          const approval = await verifyApprovals(operation, context, { ...request, input, isFromItsSchedule }, plan);
          const unknown =
            !input.planOnly && hasWork(plan, input) && whyNeverApproved(approval.rules, approval.requester);
          if (unknown) causes.push(unknown);
          if (causes.length > 0) return { kind: 'refused', causes, plan };
          return { kind: 'planned', input, settings, plan, approval };
        },
      );
      return answer.kind === 'refused' ? { ...answer, settings: settingsOf({}) } : answer;
    },

    claimRun(request: LockRequest): Promise<Locked | Refused> {
      const operation = operationOf(request.type);
      return beforeSteps(dependencies, { ...request, schema: operation.input }, (context, input) =>
        lockAndSave(operation, context, { ...request, input }),
      );
    },

    takeOverRun(request: TakeoverRequest): Promise<TakeoverAnswer> {
      const operation = operationOf(request.type);
      return beforeSteps(dependencies, { ...request, schema: operation.input }, (context, input) =>
        takeOver(context, operation.scopeOf(input), { ...request, input }),
      );
    },
  };
}
