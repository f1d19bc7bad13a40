import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { getCrd, schemaOf, servedVersionsOf, typeOf } from '../../../kube/crds.js';
import { groupOf, type KubeObject, type KubeType, type ObjectRef } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { CORE_GROUP, compareApiVersions } from './contract.js';
import type { Schema } from './edits.js';
import type { Reference } from './types.js';

/** Newest first. */
const CONTRACTS = ['v1beta2', 'v1beta1'];

/** A provider's kind, at the API version in which Cluster API itself reads it. */
export interface ProviderKind extends KubeType {
  schema: Schema | undefined;
}

/** Turns references into types as Cluster API does: by the contract label of the CRD. */
export class Kinds {
  /** Not passed on by `withClient`, so that a run sees a CRD that was installed while it was blocked. */
  private readonly missing = new Set<string>();
  private constructor(
    readonly kube: KubeClient,
    readonly contract: string,
    private readonly known: Map<string, ProviderKind>,
  ) {}

  /** Undefined for a cluster without Cluster API, such as one of Constellation. */
  static async ifInstalled(kube: KubeClient): Promise<Kinds | undefined> {
    const crd = await getCrd(kube, `clusters.${CORE_GROUP}`);
    const contract = crd && CONTRACTS.find((each) => servedVersionsOf(crd).includes(each));
    return contract ? new Kinds(kube, contract, new Map()) : undefined;
  }

  static async open(kube: KubeClient): Promise<Kinds> {
    const kinds = await Kinds.ifInstalled(kube);
    if (kinds) return kinds;
    const text = say`This cluster serves neither v1beta1 nor v1beta2 of ${{ group: CORE_GROUP }}.`;
    throw refusal('cluster-api/not-installed', text, 'Name the management cluster, not the workload cluster.');
  }

  /** What has been looked up so far, for another client. */
  withClient(kube: KubeClient): Kinds {
    return new Kinds(kube, this.contract, this.known);
  }

  core(kind: string): KubeType {
    return { apiVersion: `${CORE_GROUP}/${this.contract}`, kind };
  }

  find(reference: Reference): Promise<ProviderKind | undefined> {
    return this.named(crdNameOf(reference));
  }

  async of(reference: Reference): Promise<ProviderKind> {
    const kind = await this.find(reference);
    if (kind) return kind;
    throw refusal(
      'contract/no-crd',
      say`The CRD ${{ crd: crdNameOf(reference) }} is missing, or has no label ${CORE_GROUP}/${{ contract: this.contract }} that names a served version.`,
      `Install a release of the provider of ${reference.kind} that fits this Cluster API.`,
    );
  }

  async resolve(reference: Reference, namespace: string | undefined): Promise<ObjectRef> {
    const { apiVersion, kind } = await this.of(reference);
    return { apiVersion, kind, namespace, name: reference.name };
  }

  /** Every installed provider kind whose CRD has a name, `PLURAL.GROUP`, that matches. */
  async all(wanted: RegExp): Promise<ProviderKind[]> {
    const crds = await this.kube.list(CRD, { metadataOnly: true });
    const found = crds.filter((crd) => this.labelOf(crd) && wanted.test(crd.metadata.name));
    return (await concurrently(found, (crd) => this.named(crd.metadata.name), 4)).filter((kind) => kind !== undefined);
  }

  /** Machine templates and bootstrap templates. */
  templates(): Promise<ProviderKind[]> {
    return this.all(/^[^.]*(machinetemplates\.|templates\.bootstrap\.)/);
  }

  private labelOf(crd: KubeObject): string | undefined {
    const usable = CONTRACTS.slice(CONTRACTS.indexOf(this.contract));
    return usable.map((contract) => crd.metadata.labels?.[`${CORE_GROUP}/${contract}`]).find(Boolean);
  }

  private async named(name: string): Promise<ProviderKind | undefined> {
    if (this.known.has(name) || this.missing.has(name)) return this.known.get(name);
    const crd = await getCrd(this.kube, name);
    const usable = crd && servedVersionsOf(crd).filter((each) => this.labelOf(crd)?.split('_').includes(each));
    const version = usable?.sort(compareApiVersions).at(-1);
    if (crd && version) this.known.set(name, { ...typeOf(crd, version), schema: schemaOf(crd, version) as Schema });
    else this.missing.add(name);
    return this.known.get(name);
  }
}

function crdNameOf({ kind, apiGroup, apiVersion = '' }: Reference): string {
  return `${pluralOf(kind)}.${apiGroup ?? groupOf(apiVersion)}`;
}

/** The contract requires a CRD to be named by the English plural of its kind. */
function pluralOf(kind: string): string {
  const lower = kind.toLowerCase();
  if (/[^aeiou]y$/.test(lower)) return `${lower.slice(0, -1)}ies`;
  return /(s|x|ch|sh)$/.test(lower) ? `${lower}es` : `${lower}s`;
}

/** The kind of what Cluster API clones from a template. */
export function cloneTypeOf({ apiVersion, kind }: KubeType): KubeType {
  return { apiVersion, kind: kind.replace(/Template$/, '') };
}

export function groupKindOf({ apiVersion, kind }: KubeType): string {
  return `${kind}.${groupOf(apiVersion)}`;
}
