import { describe, expect, onTestFinished, test } from 'vitest';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { sampleImage } from '../../../lab/samples/index.js';
import { webhookConfiguration } from '../../../lab/samples/parts.js';
import { waitFor } from '../../../lab/wait.js';
import { refOf } from '../../../src/kube/objects.js';
import { CONFIG_MAP, CRD, NAMESPACE, NODE, POD } from '../../../src/kube/types.js';
import { CERT_MANAGER_VERSION_ANNOTATION } from '../../../src/releases/labels.js';
import { belongsTo } from '../../../src/upgrades/providers/install/installation.js';
import { LiveObjects, USUAL_KINDS } from '../../../src/upgrades/providers/install/live.js';
import {
  CORE,
  checksNamed,
  cluster,
  core,
  find,
  inRelease,
  managerOf,
  matching,
  useSamples,
} from '../../support/samples.js';
import { forbid, forbidZeroReplicas } from './hardened-support.js';

const samples = useSamples();
const BOTH = { contract: 'v1beta1', hold: '0s' };
const podOf = (objects) => find(objects, 'Deployment').spec.template.spec;

function restrict(pod) {
  pod.securityContext = { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } };
  pod.containers[0].securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
}

/** Every release passes the restricted Pod Security Standard, but for a seccomp profile in this one. */
async function prepareRestricted(lacking: string) {
  await samples.prepare({
    edit(label, version, objects) {
      if (label !== 'infrastructure-sample') return;
      restrict(podOf(objects));
      if (version === lacking) delete podOf(objects).securityContext.seccompProfile;
    },
  });
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await samples.lab.kube.patch(
    { ...NAMESPACE, name: 'sample-system' },
    'merge',
    { metadata: { labels } },
    { fieldManager: 'kubectl' },
  );
}

const setFinalizers = (ref, finalizers) => samples.lab.kube.patch(ref, 'merge', { metadata: { finalizers } });

/** Leaves the core provider's pod in Terminating, beside its replacement. */
async function strandPod() {
  const { kube } = samples.lab;
  const pod = refOf((await kube.list(POD, { namespace: 'capi-system', labels: 'cluster.x-k8s.io/provider' }))[0]);
  await setFinalizers(pod, ['example.com/hold']);
  await kube.delete(pod);
  await waitFor('its replacement', async () => {
    const pods = await kube.list(POD, { namespace: 'capi-system' });
    return pods.some(({ metadata, status }) => metadata.name !== pod.name && status.phase === 'Running');
  });
  await samples.rolledOut(CORE);
  return pod;
}

test('a pod that gets stuck after the plan blocks the run with every controller up', async () => {
  await samples.prepare();
  const image = sampleImage('cluster-api', 'v1.10.1');
  samples.lab.kubelet.unpullable.add(image);
  const run = await samples.start({ ...BOTH, strategy: 'recreate' });
  const { since } = await run.until('blocked');
  const pod = await strandPod();
  samples.lab.kubelet.unpullable.delete(image);
  await run.send('resume');
  const { blocked, controllersDown } = await run.until(
    (status) => (status.phase === 'blocked' && status.since !== since) || /gone \(held/.test(status.waiting?.on ?? ''),
  );
  expect([controllersDown, await samples.running(CORE)]).toEqual([false, 'v1.10.0']);
  expect(blocked.remedy).toContain(`kubectl patch pod ${pod.name} -n capi-system`);
  await setFinalizers(pod, null);
  await run.send('resume');
  expect(await run.result()).toMatchObject({ outcome: 'done' });
});

describe('a plan is refused, with no write,', () => {
  test("where the namespace would not admit a new pod, with admission's own message", async () => {
    await prepareRestricted('v0.1.1');
    expect(await samples.refusal(BOTH)).toEqual([
      matching(
        /^pods: The pod of Deployment sample-system\/.* in v0.1.1 .*violates PodSecurity "restricted:latest": seccompProfile/,
      ),
    ]);
  });

  test('where the old pod could not start again, unless that is waived', async () => {
    await prepareRestricted('v0.1.0');
    expect(await samples.refusal(BOTH)).toEqual([
      matching(/^rollback: .* in v0.1.0 could not start again.*seccompProfile/),
    ]);
    expect(await samples.upgrade({ ...BOTH, waive: ['rollback'] })).toMatchObject({ outcome: 'done' });
  });

  test('where a policy forbids the scale-down, and names `rolling` only where that passes', async () => {
    await samples.prepare();
    await forbidZeroReplicas(samples.lab, 'sample-system');
    const refused = /^dry-run: .*refuse to scale down Deployment sample-system\/.*ValidatingAdmissionPolicy 'keep-one'/;
    const [cause, ...others] = await samples.refusal({ contract: 'v1beta2' });
    expect([cause, others]).toEqual([matching(refused), []]);
    expect(cause).not.toContain('rolling');
    expect(await samples.refusal(BOTH)).toEqual([matching(new RegExp(`${refused.source}.*--strategy rolling`))]);
    expect(await samples.upgrade({ ...BOTH, strategy: 'rolling' })).toMatchObject({ outcome: 'done' });
  });

  test('where a CRD is being deleted, naming the objects that hold it', async () => {
    await samples.prepare();
    const { kube } = samples.lab;
    const crd = { ...CRD, name: 'sampleclusters.infrastructure.cluster.x-k8s.io' };
    const held = await kube.create({
      apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1',
      kind: 'SampleCluster',
      metadata: { name: 'web', namespace: 'default', finalizers: ['example.com/hold'] },
    });
    await kube.delete(crd);
    expect(await samples.refusal(BOTH)).toEqual([
      matching(
        /^deleting: CustomResourceDefinition sampleclusters.* SampleCluster default\/web \(finalizer example.com\/hold\)/,
      ),
    ]);
    await kube.patch(refOf(held), 'merge', { metadata: { finalizers: null } });
    await waitFor('the CRD to go', async () => !(await kube.get(crd)));
    expect(await samples.upgrade(BOTH)).toMatchObject({ outcome: 'done' });
  });

  test('where an old pod is stuck in Terminating, which only `rolling` does not wait for', async () => {
    await samples.prepare();
    const pod = await strandPod();
    const stuck = `^deleting: Pod capi-system/${pod.name} is terminating, and held by example.com/hold`;
    expect(await samples.refusal({ ...BOTH, strategy: 'recreate' })).toEqual([
      matching(new RegExp(`${stuck}.*--strategy rolling.*kubectl patch pod ${pod.name} -n capi-system`)),
    ]);
    expect(await samples.upgrade({ ...BOTH, strategy: 'rolling' })).toMatchObject({ outcome: 'done' });
    expect(await samples.refusal({}, 'rollbackUpgrade')).toEqual([matching(new RegExp(stuck))]);
    await setFinalizers(pod, null);
    expect(await samples.harness.run('rollbackUpgrade', { hold: '0s' })).toMatchObject({ outcome: 'done' });
  });

  test('where a running pod has a finalizer, whose owner may be gone', async () => {
    await samples.prepare();
    const [pod] = await samples.lab.kube.list(POD, { namespace: 'capi-system', labels: 'cluster.x-k8s.io/provider' });
    await setFinalizers(refOf(pod), ['example.com/hold']);
    const input = { ...BOTH, strategy: 'recreate' };
    expect(await samples.refusal(input)).toEqual([matching(/^finalizers: Pod capi-system.* example.com\/hold/)]);
    await setFinalizers(refOf(pod), null);
    expect(await samples.upgrade(input)).toMatchObject({ outcome: 'done' });
  });

  test('where an object that the run deletes has a finalizer, unless that is waived', async () => {
    const extra = { ...CONFIG_MAP, metadata: { name: 'extra', namespace: 'capi-system' } };
    await samples.prepare({ edit: inRelease('cluster-api', 'v1.10.0', (objects) => void objects.push(extra)) });
    await setFinalizers(refOf(extra), ['example.com/hold']);
    expect(await samples.refusal(BOTH)).toEqual([
      matching(/^finalizers: ConfigMap capi-system\/extra is deleted, and a rollback .* waits for example.com\/hold/),
    ]);
    expect(await samples.upgrade({ ...BOTH, waive: ['finalizers'] })).toMatchObject({ outcome: 'done' });
    await setFinalizers(refOf(extra), null);
  });

  test('for each delete, pause, probe, record, later hop and step back that a policy forbids', async () => {
    await samples.prepare({
      edit: inRelease('cluster-api', 'v1.12.0', (objects) => {
        podOf(objects).hostPID = true;
      }),
    });
    const { lab } = samples;
    await lab.kube.create(cluster('web'));
    await Promise.all([
      forbid(lab, 'legacy', ['configmaps'], "request.name == 'capi-legacy-settings'"),
      forbid(lab, 'no-pause', ['clusters'], 'has(object.spec.paused)'),
      forbid(lab, 'owned', ['pods'], "request.operation == 'CREATE' && !has(object.metadata.ownerReferences)"),
      forbid(lab, 'frozen', ['providers'], "request.name == 'cluster-api'"),
      forbid(lab, 'no-host', ['deployments'], 'has(object.spec.template.spec.hostPID)'),
    ]);
    const causes = await samples.refusal(core('v1.12.0', { pauseClusters: true, waive: ['contract'] }));
    expect(causes.toSorted()).toEqual([
      matching(/^dry-run: .* to delete ConfigMap capi-system\/capi-legacy-settings.*'legacy'/),
      matching(/^dry-run: .* to install cluster-api v1.12.0.*'no-host'/),
      matching(/^dry-run: .* to pause Cluster default\/web.*'no-pause'/),
      matching(/^dry-run: .* to record cluster-api v1.12.0.*'frozen'/),
      matching(/^image-pull: .* the probe of .*v1.11.1.*'owned'.*--waive image-pull/),
      matching(/^image-pull: .* the probe of .*v1.12.0.*'owned'/),
      matching(/^rollback: .* to put back ConfigMap capi-system\/capi-legacy-settings.*'legacy'/),
    ]);
    // A delete that passes is only a dry run.
    const binding = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      namespace: 'capi-system',
      name: 'capi-local-rolebinding',
    };
    expect(await samples.get(binding)).toBeDefined();
  });

  test('where no node can take a new pod; one whose ServiceAccount or namespace is new is tried as far as it can be', async () => {
    const edit = inRelease('infrastructure-sample', 'v0.1.1', (objects) => {
      Object.assign(podOf(objects), { nodeSelector: { pool: 'system' }, serviceAccountName: 'newcomer' });
      return [
        ...objects,
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'newcomer', namespace: 'sample-system' } },
      ];
    });
    await samples.prepare({ edit });
    const { kube } = samples.lab;
    const node = await kube.create({ ...NODE, metadata: { name: 'one', labels: { 'kubernetes.io/os': 'linux' } } });
    await kube.patch(refOf(node), 'merge', { spec: { taints: null } });
    expect(await samples.refusal(BOTH)).toEqual([
      matching(/^scheduling: No node can take .* in v0.1.1: 1 with no label pool=system/),
    ]);

    await kube.patch(refOf(node), 'merge', { metadata: { labels: { pool: 'system' } } });
    const plan = await samples.plan(BOTH);
    expect([...checksNamed(plan, 'scheduling'), ...checksNamed(plan, 'pods')]).toEqual([
      matching(/^pass/),
      matching(/^pass/),
    ]);

    await samples.prepare({ core: false, infrastructure: false, certManager: false });
    const fresh = await samples.harness.run('ensureCertManager', { planOnly: true });
    expect(checksNamed(fresh.plan, 'pods')).toContainEqual(
      matching(/^deferred: .*created first: the pod of Deployment cert-manager/),
    );
  });
});

describe('a probe', () => {
  const withMemory = (memory: string) => (_label, version, objects) => {
    if (version.startsWith('v1.10.'))
      podOf(objects).containers[0].resources = { limits: { memory: version === 'v1.10.0' ? '200Mi' : memory } };
  };

  test("passes where its controller does, with none of that one's token, secrets or labels", async () => {
    await samples.prepare({ edit: withMemory('200Mi') });
    const { lab } = samples;
    await samples.edit(CORE, (live) => {
      live.spec.template.metadata.labels.team = 'platform';
      managerOf(live).env = [{ name: 'TOKEN', value: 'private' }];
    });
    await samples.rolledOut(CORE);
    const limits = [{ type: 'Container', min: { memory: '100Mi' } }];
    await lab.kube.create({
      apiVersion: 'v1',
      kind: 'LimitRange',
      metadata: { name: 'least', namespace: 'capi-system' },
      spec: { limits },
    });
    await forbid(lab, 'labelled', ['pods'], "request.operation == 'CREATE' && !('team' in object.metadata.labels)");
    const probes = new Map();
    lab.world.pods.onChange((pod) => pod.metadata.name.includes('-pull-') && probes.set(pod.metadata.name, pod));

    expect(await samples.upgrade(core('v1.10.1'))).toMatchObject({ outcome: 'done' });
    const [{ metadata, spec }, ...others] = probes.values();
    expect(others).toEqual([]);
    expect(metadata.labels).toMatchObject({ team: 'platform', 'cluster.x-k8s.io/provider': 'pawl-probe' });
    expect([spec.automountServiceAccountToken, spec.volumes, spec.containers[0].env]).toEqual([
      false,
      undefined,
      undefined,
    ]);
    expect(spec.containers[0]).toMatchObject({
      image: sampleImage('cluster-api', 'v1.10.1'),
      args: [...managerOf(await samples.get(CORE)).args, '--help'],
    });
  });

  test('is left out where a quota has room only for the controller, and a pod that outgrows the quota is refused', async () => {
    await samples.prepare({ edit: withMemory('400Mi') });
    const { kube } = samples.lab;
    const [hard, used] = [{ 'limits.memory': '300Mi' }, { 'limits.memory': '200Mi' }];
    const quota = await kube.create({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'tight', namespace: 'capi-system' },
      spec: { hard },
    });
    // The lab has no quota controller.
    const report = (status) => kube.patch(refOf(quota), 'merge', { status }, { subresource: 'status' });
    await report({ hard, used });
    expect(await samples.refusal(core('v1.10.1'))).toEqual([matching(/^pods: .*exceeded quota: tight/)]);

    await samples.serve({ edit: withMemory('300Mi') });
    expect(await samples.refusal(core('v1.10.1', { strategy: 'rolling' }))).toEqual([
      matching(/^pods: .*exceeded quota/),
    ]);
    const run = await samples.start(core('v1.10.1'));
    await waitFor('the old pod to go', async () => (await kube.list(POD, { namespace: 'capi-system' })).length === 0);
    await report({ used: { 'limits.memory': '0' } });
    const { outcome, warnings } = await run.result();
    expect([outcome, warnings]).toEqual(['done', expect.arrayContaining([matching(/was not tried first: the quota/)])]);
  });
});

test('a plan names the workload clusters that the new Cluster API no longer supports', async () => {
  await samples.prepare();
  for (const [name, version] of [
    ['old', 'v1.27.3'],
    ['recent', 'v1.31.0'],
  ])
    await samples.lab.kube.create(cluster(name, 'v1beta1', { topology: { version } }));
  expect(checksNamed(await samples.plan(core('v1.11.0')), 'workload-support')).toEqual([
    matching(
      /^fail: Cluster API v1.11.0 supports workload clusters from v1.28 to .*, and so not default\/old \(v1.27.3\)\.$/,
    ),
  ]);
  const waived = { ...core('v1.11.0'), waive: ['workload-support'], planOnly: true };
  expect((await samples.harness.run('upgradeProviders', waived)).outcome).toBe('planned');
});

describe('what pawl cannot see refuses an upgrade with no way back', () => {
  const outcomeOf = async (input, type = 'upgradeProviders') =>
    (await samples.harness.run(type, { ...input, planOnly: true })).outcome;

  test('where it may not list Nodes, and only warns in one that can be rolled back', async () => {
    const proxy = await startFaultProxy(samples.lab);
    onTestFinished(() => proxy.stop());
    await samples.prepare({ cluster: { kubeconfig: proxy.kubeconfig } });
    proxy.intercept = ({ path }) => (path.startsWith('/api/v1/nodes') ? { fail: 403 } : undefined);
    expect(await samples.refusal(core('v1.11.0'))).toEqual([matching(/^scheduling: pawl may not list Nodes/)]);
    expect(await outcomeOf(core('v1.11.0', { waive: ['scheduling'] }))).toBe('planned');
    expect(await outcomeOf(core('v1.10.1'))).toBe('planned');
    proxy.intercept = undefined;
    expect(await outcomeOf(core('v1.11.0'))).toBe('planned');
  });

  test("where someone else's webhook is down", async () => {
    await samples.prepare();
    const rule = { apiGroups: ['apiextensions.k8s.io'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['*'] };
    const service = { namespace: 'default', name: 'gone' };
    const policy = await samples.lab.kube.create(
      webhookConfiguration('Validating', { name: 'policy' }, { name: 'policy.lab.example', service, rule }),
    );
    await waitFor('the webhook', async () => (await outcomeOf(core('v1.11.0'))) === 'refused');
    expect(await samples.refusal(core('v1.11.0'))).toEqual([
      matching(/^dry-run: The webhook policy.lab.example is down.*--waive dry-run:policy.lab.example/),
    ]);
    await samples.lab.kube.delete(refOf(policy));
    await waitFor('the plan to pass', async () => (await outcomeOf(core('v1.11.0'))) === 'planned');
  });

  test('where objects cannot be read, until their provider is repaired', async () => {
    const stopsServing = inRelease('infrastructure-sample', 'v0.2.0', (objects) => {
      find(objects, 'CustomResourceDefinition').spec.versions[0].served = false;
    });
    await samples.prepare();
    await samples.lab.kube.create(cluster('old'));
    expect((await samples.upgrade(core('v1.11.0'))).outcome).toBe('done');
    await samples.edit(CORE, ({ spec }) => Object.assign(spec, { replicas: 0 }));
    // The API server keeps what it has converted, so its answer with an empty cache is put in its place.
    const proxy = await startFaultProxy(samples.lab);
    onTestFinished(() => proxy.stop());
    await samples.serve({ edit: stopsServing }, { kubeconfig: proxy.kubeconfig });
    proxy.intercept = async ({ path }) =>
      /\/clusters\?/.test(path) && (await samples.get(CORE)).spec.replicas === 0
        ? { fail: 500, message: 'conversion webhook for cluster.x-k8s.io/v1beta1, Kind=Cluster failed' }
        : undefined;
    const next = { providers: { 'infrastructure-sample': 'v0.2.0' } };
    expect(await samples.refusal(next)).toEqual([
      matching(/^owner-references: The objects of clusters.cluster.x-k8s.io cannot be read.*Bring that provider up/),
    ]);
    expect((await samples.upgrade(core('v1.11.0'))).outcome).toBe('done');
    expect(await outcomeOf(next)).toBe('planned');
  });

  test("where nothing shows cert-manager's version, until an annotation does", async () => {
    await samples.prepare();
    const { kube } = samples.lab;
    const mark = (ref, version) =>
      kube.patch(ref, 'merge', { metadata: { annotations: { [CERT_MANAGER_VERSION_ANNOTATION]: version } } });
    const live = new LiveObjects(kube);
    await live.listKinds(USUAL_KINDS);
    const own = live.all.filter((object) => belongsTo(object, 'cert-manager'));
    for (const object of own) await mark(refOf(object), null);
    const controllers = own.filter(({ kind }) => kind === 'Deployment').map(refOf);
    for (const ref of controllers) {
      await samples.edit(ref, (each) =>
        Object.assign(managerOf(each), {
          image: `${managerOf(each).image}@sha256:${'0'.repeat(64)}`.replace(/:v[\d.]+/, ''),
        }),
      );
    }
    const [cause, ...others] = await samples.refusal({}, 'ensureCertManager');
    expect([cause, others]).toEqual([matching(/^cert-manager-version: .* may be a downgrade/), []]);
    const [, namespace, name] = /kubectl annotate --overwrite deployment -n (\S+) (\S+)/.exec(cause);
    await mark({ ...CORE, namespace, name }, 'v1.16.3');
    expect(await outcomeOf({}, 'ensureCertManager')).toBe('planned');
  });
});

test('a release with a kind that nothing installs is refused', async () => {
  const monitor = { apiVersion: 'monitoring.lab.example/v1', kind: 'Monitor', metadata: { name: 'capi' } };
  await samples.prepare({ edit: inRelease('cluster-api', 'v1.11.0', (objects) => [...objects, monitor]) });
  expect(await samples.refusal(core('v1.11.0'))).toEqual([matching(/^dry-run: .* not serve the kind of Monitor/)]);
});
