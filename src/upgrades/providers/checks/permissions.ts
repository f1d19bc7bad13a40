import type { Check } from '../../../api/run.js';
import type { Crd } from '../../../kube/crds.js';
import { describePermission, mayDoEverything, missingPermissions, type Permission } from '../../../kube/permissions.js';
import { isDeployment } from '../../../kube/workloads.js';
import { HOME } from '../../../run/home.js';
import type { PlanContext } from '../../../run/operation.js';
import { failure, listed, orPass } from '../../checks.js';
import { issuerCrdNames } from '../cert-manager/issuer-gate.js';
import { indexOf, type ObjectIndex, objectsOf } from '../install/installation.js';
import { permissionsFor } from '../install/plan/checks.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { probedKindsOf } from '../install/verify/webhook-probe.js';
import { certManagerOf, finalInstallations, type ProvidersPin } from '../pinned.js';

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
  const providers = pin.hops.flat();
  const gated = pin.certManager ? [...(await issuerCrdNames(context.kube)), 'certificaterequests.cert-manager.io'] : [];
  const installed = pin.ignoresLeaders ? [] : [...providers, ...pin.revivals, ...certManagerOf(pin)];
  const elections = installed.flatMap(({ objects }) =>
    objects.filter(isDeployment).flatMap((each) => leaseNamespaceOf(each) ?? []),
  );
  const missing = await missingPermissions(context.kube, [
    ...may('get create update delete', 'configmaps', '', HOME),
    ...may('get list create delete', 'secrets', '', HOME),
    ...may('get create update delete', 'leases', 'coordination.k8s.io', HOME),
    ...may('list', 'pods'),
    ...elections.flatMap((namespace) => may('list', 'leases', 'coordination.k8s.io', namespace)),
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
    ...(await permissionsFor(context, pin.snapshot, indexOf(objectsOf(finalInstallations(pin.hops))))),
  ]);
  if (missing.length === 0) return passed;
  const message = `pawl's user may not: ${listed(missing.map(describePermission), 15)}.`;
  return [failure('permissions', message, 'Grant these; deploy/ has a role that does.')];
}
