/** The console, over a small estate in the middle of its upgrades. Its Machines are the lab's stand-ins. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { conditionOf } from '../src/kube/objects.js';
import type { TetheredProcess } from '../src/lib/tools/process.js';
import { UPGRADE } from '../src/run/record/crd.js';
import { buildEstate, GOAL, VERSIONS } from './demo-estate.js';
import type { Lab } from './lab.js';
import { waitFor, waitUntilUp } from './wait.js';

const FLEET = {
  name: 'patches',
  reason: 'The monthly Kubernetes patch',
  upgrade: { type: 'upgradeWorkloadCluster', version: 'latest-patch' },
  waves: [
    { name: 'staging', workloadLabels: { env: 'staging', patches: 'monthly' } },
    { name: 'prod', workloadLabels: { env: 'prod', patches: 'monthly' }, concurrency: 2, requireApproval: true },
  ],
};
const FOR_EVER = { intervalMs: 1000, timeoutMs: Number.POSITIVE_INFINITY };

interface Stage {
  labs: [Lab, Lab];
  temporalAddress: string;
  say(text: string): void;
  pawl(...args: string[]): TetheredProcess;
  startWorker(config: object): Promise<unknown>;
}

export async function showConsole({ labs, temporalAddress, say, pawl, startWorker }: Stage): Promise<void> {
  say('Installing sample providers on two management clusters, and their workload clusters');
  const [lab] = labs;
  const { clusters, stuck } = await buildEstate(...labs);

  say('Starting a worker, a fleet, a run that will block, and the console');
  const workloads = { versions: VERSIONS.map((version) => ({ version })) };
  // These workload clusters have no API server of their own, so pawl cannot see which APIs they use.
  await startWorker({ clusters, workloads, waiveUnknown: ['removed-apis'] });
  const file = join(lab.dir, 'fleet.json');
  writeFileSync(file, JSON.stringify(FLEET));
  const started = ['--requested-by', 'demo', '--no-wait'];
  const ofStuck = ['--cluster', 'europe', '-n', stuck.namespace, stuck.name];
  for (const args of [
    ['cluster', 'upgrade', ...ofStuck, '--kubernetes-version', 'latest-patch', '--step-timeout', '20s', ...started],
    ['fleet', 'upgrade', '-f', file, ...started],
    ['schedule', 'create', 'patches', '-f', file, '--cron', '0 9 1 * *'],
  ]) {
    const command = pawl(...args);
    if ((await command.exited) !== 0) throw new Error(`pawl ${args.join(' ')} has failed.`);
  }
  const server = pawl('console', '--listen', '127.0.0.1:0');
  await waitUntilUp('The console', server, () => server.output().includes('token='));

  say('To point the command line at this estate, run these in another terminal, in this folder');
  console.log(`export TEMPORAL_ADDRESS=${temporalAddress}`);
  for (const args of ['report', 'list', `route --kubernetes-version ${GOAL}`])
    console.log(`node dist/cli/main.js ${args}`);
  say(
    `Open the console's URL. Approve the fleet, resume payments/ledger once it blocks, and find the route to ${GOAL}`,
  );
  console.log('Ctrl-C ends the demo.');

  const isStuck = async () =>
    (await lab.kube.list(UPGRADE)).some((each) => conditionOf(each, 'Ready')?.reason === 'Failed');
  await waitFor('the run to block', isStuck, FOR_EVER);
  await waitFor('someone to see to it', async () => !(await isStuck()), FOR_EVER);
  stuck.setFaults({});
  say('The Nodes of payments/ledger can be drained now');
  throw new Error(`The console has ended with ${await server.exited}.`);
}
