/** What a run that has not stopped is doing. */
import type { Estimate } from '../../../src/api/run.js';
import type { RunPage } from '../../../src/console/api.js';
import { isFleet } from '../../../src/fleet/state.js';
import { Facts, Section } from '../parts/page.js';
import { withTimes } from '../parts/prose.js';
import { Span, spanText, useNow } from '../parts/time.js';
import { roughly, timeLeftMs } from './estimate.js';

export function Progress({ page: { status } }: { page: RunPage }) {
  const { waiting, step } = status;
  if (!waiting) return null;
  const { on, since, failing, progress } = waiting;
  const parts = progress?.parts?.map(({ name, done, total }) => `${name}: ${done} of ${total}`).join(', ');
  const waits = (
    <>
      {withTimes(on)}{' '}
      <span className="text-body-secondary">
        for <Span from={since} />
      </span>
    </>
  );
  return (
    <Section title={step?.title ?? 'Before the first step'}>
      {progress && (
        <label className="d-block mb-2">
          <strong>
            {progress.done} of {progress.total} {progress.unit}
          </strong>{' '}
          {parts && <span className="text-body-secondary">({parts})</span>}
          <progress value={progress.done} max={progress.total} />
        </label>
      )}
      <Facts of={{ [failing ? 'Trying again' : 'Waiting on']: waits }} />
      {!isFleet(status) && status.estimate && <TimeLeft estimate={status.estimate} />}
    </Section>
  );
}

function TimeLeft({ estimate }: { estimate: Estimate }) {
  const { left, measured, eachMs, unit } = estimate;
  const leftMs = timeLeftMs(estimate, useNow());
  if (leftMs === undefined) return null;
  return (
    <p className="mb-0">
      <strong>{roughly(leftMs)} left</strong> for the other {left}.{' '}
      <span className="text-body-secondary">
        That is at this run's pace so far: {spanText(eachMs)} each, over {measured} of the {unit}. Other steps, gates
        and windows come on top.
      </span>
    </p>
  );
}
