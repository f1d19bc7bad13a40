import { setTimeout as sleep } from 'node:timers/promises';
import { NOTHING_TO_DO, warningsOf } from '../../api/endings.js';
import type { RunOptions } from '../../api/options.js';
import { type RunResult, workloadOf } from '../../api/run.js';
import { readLockTable } from '../../run/lock/table.js';
import type { Operation } from '../../run/operation.js';
import { freshPlan } from '../../run/plan/fresh-plans.js';
import { objectionsTo } from '../../run/plan/planning.js';
import { StateFolder } from '../../service/embedded/state.js';
import type { Progress } from '../progress.js';
import { untilInterrupted } from './interruption.js';
import { directly, type LocalTarget, uidOf } from './target.js';

/**
 * The result, where there is nothing to do. Otherwise a run is needed, which takes the plan over. An unfinished plan waits
 * for `goOn`, since parsing its releases would hold up the launch of the server.
 */
export type Ahead = { result: RunResult } | { goOn?: () => void };

const TIDY_MS = 2000;
const INTERRUPTED = { message: 'Interrupted before anything was changed.', remedy: 'Run the same command again.' };

/** Plans before the embedded server is started, and answers as soon as it is known whether that is needed at all. */
export async function planAhead(
  target: LocalTarget,
  operation: Operation,
  input: RunOptions,
  progress: Progress,
): Promise<Ahead> {
  const state = new StateFolder(process.env, await uidOf(target));
  if (input.supersede || input.adopt || state.mayHoldUnclaimedRuns()) return {};
  progress.planning();
  const stop = new AbortController();
  let needsRun = (_ahead: Ahead) => {};
  const knownEarly = new Promise<Ahead>((resolve) => (needsRun = resolve));
  const expectChanges = () => new Promise<void>((goOn) => needsRun({ goOn }));

  const about = { progress: progress.doing, signal: stop.signal, expectChanges };
  const planned = directly(target, about, async (context): Promise<Ahead> => {
    const locks = await readLockTable(context.kube);
    if (locks.claims.length > 0) return {};
    const { plan } = await freshPlan(operation, context, input, locks);
    if (plan.changes || objectionsTo(plan, input, operation.waivable).length > 0) return {};
    const subject = { type: operation.type, cluster: input.cluster, workload: workloadOf(input) };
    return { result: { ...NOTHING_TO_DO, run: '', ...subject, causes: [], warnings: warningsOf(plan), plan } };
  })
    // The run is handed the fault too, and knows which ones are worth another try.
    .catch((): Ahead => ({}));

  try {
    return await untilInterrupted(Promise.race([knownEarly, planned]), () => INTERRUPTED);
  } catch (interruption) {
    // So that it removes its temporary files.
    stop.abort();
    await Promise.race([planned, sleep(TIDY_MS)]);
    throw interruption;
  } finally {
    progress.end();
  }
}
