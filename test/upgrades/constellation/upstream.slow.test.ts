/** Upstream's real source and charts, with the real helm. PAWL_LAB_CONSTELLATION names a folder with a folder for each tag. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ID_KEY_DIGESTS, VARIANTS } from '../../../lab/constellation/workspace.js';
import { componentsName } from '../../../src/upgrades/constellation/cluster/components.js';
import { releaseLab } from './releases.js';

const folder = process.env.PAWL_LAB_CONSTELLATION;
const read = (...path) => readFileSync(join(folder, ...path), 'utf8');
const CLOUDS = ['aws', 'azure', 'gcp', 'qemu'];
const TITLE = "upstream's releases (skipped unless PAWL_LAB_CONSTELLATION names their source)";

describe.skipIf(!folder)(TITLE, { timeout: 600_000 }, () => {
  const lab = releaseLab((tag) => join(folder, tag));
  const daemonSet = (name) =>
    lab.lab.kube.get({ apiVersion: 'apps/v1', kind: 'DaemonSet', namespace: 'kube-system', name });

  it.each(CLOUDS)('v2.6.0 to v2.7.0 on %s', async (cloud) => {
    await lab.create('v2.6.0', cloud);
    await lab.upgrade('v2.7.0');
    const [{ image, args }] = (await daemonSet('join-service')).spec.template.spec.containers;
    expect(image).toBe(/JoinImage += "(.+?)"/.exec(read('v2.7.0/internal/versions/versions.go'))[1]);
    expect(args).toContain(`--attestation-variant=${VARIANTS[cloud]}`);
    const idKeys = JSON.stringify({ idKeyDigests: ID_KEY_DIGESTS, enforcementPolicy: 'StrictChecking' });
    expect((await lab.cluster.joinConfig()).data.idKeyConfig).toBe(cloud === 'azure' ? idKeys : undefined);
  });

  it.each(CLOUDS)('v2.13.0 to v2.14.0 on %s', async (cloud) => {
    await lab.create('v2.13.0', cloud);
    await lab.upgrade('v2.14.0');
  });

  it.each(CLOUDS)('v2.23.1 to v2.24.0 and back on %s', async (cloud) => {
    await lab.create('v2.23.1', cloud);
    const before = [await lab.manifests(), (await lab.cluster.spec()).image];
    await lab.upgrade('v2.24.0');
    // The patch of Kubernetes stays.
    expect((await lab.harness.run('rollbackConstellation', { allowPartial: true })).outcome).toBe('done');
    expect([await lab.manifests(), (await lab.cluster.spec()).image]).toEqual(before);
  });

  it.each([
    ['v2.7.0', 'v2.8.0', 'gcp'],
    ['v2.9.0', 'v2.10.0', 'aws'],
    ['v2.10.0', 'v2.11.0', 'gcp'],
    ['v2.18.0', 'v2.19.0', 'azure'],
  ])('%s to %s on %s, where objects change hands', async (from, to, cloud) => {
    await lab.create(from, cloud);
    await lab.upgrade(to);
  });

  it('give nine components, under the name that their own code computes', async () => {
    const { kubernetes } = await lab.release('v2.24.0');
    expect(Object.values(kubernetes).map((list) => list.length)).toEqual([9, 9, 9]);
    expect(componentsName(kubernetes['v1.31.12'])).toBe(
      'k8s-components-sha256-4fb39b33561be51721b65487290d7d57ffd1d4a24e694efdaf13470e41f515ad',
    );
  });
});
