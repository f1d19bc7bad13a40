import fc from 'fast-check';
import { expect, test } from 'vitest';
import { differences } from '../../src/kube/compare.js';
import { dig } from '../../src/kube/objects.js';
import { edit, formatPointer, parsePointer, startsWith, withValueAt } from '../../src/kube/paths.js';

test('writing each difference turns one value into the other, also by way of its pointer', () => {
  const key = fc.constantFrom('a', 'a/b', '~1', '0', 'constructor');
  const item = fc.record({ name: fc.constantFrom('a', 'a/b'), value: fc.nat(2) });
  const list = fc.uniqueArray(item, { selector: ({ name }) => name, maxLength: 3 });
  const object = fc.dictionary(key, fc.oneof(fc.nat(2), list, fc.dictionary(key, list)));
  const property = fc.property(object, object, (before, after) => {
    let result = before;
    for (const difference of differences(before, after)) {
      const path = parsePointer(formatPointer(difference.path), before);
      expect(dig(before, ...path)).toBe(difference.before);
      result = withValueAt(result, path, difference.after);
    }
    expect([...differences(JSON.parse(JSON.stringify(result)), JSON.parse(JSON.stringify(after)))]).toEqual([]);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test('a write makes what is missing on its way, and a removal makes nothing', () => {
  const path = ['variables', { name: 'image' }, 'value'];
  expect(withValueAt({}, path, 'new')).toEqual({ variables: [{ name: 'image', value: 'new' }] });
  expect(withValueAt({}, path, undefined)).toEqual({});
});

test("a named item is a field of a map, as in a chart's values, and the map's other fields stay", () => {
  const values = { pools: { a: { version: 'old' }, b: { version: 'old' } } };
  const path = (name) => ['pools', { name }, 'version'];
  expect(dig(values, ...path('a'))).toBe('old');
  expect(withValueAt(values, path('a'), 'new')).toEqual({ pools: { ...values.pools, a: { version: 'new' } } });
  expect(withValueAt(values, path('c'), 'new')).toEqual({ pools: { ...values.pools, c: { version: 'new' } } });
});

test('an edit changes only what exists', () => {
  const subjects = [{ namespace: 'a' }, { kind: 'User' }];
  expect(edit({ subjects }, ['subjects', '*', 'namespace'], () => 'b')).toEqual({
    subjects: [{ namespace: 'b' }, { kind: 'User' }],
  });
});

test('a path starts with whole keys only', () => {
  expect([['spec'], ['spe'], []].map((prefix) => startsWith(['spec', 'version'], prefix))).toEqual([true, false, true]);
});
