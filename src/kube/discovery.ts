import pMemoize from 'p-memoize';
import type { ClusterAccess } from './access.js';
import { ifAbsent, UnknownKindError } from './errors.js';
import { groupOf, type KubeType, versionOf } from './objects.js';
import { type Request, send } from './transport.js';

export interface ApiResource {
  /** The plural that URLs and RBAC rules use. */
  name: string;
  kind: string;
  namespaced: boolean;
}

export function apiPathOf(apiVersion: string): string[] {
  const group = groupOf(apiVersion);
  return group ? ['apis', group, versionOf(apiVersion)] : ['api', apiVersion];
}

/** Asks about one API group at a time, so an unrelated aggregated API that is down is never touched. */
export class Discovery {
  private readonly cache = new Map<string, ApiResource[]>();
  readonly load = pMemoize((apiVersion: string) => this.fetch(apiVersion), { cache: this.cache });

  constructor(private readonly access: ClusterAccess) {}

  async resourceOf({ apiVersion, kind }: KubeType): Promise<ApiResource> {
    const find = (resources: ApiResource[] = []) => resources.find((each) => each.kind === kind);
    const known = find(this.cache.get(apiVersion));
    if (known) return known;
    // It may be a CRD that was added since.
    this.cache.delete(apiVersion);
    const resource = find(await this.load(apiVersion));
    if (!resource) throw new UnknownKindError(`The API server does not serve ${kind} in ${apiVersion}.`);
    return resource;
  }

  private async fetch(apiVersion: string): Promise<ApiResource[]> {
    const subject = `API ${apiVersion}`;
    const request: Request = { method: 'GET', path: apiPathOf(apiVersion), subject, isDiscovery: true };
    const list = (await send(this.access, request).catch(ifAbsent)) as { resources?: ApiResource[] } | undefined;
    return (list?.resources ?? []).filter((each) => !each.name.includes('/'));
  }
}
