import { type Crd, isCrd } from '../../../kube/crds.js';
import { groupOf, type KubeObject, type KubeType, keyOf, type ObjectRef } from '../../../kube/objects.js';
import { type Deployment, isDeployment } from '../../../kube/workloads.js';
import { CERT_MANAGER, CLUSTERCTL_LABEL, CORE_LABEL, PROVIDER_LABEL } from '../../../releases/labels.js';

/** One release of a provider or of cert-manager, as it should be in the cluster. Saved plans store it. */
export interface Installation {
  /** The inventory name, or `cert-manager`. */
  name: string;
  namespace: string;
  version: string;
  /** What its inventory record says. Absent for cert-manager. */
  provider?: { type: string; name: string };
  /** The Cluster API Operator installs it, when this object asks for the version. */
  operator?: ObjectRef;
  objects: KubeObject[];
  /** The release that it replaces, without CRD schemas: a field that is only there is taken away. */
  previous: KubeObject[];
  /** Keys of the objects that the plan found to differ. */
  changed: string[];
  /** Those among them that cannot be updated in place. */
  replaced: string[];
  /** Objects of the old release that this one lacks. */
  dropped: ObjectRef[];
  /** Its Deployments and ServiceAccounts keep nothing that others have set. */
  plain: boolean;
}

export function isInstaller(manager: string): boolean {
  return manager === 'pawl' || manager.startsWith('clusterctl');
}

export function belongsTo(object: KubeObject, name: string): boolean {
  const labels = object.metadata.labels ?? {};
  if (!(CLUSTERCTL_LABEL in labels)) return false;
  return name === CERT_MANAGER ? labels[CORE_LABEL] === name : labels[PROVIDER_LABEL] === name && !labels[CORE_LABEL];
}

export function changesAnything({ changed, dropped }: Installation): boolean {
  return changed.length > 0 || dropped.length > 0;
}

export function touchedKeysOf({ changed, dropped }: Installation): string[] {
  return [...changed, ...dropped.map(keyOf)];
}

export function objectsOf(installations: Pick<Installation, 'objects'>[]): KubeObject[] {
  return installations.flatMap(({ objects }) => objects);
}

export function crdsOf(installations: Pick<Installation, 'objects'>[]): Crd[] {
  return objectsOf(installations).filter(isCrd);
}

export function deploymentsOf(installations: Pick<Installation, 'objects'>[]): Deployment[] {
  return objectsOf(installations).filter(isDeployment);
}

/** Those that it has, and those that it drops. */
export function allObjectsOf({ objects, dropped }: Installation): (KubeObject | ObjectRef)[] {
  return [...objects, ...dropped];
}

export function replacedBy({ objects, replaced }: Installation): KubeObject[] {
  return objects.filter((object) => replaced.includes(keyOf(object)));
}

export function isDefinedBy(type: KubeType, crds: Crd[]): boolean {
  return crds.some(({ spec }) => spec.names.kind === type.kind && spec.group === groupOf(type.apiVersion));
}

export function isWebhookConfiguration({ kind }: KubeType): boolean {
  return kind === 'ValidatingWebhookConfiguration' || kind === 'MutatingWebhookConfiguration';
}

/** A CRD's versions are replaced whole, so only the rest of it says which fields a release set. */
export function withoutSchema(object: KubeObject): KubeObject {
  return isCrd(object) ? { ...object, spec: { ...object.spec, versions: [] } } : object;
}
