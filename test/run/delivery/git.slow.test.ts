/** Workload clusters that Git manages: a real Gitea, and a stand-in for Flux. */
import { randomUUID } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { startGitea } from '../../../lab/git/gitea.js';
import { waitFor } from '../../../lab/wait.js';
import { AddonProvider } from '../../../lab/workload/addons.js';
import { Workloads } from '../../../lab/workload/index.js';
import { createClass } from '../../../lab/workload/topology.js';
import { serve } from '../../releases/servers.js';
import { runCli } from '../../support/cli.js';
import { startHarness } from '../../support/harness.js';
import { blockedOn, inTemplate, resumeUntil, TO_1_32 } from '../../upgrades/workload/support.js';
import { setByWebhook } from '../../upgrades/workload/webhook.js';
import { textsIn } from '../../workflows/replay/decoded.js';
import {
  asFile,
  awaitedPull,
  gitConfig,
  holdByPauseThenWindow,
  mergingAll,
  startFlux,
  statesOf,
  TOKEN_VARIABLE,
  untilDraft,
} from './support.js';
import { WINDOW, windowClock } from './window-clock.js';

vi.mock('../../../src/run/window.js', async (real) => (await import('./window-clock.js')).onThatClock(await real()));

const FILE = 'prod/web.yaml';
const UNRENDERED = { waive: ['render:Kustomization/flux-system/platform'] };

let harness;
let gitea;
let workloads;
let count = 0;
beforeAll(async () => {
  [harness, gitea] = await Promise.all([startHarness(), startGitea()]);
  workloads = await new Workloads(harness.lab, 'v1beta2').installCrds();
});
afterEach(() => harness.clear());
afterAll(() => Promise.all([harness?.stop(), gitea?.stop()]));

const env = () => ({ [TOKEN_VARIABLE]: gitea.token });

/** A workload cluster whose objects Flux applies from a repository, and a worker that knows that repository. */
async function managed({
  pullRequests = false,
  git = {},
  files = {},
  render = undefined,
  worker = true,
  ...options
} = {}) {
  const web = await workloads.create({ namespace: `team-${++count}`, ...options });
  const { namespace, name } = web;
  const plain = [
    'Cluster',
    'KubeadmControlPlane',
    'DockerMachineTemplate',
    'MachineDeployment',
    'MachinePool',
    'DockerMachinePool',
  ];
  const objects = (await Promise.all((options.topology ? ['Cluster'] : plain).map((kind) => web.list(kind)))).flat();
  for (const { spec } of objects) delete spec.providerIDList;
  const repository = await gitea.repository({ [FILE]: asFile(objects), ...files });
  // What `lab` made is Flux's from now on, so that it can take a field away.
  for (const { kind, metadata } of objects) await web.patch(kind, metadata.name, { metadata: { managedFields: [{}] } });
  const flux = await startFlux(harness.lab, repository, { namespace, render });
  await web.settle();
  const config = { git: gitConfig(repository, pullRequests, typeof git === 'function' ? git(namespace) : git) };
  if (worker) await harness.startWorker(config, {}, env());
  const begin = (input) => harness.start('upgradeWorkloadCluster', { namespace, name, ...input });
  return Object.assign(web, {
    repository,
    flux,
    config,
    begin,
    upgrade: async (input) => (await begin(input)).result(),
  });
}

describe('with pushes', () => {
  it('commits a class, its variables and the version together', async () => {
    const web = await managed({ topology: true });
    await createClass(web, 'next', { variable: 'os' });
    const mark = harness.lab.audit.mark();
    const { outcome, message } = await web.upgrade({
      ...TO_1_32,
      class: 'next',
      set: [{ path: 'nodeImage', value: null }],
    });
    expect(outcome, message).toBe('done');
    const [{ spec }] = loadAll((await web.repository.files())[FILE]).filter(Boolean);
    expect(spec.topology).toMatchObject({
      classRef: { name: 'next' },
      variables: [{ name: 'os', value: TO_1_32.image }],
    });
    expect(web.made).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'web-workers v1.32.0 node:v1.32.0']);
    expect((await harness.lab.audit.writesSince(mark)).filter(({ resource }) => resource === 'clusters')).toEqual([]);
  });

  it('commits a chain of minors with the image of each, and keeps its hold out of the files', async () => {
    const web = await managed({ topology: true, versions: ['v1.31.0', 'v1.32.0', 'v1.33.0'] });
    const input = { version: 'v1.33.0', image: 'node:{version}', workersSkipMinors: true };
    const { outcome, message } = await web.upgrade(input);
    expect(outcome, message).toBe('done');
    expect(web.made).toEqual([
      ...['web-control-plane v1.32.0 node:v1.32.0', 'web-control-plane v1.33.0 node:v1.33.0'],
      'web-workers v1.33.0 node:v1.33.0',
    ]);
    const file = (await web.repository.files())[FILE];
    expect([file.includes('node:v1.33.0'), file.includes('paused')]).toEqual([true, false]);
  });

  it('starts with a configuration that names no folder, and refuses to plan until it does', async () => {
    const web = await managed({ git: { path: undefined } });
    const { causes } = await web.upgrade(TO_1_32);
    expect(causes).toMatchObject([{ check: 'git', remedy: expect.stringContaining('Set clusters.lab.git.path') }]);
    await harness.clear();
    await harness.startWorker({ git: { ...web.config.git, path: '.' } }, {}, env());
    expect((await web.upgrade({ ...TO_1_32, planOnly: true })).outcome).toBe('planned');
  });

  it('takes two minors a commit at a time, in order, and writes none of it to the cluster', async () => {
    const web = await managed({ pools: { spot: 1 } });
    const mark = harness.lab.audit.mark();
    const run = await web.begin({
      version: 'v1.33.0',
      via: [{ version: 'v1.32.0' }],
      image: 'node:{version}',
      keepTemplates: '0s',
    });
    const { outcome, plan, warnings } = await run.result();
    expect(outcome).toBe('done');
    // Whether the pool also gets an instance with only half of its change is a race, of which the plan warns.
    expect(warnings.filter((each) => /spot .* may be replaced twice/.test(each))).toHaveLength(2);
    const isHalf = (each) => /^spot (\S+) node:(?!\1$)/.test(each);
    expect(web.made.filter((each) => !isHalf(each)).map((each) => each.split(' ', 2).join(' '))).toEqual(
      ['v1.32.0', 'v1.33.0'].flatMap((version) =>
        ['web-control-plane', 'workers', 'spot'].map((group) => `${group} ${version}`),
      ),
    );
    const subjects = await web.repository.subjects();
    expect(subjects.slice(0, -1).map((each) => `commit: ${each} (${FILE})`)).toEqual(plan.summary.slice(-6));
    expect(subjects.at(-1)).toMatch(/^Remove the old templates/);

    const text = (await web.repository.files())[FILE];
    expect(text.match(/version: v1.33.0 {2}# Ask before you change it/g)).toHaveLength(3);
    const templates = loadAll(text).filter(({ kind }) => kind === 'DockerMachineTemplate');
    expect(templates.map(({ spec }) => spec.template.spec.customImage)).toEqual(['node:v1.33.0']);
    await waitFor('Flux to prune', async () => (await web.list('DockerMachineTemplate')).length === 1);
    const written = (await harness.lab.audit.writesSince(mark)).filter((each) => each.namespace === web.namespace);
    // Only pawl's note of the pool's old instances.
    expect([...new Set(written.map(({ resource }) => resource))]).toEqual(['machinepools']);

    const told = [JSON.stringify(textsIn(await run.handle.fetchHistory())), ...harness.logs].join();
    expect(told).toContain(FILE);
    for (const secret of [gitea.token, btoa(`pawl:${gitea.token}`)]) expect(told).not.toContain(secret);
    expect((await web.upgrade({ version: 'v1.33.0', image: 'node:{version}' })).outcome).toBe('nothingToDo');
  });

  it.each([false, true])(
    'moves an add-on between control plane and workers, and back (ClusterClass: %s)',
    async (topology) => {
      const provider = await new AddonProvider(harness.lab, 'v1beta2').start();
      onTestFinished(() => provider.stop());
      const text = `apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata:
  name: web-ccm
spec:
  clusterSelector: {}
  chartName: ccm
  valuesTemplate: |
    image:
      tag: v1.31.0 # pinned
    cluster: {{ .Cluster.metadata.name }}
`;
      const web = await managed({ topology, worker: false, files: { 'prod/ccm.yaml': text } });
      const where = {
        kind: 'HelmChartProxy',
        name: '{cluster}-ccm',
        field: 'spec.valuesTemplate',
        within: 'tag: {value}',
      };
      const addons = { ccm: { ...where, when: 'afterControlPlane' } };
      await harness.startWorker({ ...web.config, workloads: { addons } }, {}, env());
      const mark = harness.lab.audit.mark();
      const { outcome, plan, causes } = await web.upgrade({ ...TO_1_32, addons: { ccm: 'v1.32.0' } });
      expect(outcome, JSON.stringify(causes)).toBe('done');
      const subjects = await web.repository.subjects();
      expect(subjects).toEqual([
        expect.any(String),
        expect.stringMatching(/^Move HelmChartProxy/),
        expect.stringMatching(/workers/),
      ]);
      expect(plan.summary.slice(-3).map((line) => line.replace(/^commit: | \(.*\)$/g, ''))).toEqual(subjects);
      const moved = text.replace('v1.31.0', 'v1.32.0');
      expect((await web.repository.files())['prod/ccm.yaml']).toBe(moved);
      expect(
        (await harness.lab.audit.writesSince(mark)).filter(({ resource }) => resource === 'helmchartproxies'),
      ).toEqual([]);
      if (topology) return;

      provider.stop();
      const again = { ccm: 'v1.32.1' };
      const first = await web.begin({ addons: again, timeouts: { step: '5s' } });
      const { run: supersede } = await resumeUntil(first, blockedOn(/has not handed its change/));
      // The successor writes nothing itself, and still has to go back through Git.
      const run = await web.begin({ addons: again, supersede });
      await run.until((status) => /has not handed its change/.test(status.waiting?.on));
      await run.send('rollback');
      await provider.start();
      expect((await run.result()).outcome).toBe('rolledBack');
      expect((await web.repository.files())['prod/ccm.yaml']).toBe(moved);
    },
  );

  it('accepts copies with a generated value, keeps the template whose Secret is in use, and commits CoreDNS', async () => {
    const web = await managed({ deployments: {} });
    const { apiVersion, kind, metadata } = await web.patch(
      'DockerMachineTemplate',
      'web',
      inTemplate({ providerID: 'key-0' }),
    );
    await setByWebhook(harness.lab, web, 'providerID', (given) => given || `key-${randomUUID()}`);
    const ownerReferences = [{ apiVersion, kind, name: 'web', uid: metadata.uid }];
    const secret = { name: 'web-azure-json', namespace: web.namespace, ownerReferences };
    await harness.lab.kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: secret });
    const files = [{ path: '/etc/kubernetes/azure.json', contentFrom: { secret: { name: secret.name, key: 'a' } } }];
    await web.patch('KubeadmControlPlane', 'web-control-plane', { spec: { kubeadmConfigSpec: { files } } });
    await web.settle();

    const request = { version: 'v1.33.0', image: 'node:{version}', coreDNS: 'kubeadm', waive: ['coredns'] };
    const { outcome, message, warnings } = await web.upgrade({
      ...request,
      via: [{ version: 'v1.32.0' }],
      keepTemplates: '0s',
    });
    expect(outcome, message).toBe('done');
    expect(warnings.join()).toMatch(/\/web is kept, since it owns Secret \S+web-azure-json/);
    const text = (await web.repository.files())[FILE];
    expect(text.match(/(?<=customImage: |imageTag: )\S+/g).sort()).toEqual(['node:v1.31.0', 'node:v1.33.0', 'v1.12.0']);
    expect(text).not.toContain('key-');
    expect((await web.upgrade(request)).outcome).toBe('nothingToDo');
  });

  it('reverts a bad image, and leaves the files as they were but for the new template', async () => {
    const web = await managed();
    const [fleet, before] = [await web.fleet(), (await web.repository.files())[FILE]];
    const set = [{ target: 'workers', path: 'customImage', value: 'node:v1.30.0' }];
    expect((await web.upgrade({ set, onFailure: 'rollback' })).outcome).toBe('rolledBack');
    expect(await web.fleet()).toEqual(fleet);
    expect((await web.repository.subjects()).map((each) => each.split(' ', 2).join(' '))).toEqual([
      'Move MachineDeployment',
      'Revert MachineDeployment',
    ]);
    const documents = (await web.repository.files())[FILE].split('---\n');
    expect(documents.filter((each) => !each.includes('node:v1.30.0')).join('---\n')).toBe(before);
  });

  it('counts a commit that has not arrived as made, does not repeat one that was reverted, and then aborts', async () => {
    const web = await managed();
    web.flux.suspended = true;
    const run = await web.begin({ ...TO_1_32, timeouts: { step: '5s' } });
    const { blocked } = await run.until(blockedOn(/to get the change that is in prod on main/));
    expect(blocked.remedy).toMatch(/revert it in Git and abort the run/);
    await expect(run.send('rollback')).rejects.toThrow(/Git has the change to KubeadmControlPlane/);

    await web.repository.inCheckout('revert', '--no-edit', 'HEAD');
    await web.repository.inCheckout('push', web.repository.url, 'main');
    await run.send('resume');
    await run.until(blockedOn(/Someone has reverted or dropped commit/));
    await run.send('abort');
    expect([(await run.result()).outcome, (await web.repository.subjects()).length, web.made]).toEqual([
      'aborted',
      1,
      [],
    ]);
  });

  it('takes a force-push that drops its commit for a revert, also after a takeover, and pushes again on resume', async () => {
    const web = await managed({ deployments: {} });
    const { repository } = web;
    web.flux.suspended = true;
    const first = await web.begin({ ...TO_1_32, timeouts: { lease: '2s' } });
    const { run: id } = await first.until(({ waiting }) => /to get the change that is in prod/.test(waiting?.on));
    await first.handle.terminate();
    await repository.dropLastCommit();

    const run = await web.begin({ ...TO_1_32, adopt: { run: id, action: 'resume' } });
    await waitFor(
      'a block or a push',
      async () => (await run.status()).phase === 'blocked' || (await repository.subjects()).length > 0,
      { intervalMs: 500 },
    );
    expect(await repository.subjects()).toEqual([]);
    expect((await run.status()).blocked.cause).toMatch(/Someone has reverted or dropped commit/);
    web.flux.suspended = false;
    await run.send('resume');
    expect([(await run.result()).outcome, (await repository.subjects()).length]).toEqual(['done', 1]);
  });

  it('changes a value that Helm supplies, where the configuration names it', async () => {
    const render = (files) =>
      loadAll(files[FILE]).map((cluster) => {
        cluster.spec.topology.version = `v${load(files['helm/values.yaml']).kubernetes}`;
        return cluster;
      });
    const git = (namespace) => ({
      values: [
        {
          kind: 'Cluster',
          namespace,
          name: 'web',
          field: '/spec/topology/version',
          file: 'helm/values.yaml',
          key: '/kubernetes',
        },
      ],
    });
    const web = await managed({
      topology: true,
      image: false,
      render,
      git,
      files: { 'helm/values.yaml': 'kubernetes: "1.31.0"\r\n' },
    });
    expect((await web.upgrade({ version: 'v1.32.0' })).causes).toMatchObject([
      { code: 'render/unused-values', remedy: expect.stringContaining(`--waive ${UNRENDERED.waive}`) },
    ]);
    expect((await web.upgrade({ version: 'v1.32.0', ...UNRENDERED })).outcome).toBe('done');
    expect((await web.repository.files())['helm/values.yaml']).toBe('kubernetes: "1.32.0"\r\n');
  });

  it('takes a patch release to a Cluster that a chart renders, with no hold on the workers', async () => {
    const render = (files) =>
      loadAll(files['helm/cluster.yaml'] ?? files[FILE]).map((cluster) => {
        cluster.spec.topology.version = load(files['helm/values.yaml']).kubernetes;
        return cluster;
      });
    const value = { kind: 'Cluster', name: 'web', field: '/spec/topology/version', file: 'helm/values.yaml' };
    const git = (namespace) => ({ values: [{ ...value, namespace, key: '/kubernetes' }] });
    const files = { 'helm/values.yaml': 'kubernetes: v1.31.0\n' };
    const web = await managed({ topology: true, image: false, render, git, files });
    await web.repository.commit(
      { 'helm/cluster.yaml': (await web.repository.files())[FILE], [FILE]: '' },
      'Use a chart',
    );
    expect(await web.upgrade({ version: 'v1.31.2', ...UNRENDERED })).toMatchObject({
      outcome: 'done',
      warnings: expect.arrayContaining([expect.stringMatching(/cannot hold its workers/)]),
    });
    expect(await web.fleet()).toEqual(['web-control-plane v1.31.2', 'web-workers v1.31.2']);
  });

  it('renders each commit again, and blocks on what has come into the branch since the plan', async () => {
    const web = await managed({ files: { 'prod/kustomization.yaml': 'resources: [web.yaml]\n' } });
    const { repository } = web;
    const kustomize = (more) =>
      repository.commit({ 'prod/kustomization.yaml': `resources: [web.yaml]\n${more}\n` }, 'Kustomize');
    const setting = (kind, path, value) =>
      `patches:\n- target: {kind: ${kind}}\n  patch: |\n    - {op: add, path: /spec/template/spec/${path}, value: '${value}'}`;
    web.flux.suspended = true;
    const run = await web.begin(TO_1_32);
    await run.until(({ waiting }) => /to get the change that is in prod/.test(waiting?.on));
    await kustomize('helmCharts: [{name: cni}]');
    // Unlike the stand-in, this tool can render a chart.
    const files = await repository.files();
    web.flux.options.render = () => loadAll(files[FILE]);
    web.flux.suspended = false;
    await run.until(blockedOn(/uses helmCharts, which pawl does not run/));

    await kustomize(setting('MachineDeployment', 'version', 'v1.31.0'));
    web.flux.options.render = undefined;
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
    expect((await repository.files())['prod/kustomization.yaml']).toContain("value: 'v1.32.0'");
  });

  it('blocks on a protected branch, and goes on once pawl may push', async () => {
    const web = await managed({ deployments: {} });
    await web.repository.api('POST', '/branch_protections', { rule_name: 'main' });
    const run = await web.begin(TO_1_32);
    expect((await run.until(blockedOn(/refuses the branch main/))).blocked.remedy).toMatch(/git.pullRequests/);
    await web.repository.api('DELETE', '/branch_protections/main');
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });
});

describe('with pull requests', () => {
  it('waits past any deadline, rebases over an edit of its file, and holds the workers until their own merge', async () => {
    const web = await managed({ pullRequests: true, topology: true });
    const { repository } = web;
    const before = (await repository.files())[FILE];
    const run = await web.begin({ version: 'v1.31.2', image: 'node:{version}' });
    const pull = await awaitedPull(run, repository);
    expect(pull.body).toMatch(/### Plan.*v1.31.2.*### Findings.*pass +settled/s);

    await repository.commit({ 'README.md': 'Elsewhere\n' }, 'Change another file');
    await repository.commit({ [FILE]: `# Owned by the platform team\n${before}` }, 'Say who owns it');
    await waitFor('a rebase', async () => (await repository.pulls())[0].head.sha !== pull.head.sha, {
      intervalMs: 500,
    });
    await repository.merge(pull, 'fast-forward-only');
    const second = await awaitedPull(run, repository);
    expect([second.title, web.made]).toEqual([
      expect.stringMatching(/^Let the workers/),
      ['web-control-plane v1.31.2 node:v1.31.2'],
    ]);
    await repository.merge(second);

    expect((await run.result()).outcome).toBe('done');
    expect((await repository.files())[FILE]).toBe(
      `# Owned by the platform team\n${before.replaceAll('v1.31.0', 'v1.31.2')}`,
    );
    expect([await statesOf(repository), await repository.branches()]).toEqual([['merged', 'merged'], ['main']]);
  });

  it('holds one as a draft in a shut window or a freeze, but not that of workers which a new minor has stranded', async () => {
    const web = await managed({ pullRequests: true });
    const { repository } = web;
    windowClock.open();
    const run = await web.begin({ ...TO_1_32, window: WINDOW });
    const pull = await awaitedPull(run, repository);
    expect(pull.draft).toBe(false);

    windowClock.shut();
    await untilDraft(repository, true);
    await run.until(({ waiting }) => /^the maintenance window, .* is held/.test(waiting?.on));
    await expect(repository.api('POST', `/pulls/${pull.number}/merge`, { Do: 'squash' })).rejects.toThrow(
      /405 .*Work in progress/,
    );
    await repository.api('PATCH', `/pulls/${pull.number}`, { title: pull.title });
    await untilDraft(repository, true);

    windowClock.open();
    expect((await untilDraft(repository, false)).title).toBe(pull.title);

    const freeze = (text) => web.patch('Cluster', 'web', { metadata: { annotations: { 'pawl.dev/freeze': text } } });
    await freeze('2999-01-01T00:00Z Audit');
    await untilDraft(repository, true);
    expect((await run.until('waitingForWindow')).waiting.on).toMatch(/freeze .*\(Audit\)\. Until then .* is held/);
    await freeze(null);
    await untilDraft(repository, false);
    web.flux.suspended = true;
    await repository.merge(pull);
    windowClock.shut();
    web.flux.suspended = false;
    expect((await mergingAll(repository, run.result())).outcome).toBe('done');
    expect(await statesOf(repository)).toEqual(['merged', 'merged']);
  });

  it('holds one while the run is paused, and aborts when a held one is closed', async () => {
    const web = await managed({ pullRequests: true });
    const { repository } = web;
    windowClock.open();
    const set = [{ target: 'workers', path: 'customImage', value: 'patched' }];
    const run = await web.begin({ set, window: WINDOW });
    const pull = await awaitedPull(run, repository);
    await holdByPauseThenWindow(run, repository);
    await repository.close(pull);
    expect([(await run.result()).outcome, await statesOf(repository)]).toEqual(['aborted', ['closed']]);
  });

  it("holds the control plane's at a pause, and frees it at a resume, without waiting for its next look", async () => {
    const web = await managed({ git: { pullRequests: { forge: 'gitea', pollEvery: '1h' } } });
    const { repository } = web;
    const run = await web.begin(TO_1_32);
    const pull = await awaitedPull(run, repository);
    await run.send('pause');
    await run.until(({ waiting }) => /^pawl resume .* is held/.test(waiting?.on));
    await expect(repository.api('POST', `/pulls/${pull.number}/merge`, { Do: 'squash' })).rejects.toThrow(/405/);
    await run.send('resume');
    expect((await untilDraft(repository, false)).title).toBe(pull.title);

    // The step now waits for the cluster, and does not get as far as its pull request.
    await web.patch('Cluster', web.name, { spec: { paused: true } });
    await run.send('pause');
    await untilDraft(repository, true);
    await run.send('abort');
    expect([(await run.result()).outcome, await statesOf(repository)]).toEqual(['aborted', ['closed']]);
  });

  it('does not hold that of stranded workers at a pause', async () => {
    const web = await managed({ pullRequests: true });
    const { repository } = web;
    const run = await web.begin(TO_1_32);
    const first = await awaitedPull(run, repository);
    web.flux.suspended = true;
    await repository.merge(first);
    await run.send('pause');
    web.flux.suspended = false;
    const second = await awaitedPull(run, repository);
    expect([second.draft, (await run.status()).pending]).toEqual([false, 'pause']);
    await repository.merge(second);
    await run.until(({ phase }) => phase === 'paused');
    await run.send('resume');
    expect((await run.result()).outcome).toBe('done');
  });

  it("takes a force-push that drops its commit from a pull request's branch for a revert", async () => {
    const web = await managed({ pullRequests: true, deployments: {} });
    const { repository } = web;
    const run = await web.begin(TO_1_32);
    const branch = (await awaitedPull(run, repository)).head.ref;
    await repository.api('POST', '/contents/review.md', { new_branch: 'other', content: btoa('x'), message: 'A note' });
    await repository.inCheckout('fetch', repository.url, 'other:other');
    await repository.inCheckout('push', '--force', repository.url, `other:${branch}`);
    await waitFor('a block', async () => (await run.status()).phase === 'blocked', { intervalMs: 500 });
    expect((await run.status()).blocked.cause).toMatch(/Someone has reverted or dropped the commit of http/);
    await run.send('resume');
    await awaitedPull(run, repository);
    expect((await mergingAll(repository, run.result())).outcome).toBe('done');
    expect(Object.keys(await repository.files())).toEqual([FILE, 'review.md']);
  });

  it('aborts when one is closed, and closes its own when it is aborted or superseded', async () => {
    const web = await managed({ pullRequests: true, pools: { spot: 1 } });
    const { repository } = web;
    const declined = await web.begin(TO_1_32);
    await repository.close(await awaitedPull(declined, repository));
    expect(await declined.result()).toMatchObject({
      outcome: 'aborted',
      warnings: expect.arrayContaining([expect.stringMatching(/closed without a merge/)]),
    });

    const aborted = await web.begin({ set: [{ target: 'spot', path: 'template.customImage', value: 'patched' }] });
    await awaitedPull(aborted, repository);
    await aborted.send('abort');
    expect((await aborted.result()).outcome).toBe('aborted');
    expect((await web.get('MachinePool', 'spot')).metadata.annotations).toBeUndefined();

    const superseded = await web.begin({ ...TO_1_32, timeouts: { lease: '2s' } });
    await awaitedPull(superseded, repository);
    const { run: supersede } = await superseded.status();
    await superseded.handle.terminate();
    const successor = await web.begin({ image: 'patched', supersede });
    await awaitedPull(successor, repository);
    expect(await statesOf(repository)).toEqual(['closed', 'closed', 'closed', 'open']);
    expect([web.made, await repository.subjects()]).toEqual([[], []]);
  });

  it("aborts although someone has set another version meanwhile, and keeps a reviewer's commit", async () => {
    const web = await managed({ pullRequests: true, topology: true, image: false });
    const { repository } = web;
    const run = await web.begin({ version: 'v1.32.0' });
    const branch = (await awaitedPull(run, repository)).head.ref;
    await repository.api('POST', '/contents/review.md', { branch, content: btoa('Read this'), message: 'Add a note' });
    await repository.commit({ [FILE]: (await repository.files())[FILE].replace('v1.31.0', 'v1.31.5') }, 'A patch');
    await waitFor('Flux', async () => (await web.get('Cluster', 'web')).spec.topology.version === 'v1.31.5');
    await run.until('blocked');
    await run.send('abort');
    expect((await run.result()).outcome).toBe('aborted');
    expect([await statesOf(repository), (await repository.branches()).sort()]).toEqual([['closed'], ['main', branch]]);
  });

  it('asks anew for the release of the workers when it is aborted while they are held', async () => {
    const web = await managed({ pullRequests: true, topology: true, image: false });
    const { repository } = web;
    const run = await web.begin({ version: 'v1.31.2' });
    await repository.merge(await awaitedPull(run, repository));
    await awaitedPull(run, repository);
    await run.send('abort');
    await waitFor('the second to be closed', async () => (await statesOf(repository))[1] === 'closed');
    expect((await mergingAll(repository, run.result())).outcome).toBe('aborted');
    expect(await statesOf(repository)).toEqual(['merged', 'closed', 'merged']);
  });

  it('does not strand the workers when theirs is closed after a new minor, and opens another on resume', async () => {
    const web = await managed({ pullRequests: true });
    const { repository } = web;
    const run = await web.begin(TO_1_32);
    await repository.merge(await awaitedPull(run, repository));
    await repository.close(await awaitedPull(run, repository));
    await run.until(blockedOn(/closed without a merge/));
    await expect(run.send('rollback')).rejects.toThrow(/cannot be downgraded/);
    await run.send('resume');
    expect((await mergingAll(repository, run.result())).outcome).toBe('done');
    expect(await statesOf(repository)).toEqual(['merged', 'closed', 'merged']);
  });
});

/** Gitea behind a relay that calls `after` once a write has landed, and loses the reply. */
function losingReplies(isWrite, after, before = async (_method) => {}) {
  return serve(async ({ url, method, headers, bytes }, response) => {
    await before(method);
    const { host: _, connection: __, 'transfer-encoding': ___, ...passed } = headers;
    const answer = await fetch(gitea.url + url.pathname + url.search, {
      method,
      headers: passed,
      body: method === 'GET' ? undefined : bytes,
    });
    const body = Buffer.from(await answer.arrayBuffer());
    if (!isWrite(method, url.pathname, bytes)) {
      const kept = ['content-type', 'link'].flatMap((name) =>
        answer.headers.has(name) ? [[name, answer.headers.get(name)]] : [],
      );
      return { status: answer.status, headers: Object.fromEntries(kept), body };
    }
    await after();
    response.destroy();
    return 'handled';
  });
}

it.each([false, true])(
  'a worker that is killed after each write to Git makes none twice (pull requests: %s)',
  async (pullRequests) => {
    const web = await managed({ pullRequests, worker: false, deployments: {} });
    let worker;
    let restarted;
    let kills = 0;
    const isWrite = (method, path, bytes) =>
      method === 'POST' && /(receive-pack|pulls)$/.test(path) && bytes.length > 4;
    const relay = await losingReplies(isWrite, async () => {
      await worker.stop();
      kills++;
      restarted = spawn();
      restarted.catch(() => {});
    });
    const git = { ...web.config.git, url: web.repository.url.replace(gitea.url, relay.url) };
    const spawn = async () => (worker = await harness.spawnWorker({ git }, {}, env()));
    await spawn();
    const run = await web.begin({ ...TO_1_32, timeouts: { heartbeat: '5s' } });
    if (pullRequests) {
      await waitFor('a second kill', () => kills === 2);
      await restarted;
      await awaitedPull(run, web.repository);
    }
    expect((await mergingAll(web.repository, run.result())).outcome).toBe('done');
    expect([kills, await statesOf(web.repository)]).toEqual(pullRequests ? [2, ['merged']] : [1, []]);
    expect(await web.repository.inCheckout('rev-list', '--count', 'HEAD')).toBe('2\n');
  },
);

it('a new minor that is merged just as an abort closes its pull request blocks the run, and a successor finishes it', async () => {
  const web = await managed({ pullRequests: true, worker: false });
  const { repository } = web;
  let pull;
  const mergeFirst = async (method) => {
    if (method === 'PATCH' && pull) await repository.merge(pull);
    if (method === 'PATCH') pull = undefined;
  };
  const relay = await losingReplies(() => false, undefined, mergeFirst);
  await harness.startWorker(
    { git: { ...web.config.git, url: repository.url.replace(gitea.url, relay.url) } },
    {},
    env(),
  );
  const run = await web.begin(TO_1_32);
  pull = await awaitedPull(run, repository);
  await run.send('abort');
  const { blocked, run: supersede } = await run.until(
    blockedOn(/A change was merged just as the run began to undo it/),
  );
  expect(blocked.remedy).toContain(`--supersede ${supersede}`);
  expect((await mergingAll(repository, web.upgrade({ ...TO_1_32, supersede }))).outcome).toBe('done');
  expect((await web.fleet()).map((each) => each.split(' ')[1])).toEqual(['v1.32.0', 'v1.32.0']);
});

describe('the plan', () => {
  it('refuses what it cannot find, a bad token and a missing branch, and says how to configure Git', async () => {
    const web = await managed({ worker: false });
    const causesWith = async (cluster, variables = env()) => {
      const worker = await harness.startWorker(cluster, {}, variables);
      const { causes } = await web.upgrade(TO_1_32);
      await worker.stop();
      return causes.map(({ check, message, remedy }) => `${check}: ${message} ${remedy}`).join('\n');
    };
    const { git } = web.config;
    expect(await causesWith({})).toMatch(/^gitops: .* managed by Flux .* `git: { url, branch, path }`/);
    expect(await causesWith({ git: { ...git, path: 'staging' } })).toMatch(
      /^git: DockerMachineTemplate team-\d+\/web is not in staging on main/,
    );
    expect(await causesWith({ git: { ...git, branch: 'live' } })).toMatch(/has no branch live/);
    expect(await causesWith({ git }, {})).toMatch(/GIT_TOKEN, the token for Git, is not set/);
    expect(await causesWith({ git }, { [TOKEN_VARIABLE]: 'expired-token' })).toMatch(
      /^git: git fetch failed .* Check git.url and the token/,
    );
    expect(await web.repository.subjects()).toEqual([]);
  });

  it('edits no file that other clusters share, and goes ahead once it is their own', async () => {
    const overlay = 'resources: [../../prod]\n';
    const files = { 'eu/a/kustomization.yaml': overlay, 'eu/b/kustomization.yaml': overlay };
    const web = await managed({ deployments: {}, files, git: { path: '.' } });
    await web.repository.commit({ 'prod/kustomization.yaml': 'resources: [web.yaml]\n' }, 'Make it a base');
    expect((await web.upgrade(TO_1_32)).message).toMatch(
      /prod\/web.yaml is shared by eu\/a\/kustomization.yaml and eu\/b\/kustomization.yaml/,
    );
    expect(await web.repository.subjects()).toEqual([]);
    await web.repository.commit({ 'eu/b/kustomization.yaml': 'resources: []\n' }, 'Part them');
    expect((await web.upgrade(TO_1_32)).outcome).toBe('done');
  });

  it('says that a waiver of gitops sends the writes past Git, also where no tool has marked the objects', async () => {
    const web = await workloads.create({ namespace: `team-${++count}` });
    const repository = await gitea.repository({ [FILE]: '' });
    await web.settle();
    await harness.startWorker({ git: gitConfig(repository) }, {}, env());
    const input = { namespace: web.namespace, name: web.name, ...TO_1_32, planOnly: true, waive: ['gitops'] };
    const { plan } = await harness.run('upgradeWorkloadCluster', input);
    const said = expect.stringMatching(/to the API server, and not to prod on main of http/);
    expect(plan.summary).toContainEqual(said);
    expect(plan.checks.filter(({ name }) => name === 'gitops')).toMatchObject([{ level: 'waived', message: said }]);
  });

  it('exports patches that git applies, and that lead where the run would', async () => {
    const web = await managed({ worker: false });
    const { lab } = harness;
    const [config, folder] = [join(lab.dir, 'pawl.json'), join(lab.dir, 'export')];
    writeFileSync(
      config,
      JSON.stringify({ version: 1, waiveUnknown: ['removed-apis'], clusters: { lab: web.config } }),
    );
    const flags = ['-n', web.namespace, '--kubernetes-version', TO_1_32.version, '--image', TO_1_32.image];
    const pawl = (...more) =>
      runCli(['cluster', 'upgrade', 'web', ...flags, ...more], {
        env: { ...env(), KUBECONFIG: lab.kubeconfig, PAWL_CONFIG: config, PAWL_HOME: lab.dir },
      });
    const mark = lab.audit.mark();
    expect(await pawl('--export', folder)).toMatchObject({
      status: 0,
      text: expect.stringMatching(/Commit these one at a time/),
    });
    expect(await pawl('--export', folder)).toMatchObject({ status: 1, text: expect.stringMatching(/is not empty/) });
    expect([await lab.audit.writesSince(mark), await web.repository.subjects()]).toEqual([[], []]);

    expect(readdirSync(folder)).toEqual(['01-hop-1-0-web-control-plane.patch', '02-hop-1-1-workers.patch']);
    await web.repository.inCheckout('apply', '--check', join(folder, readdirSync(folder)[0]));
    web.flux.suspended = true;
    await web.repository.inCheckout('apply', ...readdirSync(folder).map((name) => join(folder, name)));
    await web.repository.commitAll('Upgrade by hand');
    web.flux.suspended = false;
    await waitFor(
      'the rollout',
      async () => (await web.fleet()).join() === 'web-control-plane v1.32.0 node:v1.32.0,workers v1.32.0 node:v1.32.0',
    );
    await web.settle();
    expect((await pawl('--dry-run')).text).toMatch(/nothing to do/);
  });
});
