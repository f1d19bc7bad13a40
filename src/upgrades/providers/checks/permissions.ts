import { listed } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { Crd } from '../../../kube/crds.js';
import { describePermission, mayDoEverything, missingPermissions, type Permission } from '../../../kube/permissions.js';
import { isDeployment } from '../../../kube/workloads.js';
import { HOME } from '../../../run/home.js';
import type { PlanContext } from '../../../run/operation.js';
import { failure, orPass, warning } from '../../checks.js';
import { issuerCrdNames } from '../cert-manager/issuers.js';
import { indexOf, type ObjectIndex, objectsOf } from '../install/installation.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { probedKindsOf } from '../install/verify/webhook-probe.js';
import { certManagerOf, finalInstallations, type ProvidersPin } from '../pinned.js';
import { permissionsFor } from './gitops.js';

const LEASES = 'coordination.k8s.io';
const GRANT = 'Grant these; deploy/ has a role that does.';

function may(verbs: string, resource: string, group = '', namespace?: string): Permission[] {
  const [name = '', subresource] = resource.split('/');
  return verbs.split(' ').map((verb) => ({ verb, group, resource: name, subresource, namespace }));
}

export async function checkPermissions(
  context: PlanContext,
  pin: ProvidersPin,
  live: ObjectIndex,
  migrated: Crd[],
): Promise<Check[]> {
  const passed = orPass('permissions', [], 'pawl has every permission that the plan needs.');
  if (await mayDoEverything(context.kube)) return passed;
  const providers = pin.hops.flat().filter(({ operator }) => !operator);
  const gated = pin.certManager ? [...(await issuerCrdNames(context.kube)), 'certificaterequests.cert-manager.io'] : [];
  const installed = pin.ignoresLeaders ? [] : [...pin.hops.flat(), ...pin.revivals, ...certManagerOf(pin)];
  const elections = installed.flatMap(({ objects }) =>
    objects.filter(isDeployment).flatMap((each) => leaseNamespaceOf(each) ?? []),
  );
  const missing = await missingPermissions(context.kube, [
    ...may('get create update delete', 'configmaps', '', HOME),
    ...may('get list create delete', 'secrets', '', HOME),
    ...may('get create update delete', 'leases', LEASES, HOME),
    ...may('list', 'pods'),
    ...elections.flatMap((namespace) => may('list', 'leases', LEASES, namespace)),
    ...(pin.provesIssuing
      ? ['issuers', 'certificates'].flatMap((each) => may('create delete', each, 'cert-manager.io', HOME))
      : []),
    ...gated.flatMap((crd) => may('list', crd.slice(0, crd.indexOf('.')), crd.slice(crd.indexOf('.') + 1))),
    ...pin.pullProbes.flatMap(({ namespace }) => may('create delete', 'pods', '', namespace)),
    ...providers.flatMap(({ namespace }) => may('update', 'providers', 'clusterctl.cluster.x-k8s.io', namespace)),
    ...(pin.pausesClusters ? may('list patch', 'clusters', 'cluster.x-k8s.io') : []),
    ...(migrated.length > 0 ? may('patch', 'customresourcedefinitions/status', 'apiextensions.k8s.io') : []),
    ...migrated.flatMap(({ spec }) => [
      ...may('list patch', spec.names.plural, spec.group),
      ...may('patch', `${spec.names.plural}/status`, spec.group),
    ]),
    ...pin.hops
      .flatMap((hop) => probedKindsOf(objectsOf(hop)))
      .flatMap(({ crd: { spec }, lists }) => [
        ...may('create', spec.names.plural, spec.group, spec.scope === 'Namespaced' ? HOME : undefined),
        ...(lists ? may('list', spec.names.plural, spec.group) : []),
      ]),
    ...(await permissionsFor(context, [...providers, ...certManagerOf(pin)], live)),
    ...(await permissionsFor(
      context,
      pin.snapshot.filter(({ operator }) => !operator),
      indexOf(objectsOf(finalInstallations(pin.hops))),
    )),
  ]);
  const message = `pawl's user may not: ${listed(missing.map(describePermission), 15)}.`;
  return [
    ...(missing.length > 0 ? [failure('permissions', message, GRANT)] : passed),
    ...(await checkHandover(context, pin)),
  ];
}

/** A run does without these. */
async function checkHandover({ kube }: PlanContext, pin: ProvidersPin): Promise<Check[]> {
  const controllers = pin.ignoresLeaders ? [] : objectsOf(pin.hops.flat()).filter(isDeployment);
  const needed = controllers.flatMap((each) => {
    const namespace = leaseNamespaceOf(each);
    if (!namespace) return [];
    return [...may('watch', 'pods', '', each.metadata.namespace), ...may('patch', 'leases', LEASES, namespace)];
  });
  const missing = (await missingPermissions(kube, needed)).map(describePermission);
  const message = `New controllers will wait until the old ones' Leases run out, since pawl's user may not: ${listed(missing)}.`;
  return missing.length > 0 ? [warning('lease-handover', message, GRANT)] : [];
}
