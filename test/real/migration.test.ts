import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { providersAt, TO_1_11 } from '../../lab/real/releases.js';
import { waitFor, waitForSuccess } from '../../lab/wait.js';
import { concurrently } from '../../src/kube/concurrently.js';
import { CRD } from '../../src/kube/types.js';
import { ALL_LEADERS, startManagement } from './support.js';

const COUNT = 1000;
const CLUSTERS = { ...CRD, name: 'clusters.cluster.x-k8s.io' };
const clusterAt = (version) => ({ apiVersion: `cluster.x-k8s.io/${version}`, kind: 'Cluster' });

/** Otherwise the core provider would get there before pawl. */
function withoutOwnMigrator(objects) {
  const core = objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.namespace === 'capi-system');
  core.spec.template.spec.containers[0].args.push(
    '--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields',
  );
  return objects;
}

describe.each(Object.values(TO_1_11.kubernetes))(
  `${COUNT} Clusters stored as v1alpha4, on Kubernetes %s`,
  (version) => {
    let management;
    beforeAll(async () => {
      management = await startManagement(TO_1_11, version, withoutOwnMigrator);
    });
    afterAll(() => management?.lab.stop());

    it('are migrated through the real conversion webhook, and keep their fields', async () => {
      const { kube, audit } = management.lab;
      const setVersions = (versions) =>
        kube.patch(CLUSTERS, 'merge', { spec: { versions } }, { fieldManager: 'clusterctl' });
      const { versions } = (await kube.get(CLUSTERS)).spec;
      await setVersions(
        versions.map((each) => ({ ...each, storage: each.name === 'v1alpha4', served: each.name !== 'v1alpha3' })),
      );
      await waitForSuccess('v1alpha4 to be served', () => kube.list(clusterAt('v1alpha4'), { mustExist: true }));
      const specOf = (index) => ({ paused: true, controlPlaneEndpoint: { host: `c${index}.example.com`, port: 6443 } });
      const indexes = Array.from({ length: COUNT }, (_, index) => index);
      const create = (index) =>
        kube.create({
          ...clusterAt('v1alpha4'),
          metadata: { name: `c${index}`, namespace: 'default' },
          spec: specOf(index),
        });
      await concurrently(indexes, create, 8);
      // The controller writes each one once or twice, which must not count as its migration.
      const reconciled = async () => (await kube.list(clusterAt('v1beta1'))).every(({ status }) => status?.v1beta2);
      await waitFor('the controller to have seen them', reconciled, { timeoutMs: 900_000, intervalMs: 5000 });
      await setVersions(versions);
      expect((await kube.get(CLUSTERS)).status.storedVersions).toEqual(['v1beta1', 'v1alpha4']);

      const mark = audit.mark();
      const result = await management.pawl(
        'upgrade',
        'apply',
        '--config',
        management.config,
        ...providersAt(TO_1_11.to),
      );
      expect(result.outcome).toBe('done');
      expect(await management.leaders()).toEqual(ALL_LEADERS);
      const written = (await audit.writesSince(mark)).filter(
        ({ resource, code }) => resource === 'clusters' && code === 200,
      );
      expect(new Set(written.map(({ name }) => name)).size).toBe(COUNT);

      // Without the version in the CRD, a single object that is still stored in it would fail the whole list.
      const upgraded = await kube.get(CLUSTERS);
      expect(upgraded.status.storedVersions).toEqual(['v1beta1', 'v1beta2']);
      await setVersions(upgraded.spec.versions.filter(({ served }) => served));
      const clusters = await kube.list(clusterAt('v1beta2'));
      expect(Object.fromEntries(clusters.map(({ metadata, spec }) => [metadata.name, spec]))).toEqual(
        Object.fromEntries(indexes.map((index) => [`c${index}`, specOf(index)])),
      );
      const managed = clusters.flatMap(({ metadata }) => metadata.managedFields.map(({ apiVersion }) => apiVersion));
      expect(managed).not.toContain('cluster.x-k8s.io/v1alpha4');
    });
  },
);
