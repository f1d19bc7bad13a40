import type { ClusterAccess } from './access.js';
import { type ApiResource, apiPathOf, Discovery } from './discovery.js';
import { ifAbsent } from './errors.js';
import { type KubeObject, type KubeType, nameOf, type ObjectRef, refOf, selectorOf } from './objects.js';
import { follow, type Request, send } from './transport.js';
import { noted, notePoll } from './watch/look.js';

const FIELD_MANAGER = 'pawl';
const PAGE_SIZE = 500;
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';

export interface ListOptions {
  namespace?: string | undefined;
  /** Labels that must match, or a selector written by pawl itself. */
  labels?: Record<string, string> | string | undefined;
  /** Leaves out everything but `metadata`. */
  metadataOnly?: boolean;
  /** A kind that is not served is then an error, rather than an empty list. */
  mustExist?: boolean;
  limit?: number;
  continue?: string | undefined;
}

export interface Page<T> {
  items: T[];
  continue: string | undefined;
  /** How many objects follow this page, where the server says. */
  remaining: number | undefined;
  resourceVersion?: string;
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  /** Its last state, where it is deleted. A Status, for an error. */
  object: T;
}

export interface WriteOptions {
  dryRun?: boolean;
  fieldManager?: string;
  subresource?: 'status' | 'scale';
  /** For a replace: the answer has only `metadata`. */
  metadataOnly?: boolean;
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;

function labelSelectorOf(labels: ListOptions['labels']): string | undefined {
  return typeof labels === 'object' ? selectorOf(labels) : labels;
}

/** A thin JSON client. A run changes the cluster only through a `Writer`, which checks its lock first. */
export class KubeClient {
  constructor(
    readonly access: ClusterAccess,
    private readonly signal?: AbortSignal,
    private readonly discovery = new Discovery(access),
  ) {}

  /** The same connections and discovery cache, with every request ending when the signal fires. */
  withSignal(signal: AbortSignal): KubeClient {
    return new KubeClient(this.access, signal, this.discovery);
  }

  resourceOf(type: KubeType): Promise<ApiResource> {
    return this.discovery.resourceOf(type);
  }

  /** Empty where the version is not served. */
  resourcesOf(apiVersion: string): Promise<ApiResource[]> {
    return this.discovery.load(apiVersion);
  }

  /** The `apiVersion`s in which a named group is served, the preferred one first. */
  async versionsOf(group: string): Promise<string[]> {
    const request = { method: 'GET' as const, path: ['apis', group], subject: `API group ${group}` };
    const found = await this.send<{ versions: { groupVersion: string }[] }>(request).catch(ifAbsent);
    return found?.versions.map(({ groupVersion }) => groupVersion) ?? [];
  }

  /** Of the one API server that answers, in Prometheus' text format. */
  metrics(): Promise<string> {
    return this.send({ method: 'GET', path: ['metrics'], subject: '/metrics', accept: 'text/plain', asText: true });
  }

  async serverVersion(): Promise<string> {
    const info = await this.send({ method: 'GET', path: ['version'], subject: 'the Kubernetes version' });
    return (info as { gitVersion: string }).gitVersion;
  }

  /** Undefined where the object, or its kind, does not exist. */
  get<T extends KubeObject = KubeObject>(ref: ObjectRef): Promise<T | undefined> {
    const read = () =>
      this.pathOf(ref, ref.name)
        .then((path) => this.send<T>({ method: 'GET', path, subject: nameOf(ref) }))
        .catch(ifAbsent);
    return noted(this.access, ref, read, (object) => (object ? [object] : []));
  }

  /** One page. A kind that does not exist has no objects. */
  page<T extends KubeObject = KubeObject>(type: KubeType, options: ListOptions = {}): Promise<Page<T>> {
    const read = { apiVersion: type.apiVersion, kind: type.kind, namespace: options.namespace, labels: options.labels };
    return noted(
      this.access,
      read,
      () => this.readPage<T>(type, options),
      ({ items }) => items,
    );
  }

  private async readPage<T extends KubeObject>(type: KubeType, options: ListOptions): Promise<Page<T>> {
    const { labels, namespace } = options;
    try {
      const list = (await this.send({
        method: 'GET',
        path: await this.pathOf({ ...type, namespace }),
        subject: `the ${type.kind} list${namespace ? ` of ${namespace}` : ''}`,
        accept: options.metadataOnly ? METADATA_LIST : undefined,
        query: {
          labelSelector: labelSelectorOf(labels),
          limit: String(options.limit ?? PAGE_SIZE),
          continue: options.continue,
        },
      })) as {
        items: T[] | null;
        metadata: { continue?: string; remainingItemCount?: number; resourceVersion?: string };
      };
      const items = list.items ?? [];
      for (const item of items) Object.assign(item, { apiVersion: type.apiVersion, kind: type.kind });
      const { continue: token, remainingItemCount: remaining, resourceVersion } = list.metadata;
      return { items, continue: token || undefined, remaining, resourceVersion };
    } catch (error) {
      if (options.mustExist) throw error;
      return ifAbsent(error) ?? { items: [], continue: undefined, remaining: undefined };
    }
  }

  /** Every object, holding one page in memory at a time. */
  async *each<T extends KubeObject = KubeObject>(type: KubeType, options: ListOptions = {}): AsyncGenerator<T> {
    let token: string | undefined;
    do {
      const page: Page<T> = await this.page<T>(type, { ...options, continue: token });
      yield* page.items;
      token = page.continue;
    } while (token);
  }

  async list<T extends KubeObject = KubeObject>(type: KubeType, options: ListOptions = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const item of this.each<T>(type, options)) items.push(item);
    return items;
  }

  /** Every object as the API server last saw it, and then each change, until the signal fires or the connection ends. */
  async watch<T extends KubeObject>(
    type: KubeType,
    { namespace, labels }: Pick<ListOptions, 'namespace' | 'labels'>,
  ): Promise<AsyncIterable<WatchEvent<T>>> {
    // Without a resourceVersion, the API server first waits for its cache to be current, and may give up.
    const query = { resourceVersion: '0', labelSelector: labelSelectorOf(labels) };
    return this.follow({ ...type, namespace }, { query });
  }

  /** The metadata of each object that changes after this resourceVersion, with bookmarks in between. */
  changes(
    type: KubeType & { namespace?: string | undefined },
    resourceVersion: string,
    lastsMs: number,
    silenceMs: number,
  ) {
    const query = { resourceVersion, allowWatchBookmarks: 'true', timeoutSeconds: String(Math.ceil(lastsMs / 1000)) };
    return this.follow<KubeObject>(type, { query, accept: METADATA, silenceMs });
  }

  private async follow<T>(
    type: KubeType & { namespace?: string | undefined },
    request: Pick<Request, 'query' | 'accept' | 'silenceMs'>,
  ): Promise<AsyncIterable<WatchEvent<T>>> {
    const lines = await follow(this.access, {
      ...request,
      method: 'GET',
      path: await this.pathOf(type),
      query: { watch: 'true', ...request.query },
      subject: `the changes of each ${type.kind}`,
      signal: this.signal,
    });
    return (async function* () {
      for await (const line of lines) yield JSON.parse(line);
    })();
  }

  async create<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    return this.write(refOf(object), { method: 'POST', body: object }, options);
  }

  async replace<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    const accept = options.metadataOnly ? METADATA : undefined;
    return this.write(refOf(object), { method: 'PUT', body: object, accept }, options);
  }

  /** An `apply` patch is always forced. */
  async patch<T extends KubeObject = KubeObject>(
    ref: ObjectRef,
    type: keyof typeof PATCH_TYPES,
    body: unknown,
    options: WriteOptions = {},
  ): Promise<T> {
    const query = { force: type === 'apply' ? 'true' : undefined };
    return this.write(ref, { method: 'PATCH', body, contentType: PATCH_TYPES[type], query }, options);
  }

  /** Dependents go in the background. An object that is already gone is no error. */
  async delete(
    ref: ObjectRef,
    preconditions?: { uid?: string; resourceVersion?: string },
    options: Pick<WriteOptions, 'dryRun'> = {},
  ): Promise<void> {
    // With a body, the API server reads `dryRun` only there. Its audit log shows only the query.
    const dryRun = options.dryRun ? ['All'] : undefined;
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', propagationPolicy: 'Background', preconditions, dryRun };
    await this.pathOf(ref, ref.name)
      .then((path) => this.send({ method: 'DELETE', path, query: { dryRun: dryRun?.[0] }, subject: nameOf(ref), body }))
      .catch(ifAbsent);
  }

  private async write<T>(
    ref: ObjectRef,
    request: Omit<Request, 'path' | 'subject'>,
    options: WriteOptions,
  ): Promise<T> {
    const { dryRun, fieldManager = FIELD_MANAGER, subresource } = options;
    const path = await (request.method === 'POST' ? this.pathOf(ref) : this.pathOf(ref, ref.name, subresource));
    const query = { fieldManager, dryRun: dryRun ? 'All' : undefined, ...request.query };
    return this.send<T>({ ...request, path, query, subject: nameOf(ref) });
  }

  private async pathOf(target: KubeType & { namespace?: string | undefined }, ...rest: (string | undefined)[]) {
    const resource = await this.discovery.resourceOf(target);
    const scope = resource.namespaced && target.namespace !== undefined ? ['namespaces', target.namespace] : [];
    return [...apiPathOf(target.apiVersion), ...scope, resource.name, ...rest.filter((part) => part !== undefined)];
  }

  private send<Answer>(request: Request): Promise<Answer> {
    // What `get` and `page` read is watched instead; they send outside the look.
    notePoll();
    return send(this.access, { ...request, signal: this.signal }) as Promise<Answer>;
  }
}
