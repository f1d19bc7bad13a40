import type { Command } from 'commander';
import { choose, isUnfinished, type KnownRun } from './catalogue.js';
import { queryStatus } from './follow.js';
import { type Found, withRuns } from './lookup.js';
import { Exit, Output, table } from './output.js';
import { type Shown, sinceText, stateText, statusLines } from './render/run.js';
import { styleOf } from './report.js';
import { noWorker } from './watch.js';

/** Long enough for a query to get past the task that a killed worker held. */
const EMBEDDED_QUERY_MS = 20_000;

export function list(command: Command): Promise<void> {
  const { limit } = command.opts<{ limit: number }>();
  return withRuns(command, { purpose: 'list', closed: limit }, async ({ runs }) => {
    const shown = [...runs.filter(isUnfinished), ...runs.filter((each) => !isUnfinished(each)).slice(0, limit)];
    const rows = shown.map((each) => [
      each.run,
      each.type,
      each.cluster,
      stateOf(each),
      each.time.replace(/\.\d+Z$/, 'Z'),
    ]);
    Output.of(command).result({ runs: shown.map(summaryOf) }, () =>
      rows.length > 0 ? table([['RUN', 'TYPE', 'CLUSTER', 'STATE', 'TIME'], ...rows]) : ['There are no runs.'],
    );
  });
}

export function status(command: Command, id: string | undefined): Promise<void> {
  return withRuns(command, { purpose: 'status', id, closed: 1 }, async (found) => {
    const output = Output.of(command);
    const { cluster } = found.target;
    const known = choose(found.runs, id) ?? found.runs[0];
    if (!known) return output.result({ cluster, run: null }, () => [`There has been no run on "${cluster}".`]);
    if (known.type === 'upgradeFleet' && found.backend) {
      return (await import('./fleet.js')).showRun(command, found.backend, known.run);
    }
    const shown = await viewOf(known, found);
    if (shown) output.result(shown, () => statusLines(shown, styleOf(command)));
    else
      output.result(summaryOf(known), () => [
        `Run ${known.run} (${known.type}) on "${known.cluster}": ${stateOf(known)}, ${sinceText(known.time)}.`,
      ]);
    const { phase } = shown ?? known;
    if (isUnfinished(known) && (phase === 'blocked' || phase === 'awaitingApproval'))
      process.exitCode = Exit.needsOperator;
  });
}

/** The workflow knows best while a worker runs it; otherwise the claim does. */
async function viewOf({ run, claim, workflow }: KnownRun, { backend, progress }: Found): Promise<Shown | undefined> {
  const served = backend && workflow && !(claim && backend.role === 'owner');
  if (served && (workflow.open || workflow.memo?.outcome)) {
    backend.work();
    const live = await queryStatus(
      backend,
      workflow.workflowId,
      backend.role === 'client' ? undefined : EMBEDDED_QUERY_MS,
    );
    if (live?.run === run) return live;
    if (!live) progress.note(`${noWorker(backend).message} This is what was recorded last.`);
  }
  if (!claim || served || claim.view.next.length > 0) return claim?.view;
  const next = [`Nothing here is working on this run. Unless another machine is, go on with it: pawl resume ${run}`];
  return { ...claim.view, next };
}

function stateOf(known: KnownRun): string {
  const state = stateText(known.outcome ?? known.phase);
  return known.outcome || isUnfinished(known) ? state : `terminated while ${state}`;
}

function summaryOf(known: KnownRun) {
  const { run, type, cluster, phase, outcome, time, claim, workflow } = known;
  const workflowId = claim?.view.workflowId ?? workflow?.workflowId;
  return { run, type, cluster, phase, outcome, unfinished: isUnfinished(known), time, workflowId };
}
