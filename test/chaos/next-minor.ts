/** Sample releases a minor apart that keep their API versions, and so roll, but change what real minors change. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { PROVIDER } from '../../lab/golden.js';
import type { Lab } from '../../lab/lab.js';
import { installedSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { openCrd, RBAC_GROUP, rbac } from '../../lab/samples/parts.js';
import { shortfalls } from '../../src/kube/compare.js';
import { keyOf, refOf } from '../../src/kube/objects.js';
import { PROVIDER_LABEL } from '../../src/releases/labels.js';
import { resetWithClusters } from './samples.js';
import type { Setup } from './scenario.js';

const BEFORE = { core: 'v1.11.1', infrastructure: 'v0.2.0' };
const AFTER = { core: 'v1.12.1', infrastructure: 'v0.3.0' };
export const NEXT_MINORS = { 'cluster-api': AFTER.core, 'infrastructure-sample': AFTER.infrastructure };

const find = (objects, kind, name) =>
  objects.find((each) => each.kind === kind && (!name || each.metadata.name === name));

const RELEASES = {
  extraVersions: {
    'cluster-api': { [AFTER.core]: BEFORE.core },
    'infrastructure-sample': { [AFTER.infrastructure]: BEFORE.infrastructure },
  },
  edit(label, version, objects) {
    if (label === 'cert-manager') return;
    const isNew = version === NEXT_MINORS[label];
    find(objects, 'Deployment').spec.template.spec.containers[0].args ??= ['--leader-elect'];
    const properties = { [isNew ? 'added' : 'removed']: { type: 'string' } };
    for (const { schema } of find(objects, 'CustomResourceDefinition').spec.versions)
      schema.openAPIV3Schema.properties = { status: { type: 'object', properties } };
    if (label === 'cluster-api') (isNew ? asNewCore : asOldCore)(objects);
  },
};

function asOldCore(objects): void {
  const webhooks = structuredClone(find(objects, 'ValidatingWebhookConfiguration'));
  webhooks.metadata.name = 'capi-old-webhooks';
  webhooks.webhooks[0].clientConfig.service.path = '/validate-old';
  const metadata = { name: 'capi-old-role', namespace: 'capi-system' };
  const { subjects } = find(objects, 'RoleBinding');
  objects.push(
    webhooks,
    rbac('Role', metadata, { rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }] }),
    rbac('RoleBinding', metadata, { roleRef: { apiGroup: RBAC_GROUP, kind: 'Role', name: metadata.name }, subjects }),
  );
}

function asNewCore(objects): void {
  find(objects, 'ValidatingWebhookConfiguration').webhooks[0].rules[0].operations.push('DELETE');
  find(objects, 'ClusterRole', 'capi-manager-role').rules[0].resources.push('drainrules');
  objects.push(openCrd({ group: 'cluster.x-k8s.io', kind: 'DrainRule', versions: ['v1beta2'] }));
}

/** The providers that have been without a Ready pod since the lab was prepared, and those that have had a new one. */
const seen = new WeakMap<Lab, { wentDown: Set<string>; ranNewer: Set<string> }>();

export function setUpNextMinors(lab: Lab, certManagerVersion = 'v1.16.3'): Setup {
  lab.world.pods.onChange(() => {
    for (const [label, version] of Object.entries(NEXT_MINORS)) {
      const pods = lab.world.servingPods({ [PROVIDER_LABEL]: label });
      if (pods.length === 0) seen.get(lab)?.wentDown.add(label);
      if (pods.some(({ spec }) => spec.containers[0].image.endsWith(version))) seen.get(lab)?.ranNewer.add(label);
    }
  });
  const dir = join(lab.dir, `next-minors-${certManagerVersion}`);
  return { planning: { clusterctlConfig: writeSampleRepository(dir, { ...RELEASES, certManagerVersion }) } };
}

export async function resetToMinorsBefore(lab: Lab): Promise<void> {
  await resetWithClusters(lab, { ...RELEASES, ...BEFORE });
  seen.set(lab, { wentDown: new Set(), ranNewer: new Set() });
}

/**
 * However the run has ended, both providers are wholly the release that the inventory names. On the way forward neither was
 * ever down, and on the way back a newer controller was stopped.
 */
export async function assertWhole(lab: Lab): Promise<void> {
  const { version } = await lab.kube.get({ ...PROVIDER, namespace: 'capi-system', name: 'cluster-api' });
  const { wentDown, ranNewer } = seen.get(lab);
  if (version === AFTER.core) assert.deepEqual([...wentDown], [], 'A provider was down.');
  else for (const label of ranNewer) assert(wentDown.has(label), `${label} went back a minor while it ran.`);
  const [wanted, other] = (version === BEFORE.core ? [BEFORE, AFTER] : [AFTER, BEFORE]).map((versions) =>
    installedSamples({ ...RELEASES, ...versions, certManager: false }),
  );
  for (const { stringData, ...object } of wanted) {
    if (object.aggregationRule) delete object.rules;
    const [gap] = shortfalls(await lab.kube.get(refOf(object)), object);
    assert(!gap, `${keyOf(object)} is not as beside ${version}: ${JSON.stringify(gap)}`);
  }
  const kept = new Set(wanted.map(keyOf));
  for (const object of other.filter((each) => each.kind !== 'CustomResourceDefinition' && !kept.has(keyOf(each))))
    assert(!(await lab.kube.get(refOf(object))), `${keyOf(object)} is left beside ${version}.`);
}
