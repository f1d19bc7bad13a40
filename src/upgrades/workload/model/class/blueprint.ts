/** Reads a ClusterClass with its templates, and what the topology controller has made of them. */
import { refusal } from '../../../../api/errors.js';
import { say } from '../../../../api/reasons.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { unlessRejected } from '../../../../kube/errors.js';
import { dig, groupOf, type KubeObject, keyOf, nameOf, type ObjectRef, refOf } from '../../../../kube/objects.js';
import { CONFIG_REF, withoutDiscovery } from '../../bootstrap/pool-config.js';
import { referenceAt } from '../../cluster/contract.js';
import { type Group, SLOTS, type TemplateSlot } from '../../cluster/group.js';
import type { Kinds } from '../../cluster/kinds.js';
import { readingTogether, sourceRefsOf } from '../../cluster/together.js';
import { entryOf, scopeOf } from '../../cluster/topology.js';
import type { ClassKey, Cluster, ClusterClass } from '../../cluster/types.js';
import type { Unknown } from '../facts.js';

/** A class, with the templates that one Cluster's groups take from it. */
export interface Blueprint {
  clusterClass: ClusterClass;
  templates: Map<string, KubeObject>;
}

/** A group with the live objects that describe its Machines, each in every API version that a class has it in. */
export interface Made {
  group: Group;
  objects: Record<TemplateSlot, (KubeObject | undefined)[]>;
}

export async function readClass(kinds: Kinds, key: ClassKey, remedy = 'Restore it.'): Promise<ClusterClass> {
  const ref = { ...kinds.core('ClusterClass'), ...key };
  const clusterClass = await kinds.kube.get<ClusterClass>(ref);
  if (clusterClass) return clusterClass;
  throw refusal('topology/no-class', say`There is no ${{ object: nameOf(ref) }}.`, remedy);
}

/** Where v1beta2 and v1beta1 keep the reference in a part of a class. */
export function refIn({ metadata: { namespace } }: ClusterClass, holder: unknown): ObjectRef | undefined {
  const { apiVersion, kind, name } = referenceAt(holder, 'templateRef') ?? referenceAt(holder, 'ref') ?? {};
  return apiVersion && kind && name ? { apiVersion, kind, name, namespace } : undefined;
}

/** The part of a class that describes a group. Undefined where it lacks the pool's class. */
export function groupClassOf({ spec }: ClusterClass, cluster: Cluster, group: Group): object | undefined {
  const scope = scopeOf(group);
  if (typeof scope !== 'object') return spec?.controlPlane;
  return spec?.workers?.[scope.list]?.find((each) => each.class === entryOf(cluster, group)?.class);
}

/** A control plane's template is its bootstrap configuration. */
export function templateRefOf(clusterClass: ClusterClass, cluster: Cluster, group: Group, slot: TemplateSlot) {
  const own = groupClassOf(clusterClass, cluster, group);
  if (group.role !== 'controlPlane') return refIn(clusterClass, dig(own, slot) ?? dig(own, 'template', slot));
  return refIn(clusterClass, slot === 'bootstrap' ? own : dig(own, 'machineInfrastructure'));
}

export function templateOf(
  blueprint: Blueprint,
  cluster: Cluster,
  group: Group,
  slot: TemplateSlot,
): KubeObject | Unknown {
  const ref = templateRefOf(blueprint.clusterClass, cluster, group, slot);
  const object = nameOf(blueprint.clusterClass);
  if (!ref) return { unknown: say`${{ object }} names no ${slot} template for ${{ group: group.name }}.` };
  return (
    blueprint.templates.get(keyOf(ref)) ?? {
      unknown: say`${{ template: nameOf(ref) }} of ${{ object }} does not exist, or pawl may not read it.`,
    }
  );
}

/** `whole`: with the template of the cluster's own infrastructure, which no Machine is made from. */
export async function readBlueprint(
  { kube }: Kinds,
  clusterClass: ClusterClass,
  cluster: Cluster,
  groups: Group[],
  whole = false,
) {
  const refs = groups.flatMap((group) =>
    SLOTS.flatMap((slot) => templateRefOf(clusterClass, cluster, group, slot) ?? []),
  );
  const more = (whole && refIn(clusterClass, clusterClass.spec?.infrastructure)) || [];
  const distinct = new Map(refs.concat(more).map((ref) => [keyOf(ref), ref]));
  const found = await concurrently(distinct.values(), (ref) => unlessRejected(kube.get(ref)), 8);
  const templates = new Map(found.flatMap((template) => (template ? [[keyOf(template), template]] : [])));
  return { clusterClass, templates } satisfies Blueprint;
}

/** The controller reads and writes each object in the API version of its template, and so does this. */
export function readMade(kinds: Kinds, blueprints: Blueprint[], cluster: Cluster, groups: Group[]): Promise<Made[]> {
  const kube = readingTogether(kinds.kube, sourceRefsOf(groups));
  const read = async (group: Group, slot: TemplateSlot) => {
    const ref = await liveRefOf(kinds, group, slot);
    if (!ref) return [];
    const versions = blueprints.map(({ clusterClass }) => {
      const { apiVersion } = templateRefOf(clusterClass, cluster, group, slot) ?? ref;
      return groupOf(apiVersion) === groupOf(ref.apiVersion) ? apiVersion : ref.apiVersion;
    });
    const isKnown = (apiVersion: string) => apiVersion === ref.apiVersion && keyOf(ref) === keyOf(group.object);
    const get = async (apiVersion: string) =>
      isKnown(apiVersion) ? group.object : unlessRejected(kube.get({ ...ref, apiVersion }));
    return (await Promise.all([...new Set(versions)].map(get))).map((each) => each && withoutDiscovery(each));
  };
  const readGroup = async (group: Group) => ({
    group,
    objects: { infrastructure: await read(group, 'infrastructure'), bootstrap: await read(group, 'bootstrap') },
  });
  return concurrently(groups, readGroup, 8);
}

async function liveRefOf(kinds: Kinds, group: Group, slot: TemplateSlot): Promise<ObjectRef | undefined> {
  if (slot === 'infrastructure') return group.providerPool ?? group.templates.infrastructure?.ref;
  if (group.role === 'controlPlane') return group.hosted ? undefined : refOf(group.object);
  const reference = referenceAt(group.object, ...CONFIG_REF);
  return reference && kinds.resolve(reference, group.object.metadata.namespace);
}
