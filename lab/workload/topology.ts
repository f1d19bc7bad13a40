/** Stands in for the topology controller: hands the version on in order, chains minors, honours holds, and rotates templates. */
import { dig, type JsonObject, type KubeObject } from '../../src/kube/objects.js';
import { withValueAt } from '../../src/kube/paths.js';
import { minorOf, minorsBetween, sameMinor } from '../../src/lib/kubernetes-versions.js';
import { digestOf } from '../../src/releases/digest.js';
import { type LabCondition, TOPOLOGY, textOf } from './flavour.js';
import { classSpec, controlPlaneSpec, deploymentSpec, IMAGE_VARIABLE } from './objects.js';
import type { Site } from './site.js';

/** v1beta2 admits no empty template. */
const ROLLOUT = { before: { certificatesExpiryDays: 21 } };
const STEP = 'topology.internal.cluster.x-k8s.io/upgrade-step';

interface Entry {
  name?: string;
  replicas: number;
  metadata?: { annotations?: Record<string, string> };
}

export interface Child {
  object: KubeObject;
  finished: boolean;
}

export interface ClassOptions {
  /** The variable that holds the image. False for a class that has none. */
  variable?: string | false;
  /** More fields of its machine template. */
  machine?: JsonObject;
  /** Its `kubernetesVersions`. */
  versions?: string[];
}

/** A class with its templates, as its controller leaves it. */
export async function createClass(site: Site, name: string, options: ClassOptions = {}): Promise<void> {
  const { flavour } = site;
  const { variable = IMAGE_VARIABLE, machine } = options;
  const template = (kind: string, spec: JsonObject) => site.create(kind, name, { template: { spec } });
  await template(`${flavour.provider}MachineTemplate`, { ...flavour.machineSpec(undefined), ...machine });
  await template(`${flavour.provider}ClusterTemplate`, {});
  await template('KubeadmControlPlaneTemplate', flavour.isNew ? { rollout: ROLLOUT } : { kubeadmConfigSpec: {} });
  const spec = { ...classSpec(site, name, variable || undefined), kubernetesVersions: options.versions };
  const created = await site.create('ClusterClass', name, spec);
  await site.report(created, { observedGeneration: created.metadata.generation });
}

/** What the Cluster's class makes of its machine template for one group. It knows only the patch of `classSpec`. */
async function readClass(site: Site, topology: unknown) {
  const name = textOf(topology, 'classRef', 'name') || textOf(topology, 'class');
  const [clusterClass, template] = await Promise.all([
    site.get('ClusterClass', name),
    site.get(`${site.flavour.provider}MachineTemplate`, name),
  ]);
  if (!clusterClass || !template) throw new Error(`The class ${name} or its template is missing.`);
  const variable = { name: textOf(clusterClass, 'spec', 'variables', '0', 'name') };
  const machineOf = (entry: Entry): JsonObject => {
    const image =
      dig(entry, 'variables', 'overrides', variable, 'value') ?? dig(topology, 'variables', variable, 'value');
    const spec = dig(template, 'spec', 'template', 'spec') as JsonObject;
    return image ? withValueAt(spec, site.flavour.imagePath, image) : spec;
  };
  return { machineOf, listed: dig(clusterClass, 'spec', 'kubernetesVersions') as string[] | undefined };
}

export async function reconcileTopology(site: Site, cluster: KubeObject, children: Child[]): Promise<void> {
  const topology = dig(cluster, 'spec', 'topology');
  const version = textOf(topology, 'version');
  const { machineOf, listed } = await readClass(site, topology);
  const find = (name: string) => children.find(({ object }) => object.metadata.name === name);
  const versionOf = ({ object }: Child) =>
    textOf(object, 'spec', 'version') || textOf(object, 'spec', 'template', 'spec', 'version');

  /** Says whether the child was already as it should be. */
  const apply = async (kind: string, name: string, entry: Entry, given = version): Promise<boolean> => {
    const machine = machineOf(entry);
    const template = `${name}-${digestOf(machine).slice(0, 5)}`;
    const labels = { [`${TOPOLOGY}/owned`]: '', ...(entry.name && { [`${TOPOLOGY}/deployment-name`]: entry.name }) };
    const machines = { replicas: entry.replicas, version: given, template };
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
  const leader = find(controlPlane);
  const at = leader ? versionOf(leader) : version;
  const next = minorsBetween(at, version) > 1 ? listed?.findLast((each) => sameMinor(each, minorOf(at, 1))) : version;
  // On its way through a chain, a control plane that still rolls is given nothing.
  const isPending = listed && at !== version && !leader?.finished;
  const unchanged =
    !isPending && (await apply('KubeadmControlPlane', controlPlane, dig(topology, 'controlPlane') as Entry, next));
  const concurrency = Number(cluster.metadata.annotations?.[`${TOPOLOGY}/upgrade-concurrency`] ?? 1);
  let free = unchanged && leader?.finished ? concurrency : 0;
  let reason: string | undefined;
  let sequenceHeld = false;
  for (const entry of (dig(topology, 'workers', 'machineDeployments') ?? []) as Entry[]) {
    const annotations = entry.metadata?.annotations ?? {};
    sequenceHeld ||= `${TOPOLOGY}/hold-upgrade-sequence` in annotations;
    const name = `${site.name}-${entry.name}`;
    const child = find(name);
    const behind = child && versionOf(child) !== version;
    const held = sequenceHeld || `${TOPOLOGY}/defer-upgrade` in annotations;
    if (behind && (held || free <= 0)) reason = 'MachineDeploymentsUpgradePending';
    else if (!(await apply('MachineDeployment', name, entry)) || !child?.finished) free--;
  }
  const step = listed && reason ? (isPending ? at : next) : undefined;
  if (cluster.metadata.annotations?.[STEP] !== step)
    await site.patch('Cluster', site.name, { metadata: { annotations: { [STEP]: step ?? null } } });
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
