import { endingOfPlan, refused, warningsOf } from '../../api/endings.js';
import type { RunOptions } from '../../api/options.js';
import { type RunResult, workloadOf } from '../../api/run.js';
import type { Operation } from '../../run/operation.js';
import { makePlan, objectionsTo } from '../../run/planning.js';
import { findHolder } from '../../run/takeover.js';
import type { Progress } from '../progress.js';
import { directly, type LocalTarget } from './target.js';

/** What a run with `planOnly` would answer, with no Temporal server and no state. It is no run, so it has no id. */
export async function dryRun(
  target: LocalTarget,
  operation: Operation,
  input: RunOptions,
  progress: Progress,
): Promise<RunResult> {
  const { type } = operation;
  const plan = await directly(target, { progress: progress.doing, superseding: input.supersede }, async (context) => {
    await findHolder(context.kube, type, operation.scopeOf(input), input);
    return (await makePlan(operation, context, input)).plan;
  }).finally(() => progress.end());

  const causes = objectionsTo(plan, input, operation.waivable);
  const ending = causes.length > 0 ? refused(causes) : endingOfPlan(plan, input);
  const subject = { cluster: input.cluster, workload: workloadOf(input) };
  return { ...ending, run: '', type, ...subject, causes, warnings: warningsOf(plan), plan };
}
