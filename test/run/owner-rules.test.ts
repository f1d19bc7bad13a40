import { describe, expect, it } from 'vitest';
import { Look } from '../../src/kube/watch/look.js';
import { checkOwnerRules, closureOf, heldByOwner, openTogether, sleepFor } from '../../src/run/closure.js';
import { holdAt } from '../../src/run/delivery/hold.js';
import { ownerRulesOf } from '../../src/run/owner-rules.js';
import { windowAt } from '../../src/run/window.js';

/** A Tuesday. */
const NOW = Date.parse('2030-01-01T12:00:00Z');
const HOUR = 3_600_000;

function rules({ window, freeze }, now = NOW) {
  const annotations = { 'pawl.dev/window': window, 'pawl.dev/freeze': freeze };
  return ownerRulesOf({ namespace: 'shop', name: 'web', annotations }, now);
}

const daily = (start, end) => ({ timeZone: 'UTC', open: [{ start, end }] });

describe('the annotations', () => {
  it.each([
    ['22:00-04:00', daily('22:00', '04:00')],
    [
      'Sat,Sun 8:00-12:00 Europe/Berlin',
      { timeZone: 'Europe/Berlin', open: [{ days: ['sat', 'sun'], start: '08:00', end: '12:00' }] },
    ],
    ['except 2030-01-02..2030-01-03', { timeZone: 'UTC', blackouts: [{ from: '2030-01-02', to: '2030-01-03' }] }],
    [
      'mon 01:00-02:00;\n fri 03:00-04:00; America/Port-au-Prince; except 2030-02-01;',
      {
        timeZone: 'America/Port-au-Prince',
        open: [
          { days: ['mon'], start: '01:00', end: '02:00' },
          { days: ['fri'], start: '03:00', end: '04:00' },
        ],
        blackouts: ['2030-02-01'],
      },
    ],
  ])('give the window %j', (window, expected) => {
    expect(rules({ window })).toEqual({ namespace: 'shop', name: 'web', window: expected });
  });

  it.each([
    ['2030-01-15 Winter sale', undefined, { until: '2030-01-16T00:00:00.000Z' }],
    ['until 2030-01-15: Winter sale', 'Europe/Berlin', { until: '2030-01-15T23:00:00.000Z' }],
    ['2030-01-15 Winter sale', 'Pacific/Kiritimati', { until: '2030-01-15T10:00:00.000Z' }],
    ['2030-01-15T18:00+01:00 Winter sale', undefined, { until: '2030-01-15T17:00:00.000Z' }],
    ['2030-01-15T18:00:30Z Winter\tsale', undefined, { until: '2030-01-15T18:00:30.000Z' }],
    [
      '2030-01-10..2030-01-10 Winter sale',
      'Pacific/Honolulu',
      { from: '2030-01-10T10:00:00.000Z', until: '2030-01-11T10:00:00.000Z' },
    ],
  ])('give the freeze %j in the zone %s', (freeze, zone, expected) => {
    expect(rules({ freeze, window: zone && `00:00-24:00 ${zone}` }).freeze).toEqual({
      ...expected,
      reason: 'Winter sale',
    });
  });

  it('let a reason mention a date', () => {
    expect(rules({ freeze: '2030-01-15 Agreed on 2029-12-01' }).freeze.reason).toBe('Agreed on 2029-12-01');
  });

  it('count for nothing when absent, or when the freeze is over', () => {
    expect([rules({}), rules({ freeze: '2029-12-31 Holidays' })]).toEqual([undefined, undefined]);
    expect(rules({ freeze: '2030-01-01 Holidays' }).freeze).toBeDefined();
  });

  it.each([
    ...['', 'true', '2030-01-15', '2030-02-30 x', '2030-01-15T18:00 x', '15.01.2030 x', '9999-12-31 x'].map((text) => [
      'freeze',
      text,
    ]),
    ['freeze', '2030-01-20..2030-01-15 x'],
    ...[' .. ', ' - ', ' to ', ', ', ' ', ' Holidays; '].map((gap) => ['freeze', `2029-12-20${gap}2030-01-15 x`]),
    ...['', 'nights', '25:00-26:00', 'mon-xyz 01:00-02:00', '01:00-02:00 Mars/Olympus', 'UTC'].map((text) => [
      'window',
      text,
    ]),
    ...['01:00-02:00 UTC; Europe/Berlin', 'except 2030-13-01', '01:00-02:00 CET'].map((text) => ['window', text]),
  ])('let nothing start where the %s is %j', (rule, text) => {
    const read = rules({ [rule]: text });
    expect(closureOf(read, undefined, NOW).code).toBe(`${rule}/unreadable`);
    expect(checkOwnerRules(read, { planOnly: true }, NOW)).toMatchObject([
      {
        level: 'fail',
        message: expect.stringContaining(`pawl.dev/${rule} on Cluster shop/web`),
        remedy: expect.stringContaining(`web -n shop pawl.dev/${rule}-`),
      },
    ]);
  });
});

describe('together with a run', () => {
  it('finds the first minute at which all are open, as a search by the hour does', () => {
    let seed = 7;
    const hour = () => {
      seed = (seed * 48_271) % 2_147_483_647;
      return `${String(seed % 24).padStart(2, '0')}:00`;
    };
    for (let round = 0; round < 8; round++) {
      const own = daily(hour(), hour());
      const read = rules({ window: `wed,sat ${hour()}-${hour()} Asia/Tokyo`, freeze: `2030-01-03T${hour()}Z x` });
      const hours = Array.from({ length: 24 * 10 }, (_, index) => Date.parse(read.freeze.until) + index * HOUR);
      const first = hours.find((time) => windowAt(own, time).open && windowAt(read.window, time).open);
      expect(openTogether(own, read, NOW)).toEqual({ open: false, opensAt: first && new Date(first).toISOString() });
    }
  });

  it('refuses windows that never meet, but not those that meet only in summer', () => {
    const check = (window) => checkOwnerRules(rules({ window }), { window: daily('00:00', '01:00') }, NOW)[0];
    expect(check('02:00-03:00')).toMatchObject({ level: 'fail', code: 'window/no-overlap' });
    expect(check('02:00-03:00 Europe/Berlin').facts.opensAt).toBe('2030-04-01T00:00:00.000Z');
  });

  it('refuses a run in a freeze, and only warns of it in a dry run or before it begins', () => {
    const level = (freeze, input) => checkOwnerRules(rules({ freeze }), input, NOW).map((each) => each.level);
    const now = '2030-01-15 x';
    expect([level(now, {}), level(now, { planOnly: true }), level('2030-01-10..2030-01-15 x', {})]).toEqual([
      ['fail'],
      ['warn'],
      ['warn'],
    ]);
  });

  it("holds only a disruptive step, and then also for the run's own window", () => {
    const frozen = rules({ freeze: '2030-01-15 x' });
    const window = daily('22:00', '23:00');
    expect(heldByOwner({}, frozen, NOW)).toBeUndefined();
    expect(heldByOwner({ disruptive: true }, frozen, NOW)).toMatchObject({ held: true, code: 'freeze/active' });
    expect(heldByOwner({ disruptive: true, window }, undefined, NOW)).toBeUndefined();
    const heldSince = '2030-01-01T00:00:00Z';
    expect(heldByOwner({ disruptive: true, window, heldSince }, undefined, NOW).code).toBe('window/closed');
  });

  it('wakes a run that sleeps on another group as the window opens', async () => {
    const look = new Look();
    await look.take(async () => heldByOwner({ disruptive: true }, rules({ window: '13:00-14:00' }), NOW));
    expect(look.dueAt).toBe(NOW + HOUR);
  });

  it('looks few enough times in a year for one history, and wakes as the window opens', () => {
    let looks = 0;
    for (let waited = 0; waited < 365 * 24 * HOUR; looks++) waited += sleepFor({}, waited, NOW);
    expect(looks).toBeLessThan(700);
    expect(sleepFor({ opensAt: '2030-01-01T12:00:05Z' }, 100 * HOUR, NOW)).toBe(5000);
  });

  it('holds a pull request from just before a freeze begins', () => {
    const read = rules({ freeze: '2030-01-02..2030-01-15 x' });
    const at = (time) => holdAt(undefined, Date.parse(`2030-01-01T${time}Z`), HOUR, read);
    expect(at('23:30:00')).toEqual({ askAgainInMs: 1_770_000 });
    expect(at('23:59:40').closure.code).toBe('freeze/active');
  });
});
