import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { startFaultProxy } from '../../lab/fault-proxy.js';
import { installSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { CONFIG_MAP, EVENT, SECRET } from '../../src/kube/types.js';
import { HOME } from '../../src/run/home.js';
import { UPGRADE } from '../../src/run/record/crd.js';
import { startHarness } from '../support/harness.js';
import { textsIn } from '../workflows/replay/decoded.js';
import { spawnWorker } from './workers.js';

const MARKERS = {
  /** Renders into a Secret. */
  variable: 'variable-marker-4f1c9a7e',
  /** Renders into a Deployment, and is secret only because the worker's configuration says so. */
  declared: 'declared-marker-77b0d3c2',
  /** In the live Secret, which the upgrade replaces. */
  live: 'live-marker-a93e51d8',
  token: 'token-marker-0c6b2f94',
};
const base64 = (text) => Buffer.from(text).toString('base64');
const quote = (hide = (text) => text) =>
  Object.entries(MARKERS)
    .map(([name, marker]) => `${name} <${hide(marker)}> <${hide(base64(marker))}>`)
    .join(' ');
const QUOTED = quote();
const REDACTED = quote(() => '[redacted]');

const INPUT = {
  waive: ['credentials'],
  providers: { 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' },
  hold: '0s',
  timeouts: { heartbeat: '3s' },
};

/** The markers in a value: plain, or anywhere inside base64. */
function markersIn(value) {
  const text = textsIn(value).join('\n');
  const decoded = (text.match(/[A-Za-z0-9+/]{16,}/g) ?? []).flatMap((run) =>
    [0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), 'base64').toString('latin1')),
  );
  const all = [text, ...decoded].join('\n');
  return Object.keys(MARKERS).filter((name) => all.includes(MARKERS[name]));
}

function addDeclaredVariable(label, version, objects) {
  if (label !== 'infrastructure-sample' || version === 'v0.1.0') return;
  const { containers } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
  containers[0].env = [{ name: 'LICENCE', value: '${SAMPLE_LICENCE}' }];
}

describe('secrets', () => {
  let h;
  let proxy;
  let planning;
  const workers = [];

  beforeAll(async () => {
    h = await startHarness({ token: MARKERS.token });
    proxy = await startFaultProxy(h.lab);
    const variables = { SAMPLE_CREDENTIALS: MARKERS.variable, SAMPLE_LICENCE: MARKERS.declared };
    const clusterctlConfig = writeSampleRepository(join(h.lab.dir, 'releases'), {
      variables,
      edit: addDeclaredVariable,
    });
    planning = { kubeconfig: proxy.kubeconfig, clusterctlConfig, secretVariables: ['SAMPLE_LICENCE'] };
    await installSamples(h.lab, { variables: { SAMPLE_CREDENTIALS: MARKERS.live } });
  });

  afterAll(async () => {
    await Promise.all(workers.map((worker) => worker.kill()));
    await proxy?.stop();
    await h?.stop();
  });

  beforeEach(() => {
    proxy.intercept = undefined;
    h.lab.clearFaults();
  });

  /** A new process, so that it knows no secret from an earlier test. */
  async function replaceWorker(keys) {
    await workers.at(-1)?.kill();
    workers.push(await spawnWorker(h, keys, { PAWL_LOG_LEVEL: 'debug' }));
    return workers.at(-1);
  }

  async function placesOf(run) {
    const { kube } = h.lab;
    return {
      history: await run.handle.fetchHistory(),
      description: (await run.handle.describe()).raw,
      status: await run.status(),
      log: workers.map((worker) => worker.log()).join(''),
      record: await kube.list(UPGRADE),
      lock: await kube.list(CONFIG_MAP, { namespace: HOME }),
      events: await kube.list(EVENT),
    };
  }

  /** No place has a marker, and the named places have the API server's message, redacted. */
  function expectRedacted(places, label, quoting) {
    const leaks = Object.entries(places).flatMap(([place, value]) => markersIn(value).map((m) => `${m} in ${place}`));
    expect(leaks).toEqual([]);
    const has = (place) => textsIn(places[place]).some((text) => text.includes(`${label} ${REDACTED}`));
    expect(quoting.filter((place) => !has(place))).toEqual([]);
  }

  it('can find a marker in a payload, and at any offset inside base64', () => {
    expect(markersIn({ payloads: [{ data: Buffer.from(QUOTED) }] })).toEqual(Object.keys(MARKERS));
    for (const before of ['', 'a', 'ab']) expect(markersIn(base64(`${before}${MARKERS.live}!`))).toEqual(['live']);
    expect(markersIn(REDACTED)).toEqual([]);
  });

  it('stay out of a plan whose dry run an admission webhook denies, quoting them', async () => {
    h.lab.webhooks.admit = ({ dryRun, kind }) =>
      dryRun && kind.kind === 'Deployment' ? { deny: `denied: ${QUOTED}` } : undefined;
    const { webhooks, ...configuration } = await h.lab.kube.get({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      name: 'capi-validating-webhook-configuration',
    });
    const rules = [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['UPDATE'] }];
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'sample-system' } };
    const policy = { name: 'policy.example.com', rules, namespaceSelector, failurePolicy: 'Ignore' };
    await h.lab.kube.create({
      ...configuration,
      metadata: { name: 'policy' },
      webhooks: [{ ...webhooks[0], ...policy }],
    });
    await replaceWorker(planning);

    const run = await h.start('upgradeProviders', INPUT);
    const error = await run.handle.result().catch((failure) => failure.cause);
    const [result] = error.details;
    expect(result.outcome).toBe('refused');
    const survey = await h.start('planUpgrade', { providers: INPUT.providers });
    const places = {
      ...(await placesOf(run)),
      error: [error.message, error.stack, error.details],
      plan: result.plan,
      survey: await survey.result(),
    };
    expectRedacted(places, 'denied:', ['history', 'status', 'error', 'plan', 'survey']);
  });

  it('stay out of a run whose writes fail with messages that quote them, also on a worker that has only the pin', async () => {
    const failWrites = (target, fail, label) => {
      proxy.intercept = ({ isWrite, path }) =>
        isWrite && path.includes(target) ? { fail, message: `${label} ${QUOTED}` } : undefined;
    };
    const blockedBy = (label) => (status) => status.phase === 'blocked' && status.blocked.cause.includes(label);
    const recorded = (label) =>
      waitFor('the record to show the block', async () =>
        JSON.stringify(await h.lab.kube.list(UPGRADE)).includes(label),
      );
    const pending = (run, field, label) =>
      waitFor(`${field} of an activity`, async () => {
        const found = (await run.handle.describe()).raw.pendingActivities?.[0]?.[field];
        return textsIn(found).join().includes(label) && found;
      });
    const everywhere = ['history', 'status', 'log', 'record', 'lock', 'events'];
    await replaceWorker(planning);

    // A webhook that is starting is waited for, and the wait goes into heartbeats.
    failWrites('/issuers', 500, 'failed calling webhook:');
    const run = await h.start('upgradeProviders', INPUT);
    const heartbeat = await pending(run, 'heartbeatDetails', 'failed calling webhook:');
    expectRedacted({ ...(await placesOf(run)), heartbeat }, 'failed calling webhook:', ['heartbeat']);

    failWrites('/secrets/sample-credentials', 422, 'first invalid:');
    await run.until(blockedBy('first invalid:'));
    await recorded('first invalid:');
    expectRedacted(await placesOf(run), 'first invalid:', everywhere);

    await replaceWorker({ kubeconfig: proxy.kubeconfig });
    failWrites('/secrets/sample-credentials', 500, 'second broken:');
    await run.send('resume');
    const failure = await pending(run, 'lastFailure', 'second broken:');
    await run.until((status) => status.waiting?.failing);
    expectRedacted({ ...(await placesOf(run)), failure }, 'second broken:', ['failure', 'history', 'status', 'log']);

    failWrites('/secrets/sample-credentials', 422, 'second invalid:');
    await run.until(blockedBy('second invalid:'));
    await recorded('second invalid:');
    expectRedacted(await placesOf(run), 'second invalid:', everywhere);

    proxy.intercept = undefined;
    await run.send('resume');
    const result = await run.result();
    expect(result.outcome).toBe('done');
    expectRedacted({ ...(await placesOf(run)), result }, '', []);
    const ref = { ...SECRET, namespace: 'sample-system', name: 'sample-credentials' };
    expect(markersIn(await h.lab.kube.get(ref))).toEqual(['variable']);
  });
});
