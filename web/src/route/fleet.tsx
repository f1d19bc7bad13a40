import { useQueryClient } from '@tanstack/react-query';
import { useMemo, useState } from 'react';
import { Alert, Button } from 'react-bootstrap';
import type { FoundRoute } from '../../../src/console/planning.js';
import { commentsOf } from '../../../src/fleet/route/waves.js';
import { fleetLabel } from '../../../src/fleet/state.js';
import { ask } from '../api.js';
import { Fault } from '../parts/loaded.js';
import { Section } from '../parts/page.js';
import { read, START, type Values } from '../planning/fields.js';
import { FieldSet } from '../planning/form.js';
import { useKept } from '../planning/kept.js';
import { AlreadyOpen } from '../planning/review.js';
import { useOpenRuns } from '../runs/open-runs.js';
import { useSending } from '../sending.js';
import { type Adjustments, FLEET_FIELDS, fleetOf } from './adjustments.js';
import { type OnRoute, titleOf } from './found.js';
import { FleetReview } from './review.js';
import { StageWaves } from './waves.js';

const NONE: Adjustments = {};

/** The fleet that runs a route: its waves, and then its plan. `isOutdated` is said of the route. */
export function Fleet({ route, goal, isOutdated }: OnRoute & { route: FoundRoute; isOutdated: boolean }) {
  const { stages, runsFleets, needs } = route;
  const [adjustments = NONE, adjust] = useKept<Adjustments>('waves');
  const [values = {}, setValues] = useKept<Values>('start of a fleet');
  const { input, faults } = useMemo(() => fleetOf(stages, adjustments), [stages, adjustments]);
  const [planned, setPlanned] = useState<object>();
  const isPlanned = useMemo(() => JSON.stringify(planned) === JSON.stringify(input), [planned, input]);
  const isReady = !isOutdated && faults.length === 0;
  const queries = useQueryClient();
  const open = useOpenRuns();
  const download = useSending(
    (whole: object) => ask<{ text: string }>('/api/fleets/file', { input: whole, comments: commentsOf(stages) }),
    ({ text }) => save(`${input.name}.yaml`, text),
  );
  const gone = Object.keys(adjustments.stages ?? {}).filter((name) => !stages.some((stage) => stage.name === name));
  const reset = adjustments !== NONE && (
    <Button size="sm" variant="plain" onClick={() => adjust(undefined)}>
      Undo all changes
    </Button>
  );
  return (
    <>
      <Section
        title="3. Waves"
        about="Each stage begins with its smallest cluster. Open a wave to change it."
        beside={reset}
      >
        {gone.length > 0 && (
          <Alert variant="warning">Your changes to {gone.join(', ')} do not apply: this route has no such stage.</Alert>
        )}
        <FieldSet
          fields={FLEET_FIELDS}
          values={adjustments.values ?? {}}
          change={(changes) => adjust({ ...adjustments, values: { ...adjustments.values, ...changes } })}
        />
        {stages.map((stage, index) => (
          <StageWaves
            key={stage.name}
            title={titleOf(stage, index)}
            stage={stage}
            own={adjustments.stages?.[stage.name]}
            set={(next) => adjust({ ...adjustments, stages: { ...adjustments.stages, [stage.name]: next } })}
          />
        ))}
      </Section>
      <Section title="4. Review and start">
        <Fault error={open.reading.error}>Whether this fleet is open already is not known.</Fault>
        <AlreadyOpen on={fleetLabel(input.name)} runs={open.on(fleetLabel(input.name))} />
        {faults.length > 0 && (
          <Alert variant="danger" className="lines">
            {faults.join('\n')}
          </Alert>
        )}
        {needs.length > 0 && <p>Until the route has nothing left to mend, the fleet may be refused or may halt.</p>}
        {!runsFleets && <p>A fleet needs a Temporal server and a worker. Download its file, and run it there.</p>}
        <div className="buttons mt-0 mb-3">
          {runsFleets && (
            <Button
              variant={isPlanned ? 'plain' : 'primary'}
              disabled={!isReady}
              onClick={() => (isPlanned ? void queries.resetQueries({ queryKey: ['plan'] }) : setPlanned(input))}
            >
              Plan the fleet
            </Button>
          )}
          <Button
            variant="plain"
            disabled={!isReady || download.isSending}
            onClick={() => download.send({ ...input, ...read(START, values).input })}
          >
            Download the fleet file
          </Button>
          {isOutdated && <span className="text-body-secondary">Find the route again first.</span>}
        </div>
        <Fault error={download.error} />
        <FleetReview
          route={route}
          goal={goal}
          input={planned}
          isOutdated={!isReady || !isPlanned}
          draft={{ values, change: (changes) => setValues({ ...values, ...changes }) }}
        />
      </Section>
    </>
  );
}

function save(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/yaml' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href));
}
