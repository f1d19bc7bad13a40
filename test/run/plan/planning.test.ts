import { expect, test } from 'vitest';
import { say } from '../../../src/api/reasons.js';
import { Redactor } from '../../../src/api/redactor.js';
import { advice, command } from '../../../src/api/remedies.js';
import { failure } from '../../../src/run/checks.js';
import { shownChecks } from '../../../src/run/plan/planning.js';

test('the line that stands for hidden checks has a code, facts and a remedy that are true of all of them', () => {
  const checks = Array.from({ length: 23 }, (_, pool) =>
    failure(pool % 2 ? 'skew/odd' : 'skew/even', say`${{ pool }} lags.`, advice`Run ${command`fix ${pool}`}`),
  );
  expect(shownChecks(checks, [], new Redactor()).slice(20)).toEqual([
    {
      name: 'skew',
      level: 'fail',
      code: 'skew/more',
      message: '3 more like these are not shown.',
      facts: { count: 3, codes: ['skew/even', 'skew/odd'] },
      remedy: 'Correct those that are shown, and plan again.',
    },
  ]);
});

test("a check's facts, remedy and advice are redacted", () => {
  const [redactor, token] = [new Redactor(), 'hunter2-hunter2'];
  redactor.add(token);
  const check = failure('login/refused', say`${{ token }} is refused.`, advice`Run ${command`login ${token}`}`);
  expect(shownChecks([check], [], redactor)).toMatchObject([
    {
      facts: { token: '[redacted]' },
      remedy: 'Run login [redacted]',
      advice: ['Run ', { args: ['login', '[redacted]'] }],
    },
  ]);
});
