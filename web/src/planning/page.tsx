import { useQueryClient } from '@tanstack/react-query';
import { useEffect } from 'react';
import { Button, Form } from 'react-bootstrap';
import { Link, useLocation } from 'wouter';
import { listed } from '../../../src/api/reasons.js';
import { useAddress } from '../parts/address.js';
import { Fault } from '../parts/loaded.js';
import { InForm } from '../parts/options.js';
import { Page, Section } from '../parts/page.js';
import { useOpenRuns } from '../runs/open-runs.js';
import { isChange, isSame, type Option, read, START, text, type Values, withOption } from './fields.js';
import { FieldSet, showField } from './form.js';
import { FromRun } from './from-run.js';
import { useDraft } from './kept.js';
import { AlreadyOpen, Review } from './review.js';
import { addressWith, inputOf, placeOf, TARGETS, type Target, usualOf } from './targets.js';

const EVERY_FIELD = Object.assign({ type: text('What') }, ...TARGETS.map(({ fields }) => fields), START);

export function Planning() {
  const [address] = useAddress();
  const kind = address.has('workload') ? 'workload' : 'management';
  const keys = [...new Set(address.getAll(kind))];
  const run = address.get('run');
  return (
    <Page title="Plan an upgrade" about={keys.length > 0 && `For ${listed(keys)}. A plan changes nothing.`}>
      {run ? (
        <FromRun run={run} />
      ) : keys.length > 0 ? (
        <Plans targets={TARGETS.filter((each) => each.kind === kind)} keys={keys} />
      ) : (
        <p>
          Choose what to upgrade under <Link href="/clusters">Clusters</Link>, or{' '}
          <Link href="/route">find the route</Link> of all of them to a goal.
        </p>
      )}
    </Page>
  );
}

function Plans({ targets, keys }: { targets: Target[]; keys: string[] }) {
  const [address] = useAddress();
  const [, navigate] = useLocation();
  const queries = useQueryClient();
  const open = useOpenRuns();
  const draft = useDraft(keys.join(), EVERY_FIELD);
  const { asked, values, change } = draft;
  const target = targets.find(({ type }) => type === values.type) ?? (targets[0] as Target);
  const { fields, type } = target;
  // A field that cannot be read must not simply be left out of a plan.
  const planned = targets.find((each) => each.type === asked.type && read(each.fields, asked).isValid);
  const isOutdated = target !== planned || !isSame(fields, values, asked);
  const focus = address.get('focus') ?? undefined;
  useEffect(() => {
    // After the page has put the cursor on its title.
    const frame = requestAnimationFrame(() => showField(focus));
    return () => cancelAnimationFrame(frame);
  }, [focus]);

  function plan(changes: Values = {}) {
    const next = { ...values, ...changes };
    const [fault] = Object.keys(read(fields, next).faults);
    if (fault) {
      change(changes);
      return showField(fault);
    }
    if (target === planned && isSame(fields, next, asked)) void queries.resetQueries({ queryKey: ['plan'] });
    draft.submit({ ...changes, type });
  }

  function take(key: string, option: Option) {
    // A run holds one cluster's lock, so the others' plans could not supersede it.
    if (option.key === 'supersede' && keys.length > 1) {
      const input = { ...inputOf(target, key, values), ...read(START, values).input };
      return navigate(addressWith(target, placeOf(target, key), input, option));
    }
    const changes = withOption(fields, values, option);
    if (isChange(changes, values)) plan({ ...usualOf(target, values), ...changes });
    else showField(option.key);
  }

  // A run on a management cluster also holds up its workload clusters.
  const locked = new Set(keys.flatMap((key) => [placeOf(target, key).cluster, key]));
  return (
    <>
      <Fault error={open.reading.error}>Whether a run is open here is not known.</Fault>
      {[...locked].map((key) => (
        <AlreadyOpen key={key} on={key} runs={open.on(key)} />
      ))}
      <Section title="Request" about={keys.length > 1 && 'It is the same for each cluster, and so is a waiver.'}>
        <Form
          onSubmit={(event) => {
            event.preventDefault();
            plan();
          }}
        >
          <FieldSet fields={fields} values={values} change={change}>
            {targets.length > 1 && (
              <Form.Group controlId="type">
                <Form.Label>What</Form.Label>
                <Form.Select value={type} onChange={(event) => change({ type: event.target.value })}>
                  {targets.map((each) => (
                    <option key={each.type} value={each.type}>
                      {each.label}
                    </option>
                  ))}
                </Form.Select>
              </Form.Group>
            )}
          </FieldSet>
          <div className="buttons">
            <Button type="submit" variant={isOutdated ? 'primary' : 'plain'}>
              Plan
            </Button>
          </div>
        </Form>
      </Section>
      {planned &&
        keys.map((key) => (
          <InForm
            key={key}
            cluster={placeOf(planned, key).cluster}
            fields={planned.fields}
            take={(option) => take(key, option)}
          >
            <Review
              title={key}
              request={{ type: planned.type, input: inputOf(planned, key, asked) }}
              alone={keys.length === 1}
              {...{ isOutdated, draft }}
            />
          </InForm>
        ))}
    </>
  );
}
