import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { hasClusterctlLabel, normalise, snapshot } from '../../lab/golden.js';
import { startLab } from '../../lab/lab.js';
import { sampleImage } from '../../lab/samples/index.js';
import { clusterUid, HOME } from '../../src/run/home.js';
import { resetWithClusters, sampleRepository } from '../chaos/samples.js';
import { listObjects } from '../chaos/state.js';
import { runCli } from '../support/cli.js';
import { fileOf, replaceBytes } from './stored-run.js';

const [program] = process.argv.slice(2);
assert(program, 'Usage: npx tsx test/released/record.ts PAWL, where PAWL is the command of a release.');
const version = (await runCli(['--version'], { program })).stdout.trim();
const lab = await startLab();
try {
  await resetWithClusters(lab);
  const before = await snapshot(lab);
  const crashingImage = sampleImage('cluster-api', 'v1.10.1');
  lab.kubelet.crashing.add(crashingImage);
  const home = join(lab.dir, 'home');
  const request = ['upgrade', 'apply', '--contract=v1beta1', '--pause-clusters', '--hold=0', '--output=json'];
  const { status, stdout, text } = await runCli(
    [`--config=${sampleRepository(lab).planning.clusterctlConfig}`, ...request],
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
  const objects = [...(await listObjects(lab)).values()].filter(isKept).map((live) => {
    const object = normalise(live);
    object.metadata.managedFields = live.metadata.managedFields.filter(({ subresource }) => !subresource);
    return live.kind === 'Upgrade' ? { ...object, status: live.status } : object;
  });

  mkdirSync(new URL('.', fileOf(version)), { recursive: true });
  const stored = { run, next, uid, crashingImage, before, objects, home: files };
  writeFileSync(fileOf(version), gzipSync(JSON.stringify(stored), { level: 9 }));
  console.log(`Stored run ${run} of pawl ${version}, with ${objects.length} objects.`);
} finally {
  await lab.stop();
}
process.exit(0);

/** The releases', pawl's and the user's objects. Pods and certificates' keys are made anew by the lab. */
function isKept(object): boolean {
  const { name, namespace = name } = object.metadata;
  if (object.kind === 'Pod') return false;
  const isPawls = namespace === HOME || object.kind === 'Upgrade' || name === 'upgrades.pawl.dev';
  return hasClusterctlLabel(object) || isPawls || namespace === 'team-a';
}
