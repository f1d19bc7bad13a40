import type { MachineState } from '../../../src/api/run.js';
import type { RunStatus } from '../../../src/console/api.js';
import { Section } from '../parts/page.js';
import { fillOf, inWords, State, type Tone } from '../parts/state.js';
import { Ago } from '../parts/time.js';
import { Tally } from './tally.js';

const TONES: Record<MachineState, Tone> = {
  replaced: 'success',
  joining: 'primary',
  notReady: 'warning',
  leaving: 'warning',
  old: 'secondary',
};

export function Machines({ status: { machines, blocked } }: { status: RunStatus }) {
  if (!machines) return null;
  const { shown, seenAt } = machines;
  const counts = (Object.keys(TONES) as MachineState[]).flatMap((state): [string, number][] =>
    machines.counts[state] ? [[state, machines.counts[state]]] : [],
  );
  const hidden = counts.reduce((sum, [, count]) => sum + count, 0) - shown.length;
  const about = (
    <>
      As the run saw them <Ago at={seenAt} />
    </>
  );
  return (
    <Section title="Machines" about={about}>
      <Tally counts={counts} tone={(state) => TONES[state as MachineState]} />
      <ul className="machines" aria-label="Machines">
        {shown.map(({ name, group, version, state, awaited }) => (
          <li key={name} className={awaited && blocked ? 'blocking' : undefined}>
            <i style={{ background: fillOf(awaited && blocked ? 'danger' : TONES[state]) }} />
            <span className="me-auto">
              {name}{' '}
              {awaited && <State is={blocked ? 'blocked' : 'running'}>{blocked ? 'blocks the run' : 'awaited'}</State>}
              <span className="d-block small text-body-secondary">{[group, version].filter(Boolean).join(', ')}</span>
            </span>
            <span className="text-nowrap">{inWords(state)}</span>
          </li>
        ))}
      </ul>
      {hidden > 0 && <p className="empty small mt-2">And {hidden} more, which are counted above.</p>}
    </Section>
  );
}
