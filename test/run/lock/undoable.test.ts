import { expect, test } from 'vitest';
import { upgradeToUndo } from '../../../src/run/lock/undoable.js';

const ended = (run, type, outcome = 'done') => ({ run, type, outcome, time: 'then' });
const providers = ended('p', 'upgradeProviders');
const constellation = ended('c', 'upgradeConstellation');

test('the workflows do not pass over an attempt that failed, unless the upgrade before it is named', () => {
  const undo = (finished, named) => upgradeToUndo(finished, 'upgradeProviders', 'providers', named);
  const finished = [ended('attempt', 'upgradeProviders', 'rolledBack'), providers];
  expect(() => undo(finished)).toThrow(/attempt, did not succeed.*pawl rollback p/);
  expect(undo(finished, 'p')).toBe(providers);
  expect(undo([constellation, providers])).toBe(providers);
  expect(() => undo(finished, 'q')).toThrow('No ended upgrade q');
});
