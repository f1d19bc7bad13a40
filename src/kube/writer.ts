import pRetry from 'p-retry';
import type { KubeClient, WriteOptions } from './client.js';
import { hasStatus } from './errors.js';
import { type JsonObject, type KubeObject, nameOf, type ObjectRef, refOf } from './objects.js';

const CONFLICT_RETRIES = 7;

/** The one way in which a run changes a cluster. Each write passes the guard, and names the object that it saw. */
export class Writer {
  constructor(
    private readonly kube: KubeClient,
    /** Throws once this attempt may no longer write. */
    readonly guard: () => Promise<void>,
  ) {}

  async create<T extends KubeObject>(object: T): Promise<T> {
    await this.guard();
    return this.kube.create(object);
  }

  /** Creates the object unless its name is taken, and returns whichever is there. */
  async ensure<T extends KubeObject>(object: T): Promise<T> {
    return (await this.upsert<T>(refOf(object), (live) => (live ? undefined : object))) as T;
  }

  /** As `ensure`, with one request fewer, for an object that has just been seen to be absent. */
  add<T extends KubeObject>(object: T): Promise<T> {
    return this.create(object).catch((error: unknown) =>
      hasStatus(error, 409) ? this.ensure(object) : Promise.reject(error),
    );
  }

  async replace<T extends KubeObject>(object: T, options?: WriteOptions): Promise<T> {
    if (!object.metadata.resourceVersion) throw new Error(`${nameOf(object)} has no resourceVersion.`);
    await this.guard();
    return this.kube.replace(object, options);
  }

  /** A JSON merge patch that fails with a conflict if the object has changed since it was read. */
  async patch<T extends KubeObject>(live: T, patch: JsonObject, options?: WriteOptions): Promise<T> {
    const metadata = { ...(patch.metadata as JsonObject), resourceVersion: live.metadata.resourceVersion };
    await this.guard();
    return this.kube.patch<T>(refOf(live), 'merge', { ...patch, metadata }, options);
  }

  /** Server-side apply with no precondition: only for an object whose name no other run can have. */
  async applyOwn<T extends KubeObject>(object: T): Promise<T> {
    await this.guard();
    return this.kube.patch<T>(refOf(object), 'apply', object);
  }

  async applyStatus<T extends KubeObject>(live: T, status: JsonObject): Promise<T> {
    const { name, namespace, resourceVersion } = live.metadata;
    const body = {
      apiVersion: live.apiVersion,
      kind: live.kind,
      metadata: { name, namespace, resourceVersion },
      status,
    };
    await this.guard();
    return this.kube.patch<T>(refOf(live), 'apply', body, { subresource: 'status' });
  }

  /** Deletes this very object, and not a later one of the same name. */
  async delete(live: KubeObject): Promise<void> {
    await this.guard();
    await this.kube.delete(refOf(live), { uid: live.metadata.uid });
  }

  /**
   * Reads, edits and replaces, from the top after a conflict. No object, or no result from `edit`, means no write.
   * `seen` saves the first read, where the caller has just listed the object.
   */
  update<T extends KubeObject>(ref: ObjectRef, edit: (live: T) => T | undefined, seen?: T): Promise<T | undefined> {
    return this.upsert<T>(ref, (live) => live && edit(live), seen);
  }

  /** As `update`, but `edit` also sees that there is no object, and its result is then created. */
  upsert<T extends KubeObject>(
    ref: ObjectRef,
    edit: (live: T | undefined) => T | undefined,
    seen?: T,
  ): Promise<T | undefined> {
    return retryOnConflict(async (attempt) => {
      const live = (attempt === 1 && seen) || (await this.kube.get<T>(ref));
      const next = edit(live && structuredClone(live));
      if (!next) return live;
      if (!live) return this.create(next);
      return this.replace({ ...next, metadata: { ...next.metadata, resourceVersion: live.metadata.resourceVersion } });
    });
  }
}

/** Repeats work that reads and then writes, for as long as someone else's write gets in between. */
export function retryOnConflict<T>(work: (attempt: number) => Promise<T>): Promise<T> {
  return pRetry(work, { retries: CONFLICT_RETRIES, minTimeout: 0, shouldRetry: ({ error }) => hasStatus(error, 409) });
}
