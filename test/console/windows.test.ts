import { expect, test } from 'vitest';
import { windowsOf } from '../../src/console/windows.js';
import { describeWindow } from '../../web/src/runs/window.js';

const TUESDAY = '2027-01-05T09:00:00.000Z';
const on = (day, more) => ({ open: [{ days: [day], start: '08:00', end: '12:00' }], ...more });
const upgrade = { type: 'upgradeProviders', contract: 'current' };
const wave = (name, window) => ({ name, clusters: [name], window });
const stage = (name, window, ...waves) => ({ name, upgrade, window, waves });

function said(type, input) {
  const [window] = windowsOf({ type, input, next: [TUESDAY] }) ?? [];
  return window && describeWindow(window, (at) => at.slice(5, 13)).join('; ');
}

test.each([
  ['its upgrade', { upgrade: { ...upgrade, window: on('sat') }, waves: [wave('a')] }, 'waits until 01-09T08'],
  ['a wave', { upgrade: { ...upgrade, window: on('tue') }, waves: [wave('a', on('sat'))] }, 'waits until 01-09T08'],
  ['a stage', { window: on('tue'), stages: [stage('s', on('sat'), wave('a'))] }, 'waits until 01-09T08'],
  [
    'itself, whose zone and blackouts a wave keeps',
    {
      window: { timeZone: 'Europe/Berlin', blackouts: ['2027-01-09'] },
      stages: [stage('s', undefined, wave('a', on('sat')))],
    },
    'waits until 01-16T07',
  ],
  [
    'later waves, each after the one before',
    { upgrade, waves: [wave('a'), wave('b', on('sat')), wave('c', on('tue'))] },
    'wave b waits until 01-09T08, or later; wave c waits until 01-12T08, or later',
  ],
  ['its only wave, which is open', { upgrade, waves: [wave('a', on('tue'))] }, 'in its window'],
  [
    'a later wave, which may be shut by then',
    { upgrade, waves: [wave('a'), wave('b', on('tue'))] },
    'may start, but a later wave may have to wait',
  ],
  ['nothing', { upgrade, waves: [wave('a')] }, undefined],
  ['a dry run, which does not wait', { upgrade, waves: [wave('a', on('sat'))], planOnly: true }, undefined],
  ['an input that cannot be read', { upgrade: { window: on('tue') } }, undefined],
])("a fleet's schedule on a Tuesday, with a window on %s", (_, input, expected) => {
  expect(said('upgradeFleet', input)).toBe(expected);
});

test("a single run is in its window only where no cluster's owner can have set another", () => {
  expect(said('upgradeProviders', { window: on('tue') })).toBe('in its window');
  expect(said('upgradeWorkloadCluster', { window: on('tue') })).toMatch(/^may start, but a cluster's owner/);
  const never = { blackouts: [{ from: '2027-01-01', to: '9999-12-31' }] };
  expect(said('upgradeProviders', { window: never })).toBe('has no window left');
});
