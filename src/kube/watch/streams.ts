/** The watches of one API server, which all of a worker's runs share. They keep no objects, so nothing can be read from them. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, ListWatch, Watch } from '@kubernetes/client-node';
import { messageOf } from '../../api/errors.js';
import { dig } from '../../lib/json.js';
import { perObject } from '../../lib/memoize.js';
import type { ClusterAccess } from '../access.js';
import type { KubeClient } from '../client.js';
import { hasStatus } from '../errors.js';
import { groupOf, type KubeType } from '../objects.js';
import type { Changed, Listener, Read, Watches } from './look.js';

export const TIMING = {
  /** The API server is asked to end each connection by then. Bookmarks are not certain, so only that shows it alive. */
  lastsMs: 150_000,
  overdueMs: 15_000,
  /** A watch outlives its last listener by this long, since the next look follows at once. */
  lingerMs: 10_000,
  /** No look waits longer for a watch to begin. */
  openingMs: 2000,
  betweenConnectionsMs: 1000,
  afterFaultMs: 10_000,
  afterDenialMs: 600_000,
};

const GONE = 410;

/** The changes of one kind, in one namespace or in all. client-node's informer resumes it, and begins anew after a 410. */
class Stream {
  readonly listeners = new Set<Listener>();
  readonly opening: Promise<void>;
  isOpen = false;
  private readonly ended = new AbortController();
  private readonly kube: KubeClient;
  private informer: ListWatch<KubernetesObject> | undefined;
  private lingering: NodeJS.Timeout | undefined;
  private connectedAt = Number.NEGATIVE_INFINITY;

  constructor(
    kube: KubeClient,
    readonly scope: KubeType & { namespace: string | undefined },
    private readonly timing: typeof TIMING,
    private readonly onEnd: (error?: unknown) => void,
  ) {
    this.kube = kube.withSignal(this.ended.signal);
    this.opening = this.open().catch((error: unknown) => this.end(error));
    this.linger();
  }

  add(listener: Listener, until: AbortSignal): void {
    if (until.aborted) return;
    clearTimeout(this.lingering);
    this.listeners.add(listener);
    until.addEventListener('abort', () => {
      this.listeners.delete(listener);
      if (this.listeners.size === 0) this.linger();
    });
  }

  private linger(): void {
    clearTimeout(this.lingering);
    this.lingering = setTimeout(() => this.end(), this.timing.lingerMs).unref();
  }

  private async open(): Promise<void> {
    // It brings the models of every built-in kind, so only a worker on which a run sleeps loads it.
    const { ListWatch } = await import('@kubernetes/client-node/dist/cache.js');
    const connection = { watch: this.connect } as Watch;
    this.informer = new ListWatch('', connection, () => this.present(), false);
    this.informer.on('error', (error) => this.end(error));
    if (!this.ended.signal.aborted) await this.informer.start();
    this.isOpen = !this.ended.signal.aborted;
  }

  /** Only where the stream is now: a whole list would be megabytes, and each listener reads for itself what it has missed. */
  private async present() {
    const { namespace } = this.scope;
    const options = { namespace, limit: 1, metadataOnly: true, mustExist: true };
    const { resourceVersion } = await this.kube.page(this.scope, options);
    if (this.connectedAt > Number.NEGATIVE_INFINITY) this.tell();
    return { items: [], metadata: { resourceVersion } };
  }

  private readonly connect: Watch['watch'] = async (_path, query, advance, done) => {
    const { lastsMs, overdueMs, betweenConnectionsMs } = this.timing;
    const finish = (error?: unknown) => this.ended.signal.aborted || done(error);
    const follow = async (events: Awaited<ReturnType<KubeClient['changes']>>) => {
      for await (const { type, object } of events) {
        if (type === 'ERROR') return Object.assign(new Error(String(object.message)), { code: object.code });
        if (type !== 'BOOKMARK') this.tell(object.metadata);
        // As a bookmark, the informer notes how far the stream has got, and keeps no copy.
        advance('BOOKMARK', object);
      }
      return undefined;
    };
    try {
      const pauseMs = this.connectedAt + betweenConnectionsMs - performance.now();
      if (pauseMs > 0) await sleep(pauseMs, undefined, { ref: false });
      this.connectedAt = performance.now();
      const events = await this.kube.changes(this.scope, String(query.resourceVersion), lastsMs, lastsMs + overdueMs);
      // What cut or silenced the connection may also hold events back, so listeners do not wait for the next one.
      void follow(events)
        .catch(() => this.tell())
        .then(finish);
    } catch (error) {
      finish(hasStatus(error, GONE) ? { code: GONE } : error);
    }
    return new AbortController();
  };

  private tell(object?: Changed): void {
    for (const listener of this.listeners) listener(object);
  }

  private end(error?: unknown): void {
    if (this.ended.signal.aborted) return;
    this.ended.abort();
    this.isOpen = false;
    void this.informer?.stop();
    this.onEnd(error);
    this.tell();
  }
}

export class Streams {
  private readonly open = new Map<string, Stream>();
  /** Until when a watch that has failed is not tried again. */
  private readonly failed = new Map<string, number>();

  constructor(private readonly timing = TIMING) {}

  /** `warn` hears of a watch that is forbidden. */
  through(kube: KubeClient, warn: (text: string) => void): Watches {
    const scopesOf = (read: Read) =>
      this.namespacesFor(read).map((namespace) => ({ apiVersion: read.apiVersion, kind: read.kind, namespace }));
    return {
      access: kube.access,
      join: (read, listener, until) => {
        const stream = scopesOf(read)
          .map((scope) => this.open.get(keyOf(scope)))
          .find((each) => each?.isOpen);
        stream?.add(listener, until);
        return stream !== undefined;
      },
      open: async (read) => {
        for (const scope of scopesOf(read)) {
          const stream = this.streamOf(kube, scope, warn);
          if (stream) await Promise.race([stream.opening, sleep(this.timing.openingMs, undefined, { ref: false })]);
          if (stream?.isOpen) return true;
        }
        return false;
      },
    };
  }

  /** A second namespace makes a watch cluster-wide, but not of Kubernetes' own kinds, whose changes never cease. */
  private namespacesFor({ apiVersion, kind, namespace }: Read): (string | undefined)[] {
    const isCustom = groupOf(apiVersion).includes('.') && !groupOf(apiVersion).endsWith('.k8s.io');
    const elsewhere = [...this.open.values()].some(
      ({ scope }) => scope.apiVersion === apiVersion && scope.kind === kind && scope.namespace !== namespace,
    );
    return namespace && isCustom && elsewhere ? [undefined, namespace] : [namespace];
  }

  private streamOf(kube: KubeClient, scope: Stream['scope'], warn: (text: string) => void): Stream | undefined {
    const key = keyOf(scope);
    for (const [each, until] of this.failed) if (until < performance.now()) this.failed.delete(each);
    if (this.open.has(key) || this.failed.has(key)) return this.open.get(key);
    const stream = new Stream(kube, scope, this.timing, (error) => {
      this.open.delete(key);
      if (!error) return;
      const isDenied = dig(error, 'status') === 403;
      this.failed.set(key, performance.now() + (isDenied ? this.timing.afterDenialMs : this.timing.afterFaultMs));
      if (isDenied) warn(`${messageOf(error)} A wait that cannot watch polls instead.`);
    });
    this.open.set(key, stream);
    return stream;
  }
}

function keyOf({ apiVersion, kind, namespace = '' }: Stream['scope']): string {
  return `${apiVersion} ${kind} ${namespace}`;
}

export const streamsOf = perObject((_: ClusterAccess) => new Streams());
