import { describe, expect, onTestFinished, test } from 'vitest';
import { openCrd } from '../../../lab/samples/parts.js';
import { waitForSuccess } from '../../../lab/wait.js';
import { concurrently } from '../../../src/kube/concurrently.js';
import { refOf } from '../../../src/kube/objects.js';
import { CLUSTER_CRD, CORE, checksNamed, cluster, core, find, matching, useSamples } from '../../support/samples.js';
import { localRepository } from './local-repository.js';

const samples = useSamples();
const CLUSTERS = { apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster' };
/** The sample v1.12.0 serves no v1beta1, and the infrastructure provider stays on that contract. */
const ALONE = { waive: ['contract', 'api-versions:flux'] };
const storedVersions = async () => (await samples.get(CLUSTER_CRD)).status.storedVersions;
const applyCluster = (name, version, spec) =>
  samples.lab.kube.patch(refOf(cluster(name, version)), 'apply', cluster(name, version, spec), {
    fieldManager: 'flux',
  });

describe('CRD migration', () => {
  test('hops through a release that has both versions, rewrites every page while its webhook serves, and cleans managedFields (capo#2863, cluster-api#6749, #10051)', async () => {
    await samples.prepare();
    await concurrently(Array(250).keys(), (n) => samples.lab.kube.create(cluster(`c${n}`, 'v1beta1', { n })));
    await applyCluster('applied', 'v1beta1', { a: 1 });

    const { outcome, plan } = await samples.upgrade(core('v1.12.0', ALONE));
    expect(outcome).toBe('done');
    expect(plan.details.hops.map(({ providers, migrations }) => [providers[0].to, migrations])).toEqual([
      ['v1.11.1', []],
      ['v1.12.0', [{ crd: CLUSTER_CRD.name, objects: 251 }]],
    ]);
    expect(await storedVersions()).toEqual(['v1beta2']);
    // An object that was still stored as v1beta1 could not be read now.
    const clusters = await samples.lab.kube.list(CLUSTERS);
    expect(clusters.filter(({ metadata, spec }) => metadata.name === `c${spec.n}`)).toHaveLength(250);
    expect(
      new Set(clusters.flatMap(({ metadata }) => metadata.managedFields.map(({ apiVersion }) => apiVersion))),
    ).toEqual(new Set([CLUSTERS.apiVersion]));
    expect((await applyCluster('applied', 'v1beta2', { a: 2 })).spec).toEqual({ a: 2 });
  });

  test('brings up a provider that was left down, since migration needs its webhook', async () => {
    await samples.prepare();
    await samples.lab.kube.create(cluster('old'));
    expect(await samples.upgrade(core('v1.11.0'))).toMatchObject({ outcome: 'done' });
    expect(await storedVersions()).toEqual(['v1beta1', 'v1beta2']);
    await samples.lab.kube.delete(CORE);

    const { outcome, plan } = await samples.upgrade(core('v1.12.0', ALONE));
    expect([outcome, plan.summary[0]]).toEqual(['done', 'cluster-api: bring up v1.11.0 first']);
    expect(await samples.lab.kube.list(CLUSTERS)).toHaveLength(1);
    expect(await samples.running(CORE)).toBe('v1.12.0');
  });

  test('refuses a release that drops the storage version, and names the one that is needed (cluster-api#6674)', async () => {
    const versions = { 'v1.16.3': ['v1alpha2'], 'v1.16.9': ['v1alpha2', 'v1'], 'v1.17.1': ['v1'] };
    const edit = (label, version, objects) =>
      label === 'cert-manager'
        ? [...objects, openCrd({ group: 'acme.cert-manager.io', kind: 'Order', versions: versions[version] })]
        : undefined;
    await samples.prepare({
      edit,
      extraVersions: { 'cert-manager': { 'v1.16.9': 'v1.16.3' } },
      without: ['v1.11.0', 'v1.11.1'],
    });
    expect(await samples.refusal({ certManagerVersion: 'v1.17.1' }, 'ensureCertManager')).toEqual([
      matching(/^stored-version: cert-manager v1.17.1 drops v1alpha2.*Upgrade to cert-manager v1.16.9 first/),
    ]);
    expect(await samples.refusal(core('v1.12.0', ALONE))).toEqual([
      matching(/^stored-version: cluster-api v1.12.0 drops v1beta1.*the repository lists none\.$/),
    ]);
  });
});

test('the plan finds objects that the new CRDs would break, and reports all of it together', async () => {
  const edit = (label, version, objects) => {
    if (label === 'cluster-api')
      return [...objects, openCrd({ group: 'cluster.x-k8s.io', kind: 'ClusterClass', versions: ['v1beta1'] })];
    if (version !== 'v0.2.0') return undefined;
    const properties = { region: { type: 'string', minLength: 3 }, tier: { type: 'string', default: 'gold' } };
    const [old, next] = find(objects, 'CustomResourceDefinition').spec.versions;
    next.schema.openAPIV3Schema = { type: 'object', properties: { spec: { type: 'object', properties } } };
    old.served = false;
    return objects;
  };
  await samples.prepare({ edit });
  const { kube } = samples.lab;
  const infrastructure = { apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1', kind: 'SampleCluster' };
  const misfit = await kube.create({
    ...infrastructure,
    metadata: { name: 'short', namespace: 'default' },
    spec: { region: 'x' },
  });
  await kube.create({ ...infrastructure, metadata: { name: 'fine', namespace: 'default' }, spec: { region: 'north' } });
  const owned = cluster('web', 'v1beta1', { topology: { class: 'standard' } });
  owned.metadata.ownerReferences = [{ ...infrastructure, name: 'short', uid: misfit.metadata.uid }];
  await kube.create(owned);
  const patches = [{ name: 'region', definitions: [{ selector: infrastructure }] }];
  await waitForSuccess('the class', () =>
    kube.create({
      apiVersion: 'cluster.x-k8s.io/v1beta1',
      kind: 'ClusterClass',
      metadata: { name: 'standard', namespace: 'default' },
      spec: { patches },
    }),
  );

  const input = { providers: { 'cluster-api': 'v1.11.0', 'infrastructure-sample': 'v0.2.0' }, hold: '0s' };
  expect(await samples.refusal(input)).toEqual([
    // capv#4105
    matching(
      /^schema: .* rejects SampleCluster default\/short \(spec.region must NOT have fewer than 3 characters\)\. .*--waive schema/,
    ),
    // cluster-api#7224
    matching(/^owner-references: .*Cluster default\/web \(SampleCluster infrastructure.cluster.x-k8s.io\/v1beta1\)/),
    // cluster-api#7212
    matching(
      /^clusterclass-patches: ClusterClass default\/standard has patches for SampleCluster .* used by: Cluster default\/web/,
    ),
  ]);
  const { outcome, plan, run } = await samples.upgrade({
    ...input,
    waive: ['schema', 'owner-references', 'clusterclass-patches'],
  });
  expect(outcome).toBe('done');
  // cluster-api#6093
  expect(checksNamed(plan, 'new-defaults')).toEqual([matching(/^warn: SampleCluster gains defaults for spec.tier/)]);
  const record = await samples.get({ apiVersion: 'pawl.dev/v1alpha1', kind: 'Upgrade', name: run });
  expect(record.spec.waivers.map((waiver) => waiver.split(':')[0])).toEqual([
    'schema',
    'owner-references',
    'clusterclass-patches',
  ]);
});

describe('the end of v1beta1, which the sample v1.12.0 no longer serves', () => {
  const both = (version) => ({ providers: { 'cluster-api': version, 'infrastructure-sample': 'v0.2.0' }, hold: '0s' });
  const verdicts = ({ checks }) =>
    checks
      .filter(({ name }) => /^(contract|api-versions|garbage)/.test(name))
      .map(({ level, code }) => `${level} ${code}`)
      .sort();

  test('names all that would break, and lets the upgrade go once that is mended', async () => {
    const file = 'prod/web.yaml';
    const git = localRepository({ [file]: JSON.stringify(cluster('web')) });
    const extraVersions = { 'cluster-api': { 'v1.14.0': 'v1.12.0', 'v1.15.0': 'v1.12.0' } };
    const options = { core: 'v1.11.0', extraVersions };
    await samples.prepare({ ...options, cluster: { git: git.config } });
    const { kube } = samples.lab;
    const labels = { 'cluster.x-k8s.io/v1beta1': 'v1' };
    const hosted = await kube.create(
      openCrd({ group: 'hosted.example.com', kind: 'Plane', versions: ['v1'], metadata: { labels } }),
    );
    onTestFinished(() => kube.delete(refOf(hosted)));
    await applyCluster('web', 'v1beta1', { a: 1 });
    const plane = { apiVersion: 'hosted.example.com/v1', kind: 'Plane', metadata: { name: 'a', namespace: 'default' } };
    await waitForSuccess('the CRD', () => kube.create(plane));

    expect(verdicts(await samples.plan(core('v1.12.0')))).toEqual([
      'fail api-versions/in-git',
      'fail api-versions/written',
      'fail contract/crd-label',
      'fail contract/incompatible',
      'warn contract/crd-label',
      'warn garbage-collector/restart',
    ]);
    const { v1beta1 } = await samples.harness.run('reportCluster', {});
    expect(v1beta1.users.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
      'provider infrastructure-sample',
      'crds hosted.example.com',
      'crds infrastructure-sample',
      'writer flux',
      `file ${file}`,
    ]);

    await kube.patch(refOf(hosted), 'merge', { metadata: { labels: { 'cluster.x-k8s.io/v1beta2': 'v1' } } });
    await applyCluster('web', 'v1beta2', { a: 2 });
    git.commit({ [file]: JSON.stringify(cluster('web', 'v1beta2')) });
    const plan = await samples.plan(both('v1.15.0'));
    expect(verdicts(plan)).toEqual(['pass api-versions/ok', 'pass contract/ok', 'warn garbage-collector/restart']);
    expect(plan.details.hops.map(({ providers }) => providers.map(({ to }) => to))).toEqual([
      ['v1.14.0', 'v0.2.0'],
      ['v1.15.0'],
    ]);
  });

  test('a core provider that is already there takes no release of that contract', async () => {
    await samples.prepare({ core: 'v1.12.0' });
    const levelOf = async (version) =>
      verdicts(await samples.plan({ providers: { 'infrastructure-sample': version } }));
    expect([await levelOf('v0.1.1'), await levelOf('v0.2.0')]).toEqual([
      ['fail contract/incompatible'],
      ['pass contract/ok'],
    ]);
  });
});
