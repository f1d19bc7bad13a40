import { describe, expect, test } from 'vitest';
import { snapshot } from '../../../lab/golden.js';
import { signingRequest } from '../../../lab/pki.js';
import { certManagerImage, resetSamples } from '../../../lab/samples/index.js';
import { openCrd } from '../../../lab/samples/parts.js';
import { waitFor, waitForSuccess } from '../../../lab/wait.js';
import { wipe } from '../../../lab/wipe.js';
import { conditionOf, refOf } from '../../../src/kube/objects.js';
import { DEPLOYMENT, SERVICE } from '../../../src/kube/types.js';
import { CORE, core, managerOf, matching, useSamples } from '../../support/samples.js';

const samples = useSamples();
const deployment = (name) => ({ ...DEPLOYMENT, namespace: 'cert-manager', name });
const CONTROLLER = deployment('cert-manager');
const ROLE = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'Role',
  namespace: 'kube-system',
  name: 'cert-manager:leaderelection',
};
const ensure = (input = {}) => samples.harness.run('ensureCertManager', input);

describe('ensureCertManager', () => {
  test('installs it where there is none, and then has nothing to do (cluster-api#11348)', async () => {
    await wipe(samples.lab);
    await samples.serve();
    expect(await ensure()).toMatchObject({
      outcome: 'done',
      plan: { summary: [matching(/^cert-manager: install v1.16.3/)] },
    });
    expect(await samples.running(CONTROLLER)).toBe('v1.16.3');
    expect(await samples.withoutWrites(ensure)).toMatchObject({ outcome: 'nothingToDo' });
  });

  test('repairs it though every marker and the object count look right (cluster-api#10389)', async () => {
    await samples.prepare();
    const healthy = await snapshot(samples.lab);
    const { metadata } = await samples.get(ROLE);
    const extra = {
      ...ROLE,
      metadata: {
        name: 'extra',
        namespace: 'cert-manager',
        labels: metadata.labels,
        annotations: metadata.annotations,
      },
    };
    await samples.lab.kube.create(
      { apiVersion: extra.apiVersion, kind: extra.kind, metadata: extra.metadata },
      { fieldManager: 'clusterctl' },
    );
    await samples.lab.kube.delete(deployment('cert-manager-cainjector'));
    await samples.edit(ROLE, (role) => Object.assign(role, { rules: [] }));
    await samples.edit(deployment('cert-manager-webhook'), ({ spec }) => Object.assign(spec, { replicas: 0 }));
    await samples.edit({ ...SERVICE, namespace: 'cert-manager', name: 'cert-manager-webhook' }, ({ spec }) =>
      Object.assign(spec.selector, { wrong: 'yes' }),
    );

    expect(await ensure()).toMatchObject({
      outcome: 'done',
      plan: { summary: ['cert-manager: repair v1.16.3 (objects: create 1, update 3, delete 1)'] },
    });
    expect(await snapshot(samples.lab)).toEqual(healthy);
  });

  test('never downgrades, and stops where ownership is unclear (cluster-api#7280)', async () => {
    await samples.prepare({ certManager: 'v1.17.1' });
    expect(await samples.withoutWrites(ensure)).toMatchObject({ outcome: 'nothingToDo' });
    expect(await samples.refusal({ certManagerVersion: 'v1.16.3' }, 'ensureCertManager')).toEqual([
      matching(/^downgrade: cert-manager is at v1.17.1/),
    ]);

    await samples.edit(CONTROLLER, (live) => {
      Object.assign(live.metadata.annotations, {
        'meta.helm.sh/release-name': 'cert-manager',
        'meta.helm.sh/release-namespace': 'cert-manager',
      });
      managerOf(live).image = certManagerImage('controller', 'v1.20.0');
    });
    expect(await samples.refusal(core('v1.10.1'))).toEqual([matching(/^cert-manager-owner: .*--skip-cert-manager/)]);
    const mark = samples.lab.audit.mark();
    expect(await samples.upgrade(core('v1.10.1', { skipCertManager: true }))).toMatchObject({ outcome: 'done' });
    const writes = await samples.lab.audit.writesSince(mark);
    expect(writes.filter(({ namespace }) => namespace === 'cert-manager')).toEqual([]);
    expect(writes).toContainEqual(
      expect.objectContaining({ verb: 'create', resource: 'certificates', namespace: 'pawl-system' }),
    );
  });
});

test("no provider is touched while someone else's cert-manager issues nothing", async () => {
  await samples.prepare({ cluster: { certManager: 'external' } });
  await samples.edit(CONTROLLER, ({ spec }) => Object.assign(spec, { replicas: 0 }));
  await samples.rolledOut(CONTROLLER);
  const run = await samples.start(core('v1.10.1', { timeouts: { step: '2s' } }));
  const { blocked, controllersDown } = await run.until('blocked');
  expect([blocked.cause, controllersDown]).toEqual([matching(/cert-manager to issue a test certificate/), false]);
  await run.send('abort');
  expect(await run.result()).toMatchObject({ outcome: 'aborted' });
  expect(await samples.running(CORE)).toBe('v1.10.0');
  expect(
    await samples.lab.kube.list(
      { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' },
      { namespace: 'pawl-system' },
    ),
  ).toEqual([]);
});

test('the check of issuers holds the run until every issuer that was ready is ready again', async () => {
  await resetSamples(samples.lab);
  await samples.serve({ certManagerVersion: 'v1.17.1' });
  const { kube } = samples.lab;
  await kube.create(openCrd({ group: 'pki.example.com', kind: 'ExternalIssuer', versions: ['v1'] }));
  const issuer = (name) => ({
    apiVersion: 'pki.example.com/v1',
    kind: 'ExternalIssuer',
    metadata: { name, namespace: 'default' },
  });
  const setReady = (object, status, reason, observedGeneration = 1) =>
    kube.patch(
      refOf(object),
      'merge',
      { status: { conditions: [{ type: 'Ready', status, reason, message: 'sealed', observedGeneration }] } },
      { subresource: 'status' },
    );
  for (const name of ['vault', 'ignored', 'broken-before']) {
    await waitForSuccess('the issuer', () => kube.patch(refOf(issuer(name)), 'apply', issuer(name)));
    await setReady(
      issuer(name),
      name === 'broken-before' ? 'False' : 'True',
      name === 'broken-before' ? 'Failed' : 'Checked',
    );
  }
  // The new controller is held back, so that the issuers change after they were noted and before the gate.
  samples.lab.kubelet.crashing.add(certManagerImage('controller', 'v1.17.1'));
  const run = await samples.harness.start('ensureCertManager', { ignoreIssuers: ['default/ignored'] });
  await waitFor('the installation', async () => managerOf(await samples.get(CONTROLLER)).image.endsWith('v1.17.1'));
  await setReady(issuer('ignored'), 'False', 'Failed');
  await setReady(issuer('vault'), 'False', 'Failed');
  samples.lab.kubelet.crashing.clear();

  const gated = async () => {
    const status = await run.until('blocked');
    return status.step.id === 'cert-manager/gate' ? status : run.send('resume').then(gated);
  };
  expect((await gated()).blocked).toMatchObject({
    object: 'ExternalIssuer default/vault',
    cause: matching(/has failed: sealed/),
  });
  await setReady(issuer('vault'), 'True', 'Checked');
  const request = {
    apiVersion: 'cert-manager.io/v1',
    kind: 'CertificateRequest',
    metadata: { name: 'web-1', namespace: 'default' },
  };
  const csr = Buffer.from(await signingRequest()).toString('base64');
  await kube.create({
    ...request,
    spec: { request: csr, issuerRef: { group: 'pki.example.com', kind: 'ExternalIssuer', name: 'vault' } },
  });
  expect(conditionOf(await setReady(request, 'False', 'Failed'), 'Ready').reason).toBe('Failed');
  await run.send('resume');
  await run.until(
    (status) =>
      status.blocked?.cause.includes('CertificateRequest default/web-1 has newly failed') && status.phase === 'blocked',
  );
  await kube.delete(refOf(request));
  await run.send('resume');
  expect(await run.result()).toMatchObject({ outcome: 'done' });
});
