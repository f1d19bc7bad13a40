import { fillOf, inWords, type Tone, toneOf } from '../parts/state.js';

interface Props {
  counts: [state: string, count: number][];
  tone?(state: string): Tone;
}

/** Up to here each has a cell of its own. */
const MOST_CELLS = 30;

/** A bar of shares, with its numbers below it. One in a thousand is still wide enough to be seen. */
export function Tally({ counts, tone = toneOf }: Props) {
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const cells = counts.flatMap(([state, count]) =>
    total > MOST_CELLS
      ? { key: state, state, count }
      : Array.from({ length: count }, (_, index) => ({ key: `${state} ${index}`, state, count: 1 })),
  );
  return (
    <>
      <div className="tally" aria-hidden>
        {cells.map(({ key, state, count }) => (
          <span key={key} style={{ flexGrow: count, background: fillOf(tone(state)) }} />
        ))}
      </div>
      <ul className="tally-counts">
        {counts.map(([state, count]) => (
          <li key={state}>
            <i style={{ background: fillOf(tone(state)) }} />
            {count} {inWords(state)}
          </li>
        ))}
      </ul>
    </>
  );
}
