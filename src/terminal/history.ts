/** The history of runs, for people and for spreadsheets. */
import { describePerson } from '../api/approval.js';
import { describeGate } from '../api/gates.js';
import type { HistoryEntry } from '../api/history.js';
import { listed } from '../api/reasons.js';
import { subjectOf } from '../api/run.js';
import { type Cell, csvOf } from './csv.js';
import { inSeconds, stateText, tableWithDetails } from './output.js';

const at = ({ at: time }: { at?: string }) => (time ? ` at ${inSeconds(time)}` : '');
const dateOf = (time: string | undefined) => (time && Date.parse(time) ? new Date(time) : undefined);

const approvalsOf = ({ approvals }: HistoryEntry) =>
  approvals.map((each) => describePerson(each) + (each.wave ? ` for wave ${each.wave}` : '') + at(each));
const controlsOf = ({ controls }: HistoryEntry) =>
  controls.map((each) => {
    const deed = `${each.control}${each.clusters ? ` of ${each.clusters}` : ''} by ${describePerson(each)}${at(each)}`;
    return each.refused ? `refused: ${deed}: ${each.refused}` : deed;
  });
const gatesOf = ({ gates = [] }: HistoryEntry) =>
  gates.map((each) => `${describeGate(each)}${at(each)}${each.cause ? `: ${each.cause}` : ''}`);

const COLUMNS: Record<string, (entry: HistoryEntry) => Cell> = {
  run: ({ run }) => run,
  type: ({ type }) => type,
  cluster: ({ cluster }) => cluster,
  workload: ({ workload }) => workload,
  requested_at: ({ requestedAt }) => dateOf(requestedAt),
  requested_by: ({ requester }) => describePerson(requester),
  reason: ({ reason }) => reason,
  plan_digest: ({ planDigest }) => planDigest,
  changes: ({ summary }) => summary.join('; '),
  approvals: (entry) => approvalsOf(entry).join('; '),
  controls: (entry) => controlsOf(entry).join('; '),
  waivers: ({ waivers }) => waivers.join('; '),
  outcome: ({ outcome }) => outcome,
  ended_at: ({ endedAt }) => dateOf(endedAt),
  gates: (entry) => gatesOf(entry).join('; '),
};

export function historyCsv(entries: HistoryEntry[]): string[] {
  const rows = entries.map((entry) => Object.values(COLUMNS).map((cellOf) => cellOf(entry)));
  return csvOf(Object.keys(COLUMNS), rows, { times: true });
}

export function historyLines(entries: HistoryEntry[]): string[] {
  if (entries.length === 0) return ['No run is on record.'];
  const oneLine = (text: string) => text.replace(/\s+/g, ' ');
  const rows = entries.map((entry) => {
    const { run, requestedAt, requester, outcome = 'unfinished', reason, waivers } = entry;
    const cells = [run, subjectOf(entry, ''), inSeconds(requestedAt), describePerson(requester), stateText(outcome)];
    const details = [
      ...(reason ? [`reason: ${reason}`] : []),
      ...approvalsOf(entry).map((each) => `approved by ${each}`),
      ...waivers.map((each) => `waived ${each}`),
      ...gatesOf(entry),
      ...controlsOf(entry),
      ...(outcome === 'done' && entry.summary.length > 0 ? [`changed: ${listed(entry.summary)}`] : []),
    ];
    return { cells: cells.map(oneLine), details: details.map((line) => `  ${oneLine(line)}`) };
  });
  return tableWithDetails(['RUN', 'CLUSTER', 'ASKED', 'BY', 'OUTCOME'], rows);
}
