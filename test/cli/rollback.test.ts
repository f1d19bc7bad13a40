import { expect, test } from 'vitest';
import { rollbackOf } from '../../src/cli/rollback.js';

const ended = (run, type, outcome = 'done') => ({ run, type, outcome, time: 'then' });
const providers = ended('p', 'upgradeProviders');
const constellation = ended('c', 'upgradeConstellation');

test.each([
  [[providers, constellation], undefined, { type: 'rollbackUpgrade' }],
  [[ended('r', 'rollbackUpgrade'), providers], undefined, { type: 'rollbackUpgrade' }],
  [[constellation, providers], providers, { type: 'rollbackUpgrade', upgrade: 'p' }],
  [[providers, constellation], constellation, { type: 'rollbackConstellation', upgrade: 'c' }],
])('the command undoes the newest or the named run %#', (runs, named, request) => {
  expect(rollbackOf(runs, named)).toEqual(request);
});

test.each([
  ['upgradeWorkloadCluster', 'done'],
  ['upgradeWorkloadCluster', 'rolledBack'],
  ['ensureCertManager', 'done'],
  ['upgradeProviders', 'aborted'],
  ['rollbackUpgrade', 'aborted'],
  ['upgradeConstellation', 'aborted'],
])('after %s (%s) the command refuses, and names each run that can be undone', (type, outcome) => {
  const runs = [ended('newer', type, outcome), providers, constellation];
  expect(() => rollbackOf(runs, undefined)).toThrow(/It is newer .*`pawl rollback p`.*`pawl rollback c`/);
});

test('an upgrade that was rolled back is not offered', () => {
  const runs = [ended('m', 'ensureCertManager'), ended('r', 'rollbackUpgrade'), providers];
  expect(() => rollbackOf(runs, undefined)).toThrow('nothing to roll back');
});
