import { concurrently } from '../../../kube/concurrently.js';
import { isJsonObject, type KubeObject, type KubeType } from '../../../kube/objects.js';
import { CLUSTER_NAME, referenceAt } from '../cluster/contract.js';
import { groupKindOf, type Kinds } from '../cluster/kinds.js';
import type { Cluster } from '../cluster/types.js';

const CORE_REFERRERS = ['MachineDeployment', 'MachineSet', 'MachinePool', 'ClusterClass'];

/** Leaves out the API group: taking two providers' kinds for one only ever keeps a template. */
export function templateKey(namespace: string | undefined, kind: string, name: string): string {
  return `${namespace}/${kind}/${name}`;
}

export function keyOfTemplate({ kind, metadata }: KubeObject): string {
  return templateKey(metadata.namespace, kind, metadata.name);
}

/**
 * The templates that anything refers to, each with the Clusters of its referrers (none for a ClusterClass).
 * Templates are shared, so it looks beyond any one cluster.
 */
export async function referencedTemplates(kinds: Kinds, namespace?: string): Promise<Map<string, Set<string>>> {
  const referenced = new Map<string, Set<string>>();
  const types = [...CORE_REFERRERS.map((kind) => kinds.core(kind)), ...(await controlPlaneTypes(kinds, namespace))];
  const scan = async (type: KubeType) => {
    for await (const referrer of kinds.kube.each(type, { namespace })) {
      for (const key of templatesIn(referrer.spec, referrer.metadata.namespace)) {
        const clusters = referenced.get(key) ?? new Set();
        for (const name of clustersOf(referrer)) clusters.add(name);
        referenced.set(key, clusters);
      }
    }
  };
  await concurrently(types, scan, 4);
  return referenced;
}

/** The Clusters that an object belongs to, by its label or its owners. */
export function clustersOf({ metadata: { labels, ownerReferences = [] } }: KubeObject): string[] {
  const owners = ownerReferences.filter(({ kind }) => kind === 'Cluster').map(({ name }) => name);
  return [labels?.[CLUSTER_NAME] ?? [], owners].flat();
}

async function controlPlaneTypes(kinds: Kinds, namespace: string | undefined): Promise<KubeType[]> {
  const installed = await kinds.all(/^[^.]*(controlplanes\.|\.controlplane\.)/);
  const types = new Map<string, KubeType>(installed.map((type) => [groupKindOf(type), type]));
  for await (const cluster of kinds.kube.each<Cluster>(kinds.core('Cluster'), { namespace })) {
    const reference = referenceAt(cluster.spec?.controlPlaneRef);
    // A kind that is not installed has no objects to refer to anything.
    const type = reference && (await kinds.find(reference));
    if (type) types.set(groupKindOf(type), type);
  }
  return [...types.values()];
}

/** By shape and not by path, so that it holds for any provider and either contract. */
function templatesIn(value: unknown, namespace: string | undefined): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const reference = referenceAt(value);
  // A MachinePool has a bootstrap configuration in place of a template.
  if (!reference || !/(Template|Config)$/.test(reference.kind))
    return Object.values(value).flatMap((inner) => templatesIn(inner, namespace));
  const own = isJsonObject(value) && typeof value.namespace === 'string' && value.namespace;
  return [templateKey(own || namespace, reference.kind, reference.name)];
}
