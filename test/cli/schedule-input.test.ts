import { expect, test } from 'vitest';
import { fleetWithFlags, withGuardsOf, withTarget } from '../../src/cli/schedule/input.js';

const upgrade = { type: 'upgradeProviders', contract: 'current' };
const open = [{ start: '22:00', end: '04:00' }];
const staged = { stages: [{ upgrade, waves: [['a'], { clusters: ['b'], upgrade }] }] };
const rollingBack = { ...upgrade, onFailure: 'rollback' };
const guarded = {
  window: { timeZone: 'Europe/Berlin', open },
  stages: [{ upgrade: rollingBack, waves: [['a'], { clusters: ['b'], upgrade: rollingBack }] }],
};

test('the flags reach every stage of a fleet', () => {
  expect(fleetWithFlags(staged, { window: open, timeZone: 'Europe/Berlin', onFailure: 'rollback' })).toEqual(guarded);
});

test('a new file keeps the guards that it says nothing of, also where it is of another form', () => {
  const old = {
    type: 'upgradeProviders',
    input: { planOnly: true, requireApproval: true, onFailure: 'rollback', window: guarded.window },
  };
  const { input } = withGuardsOf(old, { type: 'upgradeFleet', input: { ...staged, requireApproval: false } });
  expect(input).toEqual({ ...guarded, planOnly: true, requireApproval: false });
});

test("a provider's flag leaves the other providers, and changes no fleet", () => {
  const old = { type: 'upgradeProviders', input: { cluster: 'a', providers: { x: 'v1.0.0', y: 'v1.0.0' } } };
  expect(withTarget(old, undefined, { providers: { y: 'v2.0.0' } }).input.providers).toEqual({
    x: 'v1.0.0',
    y: 'v2.0.0',
  });
  expect(withTarget(old, 'b', { contract: 'latest' }).input).toEqual({ cluster: 'b', contract: 'latest' });
  expect(() => withTarget({ type: 'upgradeFleet', input: staged }, 'b', {})).toThrow('--file');
});
