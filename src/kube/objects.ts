import { dig } from '../lib/json.js';

export { dig, isJsonObject, type JsonObject } from '../lib/json.js';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsV1?: FieldSet;
}

/** The API server's record of which fields a manager owns. */
export interface FieldSet {
  [key: string]: FieldSet;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** Any Kubernetes object, as plain JSON. Extend it for a kind whose fields the code reads. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

export interface KubeType {
  apiVersion: string;
  kind: string;
}

export interface ObjectRef extends KubeType {
  name: string;
  namespace?: string;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export function refOf({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): ObjectRef {
  return namespace ? { apiVersion, kind, name, namespace } : { apiVersion, kind, name };
}

export function groupOf(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  return slash < 0 ? '' : apiVersion.slice(0, slash);
}

export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}

function asRef(target: ObjectRef | KubeObject): ObjectRef {
  return 'metadata' in target ? refOf(target) : target;
}

/** Identifies an object whatever API version it is read in. */
export function keyOf(target: ObjectRef | KubeObject): string {
  const ref = asRef(target);
  return `${groupOf(ref.apiVersion)}/${ref.kind}/${ref.namespace ?? ''}/${ref.name}`;
}

/** Names an object for people: `Deployment capi-system/capi-controller-manager`. */
export function nameOf(target: ObjectRef | KubeObject): string {
  const ref = asRef(target);
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

/** A copy that also has these labels and annotations. */
export function withMarks<T extends KubeObject>(object: T, marks: Pick<Metadata, 'labels' | 'annotations'>): T {
  const labels = { ...object.metadata.labels, ...marks.labels };
  const annotations = { ...object.metadata.annotations, ...marks.annotations };
  return { ...object, metadata: { ...object.metadata, labels, annotations } };
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const conditions = dig(object, 'status', 'conditions');
  return Array.isArray(conditions) ? (conditions as Condition[]).find((each) => each.type === type) : undefined;
}

/** A label selector. The API server validates it, so text with a comma or an operator cannot widen it unnoticed. */
export function selectorOf(labels: Record<string, string>): string {
  return Object.entries(labels)
    .map(([key, value]) => {
      if (/[,=!() ]/.test(key + value)) throw new Error(`"${key}=${value}" is not a valid label`);
      return `${key}=${value}`;
    })
    .join(',');
}

/** Objects by `keyOf`. */
export type ObjectIndex = Map<string, KubeObject>;

export function indexOf<T extends KubeObject>(objects: Iterable<T>): Map<string, T> {
  return new Map([...objects].map((object) => [keyOf(object), object]));
}

/** The object of the same kind and name. */
export function findIn<T extends KubeObject>(index: ObjectIndex, object: T): T | undefined {
  return index.get(keyOf(object)) as T | undefined;
}

/** Those of the objects that the index has, each once. */
export function allIn(index: ObjectIndex, targets: (KubeObject | ObjectRef)[]): KubeObject[] {
  return [...new Set(targets.map(keyOf))].flatMap((key) => index.get(key) ?? []);
}
