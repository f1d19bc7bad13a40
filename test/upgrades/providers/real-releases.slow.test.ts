import { describe, expect, test } from 'vitest';
import { readGolden, sharedDir } from '../../../lab/golden.js';
import { waitForSuccess } from '../../../lab/wait.js';
import { refOf } from '../../../src/kube/objects.js';
import { CLUSTER_CRD, cluster } from '../../support/samples.js';
import { ON_REAL_MANIFESTS, together, useRecordedState, withoutV1beta1 } from './real.js';

const real = useRecordedState();

describe.skipIf(!sharedDir)(ON_REAL_MANIFESTS, { timeout: 400_000 }, () => {
  test("v1.13.5 to v1.14.0 ends in clusterctl's state, and is rolled back to the one before", async () => {
    await real.startFrom('init-v1.13.5', { certManagerVersion: 'v1.21.1' });
    const input = { contract: 'v1beta2', hold: '0s' };
    expect(await real.harness.run('upgradeProviders', input)).toMatchObject({ outcome: 'done' });
    expect(await real.differencesFrom('upgraded-v1.14.0')).toEqual([]);
    await real.expectSecondRunToWriteNothing(input);

    expect(await real.harness.run('rollbackUpgrade', { hold: '0s' })).toMatchObject({ outcome: 'done' });
    expect(await real.differencesFrom('init-v1.13.5')).toEqual([]);
  });

  test('v1.14.0, edited to serve no v1beta1, waits for the AWS provider and for what still names that version', async () => {
    await real.startFrom('init-v1.13.5', { certManagerVersion: 'v1.21.1', releases: withoutV1beta1('v1.14.0') });
    const { kube } = real.lab;
    const templateRef = { apiVersion: 'controlplane.cluster.x-k8s.io/v1beta1', kind: 'KubeadmControlPlaneTemplate' };
    const infrastructure = { apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta2', kind: 'DevClusterTemplate' };
    const spec = {
      controlPlane: { templateRef: { ...templateRef, name: 'a' } },
      infrastructure: { templateRef: { ...infrastructure, name: 'a' } },
    };
    await waitForSuccess('the webhooks', () =>
      kube.create({ ...cluster('old', 'v1beta2', spec), kind: 'ClusterClass' }),
    );
    const web = cluster('web', 'v1beta1', { paused: true });
    await waitForSuccess('the webhooks', () =>
      kube.patch(refOf(web), 'apply', web, { fieldManager: 'kustomize-controller' }),
    );

    const { contracts, warnings } = await real.harness.run('planUpgrade', { preview: false });
    expect(contracts[0].providers[0]).toEqual(expect.not.objectContaining({ next: expect.anything() }));
    expect(warnings).toEqual([
      expect.stringMatching(/v1.14.0 does not serve the contract v1beta1, and infrastructure-aws/),
    ]);
    const { outcome, plan } = await real.harness.run('upgradeProviders', { providers: together('v1.14.0') });
    const found = plan.checks.filter(({ level }) => level !== 'pass' && level !== 'deferred');
    expect([outcome, ...found.map(({ level, code, subject = '' }) => `${level} ${code} ${subject}`.trim())]).toEqual([
      'refused',
      'fail contract/incompatible infrastructure-aws',
      'warn contract/crd-label crds',
      'fail clusterclass-patches/reference-removed',
      'fail api-versions/written kustomize-controller',
      'warn garbage-collector/restart',
    ]);
    const { v1beta1 } = await real.harness.run('reportCluster', {});
    expect([v1beta1.unread, v1beta1.users.map(({ kind, name }) => `${kind} ${name}`)]).toEqual([
      [],
      [
        'provider infrastructure-aws',
        'crds infrastructure-aws',
        'writer kustomize-controller',
        'clusterClass default/old',
      ],
    ]);
  });

  test('v1.7.1 to v1.14.0 is one run, with Clusters and Machines intact, though v1alpha4 is listed as stored', async () => {
    await real.startFrom('init-v1.7.1', { certManagerVersion: 'v1.21.1' });
    const { kube } = real.lab;
    const endpoint = { controlPlaneEndpoint: { host: 'web.example.com', port: 6443 } };
    const machine = {
      ...cluster('web-0', 'v1beta1', {
        clusterName: 'web',
        version: 'v1.29.0',
        bootstrap: { dataSecretName: 'web-0' },
        infrastructureRef: { kind: 'DockerMachine', name: 'web-0' },
      }),
      kind: 'Machine',
    };
    const objects = [];
    for (const object of [cluster('web', 'v1beta1', endpoint), machine]) {
      await waitForSuccess('the webhooks', () => kube.create(object, { dryRun: true }));
      objects.push(await kube.create(object));
    }
    const storedVersions = ['v1alpha4', 'v1beta1'];
    await kube.patch(CLUSTER_CRD, 'merge', { status: { storedVersions } }, { subresource: 'status' });

    // No Kubernetes is supported by both ends.
    const input = { providers: together('v1.14.0'), hold: '0s', waive: ['workload-support'] };
    const { outcome, message, plan } = await real.harness.run('upgradeProviders', input);
    expect(outcome, message).toBe('done');
    expect(plan.details.hops.map(({ providers }) => providers[0].to)).toEqual(['v1.10.10', 'v1.13.5', 'v1.14.0']);
    expect(plan.details.hops.flatMap(({ migrations }) => migrations)).toContainEqual({
      crd: CLUSTER_CRD.name,
      objects: 1,
    });
    expect((await kube.get(CLUSTER_CRD)).status.storedVersions).not.toContain('v1alpha4');
    for (const before of objects) {
      const after = await kube.get({ ...refOf(before), apiVersion: 'cluster.x-k8s.io/v1beta2' });
      expect([after.metadata.uid, after.spec]).toEqual([before.metadata.uid, before.spec]);
    }
    const isAws = ({ metadata }) => metadata.labels['cluster.x-k8s.io/provider'] === 'infrastructure-aws';
    // An upgrade leaves the inventory's own CRD as `clusterctl init` wrote it.
    const inventoryCrd = readGolden('init-v1.7.1').find(({ metadata }) => metadata.name.startsWith('providers.'));
    const expected = (objects) => [...objects.filter((object) => !isAws(object)), inventoryCrd];
    expect(await real.differencesFrom('upgraded-v1.14.0', expected)).toEqual([]);
    await real.expectSecondRunToWriteNothing(input);
  });
});
