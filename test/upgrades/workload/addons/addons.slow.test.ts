import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AddonProvider, openCrd } from '../../../../lab/workload/addons.js';
import { dig } from '../../../../src/kube/objects.js';
import { SECRET } from '../../../../src/kube/types.js';
import { CHART_PROXY } from '../../../../src/upgrades/workload/addons/proxies.js';
import { blockedOn, resumeUntil, startBench, TO_1_32, waitingOn } from '../support.js';

const OPENSTACK = 'openstack-cloud-controller-manager';
const FLUX = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease' };
const ARGO = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' };
const proxy = (name, when, more = {}) => ({ kind: 'HelmChartProxy', name: `{cluster}-${name}`, when, ...more });
const WORKLOADS = {
  addons: {
    ccm: proxy('ccm', 'afterControlPlane'),
    cni: proxy('cni', 'before'),
    aws: proxy('aws', 'after', { field: 'spec.valuesTemplate', within: 'tag: {value}' }),
    flux: { kind: 'HelmRelease', name: 'csi', when: 'before' },
    argo: { kind: 'Application', name: '{namespace}-dns', namespace: 'default', when: 'after' },
  },
  versions: [
    { version: 'v1.32.5', image: 'node:v1.32.5', addons: { ccm: '2.32.0' } },
    { version: 'v1.33.5', image: 'node:v1.33.5', addons: { ccm: '2.33.0' } },
  ],
};
const SOON = { timeouts: { step: '2s' } };

let bench, provider, kube;
const clusters = new Map();
beforeAll(async () => {
  bench = await startBench('v1beta2', undefined, { cluster: { workloads: WORKLOADS } });
  kube = bench.lab.kube;
  await bench.lab.load([
    openCrd(FLUX.apiVersion, FLUX.kind, 'helmreleases'),
    openCrd(ARGO.apiVersion, ARGO.kind, 'applications'),
  ]);
  provider = await new AddonProvider(bench.lab, 'v1beta2').start();
  provider.onUpgrade = async ({ metadata, spec }) => {
    // Long enough for workers that nothing holds to start.
    await clusters.get(metadata.namespace).settle();
    clusters.get(metadata.namespace).made.push(`${spec.releaseName} ${spec.version}`);
  };
});
afterAll(() => {
  provider?.stop();
  return bench?.stop();
});

/** Its `made` has the charts' upgrades among the Machines. */
async function cluster(charts, options = {}) {
  const web = await bench.cluster(options);
  clusters.set(web.namespace, web);
  for (const [name, spec] of Object.entries(charts))
    await provider.install(web, `web-${name}`, { chartName: name, ...spec });
  web.made.length = 0;
  const ref = (name) => ({ ...CHART_PROXY, namespace: web.namespace, name: `web-${name}` });
  return Object.assign(web, {
    order: () => web.made.map((each) => each.split(' ', 2).join(' ').replace('web-', '')),
    proxy: async (name) => (await kube.get(ref(name))).spec,
    edit: (name, patch) => kube.patch(ref(name), 'merge', patch),
    codes: async (input) => (await web.upgrade({ ...input, planOnly: true })).causes?.map(({ code }) => code) ?? [],
  });
}

const CCM = { ccm: { chartName: OPENSTACK, version: '2.31.0' } };

describe.concurrent('add-ons', () => {
  it.each([false, true])('move in each hop at their times, and once only (ClusterClass: %s)', async (topology) => {
    const web = await cluster({ ...CCM, cni: { version: '1.0.0' } }, { topology });
    expect(await web.codes({ version: 'v1.33', addons: { ccm: null } })).toEqual(['addon-skew/behind']);
    const input = { version: 'v1.33', via: [{ version: 'v1.32.5', addons: { cni: '1.1.0' } }] };
    const { outcome, plan } = await web.upgrade(input);
    expect(outcome).toBe('done');
    expect(web.order()).toEqual([
      ...['cni 1.1.0', 'control-plane v1.32.5', 'ccm 2.32.0', 'workers v1.32.5'],
      ...['control-plane v1.33.5', 'ccm 2.33.0', 'workers v1.33.5'],
    ]);
    expect(plan.summary).toContain('hop 2 (v1.33.5): move the add-on ccm after the control plane: 2.32.0 → 2.33.0');
    expect(plan.details.diff).toContainEqual({
      hop: 1,
      object: `HelmChartProxy ${web.namespace}/web-ccm`,
      fields: ['spec.version: "2.31.0" -> "2.32.0"'],
    });
    const writes = await web.writes();
    expect((await web.upgrade(input)).outcome).toBe('nothingToDo');
    expect(await web.writes()).toEqual(writes);
  });

  it.each([false, true])(
    'follow each minor of the control plane that the workers skip (class: %s)',
    async (topology) => {
      const web = await cluster(CCM, { topology, versions: ['v1.31.0', 'v1.32.5', 'v1.33.5'] });
      expect((await web.upgrade({ version: 'v1.33', workersSkipMinors: true })).outcome).toBe('done');
      expect(web.order()).toEqual([
        ...['control-plane v1.32.5', 'ccm 2.32.0'],
        ...['control-plane v1.33.5', 'ccm 2.33.0', 'workers v1.33.5'],
      ]);
    },
  );

  it("move alone, from the command line, and no value of the chart's is shown", async () => {
    const valuesTemplate = 'password: hunter2-hunter2\nimage:\n  tag: v1.29.0\n';
    const web = await cluster({ aws: { chartName: 'aws-cloud-controller-manager', version: '0.0.8', valuesTemplate } });
    const pawl = (...args) => bench.pawl('client', ...args, '-n', web.namespace);
    expect((await pawl('report')).text).toContain('aws-cloud-controller-manager 0.0.8: 2 minors behind');
    const check = await pawl('cluster', 'check', 'web', '--kubernetes-version', 'v1.32.0');
    expect([check.status, check.text]).toEqual([
      1,
      expect.stringContaining('would be for v1.29 beside Kubernetes v1.32.0'),
    ]);
    expect(await web.codes({ addons: { aws: 'v1.32.0' } })).toEqual(['addon-skew/ahead']);

    const { status, text } = await pawl('cluster', 'upgrade', 'web', '--addon', 'aws=v1.31.2', '-o', 'json');
    expect(status, text).toBe(0);
    expect(await web.writes()).toEqual(['patch helmchartproxies web-aws']);
    expect((await web.proxy('aws')).valuesTemplate).toBe(valuesTemplate.replace('v1.29.0', 'v1.31.2'));
    expect(text + bench.logs.join()).not.toContain('hunter2');
    const { outcome, plan } = await web.upgrade({ ...TO_1_32, planOnly: true });
    expect([outcome, plan.checks.flatMap(({ code }) => code.match(/^addon.*/) ?? [])]).toEqual([
      'planned',
      ['addon-skew/ok', 'addon-charts/not-seen'],
    ]);
  });

  it('are refused where the write is not safe, and can be left out', async () => {
    const web = await cluster({ ...CCM, cni: { version: '1.0.0', reconcileStrategy: 'InstallOnce' } });
    await web.create('Cluster', 'other', {});
    await web.edit('ccm', { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } } });
    const addons = { cni: '1.1.0', aws: 'v1.32.0', cnj: '1.1.0' };
    expect((await web.codes({ version: 'v1.32.5', addons })).sort()).toEqual(
      ['never-upgrades', 'not-defined', 'not-found', 'shared', 'shared'].map((code) => `addons/${code}`),
    );
    expect(await web.codes({ version: 'v1.32.5', addons: { ccm: null } })).toEqual([]);
    await web.remove('Cluster', 'other');
    expect(await web.codes({ version: 'v1.32.5' })).toEqual([expect.stringMatching(/^gitops\//)]);
    expect(await web.writes()).toEqual([]);
  });

  it('of the version list are left out where the cluster has none', async () => {
    const { outcome, plan } = await (await cluster({})).upgrade({ version: 'v1.32.5', planOnly: true });
    expect([outcome, plan.checks.map(({ code }) => code)]).toEqual([
      'planned',
      expect.arrayContaining(['addons/left-out']),
    ]);
  });

  it('are not written once they have come to serve another cluster', async () => {
    const web = await cluster(CCM);
    web.setFaults({ undrainable: ['web-control-plane'] });
    const run = await web.begin({ version: 'v1.32.5' });
    await run.until(waitingOn(/draining/));
    await web.create('Cluster', 'other', { paused: true });
    web.setFaults({});
    await run.until(blockedOn(/also serves .*other/));
    expect((await web.proxy('ccm')).version).toBe('2.31.0');
    await web.remove('Cluster', 'other');
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });

  it.each([false, true])(
    'that fail hold the workers until another version supersedes (ClusterClass: %s)',
    async (topology) => {
      const web = await cluster(CCM, { topology });
      provider.failing.add('2.32.99');
      const run = await web.begin({ ...TO_1_32, addons: { ccm: '2.32.99' }, ...SOON });
      const { run: id, blocked } = await resumeUntil(run, blockedOn(/no chart version 2.32.99/));
      expect(blocked.remedy).toContain(`--supersede ${id}, and --addon ccm=VERSION`);
      await expect(run.send('rollback')).rejects.toThrow(/a version of the add-on that works/);
      expect((await web.upgrade({ ...TO_1_32, addons: { ccm: '2.32.1' }, supersede: id })).outcome).toBe('done');
      expect(web.order()).toEqual(['control-plane v1.32.0', 'ccm 2.32.1', 'workers v1.32.0']);
    },
  );

  it('are rolled back to the last version that worked, and an abort says where they stay', async () => {
    const web = await cluster({ ...CCM, cni: { version: '1.0.0' } });
    for (const version of ['1.98.0', '1.99.0']) provider.failing.add(version);
    const stuck = async (cni, more = {}) => {
      const run = await web.begin({ ...TO_1_32, addons: { cni, ccm: '2.32.0' }, ...SOON, ...more });
      return { ...run, id: (await resumeUntil(run, blockedOn(new RegExp(`no chart version ${cni}`)))).run };
    };
    const second = await stuck('1.99.0', { supersede: (await stuck('1.98.0')).id });
    await second.send('rollback');
    await resumeUntil(second, ({ phase }) => phase === 'finished');
    expect([(await second.result()).outcome, web.order()]).toEqual(['rolledBack', ['cni 1.0.0']]);

    const third = await stuck('1.99.0');
    await third.send('abort');
    expect((await third.result()).warnings).toContain(
      'The add-on ccm stays at 2.31.0. The same command takes it to 2.32.0.',
    );
  });

  it('of Flux and Argo CD are waited for by their own signs', async () => {
    const web = await cluster({});
    const { namespace } = web;
    await web.patch('Cluster', 'web', { spec: { controlPlaneEndpoint: { host: 'web.example', port: 443 } } });
    const release = { ...FLUX, namespace, name: 'csi' };
    const application = { ...ARGO, namespace: 'default', name: `${namespace}-dns` };
    const create = ({ name, namespace: home, ...type }, spec) =>
      kube.create({ ...type, metadata: { name, namespace: home }, spec });
    const report = (ref, status) => kube.patch(ref, 'merge', { status }, { subresource: 'status' });
    const ready = async () =>
      report(release, {
        observedGeneration: (await kube.get(release)).metadata.generation,
        conditions: [{ type: 'Ready', status: 'True' }],
      });
    const synced = (targetRevision) =>
      report(application, {
        sync: { status: 'Synced', comparedTo: { source: { targetRevision } } },
        health: { status: 'Healthy' },
      });
    const kubeConfig = (name) => ({ kubeConfig: { secretRef: { name: `${name}-kubeconfig` } } });
    await web.create('Cluster', 'other', {});
    await create(release, { chart: { spec: { version: '1.0.0' } }, ...kubeConfig('other') });
    await create(application, { source: { targetRevision: '1.0.0' }, destination: { server: 'https://web.example' } });
    const addons = { flux: '2.0.0', argo: '2.0.0' };
    expect(await web.codes({ addons })).toEqual(['addons/other-cluster', 'addon-idle/not-reconciled']);

    await kube.patch(release, 'merge', { spec: kubeConfig('web') });
    await Promise.all([ready(), synced('1.0.0')]);
    const run = await web.begin({ addons, waive: ['addon-idle:argo'] });
    await run.until(waitingOn(/^HelmRelease .* has not finished/));
    expect(dig(await kube.get(application), 'spec', 'source', 'targetRevision')).toBe('1.0.0');
    await ready();
    await run.until(waitingOn(/^Application .* has not finished/));
    await synced('2.0.0');
    expect((await run.result()).outcome).toBe('done');
  });

  it('whose tag follows the version, or that have numbers of their own, refuse nothing', async () => {
    const valuesTemplate = 'image:\n  tag: "{{ .ControlPlane.spec.version }}"\n';
    const web = await cluster({
      aws: { chartName: 'aws-cloud-controller-manager', version: '0.0.8', valuesTemplate },
      hcloud: { chartName: 'hcloud-cloud-controller-manager', version: '1.26.0' },
    });
    const { outcome, plan } = await web.upgrade({ version: 'v1.33', planOnly: true });
    const codes = plan.checks.filter(({ name }) => name === 'addon-skew').map(({ code }) => code);
    expect([outcome, codes]).toEqual(['planned', ['addon-skew/follows-version', 'addon-skew/own-numbers']]);
  });
});

// Every cluster of the lab has the same inside.
it("Helm's records show a chart that excludes the target, unless the run replaces it", async () => {
  const web = await cluster({ cni: { version: '1.0.0' } });
  const record = {
    name: 'web-cni',
    namespace: 'kube-system',
    chart: { metadata: { name: 'cni', version: '1.0.0', kubeVersion: '>= 1.28.0-0, < 1.32.0-0' } },
  };
  const labels = { owner: 'helm', status: 'deployed', name: record.name };
  await kube.create({
    ...SECRET,
    metadata: { name: 'sh.helm.release.v1.web-cni.v1', namespace: record.namespace, labels },
    data: { release: btoa(gzipSync(JSON.stringify(record)).toString('base64')) },
  });
  const input = { ...TO_1_32, inspect: true, waive: ['nodes'] };
  expect(await web.codes(input)).toEqual(['addon-charts/excludes-target']);
  expect(await web.codes({ ...input, addons: { cni: '1.1.0' } })).toEqual([]);
  const { checks } = await bench.run('checkWorkloadCluster', {
    namespace: web.namespace,
    name: 'web',
    version: 'v1.32.0',
  });
  expect(checks).toContainEqual(
    expect.objectContaining({ name: 'addon-charts', level: 'fail', subject: 'kube-system/web-cni' }),
  );
});
