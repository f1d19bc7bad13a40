/** The variables that a class's patches see for one group. Pure. */
import { dig, isJsonObject, type JsonObject } from '../../../../kube/objects.js';
import { TEMPLATE_SPEC } from '../../cluster/contract.js';
import type { Schema } from '../../cluster/edits.js';
import type { Group } from '../../cluster/group.js';
import { classKeyOf, entryOf, scopeOf, variableOf } from '../../cluster/topology.js';
import type { Cluster, ClusterClass } from '../../cluster/types.js';

export const BUILTIN = 'builtin';

/** With those that an external patch defines. */
export function schemasOf({ spec, status }: ClusterClass): Map<string, Schema | undefined> {
  const schemas = new Map<string, Schema | undefined>();
  for (const { name, definitions } of status?.variables ?? [])
    schemas.set(name, definitions?.[0]?.schema?.openAPIV3Schema);
  for (const { name, schema } of spec?.variables ?? []) schemas.set(name, schema?.openAPIV3Schema);
  return schemas;
}

/** A group's override, else the Cluster's value, with the defaults that the webhook fills in as the Cluster is written. */
export function variablesOf(clusterClass: ClusterClass, cluster: Cluster, group: Group): JsonObject {
  const entries = [...schemasOf(clusterClass)].map(([name, schema]) => {
    const given = variableOf(cluster, scopeOf(group) ?? 'cluster', name) ?? variableOf(cluster, 'cluster', name);
    return [name, withDefaults(given, schema)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function withDefaults(given: unknown, schema: Schema | undefined): unknown {
  const value = given ?? schema?.default;
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, schema?.items));
  if (!isJsonObject(value) || !schema) return value;
  const { properties = {}, additionalProperties: others } = schema;
  const entries = Object.keys({ ...properties, ...value }).map((key) => {
    const inner = dig(properties, key) ?? (typeof others === 'object' ? others : undefined);
    return [key, withDefaults(dig(value, key), inner as Schema | undefined)];
  });
  return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
}

/** A template that will be rotated has today's name here, since the controller makes up the next one. */
export function builtinsOf(cluster: Cluster, group: Group, version: string | undefined, asked = version): JsonObject {
  const { name, namespace, uid, labels, annotations } = cluster.metadata;
  const classRef = classKeyOf(cluster);
  const given = dig(cluster.spec, 'clusterNetwork');
  const network = given && {
    serviceDomain: dig(given, 'serviceDomain'),
    services: dig(given, 'services', 'cidrBlocks'),
    pods: dig(given, 'pods', 'cidrBlocks'),
  };
  const topology = { version: asked, classRef, class: classRef.name, classNamespace: classRef.namespace };
  const builtins = {
    cluster: { name, namespace, uid, metadata: { labels, annotations }, topology, network },
    ...groupBuiltinsOf(cluster, group, version),
  };
  // Upstream leaves out what has no value.
  return JSON.parse(JSON.stringify(builtins));
}

function groupBuiltinsOf(cluster: Cluster, group: Group, version: string | undefined): JsonObject {
  const { name, labels, annotations } = group.object.metadata;
  const entry = entryOf(cluster, group);
  const common = { version, name, metadata: { labels, annotations }, replicas: entry?.replicas };
  const infrastructure = group.providerPool ?? group.templates.infrastructure?.ref;
  const infrastructureRef = infrastructure && { name: infrastructure.name };
  if (group.role === 'controlPlane')
    return { controlPlane: { ...common, machineTemplate: infrastructureRef && { infrastructureRef } } };
  const bootstrap = { configRef: { name: dig(group.object, ...TEMPLATE_SPEC, 'bootstrap', 'configRef', 'name') } };
  const own = { ...common, class: entry?.class, topologyName: group.topologyName, infrastructureRef, bootstrap };
  return { [group.role === 'pool' ? 'machinePool' : 'machineDeployment']: own };
}
