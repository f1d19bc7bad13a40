import { describe, expect, test } from 'vitest';
import { sampleImage } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { refOf } from '../../../src/kube/objects.js';
import { CONFIG_MAP, DEPLOYMENT, POD } from '../../../src/kube/types.js';
import {
  CORE,
  checksNamed,
  core,
  find,
  INFRASTRUCTURE,
  managerOf,
  matching,
  useSamples,
  warningsOf,
} from '../../support/samples.js';
import { forbid, forbidZeroReplicas, prefixImages } from './hardened-support.js';

const samples = useSamples();
const BOTH = { contract: 'v1beta1', hold: '0s' };
const NEW_CORE = sampleImage('cluster-api', 'v1.10.1');
const imageOf = async (ref) => managerOf(await samples.get(ref)).image;

test('what admission puts before every image is no setting, and is there once after an upgrade and a rollback', async () => {
  await samples.prepare();
  await prefixImages(samples.lab, 'mirror.example/', CORE);
  await samples.rolledOut(CORE);
  // As where the nodes reach only the mirror.
  samples.lab.kubelet.unpullable.add(NEW_CORE);

  const { outcome, plan } = await samples.upgrade(core('v1.10.1'));
  expect([outcome, plan.details.hops[0].providers[0].settings]).toEqual(['done', []]);
  expect(await imageOf(CORE)).toBe(`mirror.example/${NEW_CORE}`);
  expect(await samples.withoutWrites(() => samples.upgrade(core('v1.10.1')))).toMatchObject({ outcome: 'nothingToDo' });
  expect(await samples.harness.run('rollbackUpgrade', { hold: '0s' })).toMatchObject({ outcome: 'done' });
  expect(await imageOf(CORE)).toBe(`mirror.example/${sampleImage('cluster-api', 'v1.10.0')}`);

  samples.lab.kubelet.crashing.add(`mirror.example/${NEW_CORE}`);
  expect(await samples.upgrade(core('v1.10.1', { onFailure: 'rollback' }))).toMatchObject({ outcome: 'rolledBack' });
  expect(await imageOf(CORE)).toBe(`mirror.example/${sampleImage('cluster-api', 'v1.10.0')}`);
});

test('a rebuild of the installed cert-manager is installed, and stays unless the plain release is named', async () => {
  const rebuilds = ['v1.16.3+fips.1', 'v1.16.3-corp.1', 'v1.16.3-corp.2'];
  const options = {
    extraVersions: { 'cert-manager': Object.fromEntries(rebuilds.map((each) => [each, 'v1.16.3'])) },
    // Neither a tag nor a label may have a plus.
    edit: (_label, _version, objects) => JSON.parse(JSON.stringify(objects).replaceAll('+', '-')),
  };
  await samples.prepare(options);
  const ensure = (input = {}) => samples.harness.run('ensureCertManager', input);
  const running = () => samples.running({ ...DEPLOYMENT, namespace: 'cert-manager', name: 'cert-manager' });
  for (const certManagerVersion of ['v1.16.3+fips.1', 'v1.16.3-corp.2']) {
    await samples.serve({ ...options, certManagerVersion });
    expect(await ensure()).toMatchObject({ outcome: 'done' });
    expect(await running()).toBe(certManagerVersion.replace('+', '-'));
    expect(await samples.withoutWrites(ensure)).toMatchObject({ outcome: 'nothingToDo' });
  }
  expect(await samples.refusal({ certManagerVersion: 'v1.16.3-corp.1' }, 'ensureCertManager')).toEqual([
    matching(/^downgrade: cert-manager is at v1.16.3-corp.2/),
  ]);

  await samples.serve(options);
  const { outcome, plan } = await ensure();
  expect([outcome, checksNamed(plan, 'cert-manager-build')]).toEqual([
    'nothingToDo',
    [matching(/^warn: .* stays at v1.16.3-corp.2/)],
  ]);
  expect(await ensure({ certManagerVersion: 'v1.16.3' })).toMatchObject({ outcome: 'done' });
  expect(await running()).toBe('v1.16.3');
});

test('a flag that the new program has dropped stops the run before a provider is touched, and the way out works', async () => {
  await samples.prepare();
  const { kubelet, audit, kube } = samples.lab;
  await samples.edit(CORE, (live) =>
    managerOf(live).args.push('--concurrency=5', '--helper=example.com/helper:v1.10.0'),
  );
  await samples.rolledOut(CORE);
  kubelet.programs.unknownFlags.set(NEW_CORE, '--concurrency');

  const mark = audit.mark();
  const { blocked, controllersDown, run } = await (await samples.start(core('v1.10.1'))).until('blocked');
  expect([blocked.cause, controllersDown]).toEqual([
    matching(/v1.10.1 does not take .*: unknown flag: --concurrency\.$/),
    false,
  ]);
  expect(blocked.remedy).toMatch(
    `Drop or correct --concurrency where it is set: kubectl edit deployment -n capi-system ${CORE.name}`,
  );
  expect(blocked.remedy).toContain(`--supersede ${run}`);
  const written = (await audit.writesSince(mark)).filter(({ namespace }) => namespace === 'capi-system');
  expect([...new Set(written.map(({ resource }) => resource))]).toEqual(['pods']);

  await samples.edit(CORE, (live) => managerOf(live).args.splice(-2, 1));
  await samples.rolledOut(CORE);
  kubelet.programs.help.set(NEW_CORE, { exitCode: 1, output: 'no kubeconfig\n' });
  const result = await samples.upgrade(core('v1.10.1', { supersede: run }));
  expect([result.outcome, warningsOf(result)]).toEqual([
    'done',
    [
      matching(/keeps a setting that names v1.10.0, in .*args of Deployment capi-system/),
      matching(/not known whether .* takes its arguments: it exited with 1 \(no kubeconfig\)/),
    ],
  ]);
  expect(await kube.list(POD, { labels: 'pawl.dev/run' })).toEqual([]);
});

describe('a step that is refused while the providers are down', () => {
  const NOTE = { ...CONFIG_MAP, namespace: 'pawl-system', name: 'pawl-retreat' };
  const LEGACY = { ...CONFIG_MAP, namespace: 'capi-system', name: 'capi-legacy-settings' };
  const versions = () => Promise.all([CORE, INFRASTRUCTURE].map(samples.running));
  const UNCHECKED = ['dry-run', 'pods', 'rollback', 'image-pull'];
  const noNewPods = (version: string) => () =>
    forbid(
      samples.lab,
      'old-only',
      ['pods'],
      `object != null && object.spec.containers[0].image.endsWith('${version}')`,
    );

  test.each([
    ['scale-down', () => forbidZeroReplicas(samples.lab, 'sample-system')],
    ['install', () => forbid(samples.lab, 'no-settings', ['configmaps'], "request.name == 'capi-settings'")],
    ['verify', noNewPods('v0.1.1')],
  ])('at %s brings them up again before it blocks, and goes all the way on resume', async (name, harden) => {
    await samples.prepare();
    const lift = await harden();
    const run = await samples.start({ ...BOTH, waive: UNCHECKED });
    const { blocked, step, controllersDown } = await run.until('blocked');
    expect([step.id, controllersDown]).toEqual([`hop-1/${name}`, false]);
    expect(blocked.cause).toMatch(/ValidatingAdmissionPolicy .* The providers are up again/);
    expect(await versions()).toEqual(['v1.10.0', 'v0.1.0']);
    expect(await samples.get(LEGACY)).toBeDefined();

    await lift();
    await run.send('resume');
    expect(await run.result()).toMatchObject({ outcome: 'done' });
    expect(await versions()).toEqual(['v1.10.1', 'v0.1.1']);
    expect([await samples.get(LEGACY), await samples.get(NOTE)]).toEqual([undefined, undefined]);
  });

  test('by a quota that stays too small for the new pod brings them up again too', async () => {
    await samples.prepare({
      edit(label, version, objects) {
        const memory = version === 'v1.10.0' ? '100Mi' : '600Mi';
        if (label === 'cluster-api') managerOf(find(objects, 'Deployment')).resources = { limits: { memory } };
      },
    });
    const { kube } = samples.lab;
    const hard = { 'limits.memory': '500Mi' };
    const metadata = { name: 'tight', namespace: 'capi-system' };
    const quota = await kube.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: { hard } });
    // The lab has no quota controller.
    const status = { hard, used: { 'limits.memory': '100Mi' } };
    await kube.patch(refOf(quota), 'merge', { status }, { subresource: 'status' });
    const { blocked } = await (await samples.start(core('v1.10.1', { waive: UNCHECKED }))).until('blocked');
    expect(blocked.cause).toMatch(/exceeded quota.* The providers are up again/);
    expect(await samples.running(CORE)).toBe('v1.10.0');
  });

  test('in a later hop brings up the release of the hop before', async () => {
    await samples.prepare();
    const lift = await forbid(
      samples.lab,
      'no-v1-12',
      ['deployments'],
      "object.spec.template.spec.containers[0].image.endsWith('v1.12.0')",
    );
    const run = await samples.start(core('v1.12.0', { waive: [...UNCHECKED, 'contract'] }));
    expect(await run.until('blocked')).toMatchObject({ step: { id: 'hop-2/install' }, controllersDown: false });
    expect(await samples.running(CORE)).toBe('v1.11.1');
    await lift();
    await run.send('resume');
    expect(await run.result()).toMatchObject({ outcome: 'done' });
    expect(await samples.running(CORE)).toBe('v1.12.0');
  });

  test('can still be rolled back, and past the point of no return blocks where it is', async () => {
    await samples.prepare();
    const lift = await forbid(
      samples.lab,
      'kept',
      ['configmaps'],
      `request.operation == 'DELETE' && request.name == '${LEGACY.name}'`,
    );
    const first = await samples.start(core('v1.10.1', { waive: UNCHECKED }));
    expect(await first.until('blocked')).toMatchObject({ step: { id: 'hop-1/delete' }, controllersDown: false });
    await first.send('rollback');
    await waitFor('the rollback', async () => (await first.status()).outcome === 'rolledBack');
    expect([await samples.running(CORE), await samples.get(NOTE)]).toEqual(['v1.10.0', undefined]);

    await lift();
    await noNewPods('v1.11.0')();
    const { blocked, controllersDown } = await (await samples.start(core('v1.11.0', { waive: UNCHECKED }))).until(
      'blocked',
    );
    expect([blocked.cause, blocked.noRollback, controllersDown]).toEqual([
      matching(/is refused.*'old-only'/),
      matching(/point of no return/),
      true,
    ]);
    expect(await imageOf(CORE)).toBe(sampleImage('cluster-api', 'v1.11.0'));
  });
});
