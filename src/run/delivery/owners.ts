import pMemoize from 'p-memoize';
import type { KubeClient } from '../../kube/client.js';
import { getCrd, typeOf } from '../../kube/crds.js';
import { hasStatus } from '../../kube/errors.js';
import { groupOf, type KubeObject } from '../../kube/objects.js';
import { CRD } from '../../kube/types.js';

export interface GitOpsOwner {
  tool: 'Flux' | 'Argo CD' | 'Helm' | 'Cluster API Operator';
  /** Such as `Kustomization flux-system/platform`. */
  owner: string;
  /** It will not undo a change until someone tells it to. */
  suspended: boolean;
}

/** What pawl reads of Flux's Kustomization and HelmRelease, and of Argo CD's Application. */
interface Syncer extends KubeObject {
  spec?: {
    suspend?: boolean;
    syncPolicy?: { automated?: { enabled?: boolean } };
    destination?: { server?: string; name?: string };
  };
  status?: { resources?: { kind?: string; name?: string }[] };
}

const APPLICATIONS = 'applications.argoproj.io';

/** Lists of owners, kept for the life of one client, so that hundreds of objects cost one request. */
const lists = new WeakMap<KubeClient, (crdName: string) => Promise<Syncer[]>>();

/** The tool that would undo a change to this object, if any. */
export async function gitOpsOwnerOf(kube: KubeClient, object: KubeObject): Promise<GitOpsOwner | undefined> {
  return (
    (await fluxOwnerOf(kube, object, 'kustomize', 'Kustomization')) ??
    (await fluxOwnerOf(kube, object, 'helm', 'HelmRelease')) ??
    (await argoOwnerOf(kube, object)) ??
    operatorOwnerOf(object) ??
    helmOwnerOf(object)
  );
}

async function fluxOwnerOf(kube: KubeClient, { metadata }: KubeObject, controller: string, kind: string) {
  const group = `${controller}.toolkit.fluxcd.io`;
  const name = metadata.labels?.[`${group}/name`];
  if (!name) return undefined;
  const namespace = metadata.labels?.[`${group}/namespace`];
  const marks = { ...metadata.labels, ...metadata.annotations };
  const exempt =
    marks[`${group}/reconcile`] === 'disabled' || /^(ignore|ifnotpresent)$/i.test(marks[`${group}/ssa`] ?? '');
  const owner = await find(kube, `${kind.toLowerCase()}s.${group}`, name, namespace);
  const suspended = exempt || owner?.spec?.suspend === true;
  return { tool: 'Flux', owner: `${kind} ${namespace}/${name}`, suspended } as const;
}

async function argoOwnerOf(kube: KubeClient, object: KubeObject) {
  const { metadata } = object;
  const tracked =
    metadata.annotations?.['argocd.argoproj.io/tracking-id']?.split(':')[0] ??
    metadata.labels?.['argocd.argoproj.io/instance'] ??
    (await applicationWithCrd(kube, object));
  // The instance label alone is too common to be evidence.
  const managed = metadata.managedFields?.some(({ manager }) => manager?.startsWith('argocd'));
  const application = tracked ?? (managed ? (metadata.labels?.['app.kubernetes.io/instance'] ?? 'unknown') : undefined);
  if (!application) return undefined;
  const [name = '', namespace] = application.split('_').reverse();
  const owner = await find(kube, APPLICATIONS, name, namespace);
  const automated = owner?.spec?.syncPolicy?.automated;
  const skipped = owner?.metadata.annotations?.['argocd.argoproj.io/skip-reconcile'] === 'true';
  const suspended = owner !== undefined && (skipped || !automated || automated.enabled === false);
  return { tool: 'Argo CD', owner: `Application ${name}`, suspended } as const;
}

/** Argo CD puts no mark on a CRD, so only an Application's status says that it has one. */
async function applicationWithCrd(kube: KubeClient, { kind, metadata }: KubeObject): Promise<string | undefined> {
  if (kind !== CRD.kind) return undefined;
  const owner = (await ownersOf(kube, APPLICATIONS)).find(({ spec, status }) => {
    // Argo CD also serves other clusters, which have CRDs of the same names.
    const { server, name } = spec?.destination ?? {};
    const isHere = server === 'https://kubernetes.default.svc' || name === 'in-cluster';
    return isHere && status?.resources?.some((each) => each.kind === kind && each.name === metadata.name);
  });
  return owner && `${owner.metadata.namespace}_${owner.metadata.name}`;
}

function operatorOwnerOf({ metadata }: KubeObject) {
  const group = 'operator.cluster.x-k8s.io';
  const reference = metadata.ownerReferences?.find(({ apiVersion }) => groupOf(apiVersion) === group);
  if (!reference) return undefined;
  const owner = `${reference.kind} ${metadata.namespace}/${reference.name}`;
  return { tool: 'Cluster API Operator', owner, suspended: false } as const;
}

function helmOwnerOf({ metadata: { annotations = {} } }: KubeObject) {
  const name = annotations['meta.helm.sh/release-name'];
  if (!name) return undefined;
  return {
    tool: 'Helm',
    owner: `release ${annotations['meta.helm.sh/release-namespace']}/${name}`,
    suspended: false,
  } as const;
}

/** An owner that cannot be read, being in another cluster or forbidden, counts as active. */
async function find(kube: KubeClient, crdName: string, name: string, namespace: string | undefined) {
  return (await ownersOf(kube, crdName)).find(
    ({ metadata }) => metadata.name === name && (!namespace || metadata.namespace === namespace),
  );
}

function ownersOf(kube: KubeClient, crdName: string): Promise<Syncer[]> {
  const list = lists.get(kube) ?? pMemoize((each: string) => listOwners(kube, each));
  lists.set(kube, list);
  return list(crdName);
}

async function listOwners(kube: KubeClient, crdName: string): Promise<Syncer[]> {
  try {
    const crd = await getCrd(kube, crdName);
    return crd ? await kube.list<Syncer>(typeOf(crd)) : [];
  } catch (error) {
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}
