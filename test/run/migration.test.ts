import { expect, test } from 'vitest';
import { enterCall } from '../../src/run/lock/write-guard.js';
import { migratedLock, migratedRecord } from '../../src/run/migration.js';

const input = { namespace: 'shop', name: 'web', reason: 'Fleet run fleet-1: A patch' };

test("a lock of 0.2.0 gets its workload cluster, its fleet, and a code for its run's block", () => {
  expect(migratedLock({ input, view: { blocked: { cause: 'No Node.' } } })).toMatchObject({
    fleet: 'fleet-1',
    view: { workload: 'shop/web', blocked: { cause: 'No Node.', code: 'step/recorded', facts: {} } },
  });
});

test('the reason of a lock that knows that it has no fleet is not read', () => {
  expect(migratedLock({ input, view: {}, fleet: '' }).fleet).toBe('');
});

test('a lock that has only been migrated is not written again', () => {
  const lockRef = { run: 'r', scope: 'cluster', epoch: 1 };
  const state = { position: { mode: 'upgrade' }, view: { waiting: { on: 'x', code: 'a/b', facts: {} } } };
  const locks = [migratedLock({ ...lockRef, ...state, input: {}, attempt: [0, 0] })];
  expect(enterCall({ locks, finished: [] }, { lockRef, ...state }, [1, 1])).toEqual({ changed: false });
});

test('a record of 0.1.0 has its approver, unverified', () => {
  const { audit } = migratedRecord({ metadata: {}, spec: { approvedBy: 'anna' } });
  expect(audit).toEqual({ approvals: [{ name: 'anna', verified: false }] });
});

test.each([[[]], [['pause']], [['pause', 'abort']]])(
  'an annotation with the controls %j hides no typed one',
  (names) => {
    const controlsOf = (all) => all.map((control) => ({ control, at: '2027-01-01T00:00:00Z' }));
    const metadata = { annotations: { 'pawl.dev/audit': JSON.stringify({ controls: controlsOf(names) }) } };
    const { audit } = migratedRecord({ metadata, status: { audit: { controls: controlsOf(['pause']) } } });
    expect(audit.controls).toEqual(controlsOf([...new Set(['pause', ...names])]));
  },
);
