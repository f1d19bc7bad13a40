import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { hasClusterctlLabel, snapshot } from '../../lab/golden.js';
import { startLab } from '../../lab/lab.js';
import { sampleImage } from '../../lab/samples/index.js';
import { clusterUid } from '../../src/run/home.js';
import { resetWithClusters, sampleRepository } from '../chaos/samples.js';
import { listObjects } from '../chaos/state.js';
import { runCli } from '../support/cli.js';
import { forbid } from '../upgrades/providers/hardened-support.js';
import { isPawls, replaceBytes, storable, writeStored } from './stored-run.js';

/** Each makes the upgrade block, and gives its flags and what a test must know of the cause. */
const TROUBLES = {
  async 'blocked-run'(lab) {
    const crashingImage = sampleImage('cluster-api', 'v1.10.1');
    lab.kubelet.crashing.add(crashingImage);
    return { flags: [], crashingImage };
  },
  async retreat(lab) {
    await forbid(lab, 'no-settings', ['configmaps'], "request.name == 'capi-settings'");
    return { flags: ['--strategy=recreate', '--waive=dry-run', '--waive=rollback'] };
  },
};

const [program] = process.argv.slice(2);
assert(program, 'Usage: npx tsx test/released/record.ts PAWL, where PAWL is the command of a release.');
const version = (await runCli(['--version'], { program })).stdout.trim();
for (const [name, trouble] of Object.entries(TROUBLES)) {
  const lab = await startLab();
  const stored = await record(lab, trouble).finally(() => lab.stop());
  writeStored(version, name, stored);
  console.log(`Stored run ${stored.run} of pawl ${version} as ${name}, with ${stored.objects.length} objects.`);
}
process.exit(0);

async function record(lab, trouble) {
  await resetWithClusters(lab);
  const before = await snapshot(lab);
  const { flags, crashingImage } = await trouble(lab);
  const home = join(lab.dir, 'home');
  const request = ['upgrade', 'apply', '--contract=v1beta1', '--pause-clusters', '--hold=0', '--output=json'];
  const { status, stdout, text } = await runCli(
    [`--config=${sampleRepository(lab).planning.clusterctlConfig}`, ...request, ...flags],
    { program, env: { KUBECONFIG: lab.kubeconfig, PAWL_HOME: home } },
  );
  assert.equal(status, 3, text);
  const { run, next } = JSON.parse(stdout);

  const uid = await clusterUid(lab.kube);
  const folder = join(home, 'clusters', uid);
  // Folds the write-ahead log into the database, since its checksums would not survive a change of the UID.
  execFileSync('sqlite3', [join(folder, 'temporal.db'), 'VACUUM; PRAGMA wal_checkpoint(TRUNCATE)']);
  const host = `@${hostname()}`;
  const read = (name) => replaceBytes(readFileSync(join(folder, name)), host, '@'.padEnd(host.length, 'x'));
  const files = Object.fromEntries(['format', 'temporal.db'].map((name) => [name, read(name).toString('base64')]));
  const objects = [...(await listObjects(lab)).values()].filter(isKept).map(storable);
  return { run, next, uid, crashingImage, before, objects, home: files };
}

/** The releases', pawl's and the user's objects. Pods and certificates' keys are made anew by the lab. */
function isKept(object): boolean {
  const { name, namespace = name } = object.metadata;
  return object.kind !== 'Pod' && (hasClusterctlLabel(object) || isPawls(object) || namespace === 'team-a');
}
