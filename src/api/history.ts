/** What `pawl history` says: the input and the result of the workflow `readHistory`. */
import { z } from 'zod';
import type { Approval, ControlEntry, Person } from './approval.js';
import type { GateVerdict } from './gates.js';
import { clusterName, duration } from './options.js';
import type { Outcome, RunIdentity } from './run.js';

const after = z.string().max(4000).optional().describe('The `more` of the last result, to get the runs after it.');

export const listRunsSchema = z.strictObject({ cluster: clusterName, after });

export const readHistorySchema = z.strictObject({
  cluster: clusterName,
  search: z.string().max(200).optional().describe('Only the runs whose record has all these words, in any case.'),
  workload: z
    .string()
    .regex(/^[a-z0-9-]{1,63}\/[a-z0-9.-]{1,63}$/, 'expected NAMESPACE/NAME')
    .optional()
    .describe('Only the runs on this workload cluster.'),
  since: duration.optional().describe('Only the runs that were asked for within this time, such as `90d`.'),
  after,
});

export type ReadHistoryInput = z.output<typeof readHistorySchema>;

export interface RecordedControl extends Approval, Pick<ControlEntry, 'control' | 'refused' | 'clusters'> {}

export interface RecordedGate extends GateVerdict {
  at: string;
  /** Why it did not pass. */
  cause?: string;
}

/** `abandoned`: someone deleted the run's lock, so it never reached an end. */
export type RecordedOutcome = Outcome | 'abandoned';

/** What a run's record keeps of the people behind it, and of its gates. */
export interface Audit {
  requester?: Person & Partial<Approval>;
  approvals?: Approval[];
  controls?: RecordedControl[];
  gates?: RecordedGate[];
  /** With the record's `request`, `cluster` and `reason`, they make up the input that was signed. */
  options?: Record<string, unknown>;
  /** The plans that a wave's approvers have signed for, among which this run's is. */
  part?: string[];
  /** The id of the fleet run that started this run. */
  fleet?: string;
  endedAt?: string;
}

/** For a fleet's own record, `cluster` is `fleet:NAME`. */
export interface HistoryEntry extends RunIdentity {
  requestedAt: string;
  requester: Person & { statement?: string };
  reason?: string;
  planDigest: string;
  summary: string[];
  /** A record of pawl 0.2.0 or earlier has no time for an approval. */
  approvals: (Person & Partial<Approval>)[];
  controls: RecordedControl[];
  /** Each verdict, in order. A record of pawl 0.2.0 or earlier has none. */
  gates: RecordedGate[];
  waivers: string[];
  /** Absent while the run is unfinished. */
  outcome?: RecordedOutcome;
  endedAt?: string;
}

export interface HistoryPage {
  /** In no order. */
  runs: HistoryEntry[];
  more?: string;
}

export interface History {
  /** Newest first. */
  runs: HistoryEntry[];
  /** The clusters that could not be read, a sentence each. */
  faults: string[];
}
