/** The records of a cluster's runs, as an auditor asks for them. */
import pMemoize from 'p-memoize';
import { durationMs } from '../../api/duration.js';
import type {
  HistoryEntry,
  HistoryPage,
  ReadHistoryInput,
  RecordedControl,
  RecordedOutcome,
} from '../../api/history.js';
import { type Outcome, workloadOf } from '../../api/run.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { conditionOf, type KubeObject } from '../../kube/objects.js';
import { type LockTable, readLockTable, workloadScope } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { asManyAsFit } from '../results.js';
import { isAbandoned, isOpen, locksOf } from './abandoned.js';
import { verifiedAudit } from './audit.js';
import { isOfWholeFleet, scopeLabelOf, UPGRADE, type UpgradeRecord } from './crd.js';
import { outcomeOfReason } from './ready-condition.js';
import { DAY, dayOf } from './record.js';
import { wordingOf } from './shown.js';

const FEW_OPEN = 10;

/** The outcome of a run on which such a control has been carried out. */
const OUTCOME_OF_CONTROL: Record<string, Outcome> = { abort: 'aborted', cancel: 'aborted', rollback: 'rolledBack' };

export async function readHistory(kube: KubeClient, input: ReadHistoryInput, link?: ConsoleLink): Promise<HistoryPage> {
  const words = input.search?.toLowerCase().split(/\s+/);
  const earliest = input.since ? new Date(Date.now() - durationMs(input.since)).toISOString() : '';
  const isWanted = (entry: HistoryEntry) => {
    if (!words) return true;
    const text = [...textsOf(entry), ...wordingOf(entry)].join('\n').toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const isAskedFor = (record: UpgradeRecord) =>
    requestedAtOf(record) >= earliest && (!input.workload || workloadOf(record.spec.request) === input.workload);
  const tableOf = lockReader(kube);
  const entriesOf = async (objects: KubeObject[]) => {
    const records = objects.map(migratedRecord).filter(isAskedFor);
    const entries = await concurrently(records, async (record) => {
      // Locks that cannot be read must not hide the records.
      const table = isOpen(record) ? await tableOf(record).catch(() => undefined) : undefined;
      return entryOf(record, input.cluster, table, link);
    });
    return entries.filter(isWanted);
  };
  const lists = selectorsOf(input.workload, earliest).map((labels) => ({ labels }));
  const { entries: runs, more } = await asManyAsFit(kube, { type: UPGRADE, lists, entriesOf }, input.after);
  return { runs, more };
}

/** Each is followed by one for the records that lack its label, as those of earlier releases do. */
function selectorsOf(workload: string | undefined, earliest: string): (string | undefined)[] {
  if (!workload) return earliest ? [`${DAY}>${Number(dayOf(earliest)) - 1}`, `!${DAY}`] : [undefined];
  const [namespace = '', name = ''] = workload.split('/');
  const [key, value] = scopeLabelOf(workloadScope(namespace, name));
  return [`${key}=${value}`, `!${key}`];
}

/** Many open runs share one list. That may be older than a record, so a run that it lacks is looked for again. */
function lockReader(kube: KubeClient): (record: UpgradeRecord) => Promise<LockTable> {
  // One damaged sheet fails the whole list.
  const listed = async () => (await readLockTable(kube).catch(() => undefined))?.locks ?? [];
  const holders = pMemoize(async () => new Map((await listed()).map((lock) => [lock.run, lock])));
  let asked = 0;
  return async (record) => {
    const lock = ++asked > FEW_OPEN && (await holders()).get(record.metadata.name);
    return lock ? { locks: [lock], finished: [] } : locksOf(kube, record);
  };
}

function requestedAtOf({ spec, metadata }: UpgradeRecord): string {
  return spec.requestedAt ?? metadata.creationTimestamp ?? '';
}

async function entryOf(
  record: UpgradeRecord,
  cluster: string,
  table?: LockTable,
  link?: ConsoleLink,
): Promise<HistoryEntry> {
  const { request, requestedBy, ...spec } = record.spec;
  const audit = await verifiedAudit(record, link);
  const outcome = outcomeOf(record, table);
  return {
    run: record.metadata.name,
    type: spec.type ?? '',
    cluster: isOfWholeFleet(record) ? String(spec.cluster) : cluster,
    workload: workloadOf(request),
    requestedAt: requestedAtOf(record),
    requester: audit.requester ?? { name: requestedBy, verified: false },
    reason: spec.reason,
    planDigest: spec.planDigest ?? '',
    summary: spec.summary ?? [],
    approvals: audit.approvals ?? [],
    controls: (audit.controls ?? []).map((each) => withOutcome(outcome, each)),
    gates: audit.gates ?? [],
    waivers: spec.waivers ?? [],
    outcome,
    endedAt: audit.endedAt,
  };
}

function outcomeOf(record: UpgradeRecord, table?: LockTable): RecordedOutcome | undefined {
  if (table && isAbandoned(record, table)) return 'abandoned';
  const ended = table?.finished.find(({ run }) => run === record.metadata.name);
  return outcomeOfReason(conditionOf(record, 'Ready')?.reason) ?? ended?.outcome;
}

/** A run can end before it carries out a control. */
function withOutcome(outcome: RecordedOutcome | undefined, entry: RecordedControl): RecordedControl {
  const wanted = OUTCOME_OF_CONTROL[entry.control];
  const wentAnotherWay = wanted && outcome !== wanted && ['done', 'aborted', 'rolledBack'].includes(outcome ?? '');
  return wentAnotherWay ? { ...entry, refused: entry.refused ?? 'The run ended before it took effect.' } : entry;
}

/** A signature is noise, in which any short word can be found. */
function textsOf(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  return Object.entries(value).flatMap(([key, each]) => (key === 'statement' ? [] : textsOf(each)));
}
