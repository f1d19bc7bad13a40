import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { cause } from '../../src/api/errors.js';
import { advice, command, NOT_SHARED, option, textOf } from '../../src/api/remedies.js';
import { noFleetRollback, showInFleetFile } from '../../src/fleet/advice.js';
import { childStatusOf } from '../../src/fleet/child-status.js';
import { parseFleet } from '../../src/fleet/input.js';
import { OPERATIONS } from '../../src/upgrades/loaded.js';
import { ROOT } from '../support/cli.js';

const WORKLOAD = 'upgradeWorkloadCluster';

test.each([
  [advice`To go on anyway: ${option('waive', ['skew'])}.`, 'To go on anyway: `upgrade.waive: [skew]`.'],
  [option('waive', ['budget:shop/web']), '`upgrade.waive: ["budget:shop/web"]`'],
  [advice`Add ${option('image')}, unless it is told.`, 'Add `upgrade.image`, unless it is told.'],
  [option('version', 'v1.33.1', ['--kubernetes-version', 'v1.33.1']), '`upgrade.version: v1.33.1`'],
  [option('via', [{ version: 'v1.32.4', image: 'node' }]), '`upgrade.via: [{version: v1.32.4, image: node}]`'],
  [
    option('set', [{ target: 'pool', at: 'v1.33.1', path: 'a.b', value: 'true' }]),
    '`upgrade.set: [{target: pool, at: v1.33.1, path: a.b, value: "true"}]`',
  ],
  [option('supersede', 'up-1'), "--supersede up-1 (on that cluster's own command)"],
  [
    command`pawl cert-manager ensure --cert-manager-version v1.2.3`,
    'pawl cert-manager ensure --cert-manager-version v1.2.3',
  ],
  ['It ends with --concurrency=4 and --feature-gates.', 'It ends with --concurrency=4 and --feature-gates.'],
])('a fleet words %j for its file', (remedy, worded) => {
  expect(textOf(remedy, showInFleetFile)).toBe(worded);
  for (const [, yaml] of worded.matchAll(/`upgrade\.(\w+: [^`]+)`/g)) {
    const upgrade = { type: WORKLOAD, version: 'v1.33.1', ...parse(yaml) };
    expect(parseFleet({ waves: [{ workloadLabels: {} }], upgrade }, 'it').upgrade).toMatchObject(parse(yaml));
  }
});

test("a fleet shows a refused run's causes for its file", () => {
  const causes = [cause('skew/too-old', 'Too old.', advice`Add ${option('waive', ['skew'])}.`)];
  expect(childStatusOf({ outcome: 'refused', causes })).toMatchObject({
    code: 'skew/too-old',
    reason: 'Too old. Add `upgrade.waive: [skew]`. [skew]',
  });
});

test("a cause from an earlier release's run keeps its check in the code", () => {
  const causes = [{ check: 'skew', message: 'Too old.', remedy: 'Upgrade it.' }];
  expect(childStatusOf({ outcome: 'refused', causes }).code).toBe('skew/recorded');
});

test('no remedy that can reach a fleet names a flag in plain text, and each option is a key of an input', () => {
  // These speak for commands that start no run, or to other programs.
  const ELSEWHERE = /commands\/|\/render\.ts$|\/catalogue\/|helm\/|upstream|probe-pod|verify\/arguments|release\.ts$/;
  const FOREIGN = ['help', 'feature-gates', 'leader-elect', 'reset-values'];
  const WITHOUT_KEY = ['catalogue', 'export', 'skip-phases', 'supersede'];
  // An error that names the fleet's key as well, and the warning of an abort, which no fleet shows.
  const NO_REMEDY = /, or upgrade\.\w+ in a fleet|If its new Machine never gets a Node/;
  const sources = ['src/upgrades', 'src/run'].flatMap((dir) =>
    readdirSync(join(ROOT, dir), { recursive: true })
      .filter((file) => file.endsWith('.ts') && !ELSEWHERE.test(file))
      .map((file) => ({ file, text: readFileSync(join(ROOT, dir, file), 'utf8') })),
  );
  const keys = sources.flatMap(({ text }) => [...text.matchAll(/\boption\(\s*'(\w+)'/g)].map(([, key]) => key));
  const known = [...OPERATIONS.flatMap(({ input }) => Object.keys(input.shape)), ...NOT_SHARED];
  expect(keys).toContain('waive');
  expect(keys.filter((key) => !known.includes(key))).toEqual([]);

  const plain = sources.flatMap(({ file, text }) =>
    text
      .split('\n')
      .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line) && !NO_REMEDY.test(line))
      // A whole command keeps its flags, and so do the `args` of an option, each of which is a string of its own.
      .map((line) => line.replace(/(kubectl |command`)[^`]*/g, '').replace(/'--[a-z-]+'/g, ''))
      .flatMap((line) => [...line.matchAll(/[ '"(]--([a-z][a-z-]+)(?![\w=-])/g)].map(([, flag]) => ({ file, flag }))),
  );
  expect(plain.filter(({ flag }) => ![...FOREIGN, ...WITHOUT_KEY].includes(flag))).toEqual([]);
});

test('the advice to roll back names each run that can be undone by its id, and no other', () => {
  const { remedy } = noFleetRollback({
    run: 'fleet-1',
    phase: 'blocked',
    waves: [
      { name: 'providers', type: 'upgradeProviders' },
      { name: 'workloads', type: WORKLOAD },
    ],
    clusters: [
      { cluster: 'eu', wave: 'providers', state: 'done', run: 'up-1' },
      { cluster: 'eu/a/web', wave: 'workloads', state: 'done', run: 'up-2' },
      { cluster: 'eu/b/web', wave: 'workloads', state: 'blocked', run: 'up-3' },
      { cluster: 'eu/c/web', wave: 'workloads', state: 'pending' },
    ],
  });
  expect(remedy.match(/.*pawl rollback.*/g)).toEqual([
    'To undo eu/b/web: pawl rollback up-3',
    'To undo eu: pawl rollback up-1',
  ]);
});
