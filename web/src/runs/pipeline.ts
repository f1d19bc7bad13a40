/** A fleet's rows, as its page orders and counts them. Pure. */
import { type ClusterRow, type FleetStatus, type MemberState, TROUBLED } from '../../../src/fleet/state.js';
import { grouped } from '../../../src/lib/grouped.js';

/** Trouble first. */
export const STATES: MemberState[] = [
  ...TROUBLED,
  ...(['waiting', 'running', 'pending', 'unplanned', 'done', 'upToDate', 'skipped'] as const),
];

export const isTroubled = ({ state }: ClusterRow) => TROUBLED.includes(state);

export const maySkip = ({ state }: ClusterRow) => !['done', 'upToDate', 'skipped'].includes(state);

export function byUrgency(rows: ClusterRow[]): ClusterRow[] {
  return rows.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
}

export function countsOf(rows: ClusterRow[]): [MemberState, number][] {
  return [...grouped(byUrgency(rows), ({ state }) => state)].map(([state, some]) => [state, some.length]);
}

export type Wave = ReturnType<typeof stagesOf>[number]['waves'][number];

/** A fleet without stages has one, with no name. */
export function stagesOf({ waves = [], clusters, steps }: FleetStatus) {
  const rows = grouped(clusters, ({ wave }) => wave);
  const states = new Map(steps.map(({ id, state }) => [id, state]));
  return [...grouped(waves, ({ stage }) => stage)].map(([name, own]) => ({
    name,
    waves: own.map((wave) => ({
      ...wave,
      title: name ? wave.name.slice(name.length + 1) : wave.name,
      state: states.get(wave.name) ?? 'todo',
      rows: rows.get(wave.name) ?? [],
    })),
  }));
}

export function matching(rows: ClusterRow[], { wave = '', state = '', find = '' }: Record<string, string>) {
  const words = find.toLowerCase().split(/\s+/);
  return rows.filter((row) => {
    const text = `${row.cluster} ${row.reason ?? ''}`.toLowerCase();
    const hasState = state === 'trouble' ? isTroubled(row) : !state || row.state === state;
    return (!wave || row.wave === wave) && hasState && words.every((word) => text.includes(word));
  });
}
