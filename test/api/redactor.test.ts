import { createHash } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { Redactor } from '../../src/api/redactor.js';

const secretOf = (n) => createHash('sha256').update(String(n)).digest('base64');

function redactorOf(count) {
  const redactor = new Redactor();
  for (let n = 0; n < count; n++) redactor.add(secretOf(n));
  return redactor;
}

test.each([1, 200])('among %i secrets, each form is hidden wherever it is, and the longest first', (count) => {
  const redactor = redactorOf(count);
  for (const each of ['abcdef', 'xx-abcdef-longer']) redactor.add(each);
  const secret = secretOf(0);
  const text = `${secret} (${encodeURIComponent(secret)}) ${btoa(secret)} xx-abcdef-longer abcde abcdef`;
  expect(redactor.text(text)).toBe('[redacted] ([redacted]) [redacted] [redacted] abcde [redacted]');
});

test('a text is not searched for each of the secrets of a large estate', () => {
  const redactor = redactorOf(200);
  const searches = vi.spyOn(String.prototype, 'replaceAll');
  const clean = redactor.text(`It says ${secretOf(7)}.`);
  const count = searches.mock.calls.length;
  searches.mockRestore();
  expect(clean).toBe('It says [redacted].');
  expect(count).toBeLessThan(10);
});

test('a form stays hidden when one of two secrets that have it is forgotten', () => {
  const redactor = new Redactor();
  for (const each of ['forgotten', ' shared-secret', 'shared-secret']) redactor.add(each);
  for (let n = 0; n < 4999; n++) redactor.add(`${n}-token`);
  expect(redactor.text('forgotten, shared-secret, 0-token')).toBe('forgotten, [redacted], [redacted]');
});
