import { expect, test } from 'vitest';
import { cause } from '../../src/api/errors.js';
import { migrated } from '../../src/api/migration.js';
import { reason } from '../../src/api/reasons.js';
import { done, waiting } from '../../src/run/step-result.js';

test('a reason that an earlier release stored as text gets a code', () => {
  const recorded = (topic) => ({ code: `${topic}/recorded`, facts: {} });
  const status = {
    blocked: { cause: 'A pod crashes.' },
    warnings: ['It is old.'],
    plan: { changes: true, checks: [{ name: 'skew' }] },
    result: { causes: [{ check: 'claim' }] },
  };
  expect(migrated(status)).toEqual({
    blocked: { cause: 'A pod crashes.', ...recorded('step') },
    warnings: ['It is old.'],
    warningReasons: [{ message: 'It is old.', ...recorded('warning') }],
    plan: { changes: true, checks: [{ name: 'skew', ...recorded('skew') }] },
    result: { causes: [{ check: 'claim', ...recorded('claim') }] },
  });
  expect(migrated({ state: 'waiting', on: 'a pod' })).toMatchObject(recorded('step'));
  expect(migrated({ state: 'denied', reason: 'No.' })).toMatchObject(recorded('undo'));
  expect(migrated({ blocked: { noRollback: 'No.' } }).blocked.noRollbackReason).toEqual(recorded('undo'));
  expect(migrated({ view: { waiting: { on: 'a pod' } } }).view.waiting).toMatchObject(recorded('step'));
});

test.each([
  waiting('pod/unready', 'a pod'),
  done([reason('pod/restarted', 'It restarted.')]),
  { kind: 'refused', causes: [cause('skew/too-old', 'Too old.', 'Upgrade it.')] },
  { state: 'blocked', cluster: 'a', changes: ['one', 'two'] },
  undefined,
])('what this release stores is read as it is: %j', (stored) => expect(migrated(stored)).toEqual(stored));
