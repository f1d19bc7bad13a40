import { describeCause } from '../../api/errors.js';
import { detailsOf, foldedRows } from '../../fleet/changes.js';
import { type ClusterRow, describeVersions, type FleetResult, type FleetStatus } from '../../fleet/state.js';
import { stateText, tableWithDetails } from '../../terminal/output.js';
import { indented, paragraphs, titled } from '../../terminal/plan.js';
import { countsText, waitingText } from '../progress.js';
import { diffLines } from './fleet-diff.js';
import { factLines, sinceText } from './run.js';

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
    Versions: describeVersions(status.versions),
    'Held to': status.heldTo,
  };
  return paragraphs(clusterLines(status.clusters), factLines(facts, status), titled('Next', next));
}

export function fleetResultLines(result: FleetResult): string[] {
  const { outcome, run, message, clusters, causes, diffs = [], digest } = result;
  const rest =
    result.nextOffset === undefined ? [] : [`No worker answers, so only ${clusters.length} clusters are shown.`];
  // The table already says what each cluster's cause was.
  const own = causes.filter(({ check }) => check !== 'cluster' || clusters.length === 0);
  const [first, ...more] = message.split('\n');
  const ending =
    outcome === 'refused'
      ? own.map((cause) => `Refused: ${describeCause(cause)}`)
      : [outcome === 'planned' || outcome === 'nothingToDo' ? message : [`${first} (run ${run})`, ...more].join('\n')];
  const end = outcome === 'planned' ? [...(digest ? [`Plan digest: ${digest}`] : []), 'Nothing was changed.'] : [];
  return paragraphs(clusterLines(foldedRows(clusters)), diffLines(clusters, diffs), rest, ending, end);
}

/** Of a run that has begun and not finished, the fleet knows only where it set out. */
function installedText({ state, installed, upgradedTo }: ClusterRow): string {
  const hasBegun = ['running', 'waiting', 'blocked', 'failed'].includes(state);
  return upgradedTo ?? (installed ? installed + (hasBegun ? ' (when planned)' : '') : '-');
}

function clusterLines(clusters: ClusterRow[]): string[] {
  if (clusters.length === 0) return [];
  const cells = (row: ClusterRow) => [row.wave, row.cluster, stateText(row.state), installedText(row)];
  const rows = clusters.map((row) => ({ cells: cells(row), details: indented(indented(detailsOf(row))) }));
  return tableWithDetails(['WAVE', 'CLUSTER', 'STATE', 'INSTALLED'], rows);
}
