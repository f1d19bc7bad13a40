import { describeCause } from '../../api/errors.js';
import type { ClusterRow, FleetResult, FleetStatus } from '../../fleet/state.js';
import { stateText, table } from '../../terminal/output.js';
import { indented, paragraphs } from '../../terminal/plan.js';
import { countsText, waitingText } from '../progress.js';
import { factLines, nextLines, sinceText } from './run.js';

export function fleetStatusLines(status: FleetStatus): string[] {
  const { run, phase, outcome, since, step, waiting, blocked, pending, result, failureBudget, next } = status;
  const facts = {
    Run: `${run} (${status.cluster})`,
    State: `${stateText(outcome ?? phase)} since ${sinceText(since)}`,
    Result: result?.message,
    Wave: !outcome && step?.id,
    Now: waiting && waitingText(waiting),
    Cause: blocked?.cause,
    Pending: pending && 'pause, once the open runs have ended',
    Clusters: status.clusters.length > 0 && `${countsText(status)}; failure budget ${failureBudget}`,
    Versions: status.versions.map(({ name, version }) => `${name} ${version}`).join(', '),
    'Asked by': status.requestedBy,
    Reason: status.reason,
    'Approved by': status.approvedBy,
    Workflow: status.workflowId,
  };
  return paragraphs(clusterLines(status.clusters), factLines(facts), nextLines(next));
}

export function fleetResultLines(result: FleetResult): string[] {
  const { outcome, run, message, clusters, causes } = result;
  const rest =
    result.nextOffset === undefined ? [] : [`No worker answers, so only ${clusters.length} clusters are shown.`];
  // The table already says what each cluster's cause was.
  const own = causes.filter(({ check }) => check !== 'cluster' || clusters.length === 0);
  const [first, ...more] = message.split('\n');
  const ending =
    outcome === 'refused'
      ? own.map((cause) => `Refused: ${describeCause(cause)}`)
      : [outcome === 'planned' || outcome === 'nothingToDo' ? message : [`${first} (run ${run})`, ...more].join('\n')];
  return paragraphs(clusterLines(clusters), rest, ending, outcome === 'planned' ? ['Nothing was changed.'] : []);
}

/** A row for each cluster, with its change and its reason beneath, since those are too long for a column. */
function clusterLines(clusters: ClusterRow[]): string[] {
  if (clusters.length === 0) return [];
  const [heading = '', ...rows] = table([
    ['WAVE', 'CLUSTER', 'STATE', 'INSTALLED WHEN PLANNED'],
    ...clusters.map(({ wave, cluster, state, installed = '-' }) => [wave, cluster, stateText(state), installed]),
  ]);
  const details = ({
    state,
    change,
    changes = change ? [change] : [],
    pointOfNoReturn,
    waivers,
    reason,
    run,
  }: ClusterRow) => [
    ...(state === 'upToDate' ? [] : changes),
    ...(pointOfNoReturn ? [`Point of no return: ${pointOfNoReturn}`] : []),
    ...(waivers ? [`Waived: ${waivers.join(', ')}`] : []),
    ...(reason ? [reason] : []),
    ...(run ? [`Run: ${run}`] : []),
  ];
  return [heading, ...clusters.flatMap((row, index) => [rows[index] ?? '', ...indented(indented(details(row)))])];
}
