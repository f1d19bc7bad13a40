/**
 * One look of a step at the world, and what it rests on: the objects that it read, and the times that it compared with.
 * The step's answer stands until one of those changes. Every look reads from the API server; a watch only says when.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterAccess } from '../access.js';
import type { KubeObject, KubeType } from '../objects.js';

/** One object, or a list. */
export interface Read extends KubeType {
  namespace?: string | undefined;
  name?: string;
  labels?: Record<string, string> | string | undefined;
}

export type Changed = Pick<KubeObject['metadata'], 'name' | 'namespace' | 'labels'>;

/** With no object, anything may have changed. */
export type Listener = (object?: Changed) => void;

/** The watches of one cluster. */
export interface Watches {
  access: ClusterAccess;
  /** Tells of every later change, until `until` fires. False where no watch is open for this read. */
  join(read: Read, listener: Listener, until: AbortSignal): boolean;
  /** False where it cannot be watched. */
  open(read: Read): Promise<boolean>;
}

/** Resolves when another look is worth taking, and rejects where it cannot tell. */
type Wake = (until: AbortSignal) => Promise<unknown>;

const current = new AsyncLocalStorage<Look | undefined>();

export class Look {
  /** It has asked to write. */
  writes = false;
  /** It rests on something that no watch shows. */
  polls = false;
  /** What it read with no watch open. */
  readonly unwatched: Read[] = [];
  /** When the clock alone may change its answer, in ms since the epoch. */
  dueAt = Number.POSITIVE_INFINITY;
  /** What ends the pause of a call that polls. */
  readonly wakes: { wake: Wake; endsWait: boolean }[] = [];
  private readonly change = new AbortController();
  private readonly closed = new AbortController();

  constructor(private readonly watches?: Watches) {
    setMaxListeners(0, this.closed.signal);
  }

  get changed(): AbortSignal {
    return this.change.signal;
  }

  take<Result>(work: () => Promise<Result>): Promise<Result> {
    return current.run(this, work);
  }

  /** Only a look that ends in a wait opens watches. They begin after its reads, so another look has to follow. */
  async openWatches(): Promise<void> {
    const opened = await Promise.all(this.polls ? [] : this.unwatched.map((read) => this.watches?.open(read)));
    if (opened.includes(true)) this.change.abort();
  }

  /** The pause before the next poll. It may last `longestMs` where a wake will tell of the wait's end. */
  async pause(usualMs: number, longestMs: number, cancelled: AbortSignal): Promise<void> {
    const over = new AbortController();
    const signal = AbortSignal.any([cancelled, over.signal]);
    const began = performance.now();
    const rest = (ms: number) => sleep(Math.max(0, began + ms - performance.now()), undefined, { signal });
    const isTold = this.wakes.some(({ endsWait }) => endsWait);
    const ms = isTold ? Math.max(usualMs, Math.min(longestMs, this.dueAt - Date.now())) : usualMs;
    const woken = this.wakes.map(({ wake }) => wake(signal).catch(() => rest(usualMs)));
    await Promise.race([rest(ms), ...woken]).finally(() => over.abort());
  }

  close(): void {
    this.closed.abort();
  }

  /** It listens before it reads, so that no change falls in between. */
  async read<Answer>(access: ClusterAccess, read: Read, send: () => Promise<Answer>, objectsIn: ObjectsIn<Answer>) {
    // An object that loses a label leaves the list, and its change then matches no longer.
    let seen: Set<string> | undefined;
    const listener: Listener = (object) => {
      if (!object || concerns(read, object, seen)) this.change.abort();
    };
    const isWatchable = read.kind !== 'Secret' && access === this.watches?.access;
    if (isWatchable && !this.watches?.join(read, listener, this.closed.signal)) this.unwatched.push(read);
    const answer = await send();
    const objects = objectsIn(answer);
    seen = new Set(objects.map(({ metadata }) => metadata.name));
    const isFixed = read.name !== undefined && objects[0]?.immutable === true;
    this.polls ||= !isWatchable && !isFixed;
    return answer;
  }
}

type ObjectsIn<Answer> = (answer: Answer) => KubeObject[];

/** `seen`: the names in the answer, once that has come. */
function concerns({ namespace, name, labels }: Read, object: Changed, seen: Set<string> | undefined): boolean {
  if (namespace && object.namespace && namespace !== object.namespace) return false;
  if (name !== undefined) return name === object.name;
  if (typeof labels !== 'object' || !seen || seen.has(object.name)) return true;
  return Object.entries(labels).every(([key, value]) => object.labels?.[key] === value);
}

/** Sends a read, and notes it in the look that is being taken, if one is. */
export function noted<Answer>(
  access: ClusterAccess,
  read: Read,
  send: () => Promise<Answer>,
  objectsIn: ObjectsIn<Answer>,
) {
  const look = current.getStore();
  return look ? current.run(undefined, () => look.read(access, read, send, objectsIn)) : send();
}

/** Says that the step's answer rests on something which no watch shows, such as a dry run or a branch in Git. */
export function notePoll(): void {
  const look = current.getStore();
  if (look) look.polls = true;
}

/** Names what a call that polls should look again for at once. With `endsWait`, the step cannot be done before that. */
export function noteWake(wake: Wake, { endsWait }: { endsWait: boolean }): void {
  current.getStore()?.wakes.push({ wake, endsWait });
}

export function noteWrite(): void {
  const look = current.getStore();
  if (look) look.writes = true;
}

/** How a step compares with the clock: if the time is still to come, a sleeping run wakes for it. NaN never comes. */
export function isPast(time: number, now = Date.now()): boolean {
  const look = current.getStore();
  if (look && time > now) look.dueAt = Math.min(look.dueAt, time);
  return now >= time;
}
