import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import type { KubeClient } from '../src/kube/client.js';
import { apiPathOf } from '../src/kube/discovery.js';
import type { KubeObject, KubeType } from '../src/kube/objects.js';
import { send } from '../src/kube/transport.js';

export interface WatchOptions {
  /** A label selector. */
  labels?: string;
  metadataOnly?: boolean;
}

/** `object` is the last known state where `deleted` is true. */
export type Listener<T> = (object: T, deleted: boolean) => void;

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 2_000;

/** A live copy of one kind in all namespaces. It outlasts API server restarts, and waits for a kind that is not served. */
export class Informer<T extends KubeObject = KubeObject> {
  private readonly objects = new Map<string, T>();
  private readonly listeners: Listener<T>[] = [];
  private readonly stopping = new AbortController();
  private retryMs = FIRST_RETRY_MS;
  private endPause = () => {};

  constructor(
    private readonly kube: KubeClient,
    private readonly type: KubeType,
    private readonly options: WatchOptions = {},
  ) {
    void this.run();
  }

  list(): T[] {
    return [...this.objects.values()];
  }

  get(name: string, namespace?: string): T | undefined {
    return this.objects.get(`${namespace ?? ''}/${name}`);
  }

  onChange(listener: Listener<T>): this {
    this.listeners.push(listener);
    return this;
  }

  /** Takes the answer to one's own update, so that the next pass does not act on the state before it. */
  observe(object: T): void {
    if (this.objects.get(idOf(object))?.metadata.uid === object.metadata.uid) this.store(object);
  }

  /** Cuts short the wait before the next attempt to connect. */
  wake(): void {
    this.retryMs = FIRST_RETRY_MS;
    this.endPause();
  }

  stop(): void {
    this.stopping.abort();
    this.endPause();
  }

  private async run(): Promise<void> {
    while (!this.stopping.signal.aborted) {
      // Whatever ended the watch, listing again is the cure.
      await this.listAndWatch().catch(() => {});
      if (this.stopping.signal.aborted) return;
      await new Promise<void>((resolve) => {
        this.endPause = resolve;
        setTimeout(resolve, this.retryMs).unref();
      });
      this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
    }
  }

  private async listAndWatch(): Promise<void> {
    const { labels, metadataOnly } = this.options;
    const { signal } = this.stopping;
    const { access } = this.kube;
    const path = [...apiPathOf(this.type.apiVersion), (await this.kube.resourceOf(this.type)).name];
    const acceptOf = (as: string) => `application/json${metadataOnly ? `;as=${as};g=meta.k8s.io;v=v1` : ''}`;
    const list = (await send(access, {
      method: 'GET',
      path,
      query: { labelSelector: labels },
      accept: acceptOf('PartialObjectMetadataList'),
      subject: `the ${this.type.kind} list`,
      signal,
    })) as { items: T[] | null; metadata: { resourceVersion: string } };
    const listed = new Set(list.items?.map(idOf));
    for (const object of this.list()) if (!listed.has(idOf(object))) this.remove(object);
    for (const object of list.items ?? []) this.store(object);

    const query = new URLSearchParams({ watch: 'true', resourceVersion: list.metadata.resourceVersion });
    if (labels) query.set('labelSelector', labels);
    const { agent, headers } = await access.credentials();
    const request = { agent, signal, headers: { ...headers, accept: acceptOf('PartialObjectMetadata') } };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(`${access.server}/${path.join('/')}?${query}`, request, resolve).on('error', reject);
    });
    if (response.statusCode !== 200) return void response.resume();
    this.retryMs = FIRST_RETRY_MS;
    await this.follow(response);
  }

  private async follow(response: IncomingMessage): Promise<void> {
    let partial = '';
    for await (const chunk of response.setEncoding('utf8')) {
      const lines = (partial + chunk).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) {
        const event = JSON.parse(line) as { type: string; object: T };
        if (event.type === 'ERROR') return;
        if (event.type === 'DELETED') this.remove(event.object);
        else this.store(event.object);
      }
    }
  }

  private store(object: T): void {
    const known = this.objects.get(idOf(object));
    if (known && Number(known.metadata.resourceVersion) >= Number(object.metadata.resourceVersion)) return;
    this.objects.set(idOf(object), Object.assign(object, { apiVersion: this.type.apiVersion, kind: this.type.kind }));
    for (const listener of this.listeners) listener(object, false);
  }

  private remove(object: T): void {
    this.objects.delete(idOf(object));
    for (const listener of this.listeners) listener(object, true);
  }
}

function idOf({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ''}/${metadata.name}`;
}
