/** What a fleet run keeps of itself, in each management cluster on which it has had a run. */
import type { Approval, ControlEntry } from './approval.js';
import type { RecordedGate } from './history.js';
import type { RunView } from './run.js';

export interface Journal {
  approvals: Approval[];
  controls: ControlEntry[];
  gates: RecordedGate[];
}

export interface FleetRecord extends Journal {
  view: RunView;
  /** The message of its result. */
  ending?: string;
  /** A line for each wave. */
  summary: string[];
  /** The input that the requester has signed. */
  input?: Record<string, unknown>;
}

/** A fleet tells each of its runs this in the memo, which a worker of any release accepts. */
export interface FromFleet {
  /** The fleet's run id. */
  run: string;
  approvals: Pick<Approval, 'name' | 'at'>[];
}

export const FLEET_MEMO = 'pawlFleet';

/** Keeps a record under 256 KiB, which is all that fits where its audit has to go into an annotation. */
const LONGEST_LIST = 60_000;

/** Where the list grows too long, the oldest lose their statements first, and only then their place. */
export function withEntry<Entry extends object>(list: Entry[], entry: Entry): Entry[] {
  const all = [...list, entry];
  while (JSON.stringify(all).length > LONGEST_LIST) {
    const signed = all.findIndex((each) => Reflect.get(each, 'statement'));
    if (signed < 0) all.shift();
    else all[signed] = { ...(all[signed] as Entry), statement: undefined };
  }
  return all;
}
