import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sharedDir, sharedPath } from '../../../../lab/golden.js';
import { SHIPPED } from '../../../../src/config/shipped-tables.js';
import { FEATURE_GATES } from '../../../../src/releases/kubernetes/features.js';
import { entriesOf, LAST_COVERED } from '../../../../src/releases/kubernetes/history.js';
import { applyEdits } from '../../../../src/upgrades/workload/cluster/edits.js';
import { checkKubeadm } from '../../../../src/upgrades/workload/kubeadm/check.js';
import { kubeadmFaults, kubeadmRepairs } from '../../../../src/upgrades/workload/kubeadm/faults.js';
import { settingsOf } from '../../../../src/upgrades/workload/kubeadm/settings.js';
import { classObjects, patch, plan as planUnderClass } from '../class/support.js';
import { following, groupOf, planOf } from '../model/support.js';

const asList = (args) => Object.entries(args).map(([name, value]) => ({ name, value }));
const FORMS = { v1beta1: (args) => args, v1beta2: asList };
const apiServer = (extraArgs) => ({ clusterConfiguration: { apiServer: { extraArgs } } });
const kubelet = (kubeletExtraArgs, phase = 'joinConfiguration') => ({
  [phase]: { nodeRegistration: { kubeletExtraArgs } },
});
const plan = (boot, input = {}, role = 'controlPlane', more = {}) => planOf([groupOf(role, { boot, ...more })], input);
const REMOVED = ['fail kubeadm/removed'];

it('has tables up to the newest minor that pawl knows', () => {
  expect(LAST_COVERED).toBe(Object.keys(SHIPPED.kubernetes).at(-1));
});

describe.each(Object.entries(FORMS))('with the arguments of %s', (_, form) => {
  it('refuses a removed flag, and its remedy drops only that, in the one rollout', () => {
    const boot = apiServer(form({ 'cloud-provider': 'hunter2', v: '2' }));
    const { verdicts, findings } = plan(boot);
    expect(verdicts).toEqual(REMOVED);
    expect(findings[0].message).toMatch(/--cloud-provider in clusterConfiguration.apiServer.extraArgs: .* since v1.33/);
    const repaired = plan(boot, following(findings[0]));
    expect([repaired.verdicts, repaired.after('bootstrap'), repaired.machines]).toEqual([
      [],
      [apiServer(form({ v: '2' }))],
      [3],
    ]);
    expect(JSON.stringify([findings, repaired.shown])).not.toContain('hunter2');
  });

  it.each(['deployment', 'pool'])('judges only what a %s uses, and leaves it no empty configuration', (role) => {
    const old = form({ keep_terminated_pod_volumes: 'true' });
    expect(
      plan({ ...apiServer(form({ 'cloud-provider': 'a' })), ...kubelet(old, 'initConfiguration') }, {}, role).verdicts,
    ).toEqual([]);
    expect(plan(kubelet(form({ 'cloud-provider': 'external' })), {}, role).verdicts).toEqual([]);
    expect(plan(kubelet(old), {}, role).verdicts).toEqual(REMOVED);
    expect(plan(kubelet(old), { repair: true }, role).after('bootstrap')).toEqual([{ format: 'cloud-config' }]);
    expect(plan(kubelet(old), {}, role, { config: 'Other' }).verdicts).toEqual([]);
  });

  it('asks for consent to drop a gate only where it was set against its final value', () => {
    const boot = apiServer(form({ 'feature-gates': 'AppArmor=true, SidecarContainers=false,AllAlpha=false' }));
    expect(plan(boot).findings.map(({ code, remedy }) => [code, remedy.includes('--waive behaviour:')])).toEqual([
      ['kubeadm/removed', false],
      ['kubeadm/locked', true],
    ]);
    const repaired = plan(boot, { repair: true });
    expect(repaired.findings).toMatchObject([{ level: 'fail', name: 'behaviour', subject: 'SidecarContainers' }]);
    expect(repaired.after('bootstrap')).toEqual([apiServer(form({ 'feature-gates': 'AllAlpha=false' }))]);
  });
});

it.each([
  [
    'v1.30.0',
    apiServer({ 'enable-admission-plugins': 'NodeRestriction,SecurityContextDeny' }),
    ['removed SecurityContextDeny!'],
  ],
  ['v1.31.0', apiServer({ 'disable-admission-plugins': 'PersistentVolumeLabel' }), ['removed PersistentVolumeLabel']],
  ['v1.33.0', apiServer({ 'feature-gates': 'kube:SidecarContainers=0' }), ['locked SidecarContainers!']],
  ['v1.33.0', apiServer({ 'feature-gates': 'SidecarContainers=True' }), []],
  ['v1.33.0', apiServer({ 'feature-gates': 'SidecarContainers=false', 'emulated-version': '1.32' }), []],
  ['v1.33.0', { clusterConfiguration: { featureGates: { EtcdLearnerMode: true } } }, ['removed EtcdLearnerMode']],
  ['v1.34.0', kubelet({ 'pod-infra-container-image': 'a' }), []],
  ['v1.35.0+vmware.1', kubelet({ 'pod-infra-container-image': 'a' }), ['removed pod-infra-container-image']],
  ['v1.37.0', kubelet({ containerd: 'a', 'housekeeping-interval': '1s' }), ['removed containerd']],
])('%s with %j has the faults %j', (version, spec, expected) => {
  const faults = kubeadmFaults(spec, version, 'controlPlane');
  expect(
    faults.map(({ cause, setting, changesBehaviour }) => `${cause} ${setting.name}${changesBehaviour ? '!' : ''}`),
  ).toEqual(expected);
});

it('repairs any gates and flags to what the version takes, and drops nothing else', () => {
  const gates = fc.uniqueArray(fc.constantFrom(...entriesOf(FEATURE_GATES).keys()), { minLength: 1, maxLength: 6 });
  const property = fc.property(
    gates,
    fc.boolean(),
    fc.integer({ min: 28, max: 37 }),
    fc.constantFrom(...Object.values(FORMS)),
    (names, on, minor, form) => {
      const args = form({ 'cloud-config': 'a', 'feature-gates': names.map((name) => `${name}=${on}`).join(), v: '2' });
      const [spec, version] = [{ ...apiServer(args), ...kubelet(args) }, `v1.${minor}.0`];
      const named = (each) =>
        settingsOf(each, 'controlPlane')
          .filter(({ name }) => name !== 'feature-gates')
          .map(({ program, name }) => `${program} ${name}`);
      const refused = kubeadmFaults(spec, version, 'controlPlane')
        .filter(({ cause }) => cause !== 'unheard-of')
        .map(({ setting }) => `${setting.program} ${setting.name}`);
      const repaired = applyEdits(spec, kubeadmRepairs(spec, version, 'controlPlane'));
      expect(named(repaired)).toEqual(named(spec).filter((each) => !refused.includes(each)));
    },
  );
  fc.assert(property, { seed: 3, numRuns: 150 });
});

describe("the kubelet's configuration in a file", () => {
  const yaml = (...lines) =>
    ['kind: KubeletConfiguration', 'address: {{ ds.ip }}', 'featureGates:', ...lines, '  Other: true # kept\n'].join(
      '\n',
    );
  const base64 = (text) => Buffer.from(text).toString('base64');
  const patch = '/etc/patches/kubeletconfiguration0+merge.json';
  const withFile = (file, input = {}) => plan({ files: [{ path: '/a.yaml', ...file }] }, input, 'deployment');

  it.each([
    [{ content: yaml('  AppArmor: true') }, yaml()],
    [{ content: base64(yaml('  AppArmor: true')), encoding: 'base64' }, base64(yaml())],
    [
      { path: patch, content: '{"featureGates": {\n"Other": true,\n"AppArmor": true\n}}' },
      '{"featureGates": {\n"Other": true\n}}',
    ],
  ])('is judged and repaired in %j', (file, content) => {
    expect(withFile(file).verdicts).toEqual(REMOVED);
    const repaired = withFile(file, { repair: true });
    expect([repaired.verdicts, repaired.after('bootstrap')[0].files[0].content]).toEqual([[], content]);
  });

  it.each([
    { content: base64(gzipSync(yaml('  AppArmor: true'))), encoding: 'gzip+base64' },
    { path: patch, content: '[{"op": "add", "path": "/featureGates/AppArmor", "value": true}]' },
  ])('is judged, and left to --set, in %j', (file) => {
    const [finding] = withFile(file, { repair: true }).findings;
    expect([finding.code, following(finding).set[0].path]).toEqual(['kubeadm/removed', 'bootstrap.files[0].content']);
  });

  it('is unknown where a Secret holds its patch, and not where one holds another file', () => {
    const contentFrom = { secret: { name: 'a', key: 'b' } };
    expect(withFile({ path: patch, contentFrom }).verdicts).toEqual(['unknown kubeadm/unread-patch']);
    expect(withFile({ contentFrom }).verdicts).toEqual([]);
  });
});

it('lets a cluster keep a flag that the tables never knew, but not get one', () => {
  expect(plan(apiServer({ 'vendors-own': 'a' })).verdicts).toEqual([]);
  const set = [{ path: 'bootstrap.clusterConfiguration.apiServer.extraArgs.audit-log-pth', value: 'a' }];
  expect(plan({}, { set }).verdicts).toEqual(['fail kubeadm/unheard-of']);
});

it('repairs a control plane that already has the version', () => {
  const stuck = (input) =>
    plan(apiServer({ 'cloud-provider': 'a', v: '2' }), input, 'controlPlane', { version: 'v1.33.4' });
  expect(stuck({ repair: true }).after('bootstrap')).toEqual([apiServer({ v: '2' })]);
});

it('is unknown beyond the tables only for a new minor, and where something is set', () => {
  const beyond = (boot, from) => plan(boot, { version: 'v1.38.1' }, 'deployment', { version: from }).verdicts;
  expect(beyond(kubelet({ v: '2' }), 'v1.37.0')).toEqual(['unknown kubeadm/beyond-tables']);
  expect([beyond({}, 'v1.37.0'), beyond(kubelet({ v: '2' }), 'v1.38.0')]).toEqual([[], []]);
});

it('follows where the model says that a field comes from', () => {
  const [step] = plan(apiServer({ 'cloud-provider': 'a' })).model;
  const from = (origin, path = ['clusterConfiguration']) => {
    const bootstrap = { ...step.after.bootstrap, fields: [{ path, origin }] };
    return checkKubeadm([{ ...step, after: { ...step.after, bootstrap } }] as never).map(
      ({ code, remedy }) => `${code}: ${remedy}`,
    );
  };
  expect(from({ from: 'class', template: 'a' })).toEqual([expect.stringMatching(/removed: .*ClusterClass.*--class/)]);
  expect(from({ unknown: 'A patch is external.' }).map((each) => each.split(':')[0])).toEqual([
    'kubeadm/may-stay',
    'kubeadm/unseen',
  ]);
});

it.each([
  [{}, ['warn etcd/new-minor']],
  [{ external: {} }, []],
  [{ local: { imageTag: '3.5.10-0' } }, ['warn etcd/pinned']],
])('warns of what v1.34 does to the etcd %j', (etcd, verdicts) => {
  const found = plan({ clusterConfiguration: { etcd } }, { version: 'v1.34.1' }, 'controlPlane', {
    version: 'v1.33.4',
  });
  expect(found.verdicts).toEqual(verdicts);
});

describe('under a ClusterClass', () => {
  const kubeadm = apiServer(asList({ 'cloud-provider': 'external' }));
  const patched = (more) => {
    const options = { kind: 'KubeadmControlPlaneTemplate', ...more };
    return planUnderClass({
      own: { patches: [patch('/kubeadmConfigSpec', { value: kubeadm }, options)] },
      live: { kubeadm },
    });
  };
  const found = ({ checks }) => checks.filter(({ name }) => name === 'kubeadm').map(({ remedy }) => remedy);

  it('refuses what the class would still set, and passes once another class leaves it out', async () => {
    expect(found(await patched({}))).toEqual([expect.stringMatching(/^The patch .*--class NAME/)]);
    const cluster = { own: { kubeadm }, more: classObjects('new') };
    expect(found(await planUnderClass(cluster))).toEqual([expect.stringMatching(/^A template .*--class NAME/)]);
    expect(found(await planUnderClass(cluster, { version: 'v1.33.4', class: 'new' }))).toEqual([]);
  });

  it('passes a class that drops it for the target', async () => {
    const enabledIf = '{{ semverCompare "< 1.33.0-0" .builtin.controlPlane.version }}';
    expect(found(await patched({ enabledIf }))).toEqual([]);
  });
});

type KubeadmObject = { kind: string; spec: { template?: { spec: KubeadmObject['spec'] }; kubeadmConfigSpec?: object } };

it.skipIf(!sharedDir)("finds in providers' published templates just what v1.33 refuses (needs ../shared)", () => {
  const faults = readdirSync(sharedPath('templates'))
    .filter((file) => file.endsWith('.gz'))
    .flatMap((file) => {
      const { clusters } = JSON.parse(String(gunzipSync(readFileSync(sharedPath('templates', file)))));
      return Object.entries<KubeadmObject[]>(clusters).flatMap(([flavour, objects]) =>
        objects
          .filter(({ kind }) => kind.startsWith('Kubeadm'))
          .flatMap(({ kind, spec }) => {
            const own = spec.template?.spec ?? spec;
            return kubeadmFaults(
              own.kubeadmConfigSpec ?? own,
              'v1.33.4',
              kind.includes('ControlPlane') ? 'controlPlane' : 'pool',
            );
          })
          .map(({ setting }) => `${file.split('.')[0]} ${flavour} ${setting.name}`),
      );
    });
  expect([...new Set(faults)]).toEqual([
    'aws older cloud-provider',
    'gcp default DisableCloudProviders',
    'gcp default DisableKubeletCloudCredentialProviders',
    'openstack older cloud-provider',
  ]);
});

it.each([
  ['v1.28.9', 'v1.29.4', { 'cloud-provider': 'gce' }, ['fail kubeadm/built-in-cloud']],
  ['v1.28.9', 'v1.29.4', { 'cloud-provider': 'gce', 'feature-gates': 'DisableCloudProviders=false' }, []],
  ['v1.28.9', 'v1.29.4', { 'cloud-provider': 'external' }, []],
  [
    'v1.30.3',
    'v1.31.4',
    { 'cloud-provider': 'gce', 'feature-gates': 'DisableCloudProviders=false' },
    ['fail kubeadm/built-in-cloud', 'fail behaviour/setting-dropped'],
  ],
  ['v1.31.4', 'v1.32.3', { 'cloud-provider': 'vendor' }, []],
])('from %s to %s, judges the cloud provider of %j after a repair', (from, version, args, verdicts) => {
  expect(plan(kubelet(args), { version, repair: true }, 'deployment', { version: from }).verdicts).toEqual(verdicts);
});

it('asks for another class in the hop that needs it', async () => {
  const own = { machine: { template: 'os' }, kubeadm: apiServer(asList({ 'cloud-provider': 'external' })) };
  const cluster = { own, more: classObjects('new', { machine: own.machine }), workloads: { installsVersion: ['os'] } };
  const input = { version: 'v1.34.1', via: [{ version: 'v1.33.4' }] };
  const [finding] = (await planUnderClass(cluster, input)).checks;
  const { found } = await planUnderClass(cluster, { ...input, ...following(finding, { NAME: 'new' }) });
  expect([finding.code, found]).toEqual(['kubeadm/removed', ['warn etcd/new-minor']]);
});
