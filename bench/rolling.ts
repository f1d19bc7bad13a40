import { setTimeout as sleep } from 'node:timers/promises';
import { refOf } from '../src/kube/objects.js';
import { measure, printTable, startPawl } from './measure.js';
import { watchOutage } from './outage.js';
import { assertState, targetFlags, withRecordedState } from './work.js';

const WRITE_EVERY_MS = 50;
// Patches that overlap on one object are redone inside the API server, webhooks and all, until they swamp it.
const CLUSTERS = 100;
const cluster = (n: number) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Cluster',
  metadata: { name: `web-${n % CLUSTERS}`, namespace: 'default' },
  spec: { paused: false },
});

/** A client writes one Cluster after another all through v1.13.5 to v1.14.0, and never tries a write twice. */
export async function rolling(): Promise<void> {
  const rows = [];
  for (const strategy of ['rolling', 'recreate']) {
    const row = await withRecordedState('init-v1.13.5', async (lab) => {
      for (let n = 0; n < CLUSTERS; n++) await lab.kube.create(cluster(n));
      const flags = targetFlags(lab, { version: 'v1.14.0', aws: 'v2.11.1', certManagerVersion: 'v1.21.1' });
      const outage = watchOutage(lab);
      const upgrade = measure(lab, () =>
        startPawl(lab, ['upgrade', 'apply', ...flags, '--hold=0s', `--strategy=${strategy}`]),
      );
      const ended = upgrade.then(
        () => true,
        () => true,
      );
      const writes: Promise<boolean>[] = [];
      while (!(await Promise.race([ended, sleep(WRITE_EVERY_MS, false)]))) {
        const patch = { metadata: { annotations: { 'example.com/write': String(writes.length) } } };
        writes.push(
          lab.kube.patch(refOf(cluster(writes.length)), 'merge', patch).then(
            () => true,
            (error) => {
              if (strategy === 'rolling') console.error(error.message);
              return false;
            },
          ),
        );
      }
      const { wallS } = await upgrade;
      await assertState(lab, 'upgraded-v1.14.0');
      return [strategy, wallS, outage(), writes.length, (await Promise.all(writes)).filter((ok) => !ok).length];
    });
    rows.push(row);
  }
  printTable('v1.13.5 to v1.14.0 under a writer, one run each', [
    ['Strategy', 'Wall time (s)', 'Outage (s)', 'Writes', 'Failed'],
    ...rows,
  ]);
}
