/** Whole runs, on a real API server and Temporal, with the real helm and a stand-in node operator. */
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { componentsOf, ISSUER, nodeVersionCrd, serviceImage } from '../../../lab/constellation/charts.js';
import { measurementsOf, referenceOf, startVersionApi } from '../../../lab/constellation/images.js';
import { CILIUM_PSK, installConstellation, SALT } from '../../../lab/constellation/index.js';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { waitFor } from '../../../lab/wait.js';
import { wipe } from '../../../lab/wipe.js';
import { refOf } from '../../../src/kube/objects.js';
import { DEPLOYMENT, NODE } from '../../../src/kube/types.js';
import { dumpYaml, parseYamlDocuments } from '../../../src/lib/text/yaml.js';
import { componentsName } from '../../../src/upgrades/constellation/cluster/components.js';
import { readBackup } from '../../../src/upgrades/constellation/steps/backup.js';
import { runCli } from '../../support/cli.js';
import { startHarness } from '../../support/harness.js';
import { configMapRef, inspector, OLD_KUBERNETES } from './support.js';

const [OLD, NEW] = [measurementsOf('v2.6.0'), measurementsOf('v2.7.0')];
let harness, lab, api, proxy, cluster, installed, target;

beforeAll(async () => {
  [harness, api] = await Promise.all([startHarness(), startVersionApi()]);
  lab = harness.lab;
  proxy = await startFaultProxy(lab);
  cluster = inspector(lab);
  target = await lab.kube.serverVersion();
});
afterEach(async () => {
  proxy.intercept = undefined;
  installed?.operator.stop();
  await harness.clear();
  await wipe(lab);
});
afterAll(async () => {
  await Promise.all([proxy?.stop(), api?.stop()]);
  await harness?.stop();
});

const settingsOf = (catalogue?) => ({
  kubeconfig: proxy.kubeconfig,
  constellation: { versionApi: api.url, publicKey: api.publicKey, catalogue },
});
const start = (input) => harness.start('upgradeConstellation', input);
const run = (input) => harness.run('upgradeConstellation', input);
const waitsAt = (id) => (status) => status.step?.id === id && status.waiting;
const measurements = async () => JSON.parse((await cluster.joinConfig()).data.measurements);
const nodeImages = async () =>
  (await lab.kube.list(NODE)).map(({ metadata }) => metadata.annotations['constellation.edgeless.systems/node-image']);
const allOn = (version, nodes = 2) => Array(nodes).fill(referenceOf(version).toLowerCase());

/** A cluster without Helm releases, and a worker without a catalogue. */
async function bareCluster(options = {}) {
  [installed] = await Promise.all([
    installConstellation(lab, { services: [], nodes: 2, ...options }),
    harness.startWorker(settingsOf()),
  ]);
}

it('upgrades an early cluster in full, though its worker is killed in mid-Helm (helm#10599, constellation#1997)', async () => {
  const catalogue = await cluster.catalogue({
    cilium: { values: { network: { mode: 'native' } } },
    'cert-manager': {},
    'constellation-operators': {},
    'constellation-services': {},
  });
  const spawning = harness.spawnWorker(settingsOf(catalogue));
  installed = await installConstellation(lab, { kubernetes: OLD_KUBERNETES });
  const issuer = { ...ISSUER, metadata: { name: 'mine', namespace: 'default' } };
  await lab.load([issuer]);
  const doomed = await spawning;
  const request = { image: 'v2.7.0', kubernetesVersion: target, microserviceVersion: 'v2.7.0' };

  let mark = lab.audit.mark();
  expect(await run(request)).toMatchObject({ outcome: 'refused', causes: [{ check: 'consent' }] });
  expect(await lab.audit.writesSince(mark)).toEqual([]);

  let killed;
  proxy.intercept = ({ isWrite, path }) => {
    if (killed || !isWrite || !path.includes('/configmaps/cilium-config')) return undefined;
    return { after: () => (killed = doomed.stop()) };
  };
  installed.operator.pause();
  const upgrade = await start({ ...request, consent: ['cert-manager'], timeouts: { heartbeat: '3s' } });
  await waitFor('Helm to write', () => killed?.then(() => true));
  expect(await cluster.statuses('cilium')).toEqual(['deployed', 'pending-upgrade']);
  rmSync(dirname(catalogue), { recursive: true });
  api.requests.length = 0;
  await harness.startWorker({ constellation: { versionApi: api.url } });

  // The operator has noticed nothing yet, so its status still says that all is up to date.
  expect((await upgrade.until(waitsAt('nodes'))).waiting.progress).toMatchObject({ done: 0, total: 3 });
  installed.operator.resume();
  const result = await upgrade.result();
  expect(result.outcome).toBe('done');
  expect(api.requests).toEqual([]);

  expect(await cluster.statuses('cilium')).toEqual(['superseded', 'failed', 'deployed']);
  expect((await lab.kube.get(configMapRef('cilium-config'))).data).toEqual({
    chart: '1.12.2',
    mtu: '1380',
    mode: 'native',
  });
  const operator = await lab.kube.get({ ...DEPLOYMENT, namespace: 'kube-system', name: 'constellation-operators' });
  expect(operator.spec.template.spec.containers[0].image).toBe(serviceImage('constellation-operators', 'v2.7.0'));
  const describedAs = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.description;
  expect(describedAs(await lab.kube.get(refOf(nodeVersionCrd(''))))).toBe('As of v2.7.0.');
  const { data, binaryData } = await cluster.joinConfig();
  expect([JSON.parse(data.measurements), JSON.parse(data.oldMeasurements)]).toEqual([NEW, OLD]);
  expect(binaryData.measurementSalt).toBe(SALT);
  expect(await cluster.spec()).toEqual({
    image: referenceOf('v2.7.0'),
    imageVersion: 'v2.7.0',
    kubernetesComponentsReference: componentsName(componentsOf(target)),
    kubernetesClusterVersion: target,
  });
  expect(await nodeImages()).toEqual(allOn('v2.7.0', 3));
  expect(await lab.kube.get(refOf(issuer))).toBeDefined();

  const saved = [];
  for await (const object of readBackup(lab.kube, result.run)) saved.push(object);
  expect(saved.filter(({ kind }) => kind === 'Issuer')).toHaveLength(1);
  expect(describedAs(saved.find(({ spec }) => spec?.names?.kind === 'NodeVersion'))).toBe('As of v2.6.0.');
  const history = JSON.stringify(await upgrade.handle.fetchHistory(), (key, value) =>
    key === 'data' ? Buffer.from(value, 'base64').toString() : value,
  );
  expect(history).toContain('Upgrade the Helm release cilium');
  for (const secret of [CILIUM_PSK, SALT]) expect(history + harness.logs.join('')).not.toContain(secret);

  mark = lab.audit.mark();
  expect((await run(request)).outcome).toBe('nothingToDo');
  expect(await lab.audit.writesSince(mark)).toEqual([]);
  expect(await harness.run('constellationStatus', {})).toMatchObject({
    era: 'early',
    image: { requested: 'v2.7.0', running: [{ version: 'v2.7.0', nodes: 3 }] },
    kubernetes: { requested: target, apiServer: target, running: [{ version: target, nodes: 3 }] },
    services: ['v1.11.0', '1.12.2', 'v2.7.0', 'v2.7.0'].map((version) => ({ version, status: 'deployed' })),
    nodes: { upToDate: 3, total: 3 },
  });
});

it('blocks on wrong measurements, which a run of their own corrects (constellation#1468, constellation#2229)', async () => {
  await bareCluster();
  const mark = lab.audit.mark();
  const wrong = measurementsOf('v2.7.1');
  const stuck = await start({ image: 'v2.7.0', measurements: wrong, nodeTimeout: '1s' });
  const { blocked, run: supersede } = await stuck.until('blocked');
  expect(blocked.cause).toContain('node-0, node-1 to be replaced (the operator waits for joining to join');
  expect(blocked.remedy).toContain('Wrong measurements');
  expect(await cluster.spec()).toEqual({ ...installed.spec, image: referenceOf('v2.7.0'), imageVersion: 'v2.7.0' });
  const created = (await lab.audit.writesSince(mark)).filter(({ verb }) => verb === 'create');
  expect(created.filter(({ namespace }) => namespace === 'kube-system')).toEqual([]);

  const request = { image: 'v2.7.0', measurements: NEW, supersede };
  expect((await run(request)).causes).toMatchObject([{ check: 'consent' }]);
  expect((await run({ ...request, consent: ['measurements'] })).outcome).toBe('done');
  expect(JSON.parse((await cluster.joinConfig()).data.oldMeasurements)).toEqual(wrong);
  expect(await nodeImages()).toEqual(allOn('v2.7.0'));
});

it('restores the measurements on an abort before the NodeVersion, and the image too on a rollback after it', async () => {
  await bareCluster();
  const before = (await cluster.joinConfig()).data;
  proxy.intercept = ({ isWrite, path }) => (isWrite && path.includes('/nodeversions/') ? { fail: 403 } : undefined);
  const aborted = await start({ image: 'v2.7.0' });
  const { step, blocked } = await aborted.until('blocked');
  expect([step.id, blocked.cause]).toEqual(['node-version', expect.stringContaining('no node can join')]);
  expect(await measurements()).toEqual(NEW);
  await aborted.send('abort');
  expect((await aborted.result()).outcome).toBe('aborted');
  expect((await cluster.joinConfig()).data).toEqual(before);

  proxy.intercept = undefined;
  installed.operator.pause();
  const rolledBack = await start({ image: 'v2.7.0', nodeTimeout: '1s', onFailure: 'rollback' });
  expect((await rolledBack.result()).outcome).toBe('rolledBack');
  expect([(await cluster.joinConfig()).data, await cluster.spec()]).toEqual([before, installed.spec]);
});

it('does not let a successor take measurements that came without their image for the original ones', async () => {
  await bareCluster();
  const before = (await cluster.joinConfig()).data;
  proxy.intercept = ({ isWrite, path }) => (isWrite && path.includes('/nodeversions/') ? { fail: 403 } : undefined);
  const { run: supersede } = await (await start({ image: 'v2.7.0' })).until('blocked');
  const idle = await run({ image: 'v2.6.0', supersede });
  expect([idle.outcome, idle.message]).toEqual(['refused', expect.stringContaining('so no node can join')]);

  const successor = await start({ image: 'v2.7.1', supersede });
  expect((await successor.until('blocked')).step.id).toBe('node-version');
  expect(await measurements()).toEqual(measurementsOf('v2.7.1'));
  expect(JSON.parse((await cluster.joinConfig()).data.oldMeasurements)).toEqual(OLD);
  await successor.send('abort');
  expect((await successor.result()).outcome).toBe('aborted');
  expect((await cluster.joinConfig()).data).toEqual(before);
});

it('does not lose the measurements where a run is cut off after the chart has reset them', async () => {
  installed = await installConstellation(lab, { services: ['constellation-services'], nodes: 1 });
  await harness.startWorker(settingsOf(await cluster.catalogue({ 'constellation-services': {} })));
  const current = measurementsOf('v2.6.1');
  await cluster.setJoinData({ measurements: JSON.stringify(current) });
  // Helm patches; only pawl replaces.
  proxy.intercept = ({ method, path }) =>
    method === 'PUT' && path.includes('/join-config') ? { fail: 403 } : undefined;
  const cut = await start({ microserviceVersion: 'v2.7.0' });
  const { run: supersede } = await cut.until('blocked');
  proxy.intercept = undefined;
  expect(await measurements()).toEqual(OLD);

  const successor = await run({ image: 'v2.7.0', supersede });
  expect([successor.outcome, successor.message]).toEqual([
    'refused',
    expect.stringContaining('has reset the measurements'),
  ]);
  await cut.send('abort');
  expect((await cut.result()).outcome).toBe('aborted');
  expect(await measurements()).toEqual(current);
});

it("does not pause between kubeadm's feature gate and the NodeVersion", async () => {
  installed = await installConstellation(lab, { services: [], nodes: 1, kubernetes: 'v1.30.14' });
  await harness.startWorker(settingsOf(await cluster.catalogue({}, ['v1.31.12'])));
  installed.operator.pause();
  const starting = start({ kubernetesVersion: 'v1.31.12' });
  proxy.intercept = ({ isWrite, path }) =>
    isWrite && path.includes('/kubeadm-config') ? { after: async () => (await starting).send('pause') } : undefined;
  expect((await (await starting).until('paused')).step.id).toBe('nodes');
  expect((await cluster.spec()).kubernetesClusterVersion).toBe('v1.31.12');
});

it("waits for someone else's upgrade if asked, and then upgrades Kubernetes alone", async () => {
  installed = await installConstellation(lab, { services: [], nodes: 2, kubernetes: OLD_KUBERNETES });
  await harness.startWorker(settingsOf(await cluster.catalogue({})));
  installed.operator.pause();
  await cluster.setJoinData({ measurements: JSON.stringify(NEW) });
  await cluster.setSpec({ image: referenceOf('v2.7.0'), imageVersion: 'v2.7.0' });
  api.requests.length = 0;
  const upgrade = await start({ kubernetesVersion: target, waitForIdle: true });
  await upgrade.until(waitsAt('wait-for-idle'));
  expect((await cluster.spec()).kubernetesClusterVersion).toBe(OLD_KUBERNETES);
  installed.operator.resume();
  expect((await upgrade.result()).outcome).toBe('done');
  expect((await lab.kube.list(NODE)).map(({ status }) => status.nodeInfo.kubeletVersion)).toEqual([target, target]);
  expect(api.requests).toEqual([]);
});

it('upgrades a later cluster from its workspace, and leaves its services to upstream', async () => {
  installed = await installConstellation(lab, { era: 'later', services: [], nodes: 2, kubernetes: OLD_KUBERNETES });
  const workspace = join(lab.dir, 'workspace');
  mkdirSync(workspace);
  copyFileSync(lab.kubeconfig, join(workspace, 'constellation-admin.conf'));
  writeFileSync(join(workspace, 'key.pem'), api.publicKey);
  const conf = {
    version: 'v4',
    image: 'v2.24.0',
    kubernetesVersion: target,
    microserviceVersion: 'v2.24.0',
    provider: { gcp: { serviceAccountKeyPath: '/keys/gcp.json' } },
    attestation: { gcpSEVES: { measurements: measurementsOf('v2.23.1') } },
  };
  writeFileSync(join(workspace, 'constellation-conf.yaml'), dumpYaml(conf));
  const env = { PAWL_HOME: join(lab.dir, 'home') };
  const pawl = (...args) => runCli(['constellation', ...args, '-C', workspace], { env });

  const sources = ['--catalogue', await cluster.catalogue({}), '--version-api', api.url];
  const key = ['--public-key', join(workspace, 'key.pem')];
  const upgraded = await pawl('upgrade', ...sources, ...key, '--fetch-measurements', '-o', 'json');
  expect(upgraded.status, upgraded.text).toBe(0);
  const result = JSON.parse(upgraded.stdout);
  expect(result.warnings.join()).toContain("services: left to upstream's CLI");
  const { data } = await cluster.joinConfig();
  const settings = { bootloaderVersion: 3, amdRootKey: 'PEM' };
  expect(JSON.parse(data.attestationConfig)).toEqual({ ...settings, measurements: measurementsOf('v2.24.0') });
  expect(JSON.parse(data.attestationConfig_backup)).toEqual({ ...settings, measurements: measurementsOf('v2.23.1') });
  const components = await lab.kube.get(configMapRef((await cluster.spec()).kubernetesComponentsReference));
  expect(components).toMatchObject({ immutable: true, data: { components: expect.stringContaining('install_path') } });

  const [status, backup] = await Promise.all([pawl('status'), pawl('backup', result.run)]);
  expect(status.stdout).toMatch(
    /Image +v2.24.0 +v2.24.0 on 2 nodes.*Nodes: 2 of 2 up to date.\nThe cluster is as requested/s,
  );
  const saved = parseYamlDocuments(backup.stdout, 'the backup').find(({ kind }) => kind === 'NodeVersion');
  expect(saved.spec).toEqual(installed.spec);
});
