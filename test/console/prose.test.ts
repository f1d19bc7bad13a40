import { expect, test } from 'vitest';
import { withTimes } from '../../web/src/parts/prose.js';

test("a sentence's times are worded, and a value that someone has to write stays as it is", () => {
  expect(withTimes('It is frozen from 2027-01-10T08:30:00Z until 2027-01-14T00:00:00.000Z (Sale).')).toBe(
    'It is frozen from 2027-01-10 08:30 UTC until 2027-01-14 00:00 UTC (Sale).',
  );
  const values = 'Write until=2027-01-14T00:00:00Z, not "2027-01-14T00:00:00Z". Support ended 2026-02-28.';
  expect(withTimes(values)).toBe(values);
});
