/** The lab is its own workload cluster here, on a Kubernetes that still serves an API which v1.32 removes. */
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { kubeconfigOf } from '../../../lab/access.js';
import { deployment, object, rbac, webhookConfiguration, webhookService } from '../../../lab/samples/parts.js';
import { waitFor } from '../../../lab/wait.js';
import { dig, refOf } from '../../../src/kube/objects.js';
import { send } from '../../../src/kube/transport.js';
import { POD, SECRET } from '../../../src/kube/types.js';
import { retryOnConflict } from '../../../src/kube/writer.js';
import { findTool } from '../../../src/lib/tools/index.js';
import { freePort } from '../../../src/lib/tools/process.js';
import { runCli } from '../../support/cli.js';
import { refusals, startBench, waitingOn } from './support.js';

const INSIDE = ['removed-apis', 'disruption-budgets', 'webhooks', 'api-services', 'nodes'];
const FLOW_CONTROL = 'flowcontrol.apiserver.k8s.io';
const versions = ['v1.31.9', 'v1.32.8', 'v1.33.4'].map((version) => ({ version, image: `node:${version}` }));

let bench;
let web;
beforeAll(async () => {
  const lab = { kubernetes: '1.31.4', controllers: ['disruption'] };
  bench = await startBench('v1beta2', undefined, { lab, cluster: { workloads: { versions } } });
  web = await bench.cluster();
  const metadata = { namespace: 'default', name: 'capi', labels: { 'cluster.x-k8s.io/provider': 'cluster-api' } };
  await bench.lab.kube.create(
    deployment(metadata, { app: 'capi' }, { containers: [{ name: 'manager', image: 'capi:v1.10.10' }] }),
  );
});
afterAll(() => bench?.stop());

const check = (input = {}, { namespace, name } = web) =>
  bench.run('checkWorkloadCluster', { namespace, name, version: 'v1.32', ...input });
const notable = ({ checks }, name) => checks.filter((each) => each.name === name && each.level !== 'pass');
const subjects = (report, name) => notable(report, name).map(({ level, subject }) => `${level} ${subject}`);

async function create(manifest, options = {}) {
  const made = await bench.lab.kube.create(manifest, options);
  onTestFinished(() => bench.lab.kube.delete(refOf(made)));
  return made;
}

describe('a plan', () => {
  it('says which cluster, how many Machines, when, which fields, and what it did not check', async () => {
    const command = ['cluster', 'upgrade', 'web', '-n', web.namespace, '--kubernetes-version', 'v1.33', '--dry-run'];
    const { status, stdout, text } = await bench.pawl(
      'client',
      ...command,
      '--no-inspect',
      '--diff',
      '--window',
      'sat 22:00-04:00',
    );
    expect(status, text).toBe(0);
    expect(stdout).toContain(
      `Cluster ${web.namespace}/web on "lab": Kubernetes v1.31.0 → v1.33.4\nMachines to replace: 4 (2 + 2, hop by hop); 3 with --workers-skip-minors`,
    );
    expect(stdout).toMatch(/^Window: sat 22:00-04:00 \(UTC\); (open|closed until \S+T22:00:00Z) when/m);
    expect(stdout).toMatch(
      /hop 2: DockerMachineTemplate \S+, from web-\w+\n +spec.template.spec.customImage: "node:v1.32.8" -> "node:v1.33.4"/,
    );
    expect(stdout).toMatch(/UNCHECKED inspect: .*not checked: removed-apis, disruption-budgets.*\n.*add --inspect/);
    expect((await web.requests()).filter(({ resource }) => resource === 'secrets')).toEqual([]);
  });

  it("looks inside unasked once the Secret names the Cluster's own endpoint, and until then cannot tell", async () => {
    const own = await bench.cluster({ image: false });
    const command = ['cluster', 'upgrade', 'web', '-n', own.namespace, '--kubernetes-version', 'v1.32.8', '--dry-run'];
    const plan = () => runCli(command, { env: { KUBECONFIG: bench.lab.kubeconfig, PAWL_CONFIG: '' } });
    const blind = await plan();
    expect([blind.status, blind.text]).toEqual([
      1,
      expect.stringMatching(/cannot tell whether the APIs .*not made by Cluster API/),
    ]);

    const { hostname: host, port } = new URL(bench.lab.server);
    await own.patch('Cluster', 'web', { spec: { controlPlaneEndpoint: { host, port: Number(port) } } });
    const ownerReferences = [await own.get('Cluster', 'web')].map(({ apiVersion, kind, metadata: { name, uid } }) => ({
      apiVersion,
      kind,
      name,
      uid,
    }));
    await bench.lab.kube.patch({ ...SECRET, namespace: own.namespace, name: 'web-kubeconfig' }, 'merge', {
      metadata: { ownerReferences },
    });
    const seeing = await plan();
    expect([seeing.status, seeing.text]).toEqual([0, expect.stringMatching(/PASS .*removed-apis/)]);
  });

  it('refuses a removed flag, as a check and a report do, and drops it on request', async () => {
    const own = await bench.cluster({ version: 'v1.32.8', deployments: {} });
    const extraArgs = [
      { name: 'cloud-provider', value: 'external' },
      { name: 'feature-gates', value: 'SidecarContainers=false' },
    ];
    const kubeadmConfigSpec = { clusterConfiguration: { apiServer: { extraArgs } } };
    await own.patch('KubeadmControlPlane', 'web-control-plane', { spec: { kubeadmConfigSpec } });
    await own.settle();
    own.made.length = 0;
    const version = 'v1.33.4';
    const faults = ['fail control-plane/cloud-provider', 'fail control-plane/SidecarContainers'];
    expect(subjects(await check({ version }, own), 'kubeadm')).toEqual(faults);
    const [{ obstacles }] = (await bench.run('reportCluster', { namespace: own.namespace })).workloads;
    expect(obstacles.map(({ code }) => code)).toEqual(['kubeadm/removed', 'kubeadm/locked']);
    expect(refusals(await own.upgrade({ version }))).toEqual(['kubeadm']);
    expect(refusals(await own.upgrade({ version, repair: true }))).toEqual(['behaviour']);
    const { outcome, message } = await own.upgrade({ version, repair: true, waive: ['behaviour:SidecarContainers'] });
    expect([outcome, own.made.length], message).toEqual(['done', 1]);
    expect(JSON.stringify((await own.get('KubeadmControlPlane', 'web-control-plane')).spec)).not.toContain('extraArgs');
  });

  it('finds the old version in a bootstrap template, as a plan does', async () => {
    const own = await bench.cluster();
    await own.patch('KubeadmConfigTemplate', 'web', {
      spec: { template: { spec: { preKubeadmCommands: ['V=1.31.0'] } } },
    });
    expect(subjects(await check({}, own), 'boot-version')).toEqual(['fail machinedeployment/workers']);
  });

  it("judges a class's flags by what the target would get, in the check and in the report", async () => {
    const own = await bench.cluster({ topology: true, version: 'v1.32.8' });
    const extraArgs = [{ name: 'cloud-provider', value: 'external' }];
    const kubeadmConfigSpec = { clusterConfiguration: { apiServer: { extraArgs } } };
    await own.patch('KubeadmControlPlaneTemplate', 'web', { spec: { template: { spec: { kubeadmConfigSpec } } } });
    await own.patch('KubeadmControlPlane', 'web-control-plane', { spec: { kubeadmConfigSpec } });
    await own.settle();
    const findings = async () => {
      const { stdout } = await bench.pawl('client', 'report', '-n', own.namespace, '-o', 'json');
      const { obstacles } = JSON.parse(stdout).clusters[0].workloads[0];
      return [
        subjects(await check({ version: 'v1.33' }, own), 'kubeadm'),
        /cloud-provider/.test(JSON.stringify(obstacles)),
      ];
    };
    expect(await findings()).toEqual([['fail control-plane/cloud-provider'], true]);

    const selector = { ...own.flavour.type('KubeadmControlPlaneTemplate'), matchResources: { controlPlane: true } };
    const drop = {
      name: 'drop',
      enabledIf: '{{ semverCompare ">= 1.33" .builtin.controlPlane.version }}',
      definitions: [{ selector, jsonPatches: [{ op: 'remove', path: '/spec/template/spec/kubeadmConfigSpec' }] }],
    };
    const { spec } = await own.get('ClusterClass', 'web');
    await own.patch('ClusterClass', 'web', { spec: { patches: [...spec.patches, drop] } });
    expect(await findings()).toEqual([[], false]);
  });

  it('waits for a worker that is booting, and then upgrades', async () => {
    const own = await bench.cluster();
    own.setFaults({ unjoinable: ['node:v1.31.0'] });
    await own.patch('MachineDeployment', 'workers', { spec: { replicas: 2 } });
    await own.settle();
    const run = await own.begin({ version: 'latest-patch' });
    await run.until(waitingOn(/has no Node/));
    expect(await own.writes()).toEqual([]);
    own.setFaults({});
    expect((await run.result()).outcome).toBe('done');
  });

  it.each([
    ['pinned images', {}, 'v1.32.8 node:v1.32.8'],
    ['a ClusterClass', { topology: true }, 'v1.32.8 node:v1.32.8'],
    ['no pinned image', { image: false }, 'v1.32.8'],
  ])('takes next-minor and its image from the list, with %s', async (_, options, machine) => {
    const own = await bench.cluster(options);
    const { outcome, message, plan } = await own.upgrade({ version: 'next-minor', inspect: true });
    expect([outcome, plan.details.to, plan.details.machines], message).toEqual(['done', 'v1.32.8', [own.made.length]]);
    expect((await own.fleet()).map((each) => each.replace(/^\S+ /, ''))).toEqual([machine, machine]);
    expect((await own.upgrade({ version: 'latest-patch' })).outcome).toBe('nothingToDo');
  });

  it("does not give the list's image to a pool that has another on purpose", async () => {
    const own = await bench.cluster();
    const gpu = (value) => [{ target: 'workers', path: 'customImage', value }];
    await own.upgrade({ set: gpu('gpu:v1.31.0') });
    expect(refusals(await own.upgrade({ version: 'latest-patch' }))).toEqual(['image']);
    await own.upgrade({ version: 'latest-patch', set: gpu('gpu:{version}') });
    expect(await own.fleet()).toEqual(['web-control-plane v1.31.9 node:v1.31.9', 'workers v1.31.9 gpu:v1.31.9']);
  });

  it('refuses a version that Cluster API does not support or that never was, unless that is waived', async () => {
    const plan = (version, waive = []) => web.upgrade({ version, image: 'node:{version}', planOnly: true, waive });
    expect(refusals(await plan('v1.34.1'))).toEqual(['cluster-api-support']);
    expect(refusals(await plan('v1.32.88'))).toEqual(['released']);
    expect(refusals(await plan('v1.34.1', ['cluster-api-support']))).toBe('planned');
  });
});

describe('cluster check with a version', () => {
  it("finds a fresh cluster clear, twice, and takes the context's namespace", async () => {
    const config = JSON.parse(readFileSync(bench.lab.kubeconfig, 'utf8'));
    config.contexts[0].context.namespace = web.namespace;
    const KUBECONFIG = join(bench.lab.dir, 'team.kubeconfig');
    writeFileSync(KUBECONFIG, JSON.stringify(config));
    const pawl = (...args) => runCli(['cluster', ...args, '--kubernetes-version', 'v1.32.8'], { env: { KUBECONFIG } });
    const [checked, planned] = await Promise.all([
      pawl('check', 'web'),
      pawl('upgrade', 'web', '--image', 'node:v1.32.8', '--dry-run'),
    ]);
    expect([checked.status, planned.status], checked.text + planned.text).toEqual([0, 0]);
    expect(checked.stdout).toMatch(new RegExp(`PASS +kubeadm, cluster-api-support, released, ${INSIDE.join(', ')}`));
    expect(planned.stdout).toContain(`Cluster ${web.namespace}/web`);
    // Its own reads must not count as a use of what is removed.
    expect(await check()).toMatchObject({ clear: true, to: 'v1.32.8' });
  });

  it('names just the budgets for which the API server refuses an eviction', async () => {
    const { kube } = bench.lab;
    const namespace = 'default';
    bench.lab.kubelet.crashing.add('crashing');
    const apps = {
      frozen: [{ maxUnavailable: 0 }],
      alone: [{ minAvailable: 1 }],
      roomy: [{ maxUnavailable: 1 }],
      bare: [{}],
      twice: [{ maxUnavailable: 1 }, { minAvailable: 0 }],
      sick: [{ minAvailable: 1 }],
      'sick-allowed': [{ minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }],
    };
    const budget = (name, spec) => create(object('policy/v1', 'PodDisruptionBudget', { namespace, name }, { spec }));
    await budget('empty', { maxUnavailable: 0, selector: { matchLabels: { app: 'none' } } });
    for (const [app, specs] of Object.entries(apps)) {
      const containers = [{ name: 'app', image: app.startsWith('sick') ? 'crashing' : 'app' }];
      await create(deployment({ namespace, name: app }, { app }, { containers }));
      const selector = {
        matchExpressions: [
          { key: 'app', operator: 'In', values: [app] },
          { key: 'other', operator: 'DoesNotExist' },
        ],
      };
      for (const [index, spec] of specs.entries()) await budget(`${app}${index || ''}`, { ...spec, selector });
    }
    const pods = await waitFor('the budgets to count their pods', async () => {
      const budgets = await kube.list({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' });
      const all = await kube.list(POD, { namespace, labels: `app in (${Object.keys(apps)})` });
      const healthy = budgets.filter(({ status }) => status.currentHealthy === 1).length;
      const expected = budgets.filter(({ status }) => status.expectedPods === 1).length;
      // The controller may meet a pod before its ReplicaSet, and then looks again only when something changes.
      const metadata = { annotations: { looked: String(Math.floor(Date.now() / 1000)) } };
      if (healthy !== 6 || expected !== 7)
        for (const each of budgets) await kube.patch(refOf(each), 'merge', { metadata });
      return healthy === 6 && expected === 7 && all.every(({ status }) => status.phase === 'Running') && all;
    });
    const refused = [];
    for (const {
      metadata: { name, labels },
    } of pods) {
      const path = ['api', 'v1', 'namespaces', namespace, 'pods', name, 'eviction'];
      const body = object('policy/v1', 'Eviction', { namespace, name });
      const evict = () => send(kube.access, { method: 'POST', path, query: { dryRun: 'All' }, body, subject: name });
      // A crashing pod's status keeps changing, and a conflict with that is no budget's doing.
      await retryOnConflict(evict).catch((error) => {
        expect(error.message).toMatch(/disruption ?budget/i);
        refused.push(`fail default/${labels.app}`);
      });
    }
    expect(refused).toEqual(['alone', 'bare', 'frozen', 'sick', 'twice'].map((app) => `fail default/${app}`));
    expect(subjects(await check(), 'disruption-budgets')).toEqual(refused);

    const reported = async (inspect) =>
      (await bench.run('reportCluster', { namespace: web.namespace, inspect })).workloads[0].obstacles;
    expect(await reported(false)).toEqual([]);
    expect(await reported(true)).toMatchObject([
      { check: 'disruption-budgets', message: expect.stringContaining('default/alone') },
      { check: 'disruption-budgets', message: expect.stringContaining('default/bare sets neither') },
      { check: 'disruption-budgets', message: expect.stringMatching(/default\/frozen .*And 2 more\.$/) },
    ]);

    const request = { version: 'latest-patch', inspect: true, planOnly: true };
    const { causes } = await web.upgrade(request);
    const waive = causes.map(({ remedy }) => /--waive (\S+)\.$/.exec(remedy)[1]);
    expect((await web.upgrade({ ...request, waive: waive.slice(1) })).causes).toEqual([causes[0]]);
    expect((await web.upgrade({ ...request, waive })).outcome).toBe('planned');
    expect((await check({ waive: ['disruption-budgets'] })).clear).toBe(true);
  });

  it('names webhooks with no endpoint, unavailable APIServices and Nodes that are not Ready', async () => {
    const namespace = 'default';
    const rule = { apiGroups: ['example.com'], apiVersions: ['*'], resources: ['*'], operations: ['CREATE'] };
    const hook = (name, service) =>
      webhookConfiguration(
        'Validating',
        { name },
        { name: 'a.example.com', rule, service: { namespace, name: service, path: '/' } },
      );
    for (const name of ['up', 'down']) {
      await create(webhookService({ namespace, name }, undefined, 'https'));
      const metadata = { namespace, name, labels: { 'kubernetes.io/service-name': name } };
      const endpoints = [{ addresses: ['192.0.2.1'], conditions: { ready: name === 'up' } }];
      await create(object('discovery.k8s.io/v1', 'EndpointSlice', metadata, { addressType: 'IPv4', endpoints }));
    }
    for (const name of ['up', 'down', 'gone']) await create(hook(name, name));
    const open = hook('open', 'gone');
    open.webhooks[0].failurePolicy = 'Ignore';
    await create(open);
    for (const status of ['True', 'Unknown']) {
      await create(
        object('v1', 'Node', { name: status.toLowerCase() }, { status: { conditions: [{ type: 'Ready', status }] } }),
      );
    }
    const spec = {
      group: 'example.com',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace, name: 'gone' },
    };
    const api = await create(object('apiregistration.k8s.io/v1', 'APIService', { name: 'v1.example.com' }, { spec }));
    await waitFor('a verdict on the APIService', async () =>
      dig(await bench.lab.kube.get(refOf(api)), 'status', 'conditions'),
    );

    const report = await check();
    expect(subjects(report, 'webhooks')).toEqual(['fail down', 'fail gone']);
    expect(subjects(report, 'nodes')).toEqual(['fail unknown']);
    expect(notable(report, 'api-services')).toMatchObject([
      { message: expect.stringMatching(/v1.example.com is not Available .*not present/) },
    ]);
  });

  it('says what it could not check, with no Secret, no answer or too few rights', async () => {
    const own = await bench.cluster({ deployments: {} });
    const secret = { ...SECRET, namespace: own.namespace, name: 'web-kubeconfig' };
    const use = (login) =>
      bench.lab.kube.patch(secret, 'merge', { stringData: { value: kubeconfigOf({ ...bench.lab, ...login }) } });
    const unchecked = ({ checks }) => [
      ...new Set(checks.filter(({ level }) => level === 'unchecked').map(({ name }) => name)),
    ];

    const account = { namespace: own.namespace, name: 'default' };
    const path = ['api', 'v1', 'namespaces', own.namespace, 'serviceaccounts', 'default', 'token'];
    const { status } = await waitFor('a token', () =>
      send(bench.lab.kube.access, { method: 'POST', path, body: {}, subject: 'a token' }).catch(() => undefined),
    );
    await create(
      rbac('ClusterRole', { name: 'nodes' }, { rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['list'] }] }),
    );
    await create(
      rbac(
        'ClusterRoleBinding',
        { name: 'nodes' },
        { roleRef: { kind: 'ClusterRole', name: 'nodes' }, subjects: [{ kind: 'ServiceAccount', ...account }] },
      ),
    );
    await use({ token: status.token });
    const limited = await check({}, own);
    expect([limited.clear, unchecked(limited)]).toEqual([false, INSIDE.slice(0, 4)]);
    expect(notable(limited, 'removed-apis').map(({ message }) => message)).toEqual(
      Array(3).fill(expect.stringMatching(/^Could not check .*forbidden/)),
    );
    expect((await check({ waive: INSIDE }, own)).clear).toBe(true);

    await use({ server: `https://127.0.0.1:${await freePort()}` });
    expect(unchecked(await check({}, own))).toEqual(INSIDE);
    await bench.lab.kube.delete(secret);
    const { outcome, warnings } = await own.upgrade({ version: 'latest-patch', inspect: true, planOnly: true });
    expect([outcome, warnings.join()]).toEqual([
      'planned',
      expect.stringMatching(/Could not check the Nodes. Secret \S+ does not exist/),
    ]);
  });

  // Last, since the API server's metric never goes back.
  it('finds a removed API in the metric, in managedFields and in a Helm release, until each has moved', async () => {
    const schema = (name, version) =>
      object(
        `${FLOW_CONTROL}/${version}`,
        'FlowSchema',
        { name },
        { spec: { priorityLevelConfiguration: { name: 'global-default' } } },
      );
    const apply = (manifest) => bench.lab.kube.patch(refOf(manifest), 'apply', manifest, { fieldManager: 'gitops' });
    const chart = join(bench.lab.dir, 'chart');
    const helm = async (version) => {
      mkdirSync(join(chart, 'templates'), { recursive: true });
      writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: flows\nversion: 1.0.0\n');
      writeFileSync(join(chart, 'templates/flow.yaml'), JSON.stringify(schema('by-helm', version)));
      const args = ['upgrade', '--install', 'flows', chart, '--kubeconfig', bench.lab.adminKubeconfig];
      await promisify(execFile)(await findTool('helm'), args, { env: { HOME: bench.lab.dir } });
    };
    await apply(schema('by-hand', 'v1beta3'));
    await helm('v1beta3');
    const requested = expect.stringMatching(/^A client has asked for flowschemas in \S+v1beta3 .*v1.32 removes/);
    const failures = async (input = {}) =>
      notable(await check(input), 'removed-apis').map(({ level, message }) => (level === 'fail' ? message : level));
    expect(await failures()).toEqual([
      requested,
      `gitops, helm last wrote FlowSchema by-hand, FlowSchema by-helm as ${FLOW_CONTROL}/v1beta3, which v1.32 removes.`,
      `The Helm release default/flows holds FlowSchema in ${FLOW_CONTROL}/v1beta3 (removed in v1.32).`,
    ]);
    expect(await failures({ version: 'latest-patch' })).toEqual([]);
    expect(refusals(await web.upgrade({ version: 'next-minor', inspect: true }))).toEqual(['removed-apis']);

    await apply(schema('by-hand', 'v1'));
    await helm('v1');
    const first = { ...SECRET, namespace: 'default', name: 'sh.helm.release.v1.flows.v1' };
    await bench.lab.kube.patch(first, 'merge', { metadata: { labels: { status: 'deployed' } } });
    const labels = { owner: 'helm', status: 'deployed', name: 'damaged' };
    await create({
      ...SECRET,
      metadata: { namespace: 'default', name: 'damaged', labels },
      stringData: { release: 'x' },
    });
    expect(await failures()).toEqual([requested, 'unchecked']);
  });
});

describe('CoreDNS', () => {
  const REF = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'kube-system', name: 'coredns' };
  const podAt = (tag) => ({ containers: [{ name: 'coredns', image: `coredns:${tag}` }] });
  const install = () =>
    create(deployment({ namespace: 'kube-system', name: 'coredns' }, { app: 'dns' }, podAt('v1.11.1')));
  const dnsOf = async (own) =>
    (await own.get('KubeadmControlPlane', 'web-control-plane')).spec.kubeadmConfigSpec.clusterConfiguration.dns;

  it('moves alone with no new Machine, is waited for, and is not rolled back', async () => {
    const [own] = await Promise.all([bench.cluster(), install()]);
    expect(refusals(await own.upgrade({ coreDNS: 'v1.14.1', inspect: true }))).toEqual(['coredns']);
    const blind = { coreDNS: 'v1.13.1', inspect: false, planOnly: true };
    expect((await own.upgrade(blind)).causes).toMatchObject([{ code: 'coredns/start-unknown' }]);
    expect((await own.upgrade({ ...blind, waive: ['coredns:v1.13.1'] })).outcome).toBe('planned');

    const run = await own.begin({ coreDNS: 'v1.13.1', inspect: true });
    await run.until(waitingOn(/coredns in the workload cluster, which has v1.11.1 and not v1.13.1/));
    const refused = await bench.pawl('client', 'rollback', (await run.status()).run);
    expect(refused.text).toContain('does not take CoreDNS down');
    // The lab's control plane does not do this itself.
    await bench.lab.kube.patch(REF, 'merge', { spec: { template: { spec: podAt('v1.13.1') } } });
    expect(await run.result()).toMatchObject({ outcome: 'done', plan: { details: { machines: [0] } } });
    expect([own.made, await dnsOf(own)]).toEqual([[], { imageTag: 'v1.13.1' }]);
    expect((await own.upgrade({ coreDNS: 'kubeadm' })).outcome).toBe('nothingToDo');
  });

  it('stays where the Machines that moved with it go back', async () => {
    const [own] = await Promise.all([bench.cluster(), install()]);
    const clusterConfiguration = { dns: { imageTag: 'v1.11.1' } };
    await own.patch('KubeadmControlPlane', 'web-control-plane', {
      spec: { kubeadmConfigSpec: { clusterConfiguration } },
    });
    await own.settle();
    const fleet = await own.fleet();
    const set = [{ target: 'workers', path: 'customImage', value: 'node:v1.30.0' }];
    const { outcome, warnings } = await own.upgrade({ set, coreDNS: 'kubeadm', onFailure: 'rollback' });
    expect([outcome, await own.fleet(), await dnsOf(own)]).toEqual(['rolledBack', fleet, { imageTag: 'v1.11.3' }]);
    expect(warnings.join()).toContain('keeps asking for CoreDNS v1.11.3');
  });

  it('is refused under a class with no variable for it', async () => {
    const [own] = await Promise.all([bench.cluster({ topology: true }), install()]);
    expect((await own.upgrade({ coreDNS: 'kubeadm' })).causes).toMatchObject([{ code: 'coredns/no-variable' }]);
  });
});
