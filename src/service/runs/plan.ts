/** Plans that are made in this process, with no Temporal server and no state. */
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { endingOfPlan, NOTHING_TO_DO, refused, warningReasonsOf } from '../../api/endings.js';
import { type Cause, cause, messageOf, refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import { type Ending, type Plan, type RunResult, warningFields, workloadOf } from '../../api/run.js';
import { CONFIGURE_GIT } from '../../run/delivery/plan.js';
import { readLockTable } from '../../run/lock/table.js';
import { findHolder } from '../../run/lock/takeover.js';
import type { Operation } from '../../run/operation.js';
import { freshPlan } from '../../run/plan/fresh-plans.js';
import { makePlan, objectionsTo } from '../../run/plan/planning.js';
import type { Observer } from './observer.js';
import { directly, type LocalTarget, stateFolderOf } from './target.js';

const TIDY_MS = 2000;

/**
 * The result, where there is nothing to do. Otherwise a run is needed, which takes the plan over. An unfinished plan waits
 * for `goOn`, since parsing its releases would hold up the launch of the server.
 */
type Ahead = { result: RunResult } | { goOn?: () => void };

/** Plans before the embedded server is started, and answers as soon as it is known whether that is needed at all. */
export async function planAhead(
  target: LocalTarget,
  observer: Observer,
  operation: Operation,
  input: RunOptions,
): Promise<Ahead> {
  if ((await stateFolderOf(target)).mayHoldLocklessRuns() || input.supersede || input.adopt) return {};
  observer.planning();
  const stop = new AbortController();
  let needsRun = (_ahead: Ahead) => {};
  const knownEarly = new Promise<Ahead>((resolve) => (needsRun = resolve));
  const expectChanges = () => new Promise<void>((goOn) => needsRun({ goOn }));

  const about = { progress: observer.doing, signal: stop.signal, expectChanges };
  const planned = directly(target, about, async (context): Promise<Ahead> => {
    const table = await readLockTable(context.kube, operation.scopeOf(input));
    if (table.locks.length > 0) return {};
    const { plan } = await freshPlan(operation, context, input, table);
    if (plan.changes || objectionsTo(plan, input, operation.waivable).length > 0) return {};
    return { result: resultOf(NOTHING_TO_DO, plan, input) };
  })
    // The run is handed the fault too, and knows which ones are worth another try.
    .catch((): Ahead => ({}));

  try {
    return await observer.untilInterrupted(Promise.race([knownEarly, planned]), () =>
      cause('interrupted/planning', 'Interrupted before anything was changed.', 'Run the same command again.'),
    );
  } catch (interruption) {
    // So that it removes its temporary files.
    stop.abort();
    await Promise.race([planned, sleep(TIDY_MS)]);
    throw interruption;
  } finally {
    observer.end();
  }
}

/** What a run with `planOnly` would answer. */
export async function dryRun(
  target: LocalTarget,
  observer: Observer,
  operation: Operation,
  input: RunOptions,
  exportTo?: string,
): Promise<RunResult> {
  const exported = exportTo ? new Map<string, Buffer | string>() : undefined;
  const about = { progress: observer.doing, superseding: input.supersede, exported };
  const plan = await directly(target, about, async (context) => {
    const scope = operation.scopeOf(input);
    await findHolder(context.kube, await readLockTable(context.kube, scope), operation.type, scope, input);
    return (await makePlan(operation, context, input)).plan;
  }).finally(() => observer.end());

  // That a GitOps tool owns the objects is the reason for an export.
  const isExpected = ({ check }: Cause) => check === 'gitops' && Boolean(exported?.size);
  const causes = objectionsTo(plan, input, operation.waivable).filter((each) => !isExpected(each));
  const result = resultOf(causes.length > 0 ? refused(causes) : endingOfPlan(plan, input), plan, input);
  if (!exportTo || !exported || !plan.changes || causes.length > 0) return result;
  const files = (await writeExport(exportTo, exported)).join(', ');
  return { ...result, message: `Nothing was changed. Commit these one at a time, and wait for each rollout: ${files}` };
}

/** It is no run, so it has no id. */
function resultOf(ending: Ending, plan: Plan, input: RunOptions): RunResult {
  const subject = { type: plan.type, cluster: input.cluster, workload: workloadOf(input) };
  const warnings = warningFields(warningReasonsOf(plan));
  return { causes: [], ...ending, run: '', ...subject, ...warnings, plan };
}

/** Into a folder that is new or empty, so that nothing is overwritten and no file of an older plan is among them. */
async function writeExport(folder: string, files: Map<string, Buffer | string>): Promise<string[]> {
  if (files.size === 0)
    throw refusal('export/nothing', 'This plan has no edit in Git and no manifest to export.', CONFIGURE_GIT);
  const cannotWrite = (error: unknown) => {
    throw refusal(
      'export/unwritable',
      say`Cannot write to ${{ folder }}: ${messageOf(error)}.`,
      'Name another folder.',
    );
  };
  await mkdir(folder, { recursive: true }).catch(cannotWrite);
  if ((await readdir(folder).catch(cannotWrite)).length > 0)
    throw refusal('export/not-empty', say`${{ folder }} is not empty.`, 'Name a new folder.');
  for (const [name, content] of files) {
    await mkdir(dirname(join(folder, name)), { recursive: true }).catch(cannotWrite);
    await writeFile(join(folder, name), content, { flag: 'wx' }).catch(cannotWrite);
  }
  return [...files.keys()].map((name) => join(folder, name));
}
