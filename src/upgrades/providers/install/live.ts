import { LRUCache } from 'lru-cache';
import pMemoize from 'p-memoize';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, isCrd } from '../../../kube/crds.js';
import {
  findIn,
  groupOf,
  indexOf,
  type KubeObject,
  type KubeType,
  keyOf,
  type ObjectIndex,
  refOf,
} from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { CLUSTERCTL_LABEL } from '../../../releases/labels.js';
import { belongsTo } from './installation.js';

const kinds = (apiVersion: string, ...names: string[]) => names.map((kind) => ({ apiVersion, kind }));
const kindKeyOf = ({ apiVersion, kind }: KubeType) => `${groupOf(apiVersion)}/${kind}`;

/** Looked for even where no manifest at hand has them, since the installed release may not be at hand. */
export const USUAL_KINDS: KubeType[] = [
  ...kinds('v1', 'Namespace', 'ServiceAccount', 'Service', 'ConfigMap', 'Secret'),
  ...kinds('apps/v1', 'Deployment', 'DaemonSet', 'StatefulSet'),
  ...kinds('rbac.authorization.k8s.io/v1', 'Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'),
  ...kinds('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'),
  ...kinds('apiextensions.k8s.io/v1', 'CustomResourceDefinition'),
  ...kinds('cert-manager.io/v1', 'Issuer', 'Certificate'),
];

/** The objects that clusterctl labelled, read with one request for each kind, however large the cluster is. */
export class LiveObjects {
  readonly index: ObjectIndex = new Map();
  /** Objects as an unfinished run saved them before it changed them. */
  saved: ObjectIndex = new Map();
  private readonly listOnce = pMemoize(({ apiVersion, kind }: KubeType) => this.list({ apiVersion, kind }), {
    cacheKey: ([type]) => kindKeyOf(type),
  });
  private readonly sought = new Set<string>();

  constructor(readonly kube: KubeClient) {}

  /** The live counterparts of some objects. */
  static async of(kube: KubeClient, objects: KubeObject[]): Promise<ObjectIndex> {
    const live = new LiveObjects(kube);
    await live.include(objects);
    return live.index;
  }

  get all(): KubeObject[] {
    return [...this.index.values()];
  }

  /** Where the user's settings are to be read: what an unfinished run has scaled down or replaced counts as it was. */
  get asUserLeftThem(): ObjectIndex {
    return new Map([...this.index, ...this.saved]);
  }

  /** The CRDs of a provider, by its inventory name, or of cert-manager. */
  crdsOf(name: string): Crd[] {
    return this.all.filter(isCrd).filter((crd) => belongsTo(crd, name));
  }

  async listKinds(types: KubeType[]): Promise<void> {
    await concurrently(new Map(types.map((type) => [kindKeyOf(type), type])).values(), this.listOnce);
  }

  /** Also finds those of the objects that exist without the label. */
  async include(objects: KubeObject[]): Promise<void> {
    await this.listKinds(objects);
    const unseen = [...indexOf(objects)].filter(([key]) => !this.index.has(key) && !this.sought.has(key));
    await concurrently(unseen, async ([key, object]) => {
      const live = await this.kube.get(refOf(object));
      this.sought.add(key);
      if (live) this.index.set(key, live);
    });
  }

  private async list(type: KubeType): Promise<void> {
    const listing =
      type.kind === CRD.kind ? listLabelledCrds(this.kube) : this.kube.list(type, { labels: CLUSTERCTL_LABEL });
    for (const object of await listing) this.index.set(keyOf(object), object);
  }
}

const CLUSTERS_REMEMBERED = 2;
const MOST_READ_SINGLY = 12;

const lastRead = new LRUCache<string, Map<string, KubeObject>>({ max: CLUSTERS_REMEMBERED });
const stampOf = ({ metadata }: KubeObject) => `${metadata.uid}/${metadata.resourceVersion}`;

/**
 * The CRDs that clusterctl labelled, as they are now. They are megabytes, and most steps need them, so one whose
 * resourceVersion has not moved is not fetched again. The objects are shared, and must not be changed.
 */
async function listLabelledCrds(kube: KubeClient): Promise<KubeObject[]> {
  const known = lastRead.get(kube.access.server);
  const crds = (known && (await refresh(kube, known))) ?? (await kube.list(CRD, { labels: CLUSTERCTL_LABEL }));
  lastRead.set(kube.access.server, new Map(crds.map((crd) => [stampOf(crd), crd])));
  return crds;
}

/** By the saved plan's object. */
const writtenCrds = new WeakMap<KubeObject, KubeObject>();

export function noteWritten(wanted: KubeObject, written: KubeObject): void {
  if (isCrd(wanted)) writtenCrds.set(wanted, written);
}

/**
 * As `LiveObjects.of`, but a CRD's status may be out of date. One whose generation is still that of this worker's write
 * has the spec that was written, and fetching megabytes of them would slow the controllers that are starting.
 */
export async function readBack(kube: KubeClient, objects: KubeObject[]): Promise<ObjectIndex> {
  const written = objects.filter((each) => writtenCrds.has(each));
  const others = objects.filter((each) => !writtenCrds.has(each));
  const [live, listed] = await Promise.all([
    LiveObjects.of(kube, others),
    written.length > 0 ? kube.list(CRD, { labels: CLUSTERCTL_LABEL, metadataOnly: true }).then(indexOf) : new Map(),
  ]);
  await concurrently(written, async (wanted) => {
    const [was, now] = [writtenCrds.get(wanted), findIn(listed, wanted)];
    const isSame =
      was && now && was.metadata.uid === now.metadata.uid && was.metadata.generation === now.metadata.generation;
    const crd = isSame ? { ...was, metadata: now.metadata } : await kube.get(refOf(wanted));
    if (!crd) return;
    live.set(keyOf(wanted), crd);
    noteWritten(wanted, crd);
  });
  return live;
}

/** Undefined where so many have changed that one list is cheaper. */
async function refresh(kube: KubeClient, known: Map<string, KubeObject>): Promise<KubeObject[] | undefined> {
  const current = await kube.list(CRD, { labels: CLUSTERCTL_LABEL, metadataOnly: true });
  if (current.filter((crd) => !known.has(stampOf(crd))).length > MOST_READ_SINGLY) return undefined;
  return (
    await concurrently(current, async (crd) => known.get(stampOf(crd)) ?? (await kube.get(refOf(crd))) ?? [])
  ).flat();
}
