/** Each step at which upstream changed more than versions, and the way back, on the lab's small source trees. */
import { copyFileSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { measurementsOf } from '../../../lab/constellation/images.js';
import { install } from '../../../lab/constellation/index.js';
import { builtImages, writeSource } from '../../../lab/constellation/source.js';
import { INFRASTRUCTURE } from '../../../lab/constellation/workspace.js';
import { SERVICE } from '../../../src/kube/types.js';
import { dumpYaml, parseYaml } from '../../../src/lib/text/yaml.js';
import { loadChart } from '../../../src/upgrades/constellation/helm/chart.js';
import { runHelm } from '../../../src/upgrades/constellation/helm/helm.js';
import { mergeValues } from '../../../src/upgrades/constellation/helm/values.js';
import { chartFolder } from '../../../src/upgrades/constellation/sources/release.js';
import { runCli } from '../../support/cli.js';
import { releaseLab } from './releases.js';
import { configMapRef } from './support.js';

const SERVICES = 'constellation-services';
const STORAGE = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name: 'encrypted-rwo' };
const lab = releaseLab((tag) => writeSource(join(lab.lab.dir, 'sources', tag), tag));
const get = (ref) => lab.lab.kube.get(ref);
const upgrade = (input) => lab.harness.run('upgradeConstellation', input);
const rollBack = (input = {}) => lab.harness.run('rollbackConstellation', input);
const verdictsOf = ({ plan }) => Object.fromEntries(plan.details.parts.map(({ name, state }) => [name, state]));
const keepsKubernetes = { kubernetesVersion: undefined };

async function refused(running) {
  const mark = lab.lab.audit.mark();
  const { outcome, message } = await running();
  expect([outcome, await lab.lab.audit.writesSince(mark)]).toEqual(['refused', []]);
  return message;
}

describe('an upgrade', { timeout: 600_000 }, () => {
  it("carries Azure's attestation settings from v2.6 to v2.8, from which only the image comes back", async () => {
    await lab.create('v2.6.0', 'azure');
    await lab.upgrade('v2.7.0');
    await lab.upgrade('v2.8.0', keepsKubernetes);
    const { data } = await lab.cluster.joinConfig();
    expect(data.measurements).toBeUndefined();
    expect(JSON.parse(data.attestationConfig)).toMatchObject({ microcodeVersion: 115, amdRootKey: 'a root key' });

    expect(await refused(rollBack)).toMatch(/changed the format of join-config.*--allow-partial/);
    expect((await rollBack({ allowPartial: true })).outcome).toBe('done');
    expect(JSON.parse((await lab.cluster.joinConfig()).data.attestationConfig).measurements).toEqual(
      measurementsOf('v2.7.0'),
    );
    expect((await lab.cluster.spec()).imageVersion).toBe('v2.7.0');
  });

  it('to v2.8 that fails leaves the StorageClass and the measurements as they were, and can be resumed', async () => {
    await lab.create('v2.7.0', 'gcp');
    const measurements = JSON.stringify(measurementsOf('v2.7.1'));
    await lab.cluster.setJoinData({ measurements });
    lab.lab.kubelet.unpullable.add(builtImages('v2.8.0')[0]);
    const run = await lab.harness.start('upgradeConstellation', await lab.request('v2.8.0'));
    expect((await run.until('blocked')).blocked.cause).toContain('the release is at v2.7.0');
    expect((await get(STORAGE)).parameters).toEqual({ type: 'slow' });
    const { data } = await lab.cluster.joinConfig();
    expect([data.measurements, data.attestationConfig]).toEqual([measurements, undefined]);

    lab.lab.clearFaults();
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
    expect((await get(STORAGE)).parameters).toEqual({ type: 'fast' });
  });

  it('to v2.8 that is aborted before Helm could start says how to get the StorageClass back', async () => {
    await lab.create('v2.7.0', 'qemu');
    lab.intercept = ({ isWrite, path }) =>
      isWrite && path.includes('/kube-system/secrets') ? { fail: 403 } : undefined;
    const cut = await lab.harness.start('upgradeConstellation', await lab.request('v2.8.0'));
    await cut.until('blocked');
    await cut.send('abort');
    expect((await cut.result()).warnings.join()).toContain('encrypted-rwo is missing. Upgrade the services again');
    lab.intercept = undefined;
    await lab.upgrade('v2.8.0');
    expect((await get(STORAGE)).parameters).toEqual({ type: 'fast' });
  });

  it('installs the CSI drivers at v2.10 though a run was aborted halfway, and keeps join-config at v2.11', async () => {
    await lab.create('v2.9.0', 'gcp');
    lab.intercept = ({ method, path }) =>
      method === 'POST' && path.includes('/storageclasses') ? { fail: 403 } : undefined;
    const cut = await lab.harness.start('upgradeConstellation', await lab.request('v2.10.0'));
    expect((await cut.until('blocked')).blocked.cause).toContain('is half installed');
    await cut.send('abort');
    expect((await cut.result()).warnings.join()).toContain('constellation-csi stays half installed');
    expect(await get(STORAGE)).toBeUndefined();

    lab.intercept = undefined;
    await lab.upgrade('v2.10.0');
    expect((await get(STORAGE)).metadata.annotations['meta.helm.sh/release-name']).toBe('constellation-csi');
    const { uid } = (await lab.cluster.joinConfig()).metadata;
    lab.lab.kubelet.unpullable.add(builtImages('v2.11.0')[0]);
    const failing = await lab.harness.start('upgradeConstellation', await lab.request('v2.11.0'));
    expect((await failing.until('blocked')).blocked.cause).toContain('the release is at v2.10.0');
    await failing.send('abort');
    await failing.result();
    lab.lab.clearFaults();
    await lab.upgrade('v2.11.0');
    expect((await lab.cluster.joinConfig()).metadata.uid).toBe(uid);
  });

  it('to v2.14 wants what Terraform gave, writes nine components, and drops konnectivity', async () => {
    await lab.create('v2.13.0', 'aws');
    const request = await lab.request('v2.14.0');
    const asking = (infrastructure) => refused(() => upgrade({ ...request, infrastructure }));
    expect(await asking({})).toContain('need ipCidrNode');
    expect(await asking({ ...INFRASTRUCTURE, uid: 'another' })).toContain("this one's is a1b2c3d4");
    expect(await asking({ ...INFRASTRUCTURE, apiServerCertSANs: ['192.0.2.1', 'new.example'] })).toMatch(
      /lacks: new.example. Run `constellation apply --skip-phases=init,attestationconfig,helm,image,k8s`/,
    );
    expect(await refused(() => upgrade({ ...request, kubernetesVersion: 'v1.28.15' }))).toContain(
      'Ask for one of: v1.28.14',
    );

    const { warnings } = await lab.upgrade('v2.14.0', {
      infrastructure: { ...INFRASTRUCTURE, apiServerCertSANs: ['192.0.2.1'] },
    });
    expect(warnings.join()).toContain('pawl runs no Terraform');
    const { data } = await get(configMapRef((await lab.cluster.spec()).kubernetesComponentsReference));
    expect(JSON.parse(data.components).map((each) => [Boolean(each.install_path), Boolean(each.hash)])).toEqual([
      ...Array(5).fill([true, true]),
      ...Array(4).fill([true, false]),
    ]);
    const { apiServer } = parseYaml((await get(configMapRef('kubeadm-config'))).data.ClusterConfiguration, 'kubeadm');
    expect([apiServer.extraArgs, apiServer.extraVolumes]).toEqual([{ profiling: 'false' }, [{ name: 'audit-log' }]]);
    expect(Object.values(verdictsOf(await rollBack({ allowPartial: true })))).not.toContain('applied');
  });

  it("to v2.19 takes CoreDNS over from kubeadm, once Azure's load balancers are gone", async () => {
    await lab.create('v2.18.0', 'azure');
    const mine = { ...SERVICE, name: 'mine', namespace: 'default' };
    const spec = { type: 'LoadBalancer', ports: [{ port: 80 }] };
    await lab.lab.kube.create({ ...SERVICE, metadata: { name: mine.name, namespace: mine.namespace }, spec });
    const request = await lab.request('v2.19.0');
    expect(await refused(() => upgrade(request))).toContain('leaves these behind: Service default/mine');
    await lab.lab.kube.delete(mine);

    const dns = { ...SERVICE, name: 'kube-dns', namespace: 'kube-system' };
    const before = await get(dns);
    await lab.upgrade('v2.19.0');
    expect((await get(dns)).metadata.uid).toBe(before.metadata.uid);
    expect(await get(configMapRef('coredns'))).toBeUndefined();
    expect((await get(configMapRef('coredns-before-helm'))).data.Corefile).toContain('errors');
  });

  it("to v2.21 leaves AWS's load balancer controller, as upstream does, and names the permissions", async () => {
    await lab.create('v2.20.0', 'aws');
    const result = await lab.upgrade('v2.21.0', { image: undefined, ...keepsKubernetes });
    expect(verdictsOf(result)['aws-load-balancer-controller']).toBe('leftToUpstream');
    expect(result.warnings.join()).toContain('needs more permissions on aws');
  });

  it('keeps values that were set by hand, and names those that upstream changes too', async () => {
    await lab.create('v2.22.0', 'qemu');
    const valuesNow = async () => (await lab.deployed())[SERVICES].config;
    async function setByHand(tag, values) {
      const { files } = await loadChart(chartFolder((await lab.release(tag)).folder, SERVICES));
      await install(lab.lab, SERVICES, files, mergeValues(await valuesNow(), values));
    }
    const own = { 'join-service': { token: 'hand-set-marker-51aa', csp: 'Mine' }, tolerations: [{ key: 'a' }] };
    await setByHand('v2.22.0', own);
    const first = await upgrade(await lab.request('v2.23.1'));
    expect([first.outcome, await valuesNow()]).toMatchObject(['done', own]);
    expect(first.plan.summary.join()).toContain('set by hand: join-service.csp, join-service.token, tolerations');
    expect(JSON.stringify(first)).not.toContain('hand-set-marker');

    const request = await lab.request('v2.24.0');
    await setByHand('v2.23.1', { autoscaler: { image: 'registry.lab.example/scaler:mine' } });
    expect(await refused(() => upgrade(request))).toMatch(
      /set by hand, .*: autoscaler.image\..*--waive helm-values:constellation-services/,
    );
    expect((await upgrade({ ...request, waive: [`helm-values:${SERVICES}`] })).outcome).toBe('done');
    expect(await valuesNow()).toMatchObject({ ...own, autoscaler: { image: 'registry.lab.example/scaler:v1.28.24' } });
  });

  it("refuses a new image with the old one's measurements", async () => {
    await lab.create('v2.23.1', 'gcp');
    const request = { ...(await lab.request('v2.24.0')), measurements: measurementsOf('v2.23.1'), planOnly: true };
    expect(await refused(() => upgrade(request))).toMatch(/no new node could join.*--fetch-measurements/);
    const fetching = await upgrade({ ...request, measurements: undefined, fetchMeasurements: true });
    expect(fetching.outcome).toBe('planned');
  });

  it('refuses saved measurements whose signature fails, and warns of given ones that differ from the signed', async () => {
    await lab.create('v2.23.1', 'gcp');
    const request = await lab.request('v2.24.0');
    const { plan } = await upgrade({ ...request, measurements: measurementsOf('v2.22.0'), planOnly: true });
    expect(plan.checks.find(({ name }) => name === 'unsigned-measurements').message).toContain('register 4, 9');
    const path = join(lab.catalogue, 'v2.24.0/image/measurements.json');
    const signed = readFileSync(path, 'utf8');
    writeFileSync(path, signed.replaceAll('"warnOnly":false', '"warnOnly":true'));
    const message = await refused(() => upgrade(request)).finally(() => writeFileSync(path, signed));
    expect(message).toContain('fails its signature check');
  });

  it('does not take a rollback that someone has started by hand for its own', async () => {
    await lab.create('v2.23.1', 'qemu');
    // Shut out in mid-Helm, pawl can neither roll back nor record the failure.
    let failed = false;
    lab.intercept = ({ isWrite, path }) => {
      failed ||= isWrite && path.includes('/deployments/');
      return failed && isWrite && path.includes('/kube-system/') ? { fail: 403 } : undefined;
    };
    const request = await lab.request('v2.24.0');
    const run = await lab.harness.start('upgradeConstellation', request);
    const { run: supersede } = await run.until('blocked');
    expect(await lab.cluster.statuses(SERVICES)).toEqual(['deployed', 'pending-upgrade']);
    lab.intercept = undefined;

    const byHand = (guard) =>
      runHelm(
        { access: lab.lab.kube.access, signal: new AbortController().signal, guard, redact: String },
        { verb: 'rollback', release: SERVICES, flags: ['1'] },
      );
    const dies = async () => {
      if ((await lab.cluster.statuses(SERVICES)).includes('pending-rollback')) throw new Error('killed');
    };
    await expect(byHand(dies)).rejects.toThrow('killed');
    expect(await refused(() => upgrade({ ...request, supersede }))).toMatch(
      /is pending-rollback, and pawl did not start it.*helm rollback constellation-services 1/,
    );
    expect((await byHand(async () => {})).complaint).toBeUndefined();
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });
});

describe('a rollback', { timeout: 600_000 }, () => {
  it('restores measurements, nodes and services, in that order, where the chart has join-config', async () => {
    await lab.create('v2.6.0', 'azure');
    expect(await refused(rollBack)).toContain('No finished upgrade of Constellation');
    // Not those that the old revision holds.
    const measurements = { ...measurementsOf('v2.6.0'), 1: { expected: 'ee'.repeat(32), warnOnly: true } };
    await lab.cluster.setJoinData({ measurements: JSON.stringify(measurements) });
    const before = [await lab.manifests(), await lab.cluster.spec(), (await lab.cluster.joinConfig()).data];
    expect((await upgrade({ ...(await lab.request('v2.7.0')), ...keepsKubernetes })).outcome).toBe('done');

    lab.operator.pause();
    const run = await lab.harness.start('rollbackConstellation', {});
    await run.until(({ step, waiting }) => step?.id === 'nodes' && waiting);
    expect((await lab.deployed())[SERVICES].version).toBe('v2.7.0');
    await expect(run.send('rollback')).rejects.toThrow('abort it and upgrade again');
    await run.send('abort');
    await run.result();
    lab.operator.resume();
    expect((await rollBack()).outcome).toBe('done');
    const { oldMeasurements, ...data } = (await lab.cluster.joinConfig()).data;
    expect([await lab.manifests(), await lab.cluster.spec(), data]).toEqual(before);
    expect(JSON.parse(oldMeasurements)).toEqual(measurementsOf('v2.7.0'));
    expect((await rollBack()).outcome).toBe('nothingToDo');
  });

  it('keeps the services under a later image until that run is undone, and everything under a later Kubernetes minor', async () => {
    await lab.create('v2.23.1', 'gcp');
    const first = await lab.upgrade('v2.24.0', { image: undefined, ...keepsKubernetes });
    await upgrade({ image: 'v2.24.0' });
    expect(await refused(() => rollBack({ upgrade: first.run }))).toContain(
      'First roll back the run that brought that image',
    );
    expect((await rollBack()).outcome).toBe('done');
    expect((await rollBack({ upgrade: first.run })).outcome).toBe('done');
    expect((await lab.deployed()).cilium.version).toBe('1.15.0');

    await lab.upgrade('v2.24.0', { kubernetesVersion: 'v1.29.24' });
    expect(await refused(() => rollBack({ allowPartial: true }))).toMatch(
      /Kubernetes stays at v1.29.24.*kubeadm does not/s,
    );
  });

  it('goes by the command line, after a catalogue and an upgrade from a workspace', async () => {
    await lab.create('v2.13.0', 'qemu');
    const workspace = mkdtempSync(join(lab.lab.dir, 'workspace-'));
    const write = (name, content) => writeFileSync(join(workspace, name), dumpYaml(content));
    copyFileSync(lab.proxy.kubeconfig, join(workspace, 'constellation-admin.conf'));
    write('constellation-conf.yaml', {
      version: 'v4',
      microserviceVersion: 'v2.13.1',
      provider: { qemu: { imageFormat: 'raw' } },
      attestation: { qemuVTPM: { measurements: {} } },
    });
    write('constellation-state.yaml', { infrastructure: { uid: 'another' } });
    const pawl = (...args) => runCli(args, { cwd: workspace, env: { PAWL_HOME: join(lab.lab.dir, 'home') } });
    const source = await writeSource(join(workspace, 'source'), 'v2.13.1');
    const made = await pawl(
      'constellation',
      'catalogue',
      source,
      '--out',
      'releases',
      '--images',
      builtImages('v2.13.1').join(),
    );
    expect(made.text).toContain('Added v2.13.1, for Kubernetes v1.28.13, v1.29.13');

    const command = ['constellation', 'upgrade', '--catalogue', 'releases'];
    expect((await pawl(...command, '--dry-run')).text).toContain('the cluster with the id another');
    write('constellation-state.yaml', { infrastructure: INFRASTRUCTURE });
    const before = await lab.manifests();
    const { run } = JSON.parse((await pawl(...command, '-o', 'json')).stdout);
    expect(await lab.manifests()).not.toEqual(before);
    expect((await pawl('constellation', 'rollback', '--dry-run')).text).toMatch(
      /constellation-services +applied +v2.13.1 +v2.13.0/,
    );
    const back = await pawl('rollback', run, '--kubeconfig', 'constellation-admin.conf');
    expect(back.status, back.text).toBe(0);
    expect(await lab.manifests()).toEqual(before);
  });
});
