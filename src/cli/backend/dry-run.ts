import { endingOfPlan, refused, warningsOf } from '../../api/endings.js';
import type { Cause } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { type RunResult, workloadOf } from '../../api/run.js';
import { readLockTable } from '../../run/lock/table.js';
import { findHolder } from '../../run/lock/takeover.js';
import type { Operation } from '../../run/operation.js';
import { makePlan, objectionsTo } from '../../run/plan/planning.js';
import type { Progress } from '../progress.js';
import { writeExport } from './export.js';
import { directly, type LocalTarget } from './target.js';

/** What a run with `planOnly` would answer, with no Temporal server and no state. It is no run, so it has no id. */
export async function dryRun(
  target: LocalTarget,
  operation: Operation,
  input: RunOptions,
  progress: Progress,
  exportTo?: string,
): Promise<RunResult> {
  const { type } = operation;
  const exported = exportTo ? new Map<string, Buffer | string>() : undefined;
  const about = { progress: progress.doing, superseding: input.supersede, exported };
  const plan = await directly(target, about, async (context) => {
    await findHolder(context.kube, await readLockTable(context.kube), type, operation.scopeOf(input), input);
    return (await makePlan(operation, context, input)).plan;
  }).finally(() => progress.end());

  // That a GitOps tool owns the objects is the reason for an export.
  const isExpected = ({ check }: Cause) => check === 'gitops' && Boolean(exported?.size);
  const causes = objectionsTo(plan, input, operation.waivable).filter((cause) => !isExpected(cause));
  const ending = causes.length > 0 ? refused(causes) : endingOfPlan(plan, input);
  if (exportTo && exported && plan.changes && causes.length === 0) {
    const files = await writeExport(exportTo, exported);
    ending.message = `Nothing was changed. Commit these in order, each once the one before is at work: ${files.join(', ')}`;
  }
  const subject = { cluster: input.cluster, workload: workloadOf(input) };
  return { ...ending, run: '', type, ...subject, causes, warnings: warningsOf(plan), plan };
}
