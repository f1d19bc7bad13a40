import { isDeepStrictEqual } from 'node:util';
import { type Crd, servedVersionsOf, storageVersionOf, type WebhookClientConfig } from '../../../kube/crds.js';
import { dig, type KubeObject, keyOf, nameOf } from '../../../kube/objects.js';
import { containersOf, type Deployment, isDeployment } from '../../../kube/workloads.js';
import type { JsonObject } from '../../../lib/json.js';
import { crdsOf, type Installation, indexOf, type ObjectIndex } from '../install/installation.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { clientConfigsOf } from '../install/webhooks.js';

/** Why old and new pods could not serve side by side; undefined where they can. */
export function obstacleToRolling(hops: Installation[][], live: ObjectIndex): string | undefined {
  const before = indexOf(live.values());
  for (const installation of hops.flat()) {
    for (const crd of crdsOf([installation])) {
      const old = (before.get(keyOf(crd)) as Crd | undefined) ?? crd;
      const shape = (each: Crd) =>
        `serves ${servedVersionsOf(each).sort().join(', ')} and stores ${storageVersionOf(each)}`;
      if (shape(old) !== shape(crd))
        return `${crd.metadata.name} ${shape(old)}; in ${installation.version} it ${shape(crd)}.`;
      before.set(keyOf(crd), crd);
    }
    for (const object of installation.objects) {
      const serves = isDeployment(object) || object.kind === 'Service';
      if (serves && installation.replaced.includes(keyOf(object)))
        return `${nameOf(object)} cannot be updated in place.`;
      if (isDeployment(object) && dig(object, 'spec', 'strategy', 'type') === 'Recreate') {
        return `${nameOf(object)} stops its old pods before it starts new ones.`;
      }
    }
  }
  return undefined;
}

interface Rule {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
}

/** The first risk, as a sentence; undefined where there is none. */
export function riskOfOverlap(hops: Installation[][], live: ObjectIndex): string | undefined {
  const before = indexOf(live.values());
  for (const { name, version, objects } of hops.flat()) {
    const served = new Set([...before.values()].flatMap(clientConfigsOf).map(addressOf));
    for (const object of objects) {
      const old = before.get(keyOf(object));
      const added = clientConfigsOf(object).find((each) => !served.has(addressOf(each)));
      if (added) return `${name} ${version} adds the webhook ${addressOf(added)}, which its old pods do not serve.`;
      const removed = old && permissionRemoved(old, object);
      if (removed) return `${name} ${version} ${removed}, which its old pods may need.`;
      const crowding = old && isDeployment(object) && whyNotSideBySide(object);
      if (crowding) return `${nameOf(object)} ${crowding}.`;
    }
    for (const object of objects) before.set(keyOf(object), object);
  }
  return undefined;
}

function addressOf({ service, url }: WebhookClientConfig): string {
  return service ? `${service.namespace}/${service.name}${service.path ?? ''}` : String(url).replace(/\?.*/, '');
}

/** Roles and bindings that a release drops are deleted only once the old pods are gone. */
function permissionRemoved(old: KubeObject, next: KubeObject): string | undefined {
  if (/^(Cluster)?RoleBinding$/.test(next.kind)) {
    const subjects = (binding: KubeObject) =>
      ((binding.subjects ?? []) as JsonObject[]).map(({ kind, namespace, name }) => [kind, namespace, name].join());
    const roleOf = (binding: KubeObject) => ['kind', 'name'].map((field) => dig(binding, 'roleRef', field));
    const stays =
      isDeepStrictEqual(roleOf(old), roleOf(next)) && subjects(old).every((each) => subjects(next).includes(each));
    return stays ? undefined : `takes away the role that ${nameOf(next)} gives`;
  }
  // The rules of an aggregated role are those of others.
  if (!/^(Cluster)?Role$/.test(next.kind) || next.aggregationRule) return undefined;
  const rules = (next.rules ?? []) as Rule[];
  const lost = ((old.rules ?? []) as Rule[])
    .flatMap(grantsOf)
    .find((grant) => !rules.some((rule) => allows(rule, grant)));
  return (
    lost &&
    `takes "${[lost.verb, lost.url ?? lost.resource].join(' ')}${lost.group ? `.${lost.group}` : ''}" from ${nameOf(next)}`
  );
}

interface Grant {
  verb: string;
  group?: string;
  resource?: string;
  /** Absent where it is for every object. */
  name?: string | undefined;
  url?: string;
}

function grantsOf({ verbs, apiGroups = [], resources = [], resourceNames, nonResourceURLs = [] }: Rule): Grant[] {
  const names = resourceNames?.length ? resourceNames : [undefined];
  const objects = apiGroups.flatMap((group) =>
    resources.flatMap((resource) => names.map((name) => ({ group, resource, name }))),
  );
  return verbs.flatMap((verb) =>
    [...objects, ...nonResourceURLs.map((url) => ({ url }))].map((each) => ({ verb, ...each })),
  );
}

function allows(rule: Rule, { verb, group, resource, name, url }: Grant): boolean {
  const has = (list: string[] = [], value = '') => list.includes('*') || list.includes(value);
  if (!has(rule.verbs, verb)) return false;
  if (url) return has(rule.nonResourceURLs, url);
  const named = !rule.resourceNames?.length || (name !== undefined && rule.resourceNames.includes(name));
  return has(rule.apiGroups, group) && has(rule.resources, resource) && named;
}

/** Why a new pod must not start beside the old one, or may find no place there. */
function whyNotSideBySide(deployment: Deployment): string | undefined {
  const { spec } = deployment.spec.template;
  if (!leaseNamespaceOf(deployment)) return 'elects no leader, so that its old and its new pod would both reconcile';
  const ports = containersOf(spec).flatMap((container) => (container.ports ?? []) as JsonObject[]);
  if (spec.hostNetwork || ports.some(({ hostPort }) => hostPort))
    return 'uses ports of its node, which its old pod holds';
  if (dig(spec, 'affinity', 'podAntiAffinity', 'requiredDuringSchedulingIgnoredDuringExecution'))
    return 'has a pod anti-affinity, so that a new pod may find no node';
  const volumes = (spec.volumes ?? []) as JsonObject[];
  return volumes.some((each) => each.persistentVolumeClaim) ? 'has a volume that its old pod holds' : undefined;
}
