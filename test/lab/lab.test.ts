import { execFile } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { accessOf } from '../../lab/access.js';
import { startFaultProxy } from '../../lab/fault-proxy.js';
import { PROVIDER, snapshot } from '../../lab/golden.js';
import { startLab } from '../../lab/lab.js';
import { issueCertificate } from '../../lab/pki.js';
import { labProgram } from '../../lab/programs.js';
import { installSamples, resetSamples, sampleImage, sampleRelease } from '../../lab/samples/index.js';
import { waitFor, waitForSuccess } from '../../lab/wait.js';
import { Informer } from '../../lab/watch.js';
import { KEEP } from '../../lab/wipe.js';
import { KubeClient } from '../../src/kube/client.js';
import { hasStatus, isRejection } from '../../src/kube/errors.js';
import { conditionOf, refOf } from '../../src/kube/objects.js';
import { CONFIG_MAP, CRD, DEPLOYMENT, NAMESPACE, POD, SECRET } from '../../src/kube/types.js';

const INSTALLED = { core: 'v1.11.0', infrastructure: 'v0.2.0' };
const CORE = { ...DEPLOYMENT, namespace: 'capi-system', name: 'capi-controller-manager' };
const CORE_IMAGE = sampleImage('cluster-api', 'v1.11.0');

let lab;
let fresh;
beforeAll(async () => {
  lab = await startLab({ token: 'a,"token"' });
  await installSamples(lab, INSTALLED);
  fresh = await snapshot(lab);
});
afterEach(() => lab.clearFaults());
afterAll(() => lab?.stop());

const make = (type, name, fields = {}) => ({ ...type, metadata: { name, namespace: 'default' }, ...fields });
const cluster = (name, version = 'v1beta2') =>
  make({ apiVersion: `cluster.x-k8s.io/${version}`, kind: 'Cluster' }, name);
const certManager = (kind, name, spec) => make({ apiVersion: 'cert-manager.io/v1', kind }, name, { spec });
const pod = (name, container, spec = {}) =>
  make(POD, name, { spec: { containers: [{ name, ...container }], ...spec } });
const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 50 });
const live = (object) => lab.kube.get(refOf(object));
const containerOf = async (object) => (await live(object))?.status.containerStatuses?.[0];
const readyOf = async (object) => conditionOf(await live(object), 'Ready');
const admitted = () => lab.kube.create(cluster('probe'), { dryRun: true });
const outcomeOf = (attempt) => attempt().then(() => 'ok', String);

async function scale(deployment, replicas) {
  const { spec } = await lab.kube.patch(deployment, 'merge', { spec: { replicas } });
  await waitFor('the scale', () => lab.world.servingPods(spec.selector.matchLabels).length === replicas);
}

describe('webhooks', () => {
  it('convert and admit only while a pod is Ready, also on an open connection', async () => {
    await lab.kube.create(cluster('web'));
    const readOld = () => live(cluster('web', 'v1beta1'));
    expect((await readOld()).apiVersion).toBe('cluster.x-k8s.io/v1beta1');
    await scale(CORE, 0);
    await expect(readOld()).rejects.toThrow(/conversion webhook/);
    // The first call finds its open connection cut, which Go words in several ways; the second cannot connect.
    await expect(admitted()).rejects.toThrow(/failed calling webhook(?!.*connection refused)/);
    await expect(admitted()).rejects.toThrow(/failed calling webhook.*connection refused/);
    await scale(CORE, 1);
    expect(await readOld()).toBeDefined();
  });

  it('fail while they serve a certificate from another CA', async () => {
    await admitted();
    lab.webhooks.wrongCertificate.add('capi-system/capi-webhook-service');
    await eventually(() => outcomeOf(admitted)).toMatch(/unknown authority/);
    lab.webhooks.wrongCertificate.clear();
    await eventually(() => outcomeOf(admitted)).toBe('ok');
  });

  it('fail on a wrong CA bundle, which only a running cainjector repairs', async () => {
    const injector = { ...DEPLOYMENT, namespace: 'cert-manager', name: 'cert-manager-cainjector' };
    const configuration = sampleRelease('cluster-api', 'v1.11.0').find(({ webhooks }) => webhooks);
    await scale(injector, 0);
    const value = btoa((await issueCertificate([])).cert);
    const patch = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value }];
    await lab.kube.patch(refOf(configuration), 'json', patch);
    await eventually(() => outcomeOf(admitted)).toMatch(/unknown authority/);
    await scale(injector, 1);
    await eventually(() => outcomeOf(admitted)).toBe('ok');
  });

  it("take a test's behaviour", async () => {
    lab.webhooks.admit = ({ name }) => (name === 'probe' ? { deny: 'no probes' } : undefined);
    await expect(admitted()).rejects.toThrow(/denied the request: no probes/);
    lab.webhooks.convert = (object, to) => ({ ...object, spec: { to } });
    await lab.kube.create(cluster('converted'));
    expect((await live(cluster('converted', 'v1beta1'))).spec).toEqual({ to: 'cluster.x-k8s.io/v1beta1' });
  });

  it("refuse a garbage CertificateRequest, as cert-manager's does", async () => {
    const request = certManager('CertificateRequest', 'garbage', { request: btoa('garbage') });
    await expect(lab.kube.create(request, { dryRun: true })).rejects.toThrow(/webhook.cert-manager.io.*spec.request/);
  });
});

describe('cert-manager', () => {
  const certificate = (name, issuer) =>
    certManager('Certificate', name, { secretName: name, dnsNames: ['example.com'], issuerRef: { name: issuer } });

  it('issues nothing while its controller is down, and a pod waits for the Secret', async () => {
    const controller = { ...DEPLOYMENT, namespace: 'cert-manager', name: 'cert-manager' };
    await scale(controller, 0);
    const issuer = await lab.kube.create(certManager('Issuer', 'own', { selfSigned: {} }));
    const wanted = await lab.kube.create(certificate('late', 'own'));
    const volumes = [{ name: 'cert', secret: { secretName: 'late' } }];
    const waiting = await lab.kube.create(pod('waiting', { image: 'example.com/a:1' }, { volumes }));
    const later = await lab.kube.create(pod('later', { image: 'example.com/a:1' }));
    await eventually(() => readyOf(later)).toMatchObject({ status: 'True' });
    expect((await containerOf(waiting)).state.waiting.reason).toBe('ContainerCreating');
    expect(await readyOf(issuer)).toBeUndefined();
    expect(await live(make(SECRET, 'late'))).toBeUndefined();

    await scale(controller, 1);
    await eventually(() => readyOf(wanted)).toMatchObject({ status: 'True', observedGeneration: 1 });
    await eventually(() => readyOf(waiting)).toMatchObject({ status: 'True' });
    const { data } = await live(make(SECRET, 'late'));
    expect(new X509Certificate(atob(data['tls.crt'])).checkHost('example.com')).toBe('example.com');
  });

  it('issues nothing from a failing issuer', async () => {
    lab.certManager.failingIssuers.set('vault', { reason: 'VaultError', message: 'sealed' });
    const issuer = await lab.kube.create(certManager('Issuer', 'vault', { vault: {} }));
    const wanted = await lab.kube.create(certificate('sealed', 'vault'));
    await eventually(() => readyOf(issuer)).toMatchObject({ status: 'False', reason: 'VaultError', message: 'sealed' });
    await eventually(() => readyOf(wanted)).toMatchObject({ status: 'False' });
    lab.certManager.failingIssuers.delete('vault');
    await eventually(() => readyOf(wanted)).toMatchObject({ status: 'True' });
  });
});

describe('the kubelet', () => {
  it('reports an image that cannot be pulled, and then a command that does not exist', async () => {
    const image = 'example.com/missing:1';
    lab.kubelet.unpullable.add(image);
    const probe = await lab.kube.create(pod('pull', { image, command: ['/none'] }, { restartPolicy: 'Never' }));
    const waiting = { reason: expect.stringMatching(/ErrImagePull|ImagePullBackOff/) };
    await eventually(() => containerOf(probe)).toMatchObject({ imageID: '', state: { waiting } });
    lab.kubelet.unpullable.delete(image);
    await eventually(() => containerOf(probe)).toMatchObject({
      imageID: expect.stringMatching(/^example.com\/missing@sha256:/),
      state: { terminated: { reason: 'StartError' } },
    });
    expect((await live(probe)).status.phase).toBe('Failed');
  });

  it('crashes a running pod, which takes its webhook down, and heals it', async () => {
    const [running] = lab.world.servingPods({}, 'capi-system');
    lab.kubelet.crashing.add(CORE_IMAGE);
    await eventually(async () => (await containerOf(running)).restartCount).toBeGreaterThan(1);
    expect((await containerOf(running)).state.waiting.reason).toBe('CrashLoopBackOff');
    await expect(admitted()).rejects.toThrow(/failed calling webhook/);
    lab.kubelet.crashing.clear();
    await eventually(() => outcomeOf(admitted)).toBe('ok');
  });

  it('leaves a deleted pod to its finalizer', async () => {
    const held = pod('held', { image: 'example.com/a:1' });
    await lab.kube.create({ ...held, metadata: { ...held.metadata, finalizers: ['example.com/hold'] } });
    await eventually(() => readyOf(held)).toMatchObject({ status: 'True' });
    await lab.kube.delete(refOf(held));
    await eventually(async () => (await live(held)).metadata.deletionGracePeriodSeconds).toBe(0);
    expect(await readyOf(held)).toMatchObject({ status: 'False' });
    await lab.kube.patch(refOf(held), 'merge', { metadata: { finalizers: null } });
    await eventually(() => live(held)).toBeUndefined();
  });
});

it("audits the product's requests alone, and tells writes from the rest", async () => {
  await lab.productKube.create(make(CONFIG_MAP, 'before'));
  const mark = lab.audit.mark();
  await lab.kube.create(make(CONFIG_MAP, 'by-admin'));
  await lab.productKube.get(refOf(make(CONFIG_MAP, 'absent')));
  await lab.productKube.create(make(CONFIG_MAP, 'dry'), { dryRun: true });
  const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: {} };
  await lab.productKube.create(review);
  await lab.productKube.create(make(CONFIG_MAP, 'real'));
  expect(await lab.audit.writesSince(mark)).toMatchObject([
    { verb: 'create', resource: 'configmaps', namespace: 'default', name: 'real', code: 201, userAgent: 'pawl' },
  ]);
  const all = (await lab.audit.since(mark)).filter(({ resource }) => resource === 'configmaps');
  expect(all.map(({ name, code, dryRun }) => [name, code, dryRun])).toEqual([
    ['absent', 404, false],
    ['dry', 201, true],
    ['real', 201, false],
  ]);
});

describe('the fault proxy', () => {
  let proxy;
  let kube;
  beforeAll(async () => {
    proxy = await startFaultProxy(lab);
    kube = new KubeClient(accessOf({ server: proxy.server, ca: lab.ca, token: lab.token }));
  });
  afterAll(() => proxy.stop());

  it.each([
    ['refused', { fail: 429, retryAfter: 3 }, { status: 429, retryAfterMs: 3000 }, false],
    ['lost', { drop: 'before' }, { name: 'UnreachableError' }, false],
    ['unanswered', { drop: 'after' }, { name: 'UnreachableError' }, true],
  ])('makes a write that is %s', async (name, fault, error, lands) => {
    proxy.intercept = ({ isWrite, body }) => (isWrite && body.includes(name) ? fault : undefined);
    await expect(kube.create(make(CONFIG_MAP, name))).rejects.toMatchObject(error);
    expect((await live(make(CONFIG_MAP, name))) !== undefined).toBe(lands);
  });

  it('calls back between a write and its reply', async () => {
    const order = [];
    const after = async () => order.push((await live(make(CONFIG_MAP, 'between')))?.metadata.name);
    proxy.intercept = ({ isWrite }) => (isWrite ? { after } : undefined);
    await kube.create(make(CONFIG_MAP, 'between'), { dryRun: true });
    await kube.create(make(CONFIG_MAP, 'between'));
    expect([...order, 'reply']).toEqual(['between', 'reply']);
  });

  it('streams a watch, and serves kubectl', async () => {
    proxy.intercept = undefined;
    proxy.requests.length = 0;
    const informer = new Informer(kube, CONFIG_MAP);
    await waitFor('the watch', () => proxy.requests.some(({ path, status }) => path.includes('watch') && status));
    const args = ['--kubeconfig', proxy.kubeconfig, '--cache-dir', lab.dir, 'create', 'configmap', 'streamed'];
    await promisify(execFile)(await labProgram('kubectl'), args);
    await eventually(() => informer.get('streamed', 'default')).toBeDefined();
    informer.stop();
    expect(proxy.requests.filter(({ isWrite }) => isWrite)).toMatchObject([{ method: 'POST', status: 201 }]);
  });
});

it('resets a wrecked cluster to a fresh install, of this release or an older one', async () => {
  const stuck = cluster('stuck', 'v1beta1');
  await lab.kube.create({ ...stuck, metadata: { ...stuck.metadata, finalizers: ['example.com/hold'] } });
  await lab.kube.create({ ...NAMESPACE, metadata: { name: 'pawl-system' } });
  await lab.kube.create({ ...SECRET, metadata: { name: 'pinned', namespace: 'pawl-system' } });
  await lab.kube.create({ ...CONFIG_MAP, metadata: { name: 'kept', namespace: 'default', labels: KEEP } });
  await scale(CORE, 0);
  lab.kubelet.unpullable.add(CORE_IMAGE);

  await resetSamples(lab, INSTALLED);
  expect(await snapshot(lab)).toEqual(fresh);
  expect(await live(stuck)).toBeUndefined();
  expect(await lab.kube.get({ ...NAMESPACE, name: 'pawl-system' })).toBeUndefined();
  expect(await lab.kube.list(SECRET, { namespace: 'pawl-system' })).toEqual([]);
  expect(await live(make(CONFIG_MAP, 'kept'))).toBeDefined();
  await lab.kube.create(stuck);

  await resetSamples(lab);
  const crd = await lab.kube.get({ ...CRD, name: 'clusters.cluster.x-k8s.io' });
  expect(crd.status.storedVersions).toEqual(['v1beta1']);
  expect((await lab.kube.list(PROVIDER)).map(({ version }) => version)).toEqual(['v1.10.0', 'v0.1.0']);
  const owners = (await lab.kube.get(CORE)).metadata.managedFields.map(({ manager }) => manager);
  expect(owners.sort()).toEqual(['clusterctl', 'kube-controller-manager']);
  await lab.kube.create(stuck);
});

it('carries on after the API server restarts, whose first denials the client does not believe', async () => {
  const answers = new Set();
  let restarting = true;
  const askAllAlong = async (kube) => {
    while (restarting) {
      // A new client each time, so that nothing comes from its discovery cache.
      const listing = new KubeClient(kube.access).page(cluster('any', 'v1beta1'), { mustExist: true, limit: 1 });
      await listing.catch((error) => answers.add(isRejection(error) || hasStatus(error, 404) ? 'denied' : error.name));
    }
  };
  const asking = [lab.kube, lab.productKube, lab.productKube].map(askAllAlong);
  await lab
    .restartApiServer(() => expect(lab.kube.serverVersion()).rejects.toThrow(/Cannot reach/))
    .finally(() => (restarting = false));
  await Promise.all(asking);
  answers.delete('KubeError');
  expect([...answers]).toEqual(['UnreachableError']);
  const late = await lab.kube.create(pod('after-restart', { image: 'example.com/a:1' }));
  await eventually(() => readyOf(late)).toMatchObject({ status: 'True' });
  await waitForSuccess('the webhook', () => lab.kube.create(cluster('probe', 'v1beta1'), { dryRun: true }));
});
