import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { askGate, faultsOfGate } from '../../../src/run/gates/gate.js';
import { readManifest } from '../../../src/run/gates/job-manifest.js';
import { poll } from '../../../src/run/gates/polling.js';
import { configOf, contextOf, startService } from './support.js';

let service;
beforeAll(async () => {
  service = await startService();
});
afterAll(() => service.stop());

describe('a definition', () => {
  const url = 'http://127.0.0.1:1';
  test.each([
    [{}, /exactly one of job, http and prometheus/],
    [{ http: { url }, job: { manifest: 'a' } }, /exactly one of/],
    [{ http: {} }, /either url or urlFromEnv/],
    [{ http: { url: `${url}/{{clutser}}` } }, /not a placeholder. Did you mean "cluster"/],
    [{ http: { url: 'https://{{cluster}}.example/' } }, /no placeholder in its host/],
    [{ http: { url, for: '10m' } }, /"for" must be shorter than the timeout/],
    [{ prometheus: { url, query: 'up' } }, /give a threshold/],
    [{ prometheus: { url, query: 'up', min: 2, max: 1 } }, /nothing can pass/],
    [{ prometheus: { url, query: 'up{a={{name}}}', min: 1 } }, /inside double quotes/],
    [{ prometheus: { url, query: `up{a='"{{name}}"'}`, min: 1 } }, /inside double quotes/],
  ])('%j is refused', (check, message) => expect(() => configOf({ check })).toThrow(message));

  test.each([
    [{ http: { url } }, { gate: 'chek' }, /defines no gate "chek". Did you mean "check"\?/],
    [{ http: { url } }, { gate: 'constructor' }, /defines no gate "constructor"/],
    [{ http: { urlFromEnv: 'HOOK' } }, {}, /HOOK, which the gate "check" reads, is not set/],
    [{ http: { url: `${url}/{{name}}` } }, {}, /uses {{name}}, which has no value/],
    [{ job: { manifest: '/no/such/job.yaml' } }, {}, /Cannot read the Job of the gate "check".*does not exist/],
  ])('%j cannot be asked about %j', async (check, subject, pattern) => {
    const [{ message, remedy, code }] = await faultsOfGate(contextOf(check, { subject }));
    expect(`${message} ${remedy}`).toMatch(pattern);
    expect(code).toMatch(/^gate\/[a-z-]+$/);
  });

  test('of a Job in a workload cluster says who writes a kubeconfig Secret that is missing', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'pawl-gate-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const manifest = join(dir, 'job.yaml');
    const spec = { template: { spec: { containers: [] } } };
    writeFileSync(
      manifest,
      JSON.stringify({ apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace: 'a' }, spec }),
    );
    const subject = { namespace: 'shop', name: 'web' };
    const context = contextOf({ job: { manifest, inWorkloadCluster: true } }, { subject });
    context.clusters.open = async () => ({ kube: { withSignal: () => ({ get: async () => undefined }) } });
    expect(await faultsOfGate(context)).toMatchObject([
      { code: 'gate/kubeconfig-no-secret', remedy: expect.stringContaining("The control plane's provider writes") },
    ]);
  });

  test('of a Job that would complete without a pod is refused', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'pawl-gate-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const spec = { completions: 0, template: { spec: { containers: [{ name: 'smoke' }] } } };
    const manifest = join(dir, 'job.json');
    writeFileSync(
      manifest,
      JSON.stringify({ apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace: 'a' }, spec }),
    );
    await expect(readManifest(contextOf({ job: { manifest } }), { manifest })).rejects.toThrow(
      /completions.*without running a pod/,
    );
  });
});

describe('an HTTP gate', () => {
  const ask = (path, answer, more = {}, options = {}) => {
    service.answers.set(path, answer);
    return askGate(contextOf({ http: { url: service.url + path, ...more } }, options));
  };

  test.each([
    [204, 'done'],
    [202, 'waiting'],
    [503, 'waiting'],
    [412, 'blocked'],
    [302, 'blocked'],
  ])('that answers %i is %s', async (status, state) => {
    expect((await ask(`/${status}`, [status, '', { location: '/login' }])).state).toBe(state);
  });

  test("does not pass on a cache's copy of an earlier answer", async () => {
    const cache = ({ headers }) => [headers['cache-control'] === 'no-cache' ? 412 : 200];
    expect((await ask('/cached', cache)).state).toBe('blocked');
  });

  test('is asked although it was a Job when the run last looked', async () => {
    const context = Object.assign(contextOf({ http: { url: `${service.url}/mended` } }), { cursor: '1' });
    expect((await askGate(context)).state).toBe('done');
  });

  test('is told what it is asked about, with names as text', async () => {
    const subject = { cluster: 'eu/1?a=b#c' };
    await ask('/ready/{{cluster}}', [200], { method: 'POST' }, { subject });
    const { url, body } = service.calls.at(-1);
    expect(url).toBe('/ready/eu%2F1%3Fa%3Db%23c');
    expect(JSON.parse(body)).toEqual({ gate: 'check', point: 'before', run: 'run-1', ...subject });
  });

  test('shows the start of a long answer, with no credential and no escape code', async () => {
    const echo = ({ headers }) => [403, `\x1b[31mno token ${headers.authorization.slice(7)}\x07 ${'x'.repeat(9000)}`];
    const env = { TOKEN: 'Bearer s3cr3t-t0ken\n' };
    const { cause } = await ask('/echo', echo, { headersFromEnv: { Authorization: 'TOKEN' } }, { env });
    expect(service.calls.at(-1).headers.authorization).toBe('Bearer s3cr3t-t0ken');
    expect(cause).toMatch(/^The gate "check" failed: 127.0.0.1:\d+ answered HTTP 403: no token \[redacted\] x+…$/);
    expect(cause.length).toBeLessThan(1600);
  });

  test('waits for a service that is down, and names no more of a secret URL than its host', async () => {
    const gone = await startService();
    await gone.stop();
    const context = contextOf({ http: { urlFromEnv: 'HOOK' } }, { env: { HOOK: `${gone.url}/hooks/T0PSECRET` } });
    expect((await askGate(context)).on).toMatch(/^the gate "check": 127.0.0.1:\d+ was not reached: ECONNREFUSED$/);
  });
});

describe('a Prometheus gate', () => {
  const dataOf = (value) => ({ resultType: 'vector', result: [{ metric: {}, value: [1, value] }] });

  test.each([
    [{}, /^done$/],
    [{ warnings: [], isPartial: false, infos: ['PromQL info: metric might not be a counter'] }, /^done$/],
    [{ warnings: ['PromQL info: metric might not be a counter'] }, /^done$/],
    [{ warnings: ['No StoreAPIs matched for this query'] }, /^waiting.* may be incomplete: No StoreAPIs matched/],
    [{ warnings: ['PromQL warning: bucket label "le" is missing'] }, /^waiting.* may be incomplete: PromQL warning/],
    [{ isPartial: true }, /^waiting.* may be incomplete: the server calls it partial$/],
    [{ status: 'error', error: 'query timed out' }, /^waiting.* may be incomplete: query timed out$/],
    [{ data: dataOf('') }, /^waiting.* not a number$/],
  ])('whose answer is within its threshold, with %j', async (more, verdict) => {
    service.answers.set('/api/v1/query', [200, JSON.stringify({ status: 'success', data: dataOf('0'), ...more })]);
    const { state, on } = await askGate(contextOf({ prometheus: { url: service.url, query: 'errors', max: 1 } }));
    expect([state, on].join(' ').trim()).toMatch(verdict);
  });
});

describe('a gate that is asked again and again', () => {
  /** The state after each call, given the second at which it is made and whether the gate passes then. */
  async function statesOf(timing, calls) {
    const context = contextOf({ http: { url: service.url } });
    const states = [];
    for (const [second, passes] of calls) {
      let asked = false;
      const read = async () => {
        asked = true;
        return passes ? { state: 'passing' } : { state: 'failing', says: 'no' };
      };
      const { state } = await poll(
        context,
        { interval: '10s', for: '0', timeout: '30s', ...timing },
        read,
        second * 1000,
      );
      states.push(asked ? state : '-');
    }
    return states.join(' ');
  }
  const failing = (...seconds) => seconds.map((second) => [second, false]);
  const passing = (...seconds) => seconds.map((second) => [second, true]);

  test('keeps its interval, blocks at its timeout, and has all of it again after that', async () =>
    expect(await statesOf({}, failing(0, 9, 10, 20, 30, 31, 41))).toBe(
      'waiting - waiting waiting blocked waiting waiting',
    ));

  test('must pass without a break', async () =>
    expect(
      await statesOf({ for: '20s', timeout: '5m' }, [...passing(0, 10), ...failing(20), ...passing(30, 40, 50)]),
    ).toBe('waiting waiting waiting waiting waiting done'));

  test('counts an hour with no worker neither against it nor for it', async () => {
    expect(await statesOf({}, failing(0, 3600))).toBe('waiting waiting');
    expect(await statesOf({ for: '20s' }, passing(0, 3600, 3620))).toBe('waiting waiting done');
  });
});
