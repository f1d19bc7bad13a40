import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formsAt, formsOf, parseInput } from '../../src/api/parse.js';
import { option } from '../../src/api/remedies.js';
import { OPERATIONS, operationOf } from '../../src/upgrades/loaded.js';
import { addonOption } from '../../src/upgrades/workload/addons/advice.js';
import { classOption, setOption, viaOption } from '../../src/upgrades/workload/options.js';
import { OUTLINES } from '../../web/src/parts/outline.js';
import { read, START, valuesIn, withOption, written } from '../../web/src/planning/fields.js';
import { addressWith, inputOf, targetOf } from '../../web/src/planning/targets.js';
import { ROOT } from '../support/cli.js';

/** The console gives these itself. */
const OWN = ['cluster', 'namespace', 'name', 'planOnly', 'planDigest', 'adopt', 'requestedBy', 'signed'];
const WORKLOAD = targetOf('upgradeWorkloadCluster');

test.each(OPERATIONS.map((each) => [each.type, each]))(
  'the form of %s has every key of its input, and no other',
  (type, { input }) => {
    const fields = { ...targetOf(type).fields, ...START };
    const forms = formsOf(input);
    const keys = Object.keys(input.shape).flatMap((key) => {
      if (OWN.includes(key)) return [];
      const inner = Object.keys(formsAt(forms, key)[0].properties ?? {});
      return key in fields || inner.length === 0 ? key : inner.map((each) => `${key}.${each}`);
    });
    expect(Object.keys(fields).sort()).toEqual(keys.sort());
    for (const [key, { choices }] of Object.entries(fields)) {
      const [form] = key.split('.').reduce(formsAt, forms);
      if (choices && form.enum) expect(choices).toEqual(form.enum);
    }
    expect(OUTLINES).toHaveProperty(type);
  },
);

test('every option that a remedy names is a field of the form', () => {
  const types = {
    'upgrades/providers/': 'upgradeProviders',
    'upgrades/constellation/': 'upgradeConstellation',
    'upgrades/workload/': WORKLOAD.type,
    'run/inside-cluster': WORKLOAD.type,
    'fleet/route/': WORKLOAD.type,
  };
  const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
  const named = files.flatMap((file) => {
    const own = Object.entries(types).find(([start]) => file.startsWith(start))?.[1];
    const code = readFileSync(join(ROOT, 'src', file), 'utf8').replace(/^\s*(\/\*\*|\*|\/\/).*/gm, '');
    const keys = [...code.matchAll(/(?<![.\w])option\(\s*'(\w+)'/g)].map(([, key]) => key);
    return keys.flatMap((key) =>
      (own ? [own] : OPERATIONS.map(({ type }) => type)).map((type) => ({ file, type, key })),
    );
  });
  expect(named.length).toBeGreaterThan(80);
  expect(named.filter(({ type, key }) => !(key in targetOf(type).fields))).toEqual([]);
});

test("a run's request comes back from the form as it was", () => {
  const input = {
    ...{ cluster: 'eu/prod', namespace: 'shop', name: 'web', version: 'v1.34.1', inspect: false, concurrency: 2 },
    via: [{ version: 'v1.33.4', image: 'ami-1', addons: { cilium: '1.10' } }],
    set: [
      { path: 'a', value: { size: 100, mode: '0644', on: 'no', text: 'one\ntwo' } },
      { path: 'b', value: null },
    ],
    window: {
      timeZone: 'Europe/Berlin',
      open: [
        { start: '22:00', end: '04:00' },
        { days: ['sat', 'sun'], start: '00:00', end: '24:00' },
      ],
      blackouts: ['2027-01-01', { from: '2027-12-20', to: '2027-12-31' }],
    },
    ...{ gates: { afterHop: ['smoke'] }, timeouts: { step: '1h' }, waive: ['settled'] },
  };
  const given = { ...input, reason: 'a & b', requireApproval: true, planDigest: 'a'.repeat(64) };
  const address = new URL(addressWith(WORKLOAD, input, given, option('waive', ['skew'])), 'http://127.0.0.1');
  const values = Object.fromEntries(address.searchParams);
  const again = parseInput(operationOf(WORKLOAD.type).input, inputOf(WORKLOAD, values.workload, values), 'it');
  expect(again).toEqual({ ...input, waive: ['settled', 'skew'] });
  expect(read(START, values).input).toEqual({ reason: 'a & b', requireApproval: true });
});

test('any value of a field survives as text', () => {
  const { fields } = WORKLOAD;
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 2 }), (any) => {
      const input = JSON.parse(JSON.stringify({ set: [{ path: 'a', value: any }] }));
      expect(read(fields, written(fields, input)).input).toEqual(input);
    }),
    { seed: 1 },
  );
});

test('an option adds to what its field has, and a pattern or a field that cannot be read is left to a person', () => {
  const taken = (values, action) => read(WORKLOAD.fields, withOption(WORKLOAD.fields, values, action)).input;
  expect(taken({ waive: 'a b' }, option('waive', ['b', 'c']))).toEqual({ waive: ['a', 'b', 'c'] });
  expect(taken({ addons: '{a: v1}' }, addonOption('b', null))).toEqual({ addons: { a: 'v1', b: null } });
  expect(taken({ via: '[{version: v1.33.1, image: x}]' }, classOption('new', 'v1.33.1'))).toEqual({
    via: [{ version: 'v1.33.1', image: 'x', class: 'new' }],
  });
  for (const action of [option('image', 'IMAGE'), option('repair'), viaOption(['v1.33.1']), setOption({ path: 'a' })])
    expect(taken({}, action)).toEqual({});
  expect(taken({ addons: '{a' }, addonOption('b', null))).toEqual({});
  // The version that was planned by default must not go, now that something else is asked for.
  expect(addressWith(WORKLOAD, { cluster: 'a' }, {}, addonOption('b', 'v1'))).toContain('version=latest-patch');
});

test('a URL cannot pad a value out of view', () => {
  const padded = { repair: ' yes', waive: `paused,${' '.repeat(300)}\nsettled`, set: '\n\n\n- path: a\n  value: 1\n' };
  expect(valuesIn(WORKLOAD.fields, new URLSearchParams(padded))).toMatchObject({
    repair: 'yes',
    waive: 'paused, settled',
    set: '- path: a\n  value: 1',
    version: '',
  });
});

test('what cannot be read is a fault of its field', () => {
  const values = { providers: 'cluster-api', 'window.open': 'soon', timeouts: '{step', pauseClusters: 'true' };
  expect(Object.keys(read(targetOf('upgradeProviders').fields, values).faults).sort()).toEqual(
    Object.keys(values).sort(),
  );
});
