import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { WEEKDAYS, windowSchema } from '../../src/api/window.js';
import { windowAt } from '../../src/run/window.js';
import { parseScheduleRequest } from '../../src/service/schedule/request.js';

const BERLIN = 'Europe/Berlin';
const daily = (start, end, timeZone = BERLIN) => ({ timeZone, open: [{ start, end }] });

function stateAt(window, time) {
  const state = windowAt(windowSchema.parse(window), Date.parse(`${time}Z`));
  return state.open ? 'open' : (state.opensAt?.slice(0, 16) ?? 'never');
}

describe('a window', () => {
  const friday = { open: [{ days: ['fri'], start: '22:00', end: '04:00' }] };
  const holiday = { ...daily('22:00', '04:00'), blackouts: ['2027-03-28'] };

  // Berlin's clocks go forward at 01:00 UTC on 2027-03-28, and back at 01:00 UTC on 2027-10-31.
  test.each([
    ['includes its start', friday, '2027-01-01T22:00', 'open'],
    ['belongs to the day on which it opens', friday, '2027-01-02T03:59', 'open'],
    ['excludes its end', friday, '2027-01-02T04:00', '2027-01-08T22:00'],
    ['lasts a whole day from a time to itself', daily('06:00', '06:00'), '2027-01-02T04:59', 'open'],
    ['follows the clocks forward', daily('22:00', '23:00'), '2027-03-27T22:00', '2027-03-28T20:00'],
    ['follows them back', daily('22:00', '23:00'), '2027-10-30T21:00', '2027-10-31T21:00'],
    ['stays shut in an hour that is skipped', daily('02:00', '03:00'), '2027-03-28T00:30', '2027-03-29T00:00'],
    ['opens at the jump where its start is skipped', daily('02:30', '04:00'), '2027-03-28T00:30', '2027-03-28T01:00'],
    ['opens again in an hour that is repeated', daily('02:00', '02:30'), '2027-10-31T00:45', '2027-10-31T01:00'],
    ['is cut at midnight by a blackout, here of 23 hours', holiday, '2027-03-27T23:00', '2027-03-28T22:00'],
    ['can be shut for ever', { blackouts: [{ from: '2020-01-01', to: '9999-12-31' }] }, '2027-01-01T00:00', 'never'],
  ])('%s', (_, window, time, expected) => {
    expect(stateAt(window, time)).toBe(expected);
  });

  test('agrees with a walk along the local clock, around changes of the clocks', () => {
    const STEP_MS = 15 * 60_000;
    const DAY_MS = 86_400_000;
    // Among them a change at midnight, one of half an hour, and a day that was left out.
    const changes = [
      [BERLIN, '2027-03-28'],
      [BERLIN, '2027-10-31'],
      ['America/New_York', '2026-11-01'],
      ['America/Santiago', '2024-09-08'],
      ['America/Havana', '2024-11-03'],
      ['Australia/Lord_Howe', '2027-04-04'],
      ['Pacific/Chatham', '2027-09-26'],
      ['Pacific/Apia', '2011-12-30'],
    ];
    const clocks = new Map(
      changes.map(([timeZone]) => [
        timeZone,
        new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' }),
      ]),
    );
    const isOpen = ({ timeZone, open, blackouts }, instant) => {
      const [date, time] = clocks.get(timeZone).format(instant).split(' ');
      const weekday = (daysAgo) => WEEKDAYS[(new Date(date).getUTCDay() + 6 - daysAgo) % 7];
      const inside = ({ days, start, end }) =>
        (days.includes(weekday(0)) && time >= start && (time < end || end <= start)) ||
        (days.includes(weekday(1)) && end <= start && time < end);
      return !blackouts.includes(date) && open.some(inside);
    };
    // Half of the times are in the small hours, where the changes are.
    const clockTime = fc
      .oneof(fc.nat(16), fc.nat(95))
      .map((quarters) => new Date(quarters * STEP_MS).toISOString().slice(11, 16));
    const days = fc.oneof(fc.constant([...WEEKDAYS]), fc.subarray([...WEEKDAYS], { minLength: 1 }));
    const cases = fc.record({
      change: fc.constantFrom(...changes),
      open: fc.array(fc.record({ days, start: clockTime, end: clockTime }), { minLength: 1, maxLength: 2 }),
      blackoutDays: fc.subarray([-1, 0, 1]),
      steps: fc.integer({ min: -120, max: 60 }),
    });
    const property = fc.property(cases, ({ change: [timeZone, date], open, blackoutDays, steps }) => {
      const blackouts = blackoutDays.map((day) => new Date(Date.parse(date) + day * DAY_MS).toISOString().slice(0, 10));
      const window = { timeZone, open, blackouts };
      const now = Date.parse(date) + steps * STEP_MS;
      let opening = now;
      while (!isOpen(window, opening)) opening += STEP_MS;
      const expected = opening === now ? { open: true } : { open: false, opensAt: new Date(opening).toISOString() };
      expect(windowAt(window, now)).toEqual(expected);
    });
    fc.assert(property, { seed: 7, numRuns: 2000 });
  });
});

describe('a schedule is refused', () => {
  const input = { cluster: 'prod', contract: 'current' };
  const never = { blackouts: [{ from: '2020-01-01', to: '9999-12-31' }] };

  test.each([
    [{ every: undefined }, 'give --cron or --every'],
    [{ timeZone: 'Berlin' }, 'such as "Europe/Berlin"'],
    [{ catchUp: '1s' }, 'at least "10s"'],
    [{ cron: ['CRON_TZ=UTC 0 1 * * *'] }, '--time-zone'],
    [{ input: { ...input, supersede: 'providers-1' } }, 'never takes over'],
    [{ input: { ...input, window: never } }, 'never opens'],
    [{ input: { ...input, window: { blackouts: ['2027-02-30'] } } }, 'window.blackouts'],
    [{ type: 'upgradeFleet', input: { waves: [['a']], upgrade: { type: 'rollbackUpgrade' } } }, 'cannot roll back'],
  ])('for %j', (fault, message) => {
    const request = { name: 'nightly', type: 'upgradeProviders', every: '1h', input, ...fault };
    expect(() => parseScheduleRequest(request, Date.parse('2027-01-01'))).toThrow(message);
  });
});
