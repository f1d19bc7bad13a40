import { expect, test } from 'vitest';
import { SETTINGS } from './model/cluster.js';
import { explore } from './model/explore.js';

test.each(SETTINGS)('the runner keeps every promise through any three disturbances: %j', (setting) => {
  expect(explore(setting, 3).violations).toEqual([]);
});
