import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import type { Crd } from '../../../kube/crds.js';
import { ifAbsent } from '../../../kube/errors.js';
import { groupOf, indexOf, keyOf, type ObjectIndex, refOf } from '../../../kube/objects.js';
import { describePermission, mayDoEverything, missingPermissions, type Permission } from '../../../kube/permissions.js';
import { isDeployment } from '../../../kube/workloads.js';
import { failure, orPass, warning } from '../../../run/checks.js';
import { HOME } from '../../../run/home.js';
import { issuerCrdNames } from '../cert-manager/issuers.js';
import { CLUSTER_CRD } from '../clusters.js';
import { crdsOf, deploymentsOf, type Installation, isDefinedBy, objectsOf } from '../install/installation.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { probedKindsOf } from '../install/verify/webhook-probe.js';
import { certManagerOf, finalInstallations, type ProvidersPin } from '../pinned.js';

const LEASES = 'leases.coordination.k8s.io';
const PROBED = ['issuers.cert-manager.io', 'certificates.cert-manager.io'];
const GRANT = 'Grant these; deploy/ has a role that does.';

/** `target` is as kubectl writes it: `RESOURCE.GROUP/SUBRESOURCE`. */
function may(verbs: string, target: string, namespace?: string): Permission[] {
  const [, resource = '', group = '', subresource] = /^([^./]+)\.?([^/]*)(?:\/(.+))?$/.exec(target) ?? [];
  return verbs.split(' ').map((verb) => ({ verb, group, resource, subresource, namespace }));
}

export async function checkPermissions(kube: KubeClient, pin: ProvidersPin, live: ObjectIndex, migrated: Crd[]) {
  const passed = orPass('permissions', [], 'pawl has every permission that the plan needs.');
  if (await mayDoEverything(kube)) return passed;
  const providers = pin.hops.flat().filter(({ operator }) => !operator);
  const snapshot = pin.snapshot.filter(({ operator }) => !operator);
  const issuers = pin.certManager ? [...(await issuerCrdNames(kube)), 'certificaterequests.cert-manager.io'] : [];
  const installed = pin.ignoresLeaders ? [] : [...pin.hops.flat(), ...pin.revivals, ...certManagerOf(pin)];
  const elections = deploymentsOf(installed).flatMap((each) => leaseNamespaceOf(each) ?? []);
  const missing = await missingPermissions(kube, [
    ...may('get list create update delete', 'configmaps', HOME),
    ...may('get list create delete', 'secrets', HOME),
    ...may('get create update delete', LEASES, HOME),
    ...may('list', 'pods'),
    ...elections.flatMap((namespace) => may('list', LEASES, namespace)),
    ...(pin.provesIssuing ? PROBED.flatMap((resource) => may('create delete', resource, HOME)) : []),
    ...issuers.flatMap((crd) => may('list', crd)),
    ...pin.pullProbes.flatMap(({ namespace }) => may('create delete', 'pods', namespace)),
    ...providers.flatMap(({ namespace }) => may('update', 'providers.clusterctl.cluster.x-k8s.io', namespace)),
    ...(pin.pausesClusters ? may('list patch', CLUSTER_CRD) : []),
    ...(migrated.length > 0 ? may('patch', 'customresourcedefinitions.apiextensions.k8s.io/status') : []),
    ...migrated.flatMap(({ metadata: { name } }) => [...may('list patch', name), ...may('patch', `${name}/status`)]),
    ...pin.hops
      .flatMap((hop) => probedKindsOf(objectsOf(hop)))
      .flatMap(({ crd: { metadata, spec }, lists }) => [
        ...may('create', metadata.name, spec.scope === 'Namespaced' ? HOME : undefined),
        ...(lists ? may('list', metadata.name) : []),
      ]),
    ...(await permissionsToInstall(kube, [...providers, ...certManagerOf(pin)], live)),
    ...(await permissionsToInstall(kube, snapshot, indexOf(objectsOf(finalInstallations(pin.hops))))),
  ]);
  const permissions = listed(missing.map(describePermission), 15);
  const text = say`pawl's user may not: ${{ permissions, count: missing.length }}.`;
  return [
    ...(missing.length > 0 ? [failure('permissions/missing', text, GRANT)] : passed),
    ...(await checkHandover(kube, pin)),
  ];
}

/** What it takes to write and delete these releases' objects. */
async function permissionsToInstall(kube: KubeClient, installations: Installation[], live: ObjectIndex) {
  const needs = installations.flatMap(({ objects, changed, replaced, dropped }) => [
    ...objects.flatMap((object) => {
      const key = keyOf(object);
      const verbs = replaced.includes(key) ? 'delete create' : live.has(key) ? 'update' : 'create';
      return changed.includes(key) || isDeployment(object) ? { verbs, ref: refOf(object) } : [];
    }),
    ...dropped.map((ref) => ({ verbs: 'delete', ref })),
  ]);
  const crds = crdsOf(installations);
  const permissions = await concurrently(needs, async ({ verbs, ref }) => {
    const served = await kube.resourceOf(ref).catch(ifAbsent);
    const brought = crds.find((crd) => isDefinedBy(ref, [crd]))?.spec;
    const plural = served?.name ?? brought?.names.plural;
    const namespaced = served?.namespaced ?? brought?.scope === 'Namespaced';
    // The dry runs report a kind that is neither served nor brought.
    return plural ? may(verbs, `${plural}.${groupOf(ref.apiVersion)}`, namespaced ? ref.namespace : undefined) : [];
  });
  return permissions.flat();
}

/** A run does without these. */
async function checkHandover(kube: KubeClient, pin: ProvidersPin): Promise<Check[]> {
  const needed = deploymentsOf(pin.ignoresLeaders ? [] : pin.hops.flat()).flatMap((each) => {
    const namespace = leaseNamespaceOf(each);
    return namespace ? [...may('watch', 'pods', each.metadata.namespace), ...may('patch', LEASES, namespace)] : [];
  });
  const permissions = (await missingPermissions(kube, needed)).map(describePermission);
  const text = say`New controllers will wait until the old ones' Leases run out, since pawl's user may not: ${{ permissions }}.`;
  return permissions.length > 0 ? [warning('lease-handover/forbidden', text, GRANT)] : [];
}
