/** Stands in for the topology controller: hands the version on in order, honours holds, and rotates templates. */
import { dig, type JsonObject, type KubeObject } from '../../src/kube/objects.js';
import { digestOf } from '../../src/releases/digest.js';
import { type LabCondition, TOPOLOGY, textOf } from './flavour.js';
import { controlPlaneSpec, deploymentSpec, IMAGE_VARIABLE } from './objects.js';
import type { Site } from './site.js';

interface Entry {
  name?: string;
  replicas: number;
  metadata?: { annotations?: Record<string, string> };
}

export interface Child {
  object: KubeObject;
  finished: boolean;
}

function imageFor(topology: unknown, entry: Entry): string | undefined {
  const variables = [dig(entry, 'variables', 'overrides') ?? [], dig(topology, 'variables') ?? []].flat();
  return dig(
    variables.find((each) => dig(each, 'name') === IMAGE_VARIABLE),
    'value',
  ) as string | undefined;
}

export async function reconcileTopology(site: Site, cluster: KubeObject, children: Child[]): Promise<void> {
  const topology = dig(cluster, 'spec', 'topology');
  const version = textOf(topology, 'version');
  const find = (name: string) => children.find(({ object }) => object.metadata.name === name);
  const versionOf = ({ object }: Child) =>
    textOf(object, 'spec', 'version') || textOf(object, 'spec', 'template', 'spec', 'version');

  /** Says whether the child was already as it should be. */
  const apply = async (kind: string, name: string, entry: Entry): Promise<boolean> => {
    const machine = site.flavour.machineSpec(imageFor(topology, entry));
    const template = `${name}-${digestOf(machine).slice(0, 5)}`;
    const labels = { [`${TOPOLOGY}/owned`]: '', ...(entry.name && { [`${TOPOLOGY}/deployment-name`]: entry.name }) };
    const machines = { replicas: entry.replicas, version, template };
    const annotations = { 'lab/applied': digestOf(machines) };
    const child = find(name);
    if (child?.object.metadata.annotations?.['lab/applied'] === annotations['lab/applied']) return true;
    const templateKind = `${site.flavour.provider}MachineTemplate`;
    if (!(await site.get(templateKind, template)))
      await site.create(templateKind, template, { template: { spec: machine } }, { labels });
    const spec: JsonObject = entry.name ? deploymentSpec(site, name, machines) : controlPlaneSpec(site, machines);
    await (child
      ? site.patch(kind, name, { metadata: { annotations }, spec })
      : site.create(kind, name, spec, { labels, annotations }));
    return false;
  };

  const controlPlane = `${site.name}-control-plane`;
  const unchanged = await apply('KubeadmControlPlane', controlPlane, dig(topology, 'controlPlane') as Entry);
  let free = unchanged && Boolean(find(controlPlane)?.finished);
  let reason: string | undefined;
  let sequenceHeld = false;
  for (const entry of (dig(topology, 'workers', 'machineDeployments') ?? []) as Entry[]) {
    const annotations = entry.metadata?.annotations ?? {};
    sequenceHeld ||= `${TOPOLOGY}/hold-upgrade-sequence` in annotations;
    const name = `${site.name}-${entry.name}`;
    const child = find(name);
    const behind = child && versionOf(child) !== version;
    const held = sequenceHeld || `${TOPOLOGY}/defer-upgrade` in annotations;
    if (behind && (held || !free)) reason = 'MachineDeploymentsUpgradePending';
    else free = (await apply('MachineDeployment', name, entry)) && free && Boolean(child?.finished);
  }
  // As up to v1.11: true once nothing is pending, though the last pool still rolls; and a held pool is pending.
  const { generation } = cluster.metadata;
  const condition: LabCondition = {
    type: 'TopologyReconciled',
    status: reason ? 'False' : 'True',
    reason: reason ?? 'ReconcileSucceeded',
    observedGeneration: generation,
  };
  await site.report(cluster, { observedGeneration: generation, ...site.flavour.conditions([condition], cluster) });
}
