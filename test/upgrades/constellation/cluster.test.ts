/** The plan and single steps, on a real API server and with the real helm. */
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import {
  chartOf,
  componentsOf,
  ISSUER,
  ISSUER_CRD,
  nodeVersionCrd,
  serviceImage,
} from '../../../lab/constellation/charts.js';
import { imageFolder, measurementsOf, referenceOf, startVersionApi } from '../../../lab/constellation/images.js';
import { CILIUM_PSK, installConstellation, SALT } from '../../../lab/constellation/index.js';
import { NODE_VERSION, nodeOf } from '../../../lab/constellation/operator.js';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { startLab } from '../../../lab/lab.js';
import { openCrd } from '../../../lab/samples/parts.js';
import { Clusters } from '../../../src/config/clusters.js';
import { concurrently } from '../../../src/kube/concurrently.js';
import { refOf } from '../../../src/kube/objects.js';
import { NAMESPACE } from '../../../src/kube/types.js';
import { Writer } from '../../../src/kube/writer.js';
import { dumpYaml } from '../../../src/lib/text/yaml.js';
import { ensureHome } from '../../../src/run/home.js';
import { unguarded } from '../../../src/run/lock/table.js';
import { StepMemory } from '../../../src/run/memory.js';
import { makePlan, objectionsTo } from '../../../src/run/plan/planning.js';
import { componentsConfigMap } from '../../../src/upgrades/constellation/cluster/components.js';
import { runHelm } from '../../../src/upgrades/constellation/helm/helm.js';
import { readHistories, setStatus } from '../../../src/upgrades/constellation/helm/history.js';
import { operations, steps } from '../../../src/upgrades/constellation/operations.js';
import { readBackup } from '../../../src/upgrades/constellation/steps/backup.js';
import { lacksFeatureGate } from '../../../src/upgrades/constellation/steps/kubeadm.js';
import { runCli } from '../../support/cli.js';
import { configMapRef, inspector, OLD_KUBERNETES } from './support.js';

const [operation] = operations;
const signal = new AbortController().signal;
const [OLD, NEW] = [measurementsOf('v2.6.0'), measurementsOf('v2.7.0')];
const TEAM = { ...NAMESPACE, metadata: { name: 'team' } };
let lab, proxy, api, cluster, installed, clusters, session, target;

beforeAll(async () => {
  [lab, api] = await Promise.all([startLab(), startVersionApi()]);
  proxy = await startFaultProxy(lab);
  cluster = inspector(lab);
  const files = { cilium: { 'templates/namespace.yaml': dumpYaml(TEAM) } };
  installed = await installConstellation(lab, { kubernetes: OLD_KUBERNETES, files });
  installed.operator.pause();
  await lab.load([{ ...ISSUER, metadata: { name: 'mine', namespace: 'default' } }]);
  clusters = Clusters.local({ kubeconfig: proxy.kubeconfig, env: {} });
  session = await clusters.open('lab');
  target = await lab.kube.serverVersion();
});
afterEach(async () => {
  proxy.intercept = undefined;
  await cluster.setSpec(installed.spec);
  await cluster.setJoinData({ measurements: JSON.stringify(OLD), oldMeasurements: null });
});
afterAll(async () => {
  installed?.operator.stop();
  clusters?.close();
  await Promise.all([proxy?.stop(), api?.stop()]);
  await lab?.stop();
});

/** Plans, and sees that planning wrote nothing. */
async function plan(request, catalogue?) {
  session.settings.constellation = { versionApi: api.url, publicKey: api.publicKey, catalogue };
  const input = operation.input.parse({ cluster: 'lab', ...request });
  const mark = lab.audit.mark();
  const pin = await makePlan(operation, { session, kube: session.kube, uid: 'uid', signal, progress() {} }, input);
  expect(await lab.audit.writesSince(mark)).toEqual([]);
  const causes = objectionsTo(pin.plan, input, operation.waivable);
  return {
    ...pin,
    verdicts: Object.fromEntries(pin.plan.details.parts.map(({ name, state }) => [name, state])),
    refusedBy: causes.map(({ check }) => check),
    said: causes.map(({ message }) => message).join('\n'),
  };
}

function contextOf({ pinned }, more = {}) {
  const { kube } = session;
  return {
    run: 'run',
    session,
    kube,
    writer: unguarded(kube),
    pinned,
    signal,
    memory: new StepMemory(),
    outOfTime: () => false,
    save() {},
    ...more,
  };
}

describe('the plan', () => {
  it('judges each part on its own, and lists every cause', async () => {
    const request = { image: 'v2.8.0', kubernetesVersion: 'v1.32.1', microserviceVersion: 'soon', measurements: OLD };
    const { verdicts, said } = await plan(request);
    expect(verdicts).toEqual({
      image: 'refused',
      kubernetes: 'refused',
      services: 'refused',
      measurements: 'alreadyThere',
    });
    expect(said).toMatch(/services: .*malformed.*\nkubernetes: .*downgrade.*\nimage: .*more than one minor/);
  });

  it('needs neither a catalogue nor the version API for what is already there', async () => {
    const request = { image: 'v2.6.0', kubernetesVersion: '1.33', microserviceVersion: 'v2.6.0', measurements: OLD };
    api.requests.length = 0;
    const result = await plan(request);
    expect(new Set(Object.values(result.verdicts))).toEqual(new Set(['alreadyThere']));
    expect([result.plan.changes, result.refusedBy, api.requests]).toEqual([false, [], []]);
    expect((await plan({ kubernetesVersion: target })).said).toContain('needs a release catalogue');
  });

  it('with allowPartial, never takes the measurements of a refused image, nor an image without them', async () => {
    const catalogue = await cluster.catalogue({});
    const request = { image: 'v2.8.0', measurements: NEW, kubernetesVersion: '1.34' };
    expect((await plan(request, catalogue)).refusedBy).toEqual(['measurements', 'image']);
    const partial = await plan({ ...request, allowPartial: true }, catalogue);
    expect(partial.refusedBy).toEqual([]);
    expect(partial.pinned.measurements).toBeUndefined();
    expect(partial.pinned.spec).toMatchObject({ image: installed.spec.image, kubernetesClusterVersion: target });

    api.files.set(`${imageFolder('v1', 'v2.7.1')}/csp/gcp/measurements.json.sig`, 'AAAA');
    const unsigned = await plan({ image: 'v2.7.1', allowPartial: true });
    expect(unsigned.verdicts).toEqual({ image: 'refused', measurements: 'refused' });
    expect(unsigned.said).toContain('fails its signature check');
  });

  it.each([
    ['become warn-only', { ...NEW, 9: { ...NEW[9], warnOnly: true } }],
    ['be dropped', { 4: NEW[4], 15: NEW[15] }],
  ])('lets only a waiver have an enforced measurement %s', async (what, measurements) => {
    const request = { image: 'v2.7.0', measurements, yes: true, allowPartial: true };
    const refused = await plan({ ...request, kubernetesVersion: target }, await cluster.catalogue({}));
    expect(refused.refusedBy).toEqual(['measurement-guard']);
    expect(refused.said).toContain(`register 9 would ${what}`);
    const waived = await plan({ ...request, waive: ['measurement-guard'] });
    expect([waived.refusedBy, waived.pinned.measurements]).toEqual([[], measurements]);
    expect(waived.plan.checks).toContainEqual(expect.objectContaining({ name: 'measurement-guard', level: 'waived' }));
  });

  it("takes no measurements of another stream's image of the version that the cluster keeps", async () => {
    const folder = imageFolder('v1', 'v2.6.0', '-', 'debug');
    const request = { image: 'stream/debug/v2.6.0', measurements: NEW, yes: true };
    expect((await plan(request)).refusedBy, 'the version API is not needed').toEqual([]);
    const info = { ref: '-', stream: 'debug', version: 'v2.6.0', gcp: { 'sev-es': 'debug-image' } };
    api.files.set(`${folder}/info.json`, JSON.stringify(info));
    expect((await plan(request)).said).toContain('They are for stream/debug/v2.6.0 (debug-image)');

    await cluster.setJoinData({ measurements: JSON.stringify(NEW) });
    expect((await plan({ fetchMeasurements: true, yes: true })).refusedBy).toEqual([]);
    await cluster.setSpec({ image: 'debug-image' });
    expect((await plan({ fetchMeasurements: true, yes: true })).said).toContain('keeps the image debug-image');
  });

  it('is made from the workspace that the command is run in, and its --yes waives nothing', async () => {
    const cwd = join(lab.dir, 'workspace');
    mkdirSync(cwd);
    copyFileSync(lab.kubeconfig, join(cwd, 'constellation-admin.conf'));
    const conf = { version: 'v2', image: 'v2.6.0', provider: { gcp: { measurements: { 4: OLD[4], 15: OLD[15] } } } };
    writeFileSync(join(cwd, 'constellation-conf.yaml'), dumpYaml(conf));
    const { status, stdout } = await runCli(['constellation', 'upgrade', '--yes', '--dry-run', '-o', 'json'], { cwd });
    const { causes, plan: shown } = JSON.parse(stdout);
    expect([status, causes]).toMatchObject([1, [{ check: 'measurement-guard' }]]);
    expect(shown.details.consents).toMatchObject([{ name: 'measurements', given: true }]);
  });

  it.each([null, '{"4":', '{}', '{"4":"abc"}'])('refuses live measurements that are %s', async (measurements) => {
    await cluster.setJoinData({ measurements });
    expect((await plan({ image: 'v2.7.0', allowPartial: true })).refusedBy).toEqual(['live-measurements']);
  });

  it("sees someone else's upgrade while the status still says that all is up to date", async () => {
    await cluster.setSpec({ image: referenceOf('v2.7.0'), imageVersion: 'v2.7.0' });
    expect((await lab.kube.get(NODE_VERSION)).status.conditions[0].status).toBe('False');
    const catalogue = await cluster.catalogue({});
    expect((await plan({ kubernetesVersion: target, yes: true }, catalogue)).refusedBy).toEqual(['in-progress']);
    expect((await plan({ image: 'v2.7.0' })).refusedBy).toEqual(['in-progress']);
    expect((await plan({ kubernetesVersion: target, waitForIdle: true }, catalogue)).refusedBy).toEqual([]);
  });

  it('takes its own earlier write for progress, but goes no further minor on top of it', async () => {
    await steps.setNodeVersion(contextOf(await plan({ image: 'v2.7.0', measurements: OLD })));
    const again = await plan({ image: 'v2.7.0' });
    expect([again.refusedBy, again.plan.changes, again.plan.details.continues]).toEqual([[], true, true]);
    expect((await plan({ image: 'v2.8.0' })).said).toContain('Some nodes have not reached v2.7.0');
  });

  it('refuses where the NodeVersion could not be written, before the measurements are', async () => {
    proxy.intercept = ({ method, path }) =>
      method === 'PUT' && path.includes('/nodeversions/') ? { fail: 403 } : undefined;
    expect((await plan({ image: 'v2.7.0' })).refusedBy).toEqual(['dry-run']);
  });

  it('measures a Kubernetes upgrade from the API server too, where kubeadm never reached the spec', async () => {
    await cluster.setSpec({ kubernetesClusterVersion: 'v1.98.0' });
    expect((await plan({ kubernetesVersion: 'v1.99.0' })).said).toContain(`The API server is still ${target}`);
  });

  it('asks for a waiver where no operator would replace the nodes', async () => {
    const { status } = await lab.kube.get(NODE_VERSION);
    const setStatusTo = (value) => lab.kube.patch(NODE_VERSION, 'merge', { status: value }, { subresource: 'status' });
    await setStatusTo(null);
    await lab.kube.create({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: 'a' },
      spec: { providerID: 'qemu:///a' },
    });
    const { refusedBy } = await plan({ kubernetesVersion: target }, await cluster.catalogue({}));
    await lab.kube.delete({ apiVersion: 'v1', kind: 'Node', name: 'a' });
    await setStatusTo(status);
    expect(refusedBy).toEqual(['node-operator']);
  });

  it('refuses a components ConfigMap that has the right name and other content, as does the step', async () => {
    const catalogue = await cluster.catalogue({}, ['v1.33.6']);
    const planned = await plan({ kubernetesVersion: 'v1.33.6' }, catalogue);
    const moved = componentsOf('v1.33.6').map((each) => ({ ...each, installPath: '/elsewhere' }));
    await lab.kube.create(componentsConfigMap('v1.33.6', moved));
    expect((await plan({ kubernetesVersion: 'v1.33.6' }, catalogue)).said).toContain('other URLs or paths');
    await expect(steps.ensureComponents(contextOf(planned))).rejects.toThrow('other URLs or paths');
  });
});

describe('the measurements and the NodeVersion', () => {
  it('keep the values from before the run in the backup key, however often the step repeats', async () => {
    await cluster.setJoinData({ idKeyConfig: 'kept', oldMeasurements: 'older' });
    const context = contextOf(await plan({ image: 'v2.7.0' }));
    for (let round = 0; round < 3; round++) await steps.updateMeasurements(context);
    const { data, binaryData } = await cluster.joinConfig();
    expect([JSON.parse(data.measurements), JSON.parse(data.oldMeasurements)]).toEqual([NEW, OLD]);
    expect([data.idKeyConfig, binaryData]).toEqual(['kept', { measurementSalt: SALT }]);
    await steps.restoreMeasurements(context);
    expect((await cluster.joinConfig()).data).toMatchObject({
      measurements: JSON.stringify(OLD),
      oldMeasurements: 'older',
    });
  });

  it("never overwrite someone else's change", async () => {
    const context = contextOf(await plan({ image: 'v2.7.0' }));
    const theirs = JSON.stringify(measurementsOf('v2.7.1'));
    await cluster.setJoinData({ measurements: theirs });
    await expect(steps.updateMeasurements(context)).rejects.toThrow('Someone else has changed the measurements');
    await expect(steps.setNodeVersion(context)).rejects.toThrow('Someone else has changed the measurements');
    await steps.restoreMeasurements(context);
    expect((await cluster.joinConfig()).data.measurements).toBe(theirs);
  });

  it('read, check and write again after a conflict (constellation#2123)', async () => {
    const context = contextOf(await plan({ image: 'v2.7.0', measurements: OLD }));
    const beforeNextWrite = (act) => {
      proxy.intercept = async ({ isWrite }) => {
        if (!isWrite) return;
        proxy.intercept = undefined;
        await act();
      };
    };
    beforeNextWrite(() => lab.kube.patch(NODE_VERSION, 'merge', { status: { budget: 7 } }, { subresource: 'status' }));
    const mark = lab.audit.mark();
    expect(await steps.setNodeVersion(context)).toEqual({ state: 'done' });
    expect((await lab.audit.writesSince(mark)).map(({ code }) => code)).toEqual([409, 200]);

    await cluster.setSpec(installed.spec);
    beforeNextWrite(() => cluster.setSpec({ imageVersion: 'v2.6.9' }));
    await expect(steps.setNodeVersion(context)).rejects.toThrow('Someone else has set the NodeVersion to image v2.6.9');
  });

  it('block where the write does not read back', async () => {
    const context = contextOf(await plan({ image: 'v2.7.0', measurements: OLD }));
    proxy.intercept = ({ isWrite }) => (isWrite ? { after: () => cluster.setSpec(installed.spec) } : undefined);
    expect(await steps.setNodeVersion(context)).toMatchObject({
      state: 'blocked',
      cause: expect.stringContaining('reads back image v2.6.0'),
    });
  });

  it('cannot be rolled back once a node runs the new image, and an abort then keeps the new measurements', async () => {
    const context = contextOf(await plan({ image: 'v2.7.0' }));
    await steps.updateMeasurements(context);
    await steps.setNodeVersion(context);
    const node = await lab.kube.create(nodeOf('heir', context.pinned.spec));
    const [rollback, abort] = await Promise.all(
      ['rollback', 'abort'].map((mode) => operation.judgeUndo(context, { mode })),
    );
    await lab.kube.delete(refOf(node));
    expect(rollback).toEqual({
      state: 'denied',
      reason: expect.stringContaining('heir already runs the new image'),
      code: 'rollback/image-in-use',
      facts: { node: 'heir' },
    });
    expect(abort.undo).toMatchObject({ measurements: false, nodeVersion: false });
    await steps.restoreMeasurements(context);
    expect(JSON.parse((await cluster.joinConfig()).data.measurements)).toEqual(NEW);
    expect((await steps.reportConstellationRemains(context)).warnings.join()).toContain('The node operator goes on');
  });

  it("set kubeadm's feature gate for the versions that need it, and take it back", async () => {
    const read = async () => (await lab.kube.get(configMapRef('kubeadm-config'))).data.ClusterConfiguration;
    const before = await read();
    expect([await lacksFeatureGate(lab.kube, 'v1.31.12'), await lacksFeatureGate(lab.kube, 'v1.30.14')]).toEqual([
      true,
      false,
    ]);
    await steps.setKubeadmFeatureGate(contextOf({}), { on: true });
    expect(await read()).toBe(`${before}featureGates:\n  ControlPlaneKubeletLocalMode: true\n`);
    await steps.setKubeadmFeatureGate(contextOf({}), { on: false });
    expect(await read()).toBe(before);
  });
});

it('backs up in pieces, goes on with no cursor and an expired token, and never overwrites', async () => {
  const crd = openCrd({ group: 'lab.example', kind: 'Widget', versions: ['v1'] });
  const widget = (name) => ({ apiVersion: 'lab.example/v1', kind: 'Widget', metadata: { name, namespace: 'default' } });
  const names = Array.from({ length: 220 }, (_, index) => `w${index}`).sort();
  await lab.load([crd, widget(names[0])]);
  await concurrently(names.slice(1), (name) => lab.kube.create(widget(name)));
  await ensureHome(unguarded(lab.kube));
  const context = contextOf({ pinned: { backupExclude: [ISSUER_CRD.metadata.name] } }, { outOfTime: () => true });
  proxy.intercept = ({ path }) =>
    path.includes('continue=') && !path.includes('definitions') ? expireOnce() : undefined;
  const expireOnce = () => {
    proxy.intercept = undefined;
    return { fail: 410 };
  };
  let calls = 1;
  while ((await steps.backUpCrds(context)).state === 'waiting') calls++;
  expect(calls).toBeGreaterThan(3);
  expect(proxy.intercept).toBeUndefined();

  await lab.kube.delete(refOf(widget('w0')));
  const mark = lab.audit.mark();
  expect(await steps.backUpCrds(context)).toEqual({ state: 'done' });
  expect(await lab.audit.writesSince(mark)).toEqual([]);
  const saved = [];
  for await (const { metadata } of readBackup(lab.kube, 'run')) saved.push(metadata.name);
  const others = [ISSUER_CRD.metadata.name, nodeVersionCrd('').metadata.name, NODE_VERSION.name];
  expect(saved).toEqual([...others, crd.metadata.name, ...names]);
});

describe('a chart', () => {
  const request = { microserviceVersion: 'v2.7.0', yes: true };
  const hook = (object) =>
    dumpYaml({ ...object, metadata: { ...object.metadata, annotations: { 'helm.sh/hook': 'pre-upgrade' } } });
  const keepsNamespace = { 'templates/namespace.yaml': dumpYaml(TEAM) };

  it('is refused where it would lose data (operator#851, cert-manager#1372)', async () => {
    const catalogue = await cluster.catalogue({
      cilium: {},
      'cert-manager': { files: { 'templates/crd.yaml': null } },
      'constellation-operators': {
        files: { 'templates/hook.yaml': hook({ ...NAMESPACE, metadata: { name: 'default' } }) },
      },
      'constellation-services': { values: { 'join-service': { measurementSalt: btoa('another salt') } } },
    });
    expect((await plan(request, catalogue)).said.split('\n')).toEqual([
      expect.stringContaining('would delete Namespace team'),
      expect.stringContaining('would delete CustomResourceDefinition issuers.certs.lab.example and its objects'),
      expect.stringContaining('would delete Namespace default, because it is a pre-upgrade hook'),
      expect.stringContaining('would change the measurement salt'),
    ]);
  });

  it('is judged by its version, shows what it deletes, and gives no secret away', async () => {
    const dropsVersion = dumpYaml(nodeVersionCrd('v2.7.0')).replace('v1alpha1', 'v2');
    const catalogue = await cluster.catalogue({
      cilium: { files: { 'templates/check.yaml': '{{ fail (printf "%s is weak" .Values.psk) }}' } },
      'cert-manager': { files: { 'Chart.yaml': 'apiVersion: v2\nname: cert-manager\nversion: v1.12.0' } },
      'constellation-operators': { files: { 'charts/node-operator/crds/nodeversion.yaml': dropsVersion } },
      'constellation-services': {
        files: {
          'charts/join-service/templates/deployment.yaml': null,
          'templates/hook.yaml': hook({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'migrate' } }),
        },
      },
    });
    const result = await plan(request, catalogue);
    expect(result.said.split('\n')).toEqual([
      expect.stringContaining('[redacted] is weak'),
      expect.stringContaining('more than one minor'),
      expect.stringContaining('storedVersions'),
    ]);
    expect(JSON.stringify(result.plan)).not.toContain(CILIUM_PSK);
    expect(result.plan.summary).toEqual([
      'constellation-services: v2.6.0 to v2.7.0',
      'constellation-services: deletes Deployment kube-system/constellation-services',
      'constellation-services: recreates the hook ConfigMap migrate',
    ]);
  });

  it("that fails is rolled back, and Helm's rollback deletes no CRD (cert-manager#1372)", async () => {
    const added = openCrd({ group: 'lab.example', kind: 'Gadget', versions: ['v1'] });
    const invalid = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'no-ports' }, spec: {} };
    const files = { 'templates/added.yaml': dumpYaml(added), 'templates/invalid.yaml': dumpYaml(invalid) };
    const context = contextOf(await plan(request, await cluster.catalogue({ 'cert-manager': { files } })));
    // Nor can Helm, which speaks protobuf, record the failure.
    proxy.intercept = ({ method, path, body }) =>
      method === 'PUT' && path.includes('cert-manager.v2') && body.startsWith('k8s') ? { fail: 403 } : undefined;
    const result = await steps.upgradeHelmRelease(context, { name: 'cert-manager', timeoutMs: 60_000 });
    expect(result.state).toBe('blocked');
    expect(result.cause).toMatch(/the release is at v1.10.0: .*no-ports/);
    expect(await cluster.statuses('cert-manager')).toEqual(['superseded', 'failed', 'deployed']);
    expect((await lab.kube.get(refOf(added))).metadata.deletionTimestamp).toBeUndefined();
  });

  it("recovers from pawl's own pending revision, and blocks on someone else's (helm#10599)", async () => {
    const catalogue = await cluster.catalogue({ cilium: { files: keepsNamespace } });
    const planned = await plan(request, catalogue);
    const args = { name: 'cilium', timeoutMs: 60_000 };
    const latest = async () => (await readHistories(lab.kube)).get('cilium').latest;
    // Shuts Helm out once it has recorded its revision, as a takeover would.
    const guard = async () => {
      if ((await latest()).status === 'pending-upgrade') throw new Error('lock lost');
    };
    const guarded = contextOf(planned, { writer: new Writer(session.kube, guard) });
    await expect(steps.upgradeHelmRelease(guarded, args)).rejects.toThrow('lock lost');
    expect(await cluster.statuses('cilium')).toEqual(['deployed', 'pending-upgrade']);
    expect((await lab.kube.get(configMapRef('cilium-config'))).data.chart).toBe('1.12.1');
    expect((await plan(request, catalogue)).plan.summary).toContain(
      "cilium: recovers from pawl's interrupted revision 2",
    );
    expect((await operation.judgeUndo(contextOf(planned), { mode: 'abort' })).undo.release).toBe('cilium');

    // The way back is cut short too, and leaves a pending rollback.
    const stopsRollback = new Writer(session.kube, async () => {
      if ((await latest()).status === 'pending-rollback') throw new Error('lock lost');
    });
    await expect(steps.restoreHelmRelease(contextOf(planned, { writer: stopsRollback }), args)).rejects.toThrow(
      'lock lost',
    );
    expect(await cluster.statuses('cilium')).toEqual(['deployed', 'failed', 'pending-rollback']);
    // As where Helm rolls back without having recorded the failure.
    await setStatus(unguarded(lab.kube), (await readHistories(lab.kube)).get('cilium').revisions[1], 'pending-upgrade');
    expect(await steps.upgradeHelmRelease(contextOf(planned), args)).toMatchObject({ state: 'done' });
    expect(await cluster.statuses('cilium')).toEqual(['superseded', 'failed', 'failed', 'deployed']);

    // Their revision inherits the label of pawl's.
    const chart = { files: chartOf('cilium', 'v2.7.0', keepsNamespace), values: {} };
    const theirs = { access: lab.kube.access, signal, guard, redact: String };
    await expect(runHelm(theirs, { verb: 'upgrade', release: 'cilium', chart, flags: [] })).rejects.toThrow(
      'lock lost',
    );
    for (const status of ['pending-upgrade', 'pending-rollback', 'pending-install']) {
      await setStatus(unguarded(lab.kube), await latest(), status);
      const said = `Revision 5 of cilium is ${status}, and pawl did not start it`;
      expect((await plan(request, catalogue)).said).toContain(said);
      await expect(steps.upgradeHelmRelease(contextOf(planned), args)).rejects.toThrow(said);
      expect((await latest()).status).toBe(status);
    }
  });

  it('whose image cannot be pulled is rolled back long before its time-out, with the pod named', async () => {
    const name = 'constellation-operators';
    lab.kubelet.unpullable.add(serviceImage(name, 'v2.7.0'));
    const context = contextOf(await plan(request, await cluster.catalogue({ [name]: {} })));
    const { state, cause } = await steps.upgradeHelmRelease(context, { name, timeoutMs: 3_600_000 });
    expect(state).toBe('blocked');
    expect(cause).toMatch(/the release is at v2.6.0: Pod kube-system\/constellation-operators-.* cannot pull/);
    expect(await cluster.statuses(name)).toEqual(['superseded', 'failed', 'deployed']);
  });

  it('does not put back the measurements that the cluster was created with', async () => {
    const current = JSON.stringify(measurementsOf('v2.6.1'));
    await cluster.setJoinData({ measurements: current });
    const context = contextOf(await plan(request, await cluster.catalogue({ 'constellation-services': {} })));
    const result = await steps.upgradeHelmRelease(context, { name: 'constellation-services', timeoutMs: 60_000 });
    expect(result.state).toBe('done');
    expect(await cluster.joinConfig()).toMatchObject({
      data: { measurements: current },
      binaryData: { measurementSalt: SALT },
    });
  });
});
