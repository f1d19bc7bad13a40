import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { differences, satisfies } from '../../src/kube/compare.js';
import { managersOf } from '../../src/kube/fields.js';
import { merge } from '../../src/kube/merge.js';
import { describePath } from '../../src/kube/paths.js';

const fields = (...names) => Object.fromEntries(names.map((name) => [`f:${name}`, {}]));
const item = (name, ...owned) => ({ [`k:{"name":"${name}"}`]: { '.': {}, ...fields('name', ...owned) } });

describe('merge', () => {
  test('drops what the installer no longer wants, and keeps what others or nobody set', () => {
    const live = { kept: 1, dropped: 1, shared: 1, foreign: 1, allocated: 1 };
    const provenance = {
      ours: fields('kept', 'dropped', 'shared'),
      theirs: fields('shared', 'foreign'),
      previous: undefined,
    };
    expect(merge(live, { kept: 2 }, provenance)).toEqual({ kept: 2, shared: 1, foreign: 1, allocated: 1 });
  });

  test("drops a field of the old release even where a restore has made it someone else's", () => {
    expect(
      merge({ old: 1, own: 1 }, {}, { ours: undefined, theirs: fields('old', 'own'), previous: { old: 1 } }),
    ).toEqual({ own: 1 });
  });

  test('replaces a map that is owned whole, such as a selector', () => {
    const provenance = { ours: {}, theirs: fields('selector'), previous: undefined };
    expect(merge({ selector: { app: 'a', wrong: 'b' } }, { selector: { app: 'a' } }, provenance)).toEqual({
      selector: { app: 'a' },
    });
  });

  test('drops a list item of ours whole, though another manager owns a field in it', () => {
    const live = [{ name: 'gone', ca: 'x' }, { name: 'stays', ca: 'x', old: 1 }, { name: 'sidecar' }];
    const provenance = {
      ours: { ...item('gone'), ...item('stays', 'old') },
      theirs: { ...item('gone', 'ca'), ...item('stays', 'ca'), ...item('sidecar') },
      previous: undefined,
    };
    expect(merge(live, [{ name: 'new' }, { name: 'stays' }], provenance)).toEqual([
      { name: 'new' },
      { name: 'stays', ca: 'x' },
      { name: 'sidecar' },
    ]);
  });

  test("gives all that is wanted, and of the rest exactly what is not the installer's alone", () => {
    const map = fc.dictionary(fc.constantFrom(...'abcdef'), fc.integer({ min: 1, max: 3 }), { noNullPrototype: true });
    const keys = fc.subarray([...'abcdef']);
    const property = fc.property(map, map, keys, keys, (live, wanted, ours, theirs) => {
      const provenance = { ours: { '.': {}, ...fields(...ours) }, theirs: fields(...theirs), previous: undefined };
      const others = Object.entries(live).filter(([key]) => !ours.includes(key) || theirs.includes(key));
      expect(merge(live, wanted, provenance)).toEqual({ ...Object.fromEntries(others), ...wanted });
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('comparison', () => {
  test.each([
    [{ a: 1, defaulted: 2 }, { a: 1 }, true],
    [{}, { optional: false, list: [], text: '', map: {} }, true],
    [{ resources: { cpu: '500m', memory: '1Gi' } }, { resources: { cpu: 0.5, memory: '1024Mi' } }, true],
    [{ resources: { cpu: '500m' } }, { resources: { cpu: 1 } }, false],
    [{ replicas: 0 }, { replicas: 1 }, false],
    [{ args: ['a', 'b'] }, { args: ['a'] }, false],
    [{ rules: [{ verbs: ['get'] }] }, { rules: [] }, false],
  ])('%j satisfies %j: %s', (live, wanted, expected) => expect(satisfies(live, wanted)).toBe(expected));

  test('names a difference, and who owns it', () => {
    const managedFields = [
      { manager: 'pawl', fieldsV1: { 'f:containers': item('manager', 'args') } },
      { manager: 'flux', fieldsV1: { 'f:containers': item('manager', 'image') } },
    ];
    const live = { metadata: { managedFields }, containers: [{ name: 'manager', image: 'a' }] };
    const [{ path }] = differences(live, { ...live, containers: [{ name: 'manager', image: 'b' }] });
    expect([describePath(path), managersOf(live, path)]).toEqual(['containers[manager].image', ['flux']]);
  });
});
