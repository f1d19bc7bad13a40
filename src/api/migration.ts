/** Brings what releases 0.1.0 and 0.2.0 stored, in histories and in clusters, into today's shape as it is read. */
import { type Coded, type Reason, reason } from './reasons.js';

/** The fields that have changed, of a plan, a view, a result, a run's state and any activity's answer. */
interface Stored {
  state?: string;
  causes?: { check: string }[];
  checks?: { name: string }[];
  waiting?: object;
  blocked?: { noRollback?: string };
  warnings?: string[];
  warningReasons?: Reason[];
  change?: string;
  changes?: unknown;
  plan?: object;
  view?: { phase: string };
  position?: { step?: string };
  waves?: object[];
  result?: object;
}

/** From the old name of a field to today's. */
const RENAMED = new Map([
  ['ticket', 'lockRef'],
  ['standing', 'approval'],
  ['surprise', 'haltReason'],
  ['hindrance', 'obstacle'],
  ['settlement', 'chosen'],
]);

/** Those releases kept only the text of a reason, so it gets the code `TOPIC/recorded`. */
function coded<Old extends object>(topic: string, old: Old): Old & Coded {
  return { code: `${topic}/recorded`, facts: {}, ...old };
}

/** A lock of release 0.1.0 does not say whether its step has begun. */
function hasBegun({ step }: NonNullable<Stored['position']>, view: Stored['view']): boolean {
  return step !== undefined && view?.phase !== 'waitingForWindow' && view?.phase !== 'paused';
}

/** What is in today's shape comes back equal. */
export function migrated<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  const { state, causes, checks, waiting, blocked, warnings, warningReasons } = value as Stored;
  const { change, changes, position, waves, plan, view, result } = value as Stored;
  const isStepReport = (state === 'waiting' && 'on' in value) || (state === 'blocked' && 'cause' in value);
  const fields = Object.entries(value).map(([key, each]) => [RENAMED.get(key) ?? key, each]);
  return {
    ...(isStepReport ? coded('step', value) : Object.fromEntries(fields)),
    ...(causes && { causes: causes.map((each) => coded(each.check, each)) }),
    ...(checks && { checks: checks.map((each) => coded(each.name, each)) }),
    ...(waiting && { waiting: coded('step', waiting) }),
    ...(state === 'denied' && coded('undo', value)),
    ...(blocked && {
      blocked: { ...(blocked.noRollback && { noRollbackReason: coded('undo', {}) }), ...coded('step', blocked) },
    }),
    ...(warnings && !warningReasons && { warningReasons: warnings.map((text) => reason('warning/recorded', text)) }),
    ...(change && !changes && { changes: [change] }),
    ...(position && { position: { begun: hasBegun(position, view), ...position } }),
    ...(waves && { waves: waves.map(migrated) }),
    ...(plan && { plan: migrated(plan) }),
    ...(view && { view: migrated(view) }),
    ...(result && { result: migrated(result) }),
  };
}
