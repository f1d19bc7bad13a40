import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { Redactor } from '../../../src/api/redactor.js';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { whyNotUnasked } from '../../../src/run/inside-cluster.js';
import { inspectForPlan } from '../../../src/upgrades/workload/inside/for-plan.js';
import { base64, kubeconfig } from '../../config/support.js';
import { authority, certificateFor, serve } from '../../releases/servers.js';

const type = 'cluster.x-k8s.io/secret';
const metadata = { name: 'web-kubeconfig', labels: { 'cluster.x-k8s.io/cluster-name': 'web' } };
const controlPlaneRef = { kind: 'KThreesControlPlane', name: 'web' };
const clusterAt = (host, port) => ({
  apiVersion: 'v1',
  kind: 'Cluster',
  metadata: { name: 'web', uid: randomUUID() },
  spec: { controlPlaneRef, controlPlaneEndpoint: { host, port } },
});

it.each([
  ['127.0.0.1', 6443, { server: 'https://127.0.0.1:6443' }, {}, true],
  ['https://LOCALHOST', 443, { server: 'https://localhost' }, {}, true],
  ['::1', 6443, { server: 'https://[::1]:6443' }, {}, true],
  [
    'localhost',
    443,
    { server: 'https://localhost' },
    { type: 'Opaque', metadata: { ownerReferences: [controlPlaneRef] } },
    true,
  ],
  ['localhost', 443, { server: 'https://localhost' }, { type: 'Opaque' }, false],
  ['localhost', 443, { server: 'https://localhost' }, { metadata: {} }, false],
  ['localhost', 443, { server: 'https://localhost:8443' }, {}, false],
  ['localhost', 443, { server: 'https://localhost/k8s/clusters/other' }, {}, false],
  ['localhost', 443, { server: 'http://localhost:443' }, {}, false],
  ['localhost', 443, { server: 'https://localhost', proxyUrl: 'http://localhost:1' }, {}, false],
  [undefined, undefined, { server: 'https://localhost' }, {}, false],
])('for the endpoint %s:%s, %j in a Secret with %j is used unasked: %s', (host, port, cluster, secret, used) => {
  expect(!whyNotUnasked(clusterAt(host, port), { type, metadata, ...secret } as never, { cluster } as never)).toBe(
    used,
  );
});

/** A workload cluster whose API server takes requests and never answers. */
async function silentCluster(user = {}) {
  const server = await serve(() => 'handled', { ...(await certificateFor('127.0.0.1')), ca: authority.cert });
  const cluster = clusterAt('127.0.0.1', new URL(server.url).port);
  const kube = { get: async () => ({ type, metadata, data: { value: base64(kubeconfig(server.url, user)) } }) };
  const plan = async (removing, input = {}, workloads = {}) => {
    const session = { redactor: new Redactor(), settings: { workloads, waiveUnknown: [], tables: SHIPPED } };
    const context = { kube, session, uid: cluster.metadata.uid, signal: new AbortController().signal, progress() {} };
    const checks = await inspectForPlan(context as never, input, cluster, { target: 'v1.32.0', removing });
    return checks.map(({ level, code }) => `${level} ${code}`);
  };
  return { plan, requests: server.requests };
}

it('with the look turned off, only a target that removes an API is unknown', async () => {
  const { plan, requests } = await silentCluster();
  expect(await plan([], {}, { inspect: false })).toEqual(['unchecked inspect/off']);
  const unknown = ['unchecked inspect/off', 'unknown removed-apis/not-inspected'];
  expect(await plan(['v1.32'], { inspect: false }, { inspect: true })).toEqual(unknown);
  expect(requests).toEqual([]);
});

it('does not use a kubeconfig that reads a file', async () => {
  const { plan, requests } = await silentCluster({ tokenFile: 'token' });
  expect(await plan(['v1.32'])).toEqual(['unchecked inspect/no-access', 'unknown removed-apis/not-inspected']);
  expect(requests).toEqual([]);
});

it('waits for a silent cluster once, however often it is planned', async () => {
  const { plan, requests } = await silentCluster();
  expect(await plan([])).toEqual(['unchecked inspect/no-access']);
  expect(await plan(['v1.32'], { waive: ['removed-apis'] })).toContain('unknown removed-apis/not-inspected');
  expect(requests).toHaveLength(1);
});
