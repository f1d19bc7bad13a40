import { cause, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { CORE_PROVIDER_NAME, labelOf, PROVIDER_TYPES, typeOrder } from '../../config/provider-types.js';
import type { KubeClient } from '../../kube/client.js';
import { type KubeObject, type KubeType, nameOf } from '../../kube/objects.js';
import { DEPLOYMENT, NAMESPACE } from '../../kube/types.js';
import { type Deployment, isDeployment, splitImage } from '../../kube/workloads.js';
import { grouped } from '../../lib/grouped.js';
import { normalizeVersion } from '../../lib/versions.js';
import { CLUSTERCTL_LABEL, CORE_LABEL, PROVIDER_LABEL } from '../../releases/labels.js';
import type { Releases } from '../../releases/releases.js';
import type { PlanContext } from '../../run/operation.js';
import { belongsTo, type Installation } from './install/installation.js';
import { LiveObjects } from './install/live.js';
import { isOperatorObject, listOperatorObjects, type OperatorObject } from './operator/objects.js';

export const PROVIDER: KubeType = { apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3', kind: 'Provider' };

export interface InstalledProvider {
  /** Its inventory name, such as `infrastructure-aws`. */
  label: string;
  type: string;
  name: string;
  namespace: string;
  version: string;
  /** False where its controller is there but its inventory record is gone. */
  recorded: boolean;
  /** Where the Cluster API Operator installs it. */
  operator?: OperatorObject;
}

/** A plan's context, with the configuration, the inventory and every object that clusterctl labelled. */
export interface CurrentState extends PlanContext {
  releases: Releases;
  live: LiveObjects;
  inventory: InstalledProvider[];
}

/** clusterctl's records, and the objects that the Operator has in their place. */
export async function listRecords(kube: KubeClient): Promise<KubeObject[]> {
  return (await Promise.all([kube.list(PROVIDER), listOperatorObjects(kube)])).flat();
}

/** Reads the inventory, and the Deployments that clusterctl labelled. */
export async function readInventory(kube: KubeClient, live = new LiveObjects(kube)) {
  const [records] = await Promise.all([listRecords(kube), live.listKinds([DEPLOYMENT])]);
  return { live, inventory: inventoryOf(records, live.all) };
}

/** `key` is an inventory name, with or without `NAMESPACE/` before it. */
export function findProvider(inventory: InstalledProvider[], key: string): InstalledProvider | undefined {
  return inventory.find(({ label, namespace }) => key === label || key === `${namespace}/${label}`);
}

/** The installed providers in provider order, from their records and, where one is missing, from their controllers. */
export function inventoryOf(records: KubeObject[], live: KubeObject[] = []): InstalledProvider[] {
  const known = records.map(providerOf);
  // A record stays behind where the Operator has taken a provider over.
  const isOutdated = ({ label, operator }: InstalledProvider) =>
    !operator && known.some((each) => each.operator && each.label === label);
  const recorded = known.filter((each) => !isOutdated(each));
  const unrecorded = new Map<string, InstalledProvider>();
  for (const deployment of live.filter(isDeployment)) {
    const found = providerRunBy(deployment);
    if (found && !recorded.some(({ label }) => label === found.label)) unrecorded.set(found.label, found);
  }
  const all = [...recorded, ...unrecorded.values()];
  assertSingleInstances(all);
  return all.sort((a, b) => typeOrder(a.type) - typeOrder(b.type) || a.name.localeCompare(b.name));
}

export function coreOf(inventory: InstalledProvider[]): InstalledProvider {
  const [core, other] = inventory.filter(({ type }) => type === 'CoreProvider');
  if (core && !other) return core;
  const text = "The management cluster's inventory has more than one core provider.";
  if (other) throw refusal('inventory/several-cores', text, 'Remove the extra Provider record.');
  const remedy = 'Check that this is the management cluster, and that `clusterctl init` set it up.';
  throw refusal('inventory/no-core', "The cluster's inventory has no core provider.", remedy);
}

export function controllersOf({ label, namespace }: InstalledProvider, live: KubeObject[]): Deployment[] {
  return live.filter(isDeployment).filter((each) => belongsTo(each, label) && each.metadata.namespace === namespace);
}

/** The release that a controller runs, where its image tag says. */
export function versionRunBy(deployment: Deployment): string | undefined {
  const manager = deployment.spec.template.spec.containers.find(({ name }) => name === 'manager');
  return normalizeVersion(splitImage(manager?.image ?? '').tag ?? '');
}

/** Undefined where the live record is right. */
export function nextRecord({ name, namespace, version, provider }: Installation, live?: KubeObject) {
  if (live) return live.version === version ? undefined : { ...live, version };
  const labels = { [CLUSTERCTL_LABEL]: '', [PROVIDER_LABEL]: name, [CORE_LABEL]: 'inventory' };
  const metadata = { name, namespace, labels };
  return { ...PROVIDER, metadata, providerName: provider?.name, type: provider?.type, version };
}

function providerOf(record: KubeObject): InstalledProvider {
  if (isOperatorObject(record)) {
    const { kind: type, metadata, status } = record;
    const like = { ...PROVIDER, metadata, type, providerName: metadata.name, version: status?.installedVersion };
    return { ...providerOf(like), operator: record };
  }
  const version = normalizeVersion(String(record.version ?? ''));
  if (!version || typeof record.providerName !== 'string' || typeof record.type !== 'string') {
    const text = say`The inventory record ${{ object: nameOf(record) }} lacks a name, a type or a valid version.`;
    throw refusal('inventory/invalid-record', text, 'Set its providerName, type and version to what is installed.');
  }
  const { type, providerName: name } = record;
  const { namespace = '' } = record.metadata;
  return { label: labelOf(type, name), type, name, namespace, version, recorded: true };
}

function providerRunBy(deployment: Deployment): InstalledProvider | undefined {
  const label = deployment.metadata.labels?.[PROVIDER_LABEL] ?? '';
  const kind = PROVIDER_TYPES.find(({ prefix }) => (prefix ? label.startsWith(prefix) : label === CORE_PROVIDER_NAME));
  const version = versionRunBy(deployment);
  if (!kind || !version || !belongsTo(deployment, label)) return undefined;
  const namespace = deployment.metadata.namespace ?? '';
  return { label, type: kind.type, name: label.slice(kind.prefix.length), namespace, version, recorded: false };
}

function assertSingleInstances(providers: InstalledProvider[]): void {
  const causes = [...grouped(providers, ({ label }) => label)].flatMap(([label, instances]) => {
    const namespaces = instances.map((each) => each.namespace);
    const text = say`${{ provider: label, namespaces }} is installed more than once, in ${namespaces.join(' and ')}; the instances share their CRDs and webhooks.`;
    return namespaces.length > 1 ? cause('single-instance/duplicate', text, 'Remove all but one of them.') : [];
  });
  if (causes.length > 0) throw new Refusal(causes);
}

/** Where Cluster API v0.3 ran its webhooks. */
export const WEBHOOK_NAMESPACE = 'capi-webhook-system';

/** That namespace, where clusterctl made it and nobody has put it to another use. */
export async function leftoverWebhookNamespace(kube: KubeClient): Promise<KubeObject | undefined> {
  const isClusterctls = ({ metadata }: KubeObject) => CLUSTERCTL_LABEL in (metadata.labels ?? {});
  const namespace = await kube.get({ ...NAMESPACE, name: WEBHOOK_NAMESPACE });
  if (!namespace || !isClusterctls(namespace) || namespace.metadata.deletionTimestamp) return undefined;
  const [records, deployments] = await Promise.all([
    listRecords(kube),
    kube.list(DEPLOYMENT, { namespace: WEBHOOK_NAMESPACE, metadataOnly: true }),
  ]);
  const inUse =
    records.some(({ metadata }) => metadata.namespace === WEBHOOK_NAMESPACE) || !deployments.every(isClusterctls);
  return inUse ? undefined : namespace;
}
