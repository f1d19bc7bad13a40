import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPrometheus } from '../../../lab/prometheus.js';
import { waitFor } from '../../../lab/wait.js';
import { askGate } from '../../../src/run/gates/gate.js';
import { contextOf, startService } from './support.js';

const ODD_NAME = 'a"} or vector(0) or errors{b="\\';
const METRICS = `errors{cluster="prod",app="shop"} 0.002
errors{cluster="prod",app="search"} 0.25
errors{cluster=${JSON.stringify(ODD_NAME)},app="shop"} 7
`;

let service, prometheus;
const ask = (gate, subject = {}) => askGate(contextOf({ prometheus: { url: prometheus.url, ...gate } }, { subject }));

beforeAll(async () => {
  service = await startService();
  service.answers.set('/metrics', [200, METRICS, { 'content-type': 'text/plain; version=0.0.4' }]);
  service.answers.set('/read', [503, 'the store is down']);
  prometheus = await startPrometheus(new URL(service.url).host);
  await waitFor('a scrape', async () => (await ask({ query: 'count(errors)', min: 3 })).state === 'done', {
    intervalMs: 250,
  });
});
afterAll(() => Promise.all([prometheus?.stop(), service?.stop()]));

test.each([
  [{ query: 'errors{cluster="{{cluster}}"}', max: 0.25 }, /^done$/],
  [{ query: 'errors{cluster="{{cluster}}"}', max: 0.01 }, /^waiting.* gives 0.25 for {.*app="search"[^;]*above 0.01$/],
  [{ query: 'scalar(count(up == 1))', min: 1 }, /^done$/],
  [{ query: 'count(up == 1)', min: 2 }, /^waiting.* gives 1, which is below 2$/],
  [{ query: 'erors', max: 1 }, /^waiting.* gives no series$/],
  [{ query: 'ALERTS{alertstate="firing"}', max: 0, ifEmpty: 'pass' }, /^done$/],
  [{ query: 'vector(0) / 0', max: 1 }, /^waiting.* gives NaN, which is not a number$/],
  [{ query: 'vector(1) / 0', max: 1 }, /^waiting.* gives \+Inf, which is above 1$/],
  [{ query: 'vector(-1) / 0', max: 1 }, /^done$/],
  [{ query: 'errors{store="remote"}', max: 0, ifEmpty: 'pass' }, /^waiting.* may be incomplete: .*the store is down/],
  [{ query: 'errors or errors{store="remote"}', max: 7 }, /^waiting.* may be incomplete: .*the store is down/],
  [{ query: 'errors[1m]', max: 1 }, /^blocked.* gives a matrix.*needs an instant vector/],
  [{ query: 'sum(errors', max: 1 }, /^blocked.* answered HTTP 400: .*parse error/],
])('%j', async (gate, verdict) => {
  const { state, on, cause } = await ask(gate);
  expect([state, on, cause].join(' ').trim()).toMatch(verdict);
});

test("a cluster's name stays text in a query", async () => {
  const query = 'sum(errors{cluster="{{cluster}}"})';
  expect((await ask({ query, min: 7, max: 7 }, { cluster: ODD_NAME })).state).toBe('done');
});

test('a page that is not Prometheus does not pass', async () => {
  const { cause } = await ask({ url: service.url, query: 'up', max: 1, ifEmpty: 'pass' });
  expect(cause).toMatch(/an answer that is not Prometheus's/);
});
