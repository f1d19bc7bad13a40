import { TriangleAlert } from 'lucide-react';
import type { RunPage, RunStatus } from '../../../src/console/api.js';
import { Section } from '../parts/page.js';
import { fillOf, inWords, stateOfRun, toneOf } from '../parts/state.js';
import { Span, useNow } from '../parts/time.js';

type Step = RunStatus['steps'][number];

const PLACES = { todo: 'Ahead, in this step', current: 'In this step', done: 'Passed' };

/** Each step has a bar, whose place and length are its part of the run's time so far. */
export function Timeline({ status, page: { terminated, unserved } }: { status: RunStatus; page: RunPage }) {
  const { steps, phase, outcome, mode, plan } = status;
  const isLive = phase !== 'finished' && !terminated && !unserved;
  const now = useNow(isLive);
  const spanOf = ({ startedAt, endedAt }: Step) =>
    startedAt ? [Date.parse(startedAt), endedAt ? Date.parse(endedAt) : isLive ? now : Date.parse(startedAt)] : [];
  const times = steps.flatMap(spanOf);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const share = (ms: number) => `${(100 * ms) / Math.max(last - first, 1)}%`;
  const point = mode === 'upgrade' && plan?.pointOfNoReturn;
  const marked = steps.find(({ id }) => id === plan?.noReturnStep);
  return (
    <Section title={mode === 'upgrade' ? 'Steps' : `Steps of the ${mode}`}>
      <ol className="timeline">
        {steps.map((step) => {
          const { id, title, state, startedAt, endedAt } = step;
          const shown = state === 'current' ? stateOfRun({ outcome, phase, terminated }) : state;
          const background = state === 'todo' ? undefined : fillOf(toneOf(shown));
          const [from, to] = spanOf(step);
          return (
            <li key={id} className={state} aria-current={state === 'current' ? 'step' : undefined}>
              <i style={{ background }} />
              <span className="title">
                {title}
                <span className="visually-hidden">: {state === 'todo' ? 'to do' : inWords(shown)}</span>
              </span>
              <span className="track" aria-hidden>
                {from && to && <span style={{ left: share(from - first), width: share(to - from), background }} />}
              </span>
              <span className="took">{startedAt && (endedAt || isLive) && <Span from={startedAt} to={endedAt} />}</span>
              {point && step === marked && <NoReturn place={PLACES[state]} point={point} />}
            </li>
          );
        })}
      </ol>
      {point && !marked && <NoReturn point={point} />}
    </Section>
  );
}

function NoReturn({ place, point }: { place?: string; point: string }) {
  return (
    <p className="no-return">
      <TriangleAlert aria-hidden /> <strong>Point of no return.</strong> {place && `${place}: `}
      {point}
    </p>
  );
}
