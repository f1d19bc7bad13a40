/** The records of a cluster's runs, as an auditor asks for them. */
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
import { conditionOf } from '../../kube/objects.js';
import type { LockTable } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { isAbandoned, isOpen, locksOf } from './abandoned.js';
import { verifiedAudit } from './audit.js';
import { isOfWholeFleet, UPGRADE, type UpgradeRecord } from './crd.js';
import { outcomeOfReason } from './ready-condition.js';
import { wordingOf } from './shown.js';

const RECORDS_PER_LIST = 100;
/** Temporal takes no result over 2 MB. */
const LARGE_RESULT_BYTES = 500_000;

/** The outcome of a run on which such a control has been carried out. */
const OUTCOME_OF_CONTROL: Record<string, Outcome> = { abort: 'aborted', cancel: 'aborted', rollback: 'rolledBack' };

export async function readHistory(kube: KubeClient, input: ReadHistoryInput, link?: ConsoleLink): Promise<HistoryPage> {
  const words = (input.search ?? '').toLowerCase().split(/\s+/);
  const earliest = input.since ? new Date(Date.now() - durationMs(input.since)).toISOString() : '';
  const isWanted = (entry: HistoryEntry) => {
    const text = [...textsOf(entry), ...wordingOf(entry)].join('\n').toLowerCase();
    return entry.requestedAt >= earliest && words.every((word) => text.includes(word));
  };
  const result: HistoryPage = { runs: [], more: input.after };
  do {
    const page = await kube.page(UPGRADE, { limit: RECORDS_PER_LIST, continue: result.more });
    const entries = await concurrently(page.items.map(migratedRecord), async (record) => {
      // Locks that cannot be read must not hide the records.
      const table = isOpen(record) ? await locksOf(kube, record).catch(() => undefined) : undefined;
      return entryOf(record, input.cluster, table, link);
    });
    result.runs.push(...entries.filter(isWanted));
    result.more = page.continue;
  } while (result.more && JSON.stringify(result).length < LARGE_RESULT_BYTES);
  return result;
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
    requestedAt: spec.requestedAt ?? record.metadata.creationTimestamp ?? '',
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
