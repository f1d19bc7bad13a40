import { Alert } from 'react-bootstrap';
import type { Planned } from '../../../src/console/api.js';
import { ask } from '../api.js';
import { Causes, Loaded, ReadAt } from '../parts/loaded.js';
import { Section } from '../parts/page.js';
import { PlanView, Warnings } from '../parts/plan.js';
import { useReading } from '../reading.js';
import { type Open, OpenRuns } from '../runs/open-runs.js';
import type { Draft } from './kept.js';
import { Outdated, Start } from './start.js';

interface Props {
  title: string;
  request: { type: string; input: object };
  isOutdated: boolean;
  alone: boolean;
  draft: Draft;
}

/** One cluster's plan, and its start. */
export function Review({ title, ...props }: Props) {
  const { request, isOutdated } = props;
  const reading = useReading({ key: ['plan', request], load: (signal) => ask<Planned>('/api/plans', request, signal) });
  const { outcome, plan } = reading.data ?? {};
  return (
    <Section title={title} beside={reading.data && <ReadAt of={[reading]} />}>
      {isOutdated && <Outdated>This plan is out of date: the form has changed since. Press Plan.</Outdated>}
      <Loaded reading={reading} doing="Planning">
        {(planned) => <Verdict planned={planned} />}
      </Loaded>
      <Start {...props} path="/api/runs" reading={reading} digest={outcome === 'planned' ? plan?.digest : undefined} />
    </Section>
  );
}

function Verdict({ planned: { plan, changes, outcome, message, causes, warnings } }: { planned: Planned }) {
  // Nothing is said twice.
  const checks = plan?.checks.filter((check) => !causes.some((each) => each.message === check.message)) ?? [];
  return (
    <>
      {outcome === 'refused' && (
        <Alert variant="danger" className="pb-1">
          <p className="mb-2">This plan is refused.</p>
          <Causes causes={causes} />
        </Alert>
      )}
      {outcome === 'nothingToDo' && <p>{message}</p>}
      <Warnings warnings={warnings.filter((warning) => !checks.some((check) => check.message === warning))} />
      {plan && <PlanView plan={{ ...plan, checks }} changes={changes} />}
    </>
  );
}

export function AlreadyOpen({ on, runs }: { on: string; runs: Open[] }) {
  return (
    runs.length > 0 && (
      <Alert variant="warning">
        Already open on {on}: <OpenRuns of={runs} />
      </Alert>
    )
  );
}
