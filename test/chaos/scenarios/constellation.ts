import { join } from 'node:path';
import { ISSUER, writeCatalogue } from '../../../lab/constellation/charts.js';
import { startVersionApi } from '../../../lab/constellation/images.js';
import { installConstellation } from '../../../lab/constellation/index.js';
import { wipe } from '../../../lab/wipe.js';
import { nameOf } from '../../../src/kube/objects.js';
import { readLockTable } from '../../../src/run/lock/table.js';
import { readHistories, readRelease } from '../../../src/upgrades/constellation/helm/history.js';
import { readStatus } from '../../../src/upgrades/constellation/status.js';
import { readBackup } from '../../../src/upgrades/constellation/steps/backup.js';
import type { Scenario } from '../scenario.js';

export async function constellationState({ kube }) {
  const releases = {};
  for (const [name, { latest, revisions }] of await readHistories(kube)) {
    const { chart, config, manifest } = await readRelease(kube, latest);
    const live = revisions.map(({ status }) => status).filter((each) => each !== 'failed' && each !== 'superseded');
    releases[name] = { version: chart.metadata.version, latest: latest.status, live, config, manifest };
  }
  return { ...(await readStatus({ kube }, { cluster: 'lab' })), services: releases };
}

/** An early cluster in full: four Helm releases, Kubernetes, measurements and image. Helm's own writes count too. */
export default {
  async setUp(lab) {
    const api = await startVersionApi();
    const catalogue = await writeCatalogue(join(lab.dir, 'catalogue'), {
      kubernetes: [await lab.kube.serverVersion()],
    });
    const setup = {
      planning: { constellation: { catalogue, versionApi: api.url, publicKey: api.publicKey } },
      // Nothing is served there, so a worker that asked again would fail.
      resuming: { constellation: { versionApi: `${api.url}/gone` } },
      operator: undefined,
      async stop() {
        setup.operator?.stop();
        await api.stop();
      },
    };
    return setup;
  },
  async prepare({ lab }, setup) {
    setup.operator?.stop();
    lab.clearFaults();
    await wipe(lab);
    setup.operator = (await installConstellation(lab, { kubernetes: 'v1.33.5', nodes: 2 })).operator;
    await lab.load([{ ...ISSUER, metadata: { name: 'mine', namespace: 'default' } }]);
  },
  type: 'upgradeConstellation',
  input: { image: 'v2.7.0', kubernetesVersion: '1.34', microserviceVersion: 'v2.7.0', yes: true },
  outcome: 'done',
  mustWrite: [
    /-backup-0/,
    /^PATCH .*cilium-config/,
    /^PUT .*sh\.helm\.release\.v1\.constellation-services/,
    /^PUT customresourcedefinitions\/nodeversions/,
    /^POST .*k8s-components-sha256/,
    /^PUT .*join-config/,
    /^PUT nodeversions/,
  ],
  // A disturbed Helm needs more revisions, and a slow machine cuts the backup into more pieces. `state` has both.
  stable: (text) => text.replace(/(sh\.helm\.release\.v1\.[a-z-]+)\.v\d+/g, '$1'),
  ignores: ({ type, metadata }) => type === 'helm.sh/release.v1' || /-backup-\d+$/.test(metadata.name),
  async state({ kube }) {
    const backup = [];
    const [{ run, outcome }] = (await readLockTable(kube)).finished;
    // A control may have ended the run before its backup.
    for await (const object of outcome === 'done' ? readBackup(kube, run) : []) {
      // The run's own record is saved too, with its times.
      backup.push([nameOf(object), object.kind === 'Upgrade' || object.spec]);
    }
    return { ...(await constellationState({ kube })), backup };
  },
} satisfies Scenario;
