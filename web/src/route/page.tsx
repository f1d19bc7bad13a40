import './route.css';
import { Button, Form } from 'react-bootstrap';
import type { FoundRoute } from '../../../src/console/planning.js';
import { GOAL_OPTIONS } from '../../../src/fleet/route/words.js';
import { ask } from '../api.js';
import { Loaded, ReadAt } from '../parts/loaded.js';
import { Page, Section } from '../parts/page.js';
import {
  type Fields,
  folded,
  isChange,
  isSame,
  type Option,
  read,
  text,
  type Values,
  versions,
  withOption,
} from '../planning/fields.js';
import { FieldSet, showField } from '../planning/form.js';
import { useDraft } from '../planning/kept.js';
import { Outdated } from '../planning/start.js';
import { REPAIR, WAIVE, WORKERS_SKIP } from '../planning/targets.js';
import { useReading } from '../reading.js';
import { Fleet } from './fleet.js';
import { Found } from './found.js';

const AIMS: Fields = {
  kubernetesVersion: text('Kubernetes version', 'For every workload cluster: v1.36 or v1.36.2.'),
  contract: text('Contract', 'For the providers: latest, or one such as v1beta2.'),
  providers: versions('Provider releases', 'Such as cluster-api:v1.12.0.'),
};

const GOAL: Fields = {
  ...AIMS,
  ...folded('Only some clusters', {
    clusterSelector: text('Labels of management clusters', 'Such as env=prod.'),
    selector: text('Labels of workload clusters', 'Such as team=shop.'),
    namespace: text('Namespace', 'Of the workload clusters.'),
  }),
  ...folded('On the way', {
    image: text('Machine image', "With {version} for each hop's version."),
    waive: WAIVE,
    workersSkipMinors: WORKERS_SKIP,
    repair: REPAIR,
  }),
};

const TAKEN = Object.fromEntries(Object.entries(GOAL).filter(([key]) => GOAL_OPTIONS.includes(key)));

const hasAim = (values: Values) => Object.keys(AIMS).some((key) => values[key]?.trim());

export function RoutePage() {
  const { asked, values, change, submit } = useDraft('goal', GOAL);
  const { input, isValid } = read(GOAL, asked);
  const { clusterSelector, ...goal } = input;
  const isAsked = hasAim(asked) && isValid;
  const isOutdated = !isSame(GOAL, values, asked);
  const reading = useReading({
    key: ['route', input, isAsked],
    load: async (signal) => (isAsked ? ask<FoundRoute>('/api/route', { goal, clusterSelector }, signal) : undefined),
  });

  function find(changes: Values = {}) {
    const next = { ...values, ...changes };
    const [fault] = hasAim(next) ? Object.keys(read(GOAL, next).faults) : Object.keys(AIMS);
    if (fault) {
      change(changes);
      return showField(fault);
    }
    if (isSame(GOAL, next, asked)) reading.again();
    submit(changes);
  }

  function take(option: Option) {
    const changes = withOption(GOAL, values, option);
    if (isChange(changes, values)) find(changes);
    else showField(option.key);
  }

  const route = reading.data;
  return (
    <Page title="Route" about="Choose a goal, and pawl works out the order of providers, cert-manager and clusters.">
      <Section title="1. Goal" about="Give at least one of the three. Nothing changes until you start the fleet.">
        <Form
          onSubmit={(event) => {
            event.preventDefault();
            find();
          }}
        >
          <FieldSet fields={GOAL} values={values} change={change} />
          <div className="buttons">
            <Button type="submit" variant={isAsked && !isOutdated ? 'plain' : 'primary'}>
              Find the route
            </Button>
          </div>
        </Form>
      </Section>
      {isAsked && (
        <Section title="2. Route" beside={route && <ReadAt of={[reading]} />}>
          {isOutdated && <Outdated>This route is out of date: the goal has changed since. Find it again.</Outdated>}
          <Loaded reading={reading} doing="Reading and planning every cluster">
            {() => route && <Found route={route} goal={{ fields: TAKEN, take }} />}
          </Loaded>
        </Section>
      )}
      {route && route.stages.length > 0 && route.blockers.length === 0 && (
        <Fleet
          goal={{ fields: TAKEN, take }}
          route={route}
          isOutdated={isOutdated || reading.isBusy || Boolean(reading.error)}
        />
      )}
    </Page>
  );
}
