import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { byKey, PROVIDER, snapshot } from '../../../lab/golden.js';
import { resetSamples, sampleImage } from '../../../lab/samples/index.js';
import { openCrd } from '../../../lab/samples/parts.js';
import { waitFor } from '../../../lab/wait.js';
import { refOf } from '../../../src/kube/objects.js';
import { CONFIG_MAP, LEASE, NAMESPACE, POD } from '../../../src/kube/types.js';
import { freePort } from '../../../src/lib/tools/process.js';
import {
  CLUSTER_CRD,
  CORE,
  checksNamed,
  cluster,
  core,
  find,
  INFRASTRUCTURE,
  inRelease,
  managerOf,
  matching,
  useSamples,
  WEBHOOKS,
  warningsOf,
} from '../../support/samples.js';
import { blockedOn, resumeUntil } from '../workload/support.js';

const samples = useSamples();
const AGGREGATED = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  name: 'capi-aggregated-manager-role',
};
const CORE_LABELS = { 'clusterctl.cluster.x-k8s.io': '', 'cluster.x-k8s.io/provider': 'cluster-api' };

describe('an upgrade', () => {
  test('ends in the state of a fresh installation of the new releases, and a second run writes nothing', async () => {
    await resetSamples(samples.lab, { core: 'v1.11.1', infrastructure: 'v0.2.0', certManager: 'v1.17.1' });
    const fresh = await snapshot(samples.lab);
    await samples.prepare({ certManagerVersion: 'v1.17.1', without: ['v1.12.0'] });
    const web = await samples.lab.kube.create(cluster('web'));

    const input = { contract: 'v1beta2', hold: '0s' };
    const mark = samples.lab.audit.mark();
    const run = await samples.start(input);
    // As on any cluster in use, an object changes between the plan and the lock.
    let turn = 0;
    await waitFor(
      'the lock',
      async () => {
        await samples.lab.kube.patch(refOf(web), 'merge', { metadata: { annotations: { turn: String(turn++) } } });
        return (await samples.lab.audit.writesSince(mark)).length > 0;
      },
      { intervalMs: 5 },
    );
    expect(await run.result()).toMatchObject({
      outcome: 'done',
      warnings: [matching(/^cert-manager v1.17.1 supports Kubernetes v1.29 to v1.33, and the management cluster runs/)],
    });
    const tried = (await samples.lab.audit.since(mark)).filter(({ dryRun }) => dryRun);
    expect(tried.filter(({ name }) => name === CLUSTER_CRD.name)).toHaveLength(1);
    expect(await snapshot(samples.lab)).toEqual(fresh);
    expect((await samples.get(refOf(cluster('web', 'v1beta2')))).metadata.uid).toBe(web.metadata.uid);
    expect(await samples.withoutWrites(() => samples.upgrade(input))).toMatchObject({ outcome: 'nothingToDo' });
  });

  test('never loses a webhook, a CA bundle or aggregated rules, even to a placeholder (cluster-api#6856)', async () => {
    const edit = inRelease('cluster-api', 'v1.11.0', (objects) => {
      find(objects, 'CustomResourceDefinition').spec.conversion.webhook.clientConfig.caBundle = 'Cg==';
      find(objects, WEBHOOKS.kind).webhooks[0].clientConfig.caBundle = 'Cg==';
      find(objects, 'ClusterRole', AGGREGATED.name).metadata.labels = { changed: 'yes' };
    });
    await samples.prepare({ edit });
    await samples.lab.kube.create(cluster('web'));
    await waitFor('aggregation', async () => (await samples.get(AGGREGATED)).rules?.length);
    const before = await Promise.all([CLUSTER_CRD, WEBHOOKS, AGGREGATED].map(samples.get));
    let conversions = 0;
    samples.lab.webhooks.convert = (object, apiVersion) => {
      conversions++;
      return { ...object, apiVersion };
    };

    const mark = samples.lab.audit.mark();
    expect(await samples.upgrade(core('v1.11.0'))).toMatchObject({ outcome: 'done' });
    const [crd, webhooks, role] = await Promise.all([CLUSTER_CRD, WEBHOOKS, AGGREGATED].map(samples.get));
    // The same UIDs, and one change of generation each: pawl's, with no repair by the injector after it.
    expect([crd, webhooks].map(({ metadata }) => [metadata.uid, metadata.generation])).toEqual(
      before.slice(0, 2).map(({ metadata }) => [metadata.uid, metadata.generation + 1]),
    );
    expect(webhooks.webhooks[0].clientConfig.caBundle).toBe(before[1].webhooks[0].clientConfig.caBundle);
    expect(role.metadata.managedFields.find(({ manager }) => manager === 'pawl').fieldsV1).not.toHaveProperty(
      'f:rules',
    );
    expect(role.rules).toEqual(before[2].rules);
    expect(conversions).toBeGreaterThan(0);
    // Neither the untouched provider nor the unchanged Certificate is written (cluster-api#10522).
    const written = (await samples.lab.audit.writesSince(mark)).map(({ name }) => name);
    expect(written).not.toContain('capi-serving-cert');
    expect(written).not.toContain(INFRASTRUCTURE.name);
  });

  test("deletes only what clusterctl installed, and keeps dropped CRDs and users' objects", async () => {
    const old = openCrd({ group: 'cluster.x-k8s.io', kind: 'Relic', versions: ['v1beta1'] });
    await samples.prepare({ edit: inRelease('cluster-api', 'v1.10.0', (objects) => [...objects, old]) });
    const labelled = (name, extra) => ({
      ...CONFIG_MAP,
      metadata: { name, namespace: 'capi-system', labels: CORE_LABELS, ...extra },
    });
    const { uid } = (await samples.get(CORE)).metadata;
    const leftover = {
      ...NAMESPACE,
      metadata: { name: 'capi-webhook-system', labels: { 'clusterctl.cluster.x-k8s.io': '' } },
    };
    const kept = [
      await samples.lab.kube.create(labelled('copied-labels'), { fieldManager: 'kubectl' }),
      await samples.lab.kube.create(
        labelled('owned', {
          ownerReferences: [{ apiVersion: 'apps/v1', kind: 'Deployment', name: CORE.name, uid, controller: true }],
        }),
        { fieldManager: 'clusterctl' },
      ),
      await samples.lab.kube.create(cluster('web')),
      await samples.get(refOf(old)),
    ];
    await samples.lab.kube.create(leftover, { fieldManager: 'clusterctl' });

    expect(await samples.upgrade(core('v1.10.1'))).toMatchObject({ outcome: 'done' });
    expect(Object.keys(byKey(await Promise.all(kept.map((each) => samples.get(refOf(each))))))).toEqual(
      Object.keys(byKey(kept)),
    );
    expect(
      await samples.get({ ...CONFIG_MAP, namespace: 'capi-system', name: 'capi-legacy-settings' }),
    ).toBeUndefined();
    expect((await samples.get(refOf(leftover)))?.status.phase ?? 'Terminating').toBe('Terminating');
  });

  test('waits for an old pod that outlives its Deployment, and names it (cluster-api#5354)', async () => {
    await samples.prepare();
    const [pod] = await samples.lab.kube.list(POD, { namespace: 'capi-system' });
    await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { finalizers: ['example.com/hold'] } });
    const run = await samples.start(core('v1.10.1', { timeouts: { step: '2s' }, waive: ['finalizers'] }));

    const { blocked, step, controllersDown } = await run.until('blocked');
    expect({ step: step.id, controllersDown, object: blocked.object }).toEqual({
      step: 'hop-1/scale-down',
      controllersDown: true,
      object: `Pod capi-system/${pod.metadata.name}`,
    });
    expect(blocked.cause).toContain('held by example.com/hold');
    expect(managerOf(await samples.get(CORE)).image).toBe(sampleImage('cluster-api', 'v1.10.0'));
    await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { finalizers: null } });
    await run.send('resume');
    expect(await run.result()).toMatchObject({ outcome: 'done' });
  });

  test('is not done, nor in the inventory, until the webhook answers with the right certificate (cluster-api#10522)', async () => {
    await samples.prepare();
    samples.lab.webhooks.wrongCertificate.add('capi-system/capi-webhook-service');
    const run = await samples.start(core('v1.10.1'));
    const { waiting } = await run.until((status) => status.waiting?.on.includes('webhook'));
    expect(waiting.on).toMatch(/x509/);
    expect(await samples.inventory()).toMatchObject({ 'cluster-api': 'v1.10.0' });
    samples.lab.webhooks.wrongCertificate.clear();
    expect(await run.result()).toMatchObject({ outcome: 'done' });
    expect(await samples.inventory()).toMatchObject({ 'cluster-api': 'v1.10.1' });
  });

  test('is not done until the new pod leads, even with no hold, and old objects can be converted (cluster-api#6856)', async () => {
    await samples.prepare();
    const { kube, webhooks, elections } = samples.lab;
    await kube.create(cluster('web'));
    elections.losing.add(sampleImage('cluster-api', 'v1.11.0'));
    webhooks.convert = () => Promise.reject(new Error('a broken conversion'));
    const run = await samples.start(core('v1.11.0'));
    const verifying = (what) =>
      run.until(({ step, waiting }) => step?.id === 'hop-1/verify' && waiting?.on.includes(what));
    await verifying('capi-controller-manager to win its leader election');
    elections.losing.clear();
    await verifying('webhook to answer');
    webhooks.convert = undefined;
    expect(await run.result()).toMatchObject({ outcome: 'done' });
    const [[pod], [lease]] = await Promise.all(
      [POD, LEASE].map((type) => kube.list(type, { namespace: 'capi-system' })),
    );
    expect(lease.spec.holderIdentity).toContain(pod.metadata.name);
  });

  test('that blocks on a controller which never leads is finished by the waiver that it names', async () => {
    await samples.prepare();
    samples.lab.elections.losing.add(sampleImage('cluster-api', 'v1.10.1'));
    const run = await samples.start(core('v1.10.1', { timeouts: { verify: '2s' } }));
    const { next, run: supersede } = await resumeUntil(run, blockedOn(/leader election/));
    expect(next[0]).toContain('supersede the run with --waive leader-election');
    const result = await samples.upgrade(core('v1.10.1', { supersede, waive: ['leader-election'] }));
    expect(result.outcome).toBe('done');
    expect(await samples.inventory()).toMatchObject({ 'cluster-api': 'v1.10.1' });
  });

  test('blocks where it may not read the leader Lease, and goes on once it may', async () => {
    const proxy = await startFaultProxy(samples.lab);
    onTestFinished(() => proxy.stop());
    await samples.prepare({ cluster: { kubeconfig: proxy.kubeconfig } });
    proxy.intercept = ({ path }) => (path.includes('/capi-system/leases') ? { fail: 403 } : undefined);
    const run = await samples.start(core('v1.10.1'));
    const { blocked, next } = await run.until('blocked');
    expect(blocked.cause).toMatch(/cannot see whether Deployment capi-system\/capi-controller-manager is the leader/);
    expect(next).toContain("Let pawl's user list leases in capi-system.");
    proxy.intercept = undefined;
    await run.send('resume');
    expect(await run.result()).toMatchObject({ outcome: 'done' });
  });

  test('that rolls is not blocked by the crashing pod that it replaces, and can take conversion away', async () => {
    const edit = inRelease('cluster-api', 'v1.10.1', (objects) => {
      delete find(objects, 'CustomResourceDefinition').spec.conversion;
    });
    await samples.prepare({ edit });
    const { kubelet } = samples.lab;
    const { podStartMs } = kubelet;
    kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.0'));
    await waitFor('the crash', async () => !(await samples.get(CORE)).status.availableReplicas);
    kubelet.podStartMs = 3500;
    const result = await samples
      .upgrade(core('v1.10.1', { strategy: 'rolling', onFailure: 'rollback', waive: ['image-pull'] }))
      .finally(() => {
        kubelet.podStartMs = podStartMs;
      });
    expect(result).toMatchObject({ outcome: 'done' });
    expect((await samples.get(CLUSTER_CRD)).spec.conversion).toEqual({ strategy: 'None' });
  });

  test('is untroubled by a dead aggregated API (sharingio/pair#70) and by unrelated CRDs (cluster-api#13867)', async () => {
    await samples.prepare({ certManagerVersion: 'v1.17.1' });
    const requestsOfPlan = async () => {
      const mark = samples.lab.audit.mark();
      await samples.plan(core('v1.10.1'));
      return (await samples.lab.audit.since(mark)).length;
    };
    await requestsOfPlan();
    const before = await requestsOfPlan();
    const spec = {
      group: 'dead.example.com',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      insecureSkipTLSVerify: true,
      service: { namespace: 'default', name: 'none' },
    };
    const dead = {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.dead.example.com' },
      spec,
    };
    await samples.lab.kube.create(dead);
    for (let n = 0; n < 20; n++)
      await samples.lab.kube.create(openCrd({ group: 'unrelated.example.com', kind: `Thing${n}x`, versions: ['v1'] }));
    await waitFor('the API to be found dead', async () => (await samples.get(refOf(dead))).status?.conditions?.length);
    try {
      expect(await requestsOfPlan()).toBe(before);
      const mark = samples.lab.audit.mark();
      const result = await samples.upgrade(core('v1.10.1'));
      expect([result.outcome, warningsOf(result)]).toEqual(['done', [matching(/v1.dead.example.com is unavailable/)]]);
      expect((await samples.lab.audit.since(mark)).filter(({ resource }) => resource?.startsWith('thing'))).toEqual([]);
    } finally {
      await samples.lab.kube.delete(refOf(dead));
    }
  });
});

describe('a request that cannot work is refused with no write, though cert-manager is outdated (cluster-api#5386)', () => {
  test('for what it asks', async () => {
    await samples.prepare({ core: 'v1.10.1', certManagerVersion: 'v1.17.1' });
    const refusals = [
      [{}, /^input: .*no target/],
      [core('v1.11.0', { startegy: 'rolling' }), /^input: .*unknown key "startegy"\. Did you mean "strategy"\?/],
      [
        { providers: { 'infrastructure-smaple': 'v0.2.0' } },
        /^provider: .*not installed.*Did you mean "infrastructure-sample"\?/,
      ],
      [core('v1.10.9'), /^version: There is no release cluster-api v1.10.9 in .*Versions there: v1.10.0, v1.10.1/],
      [core('1.10.0'), /^downgrade: cluster-api is at v1.10.1/],
      [{ contract: 'v1alpha4' }, /^contract: .*It can reach: v1beta1, v1beta2/],
      [
        { providers: { 'infrastructure-sample': 'v0.2.0' } },
        /^contract: infrastructure-sample v0.2.0 follows the contract v1beta2/,
      ],
      [core('v1.11.0', { waive: ['stored-version'] }), /^input: "stored-version" is not a check that can be waived/],
      [core('v1.11.0', { strategy: 'rolling' }), /^strategy: .*serves v1beta1 and stores v1beta1; in v1.11.0/],
      [core('v1.11.0', { planDigest: '0123456789abcdef' }), /^plan-digest: /],
      [core('v1.11.0', { cluster: 'lba' }), /lba/],
    ];
    for (const [input, cause] of refusals) expect(await samples.refusal(input)).toEqual([matching(cause)]);
  });

  test('for what the worker has, with every cause at once (cluster-api#3339)', async () => {
    const edit = (label, version, objects) => {
      if (version === 'v1.10.1' || version === 'v0.1.1')
        managerOf(find(objects, 'Deployment')).args = [`--a=\${NEEDED_BY_${label.slice(0, 3)}}`, '--b=${OPTIONAL:=x}'];
    };
    await samples.prepare({ edit, certManagerVersion: 'v1.17.1' });
    expect(await samples.refusal({ contract: 'v1beta1' })).toEqual([
      matching(/^variables: .*NEEDED_BY_clu/),
      matching(/^variables: .*NEEDED_BY_inf/),
    ]);

    writeFileSync(join(dirname(samples.config), 'cluster-api/v1.11.0/core-components.yaml'), 'kind: [unclosed');
    expect(await samples.refusal(core('v1.11.0'))).toEqual([matching(/core-components.yaml.*line 1/)]);
    writeFileSync(samples.config, 'providers: {{');
    expect(await samples.refusal(core('v1.11.0'))).toEqual([matching(/clusterctl.yaml/)]);

    await samples.serve({}, { context: 'prod' });
    expect(await samples.refusal(core('v1.11.0'))).toEqual([matching(/"prod".*lab/)]);
    await samples.serve(
      {},
      { kubeconfig: samples.lab.writeKubeconfig({ server: `https://127.0.0.1:${await freePort()}` }) },
    );
    expect(await samples.refusal(core('v1.11.0'))).toEqual([
      matching(/^unreachable: Cannot reach the API server at https:\/\/127.0.0.1.*ECONNREFUSED/),
    ]);
  });

  test('for two instances of one provider (cluster-api#2997)', async () => {
    await samples.prepare();
    const second = {
      ...PROVIDER,
      metadata: { name: 'infrastructure-sample', namespace: 'default' },
      providerName: 'sample',
      type: 'InfrastructureProvider',
      version: 'v0.1.0',
    };
    await samples.lab.kube.create(second);
    expect(await samples.refusal(core('v1.10.1'))).toEqual([matching(/^single-instance: .*default and sample-system/)]);
  });
});

describe('planUpgrade', () => {
  test('gives one plan for each contract, skips a tag with no release (cluster-api#8966), and writes nothing', async () => {
    await samples.prepare({ infrastructure: 'v0.1.1', without: ['v0.2.0', 'v1.12.0'] });
    mkdirSync(join(dirname(samples.config), 'cluster-api/v1.13.0'));
    const overview = await samples.withoutWrites(() => samples.harness.run('planUpgrade', {}));
    expect(
      overview.contracts.map(({ contract, providers, obstacle }) => [
        contract,
        providers.map(({ next }) => next),
        obstacle,
      ]),
    ).toEqual([
      ['v1beta1', ['v1.10.1', undefined], undefined],
      ['v1beta2', ['v1.11.1', undefined], undefined],
    ]);
    expect(overview).toMatchObject({
      contract: 'v1beta1',
      previewed: 'v1beta2',
      warnings: [matching(/Skipped cluster-api v1.13.0/)],
    });
    expect(overview.plan.pointOfNoReturn).toContain('clusters.cluster.x-k8s.io stores v1beta2');

    const patch = await samples.plan({ contract: 'latest', policy: { upTo: 'patch' } });
    expect(patch.details.targets).toEqual({ 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' });
    expect(
      await samples.upgrade({ contract: 'latest', policy: { upTo: 'patch' }, hold: '0s', planDigest: patch.digest }),
    ).toMatchObject({ outcome: 'done' });
  });

  test('needs no release but the named one, and shows the source that wins (siderolabs/sidero#819)', async () => {
    await samples.prepare();
    const root = dirname(samples.config);
    const override = join(root, 'overrides/cluster-api/v1.11.0/core-components.yaml');
    mkdirSync(dirname(override), { recursive: true });
    writeFileSync(
      override,
      readFileSync(join(root, 'cluster-api/v1.11.0/core-components.yaml'), 'utf8').replace('10m', '20m'),
    );
    writeFileSync(samples.config, `${readFileSync(samples.config)}\noverridesFolder: ${join(root, 'overrides')}\n`);
    for (const gone of ['infrastructure-sample', 'cert-manager']) rmSync(join(root, gone), { recursive: true });

    const { outcome, plan } = await samples.upgrade(core('v1.11.0'));
    expect([outcome, plan.details.hops[0].providers[0].source]).toEqual(['done', override]);
    expect(checksNamed(plan, 'source')).toContainEqual(matching(/^warn: cert-manager v1.16.3 is not compared/));
    expect((await samples.get({ ...CONFIG_MAP, namespace: 'capi-system', name: 'capi-settings' })).data).toEqual({
      sync: '20m',
    });
  });
});
