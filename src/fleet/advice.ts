/** What to do about a fleet's runs, each named by its id. Workflow code may import it. */
import { type Cause, cause, describeCause } from '../api/errors.js';
import {
  type Action,
  type Advice,
  advice,
  command,
  commandLineOf,
  control,
  joined,
  NOT_SHARED,
  remedyOf,
  textOf,
} from '../api/remedies.js';
import { UNDOABLE } from '../run/lock/undoable.js';
import type { ClusterRow, FleetStatus } from './state.js';

const MOST_NAMED = 10;
const OPEN = ['running', 'waiting', 'blocked'];

/** A run's option is a key below `upgrade` in the fleet's file. */
export function showInFleetFile(action: Action): string {
  if (action.action !== 'option') return commandLineOf(action);
  if (NOT_SHARED.includes(action.key)) return `${commandLineOf(action)} (on that cluster's own command)`;
  return `\`upgrade.${action.key}${action.value === undefined ? '' : `: ${yamlOf(action.value)}`}\``;
}

/** On one line. By hand, to keep a YAML library out of the workflows' bundle. */
function yamlOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(yamlOf).join(', ')}]`;
  if (typeof value === 'object' && value) {
    const pairs = Object.entries(value).filter(([, each]) => each !== undefined);
    return `{${pairs.map(([key, each]) => `${key}: ${yamlOf(each)}`).join(', ')}}`;
  }
  const isPlain = typeof value === 'string' && /^(?!(true|false|null)$)[a-z][\w./-]*$/i.test(value);
  return isPlain ? value : JSON.stringify(value);
}

export function forFleet(cause: Cause): Cause {
  return { ...cause, remedy: textOf(remedyOf(cause) ?? '', showInFleetFile) };
}

export function describeForFleet(cause: Cause): string {
  return describeCause(forFleet(cause));
}

/** Advice on each of the first few, a line each, and where to find the rest. */
export function forEachRun(rows: ClusterRow[], fleet: string, advise: (row: ClusterRow) => Advice): Advice {
  const more = rows.length - MOST_NAMED;
  const rest = more > 0 && advice`The runs of ${more} more: ${command`pawl fleet status ${fleet}`}`;
  return joined([...rows.slice(0, MOST_NAMED).map(advise), rest], '\n');
}

export function noFleetRollback(status: Pick<FleetStatus, 'run' | 'phase' | 'clusters' | 'waves'>): Cause {
  const { run, phase, clusters, waves } = status;
  const reverseOf = ({ wave }: ClusterRow) => UNDOABLE[waves.find(({ name }) => name === wave)?.type ?? '']?.rollback;
  // While a retry works, `run` is still that of the try before.
  const idOf = (row: ClusterRow) => row.workflowId ?? row.run;
  // Of a cluster's stages, only the last can be undone.
  const done = [
    ...new Map(clusters.flatMap((row) => (row.state === 'done' ? [[row.cluster, row] as const] : []))).values(),
  ];
  const undoable = [...clusters.filter(({ state }) => OPEN.includes(state)), ...done.filter(reverseOf)].filter(idOf);
  const reverses = [...new Set(done.flatMap((row) => reverseOf(row) ?? []))];
  const remedy = joined(
    [
      done.some((row) => !reverseOf(row)) && 'A finished run can be undone only for providers and Constellation.',
      phase !== 'finished' && advice`To start no more clusters: ${control('abort', run)}`,
      forEachRun(undoable, run, (row) => advice`To undo ${row.cluster}: ${control('rollback', idOf(row) ?? '')}`),
      reverses.length > 0 && `Or run a fleet of the type ${reverses.join(' or ')} on the clusters that are done.`,
    ],
    '\n',
  );
  const otherwise = 'None of its runs is left to undo.';
  return cause(
    'run/no-fleet-rollback',
    'A fleet is not rolled back as a whole.',
    remedy.length > 0 ? remedy : otherwise,
  );
}
