import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { byKey, readGolden, sharedDir, snapshot } from '../../lab/golden.js';
import { startLab } from '../../lab/lab.js';

describe.skipIf(!sharedDir)('a cluster as the real clusterctl left it (needs the real releases in ../shared)', () => {
  let lab;
  beforeAll(async () => {
    lab = await startLab();
    await lab.load(readGolden('init-v1.10.10'));
  });
  afterAll(() => lab?.stop());

  it('reads back as it was recorded', async () => {
    expect(await snapshot(lab)).toEqual(byKey(readGolden('init-v1.10.10')));
  });

  it("sends a Cluster through the provider's own webhook configurations", async () => {
    const paths = [];
    lab.webhooks.admit = ({ service, path }) => void paths.push(`${service}${path}`);
    const type = { apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Cluster' };
    await lab.kube.create({ ...type, metadata: { name: 'web', namespace: 'default' }, spec: { paused: true } });
    expect(await lab.kube.get({ ...type, name: 'web', namespace: 'default' })).toMatchObject({
      spec: { paused: true },
    });
    expect(paths).toEqual([
      'capi-system/capi-webhook-service/mutate-cluster-x-k8s-io-v1beta1-cluster',
      'capi-system/capi-webhook-service/validate-cluster-x-k8s-io-v1beta1-cluster',
    ]);
  });
});
