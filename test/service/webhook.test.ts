import { expect, it, vi } from 'vitest';
import { serviceActivities } from '../../src/activities/service.js';
import { errorOf } from '../lib/text/support.js';
import { serve } from '../releases/servers.js';

vi.mock('@temporalio/activity', async (original) => ({
  ...(await original()),
  metricMeter: { createCounter: () => ({ add() {} }) },
}));

const NOTICE = { event: 'done', type: 'upgradeProviders', cluster: 'a', run: 'r', message: 'Done.', next: [] };

function notify(url) {
  return serviceActivities({ clusters: { config: { notifications: { url } } }, log: { warn() {} } }).notify(NOTICE);
}

it("posts a notice with the URL's login", async () => {
  const { url, requests } = await serve(() => ({}));
  await notify(url.replace('//', '//me:p%40ss@'));
  expect(requests).toMatchObject([{ method: 'POST', headers: { authorization: `Basic ${btoa('me:p@ss')}` } }]);
  expect(JSON.parse(requests[0].body)).toMatchObject(NOTICE);
});

it.each([
  [429, { 'retry-after': '7' }, { nonRetryable: false, nextRetryDelay: 7000 }],
  [503, {}, { nonRetryable: false, nextRetryDelay: undefined }],
  [307, { location: '/elsewhere' }, { nonRetryable: true }],
])('tells Temporal whether and when to try again after a %s', async (status, headers, failure) => {
  const { url, requests } = await serve(() => ({ status, headers }));
  expect(await errorOf(notify(url))).toMatchObject(failure);
  expect(requests).toHaveLength(1);
});
