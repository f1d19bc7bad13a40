import type { Position, StopControl } from '../../api/activities.js';
import type { RunOptions } from '../../api/options.js';
import type { FinishedRun, RunType, RunView } from '../../api/run.js';

/** An activity attempt: the workflow's turn, then Temporal's attempt number. Later ones compare higher. */
export type AttemptId = [turn: number, attempt: number];

export interface Lock {
  run: string;
  type: RunType;
  scope: string;
  /** Digest of what was asked for. */
  request: string;
  input: RunOptions;
  planDigest: string;
  /** The fleet run that started it, or empty. */
  fleet?: string;
  /** Rises with each takeover. */
  epoch: number;
  execution: string;
  /** Attempts before this one may no longer write. */
  attempt: AttemptId;
  leaseMs: number;
  position: Position;
  /** Controls that a displaced workflow had accepted, until the present one has them. */
  handedOver?: StopControl[];
  view: RunView;
  /** A workload cluster's lock that has not been checked against the root yet. Nothing may be written under it. */
  unconfirmed?: true;
  /** It keeps every other run out, as a lock of the whole cluster does. The value is the token by which the root knows it. */
  alone?: string;
}

/** Who holds some scopes, and which of their runs have ended. */
export interface LockTable {
  locks: Lock[];
  /** Newest first. */
  finished: FinishedRun[];
}
