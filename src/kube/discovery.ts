import type { ClusterAccess } from './access.js';
import { hasStatus, UnknownKindError } from './errors.js';
import { groupOf, type KubeType, versionOf } from './objects.js';
import { send } from './transport.js';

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
  private readonly cache = new Map<string, Promise<ApiResource[]>>();

  constructor(private readonly access: ClusterAccess) {}

  async resourceOf({ apiVersion, kind }: KubeType): Promise<ApiResource> {
    const find = (resources: ApiResource[]) => resources.find((each) => each.kind === kind);
    const cached = this.cache.get(apiVersion);
    // A miss in the cache may be a CRD that was added since.
    const resource = (cached && find(await cached)) || find(await this.refresh(apiVersion, cached));
    if (!resource) throw new UnknownKindError(`The API server does not serve ${kind} in ${apiVersion}.`);
    return resource;
  }

  private refresh(apiVersion: string, stale: Promise<ApiResource[]> | undefined): Promise<ApiResource[]> {
    const current = this.cache.get(apiVersion);
    if (current && current !== stale) return current;
    const fresh = this.fetch(apiVersion);
    this.cache.set(apiVersion, fresh);
    fresh.catch(() => this.cache.delete(apiVersion));
    return fresh;
  }

  private async fetch(apiVersion: string): Promise<ApiResource[]> {
    try {
      const list = await send(this.access, {
        method: 'GET',
        path: apiPathOf(apiVersion),
        subject: `API ${apiVersion}`,
        isDiscovery: true,
      });
      return ((list as { resources?: ApiResource[] }).resources ?? []).filter((each) => !each.name.includes('/'));
    } catch (error) {
      if (hasStatus(error, 404)) return [];
      throw error;
    }
  }
}
