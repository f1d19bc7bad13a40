import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { noFleetRollback } from '../../src/fleet/advice.js';
import { parseFleet } from '../../src/fleet/input.js';
import { FLAGS_OF_ONE_RUN, inTermsOfFile, KEYS_OF_FLAGS } from '../../src/fleet/wording.js';
import { OPERATIONS } from '../../src/upgrades/loaded.js';
import { ROOT } from '../support/cli.js';

const WORKLOAD = 'upgradeWorkloadCluster';

test.each([
  ['To go on anyway: --waive skew. [skew]', 'To go on anyway: `upgrade.waive: [skew]`. [skew]'],
  ['--waive budget:shop/web.', '`upgrade.waive: ["budget:shop/web"]`.'],
  ['Add --image, unless it is told.', 'Add `upgrade.image`, unless it is told.'],
  ['Add an --image that fits.', 'Add an `upgrade.image` that fits.'],
  ['Add --kubernetes-version v1.33.1.', 'Add `upgrade.version: v1.33.1`.'],
  ['--via v1.32.4=node.', '`upgrade.via: [{version: v1.32.4, image: node}]`.'],
  ['add --set pool@v1.33.1:a.b=c.', 'add `upgrade.set: [{target: pool, at: v1.33.1, path: a.b, value: c}]`.'],
  ['Start anew with --supersede up-1.', "Start anew with --supersede up-1 (on that cluster's own command)."],
  ['To replace it: pawl cert-manager ensure --cert-manager-version v1.2.3', undefined],
  ['Go in steps with `pawl cert-manager ensure --cert-manager-version`.', undefined],
  ['It ends with --concurrency=4 and --feature-gates.', undefined],
])('a fleet words "%s" for its file', (remedy, worded = remedy) => {
  expect(inTermsOfFile(remedy, WORKLOAD)).toBe(worded);
  expect(inTermsOfFile(worded, WORKLOAD)).toBe(worded);
  for (const [, yaml] of worded.matchAll(/`upgrade\.(\w+: [^`]+)`/g)) {
    const upgrade = { type: WORKLOAD, version: 'v1.33.1', ...parse(yaml) };
    expect(parseFleet({ waves: [{ workloadLabels: {} }], upgrade }, 'it').upgrade).toMatchObject(parse(yaml));
  }
});

test('each flag that a remedy of a run names has its key, or is known to have none', () => {
  const keys = OPERATIONS.flatMap(({ input }) => Object.keys(input.shape));
  expect(Object.values(KEYS_OF_FLAGS).filter((key) => !keys.includes(key))).toEqual([]);

  // These speak for commands that start no run, or to other programs.
  const ELSEWHERE = /commands\/|\/render\.ts$|\/catalogue\/|helm\/|upstream|probe-pod|verify\/arguments|release\.ts$/;
  const FOREIGN = ['help', 'feature-gates', 'leader-elect', 'reset-values'];
  const named = ['src/upgrades', 'src/run'].flatMap((dir) =>
    readdirSync(join(ROOT, dir), { recursive: true })
      .filter((file) => file.endsWith('.ts') && !ELSEWHERE.test(file))
      .flatMap((file) => readFileSync(join(ROOT, dir, file), 'utf8').split('\n'))
      .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line))
      .map((line) => line.replace(/kubectl [^`]*/, ''))
      .flatMap((line) => [...line.matchAll(/[ '"(]--([a-z][a-z-]+)(?![\w=-])/g)].map(([, flag]) => flag)),
  );
  expect(named).toContain('waive');
  const known = [...Object.keys(KEYS_OF_FLAGS), ...FLAGS_OF_ONE_RUN, ...FOREIGN];
  expect([...new Set(named)].filter((flag) => !known.includes(flag))).toEqual([]);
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
