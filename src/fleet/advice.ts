/** What to do about a fleet's runs, each named by its id. Workflow code may import it. */
import type { Cause } from '../api/errors.js';
import { UNDOABLE } from '../run/lock/undoable.js';
import type { ClusterRow, FleetStatus } from './state.js';

const MOST_NAMED = 10;
const OPEN = ['running', 'waiting', 'blocked'];

/** A command for each of the first few, and where to find the rest. */
export function forEachRun(rows: ClusterRow[], fleet: string, say: (row: ClusterRow) => string): string[] {
  const more = rows.length - MOST_NAMED;
  const rest = more > 0 ? [`The runs of ${more} more: pawl fleet status ${fleet}`] : [];
  return [...rows.slice(0, MOST_NAMED).map(say), ...rest];
}

export function noFleetRollback(status: Pick<FleetStatus, 'run' | 'phase' | 'clusters' | 'waves'>): Cause {
  const { run, phase, clusters, waves } = status;
  const reverseOf = ({ wave }: ClusterRow) => UNDOABLE[waves.find(({ name }) => name === wave)?.type ?? '']?.rollback;
  // While a retry works, `run` is still that of the try before.
  const idOf = (row: ClusterRow) => row.workflowId ?? row.run;
  const done = clusters.filter(({ state }) => state === 'done');
  const undoable = [...clusters.filter(({ state }) => OPEN.includes(state)), ...done.filter(reverseOf)].filter(idOf);
  const reverses = [...new Set(done.flatMap((row) => reverseOf(row) ?? []))];
  const remedy = [
    done.some((row) => !reverseOf(row)) && 'A finished run can be undone only for providers and Constellation.',
    phase !== 'finished' && `To start no more clusters: pawl abort ${run}`,
    ...forEachRun(undoable, run, (row) => `To undo ${row.cluster}: pawl rollback ${idOf(row)}`),
    reverses.length > 0 && `Or run a fleet of the type ${reverses.join(' or ')} on the clusters that are done.`,
  ].filter(Boolean);
  return {
    check: 'run',
    message: 'A fleet is not rolled back as a whole.',
    remedy: remedy.join('\n') || 'None of its runs is left to undo.',
  };
}
