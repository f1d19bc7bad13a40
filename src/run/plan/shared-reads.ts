/**
 * The plans of many workload clusters ask much the same of their management cluster. One takes another's answer only if
 * that was asked for after its round began, so it sees nothing older than it would have as the round's first.
 */
import { LRUCache } from 'lru-cache';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient, ListOptions } from '../../kube/client.js';
import { ifAbsent } from '../../kube/errors.js';
import type { KubeObject, KubeType, ObjectRef } from '../../kube/objects.js';
import { perObject } from '../../lib/memoize.js';

/** Plans that were asked for at one moment, and are made one after another. */
export interface Round {
  id: string;
  /** Its clusters in the namespace of this plan's. */
  names: string[];
}

/** What else a namespace holds is one cluster's, and is read in an order that matters. */
const SERVES_MANY = /(Class|Template)$/;

/** A round that is slow, or was paused, reads again after this long. */
export const SHARED_MS = 10_000;

const answersOf = perObject(
  (_: ClusterAccess) =>
    new LRUCache<string, { askedAt: number; answer: Promise<unknown> }>({
      max: 200,
      ttl: SHARED_MS,
      ttlAutopurge: true,
    }),
);
let clock = 0;
const beginnings = new LRUCache<string, number>({ max: 100, memoMethod: () => ++clock });

/** With no `round`, for a plan that begins now. A run's own plan does not use it. */
export function sharingReads(kube: KubeClient, round?: string): KubeClient {
  const [began, answers] = [round ? beginnings.memo(round) : ++clock, answersOf(kube.access)];
  function shared<Answer>(subject: unknown, ask: () => Promise<Answer>): Promise<Answer> {
    const key = JSON.stringify(subject);
    const known = answers.get(key);
    // The plan that asked may have been cancelled.
    if (known && known.askedAt > began) return (known.answer as Promise<Answer>).catch(ask);
    const answer = ask();
    answers.set(key, { askedAt: ++clock, answer });
    return answer;
  }
  const overrides: Partial<KubeClient> = {
    async get<T extends KubeObject>(ref: ObjectRef) {
      const { apiVersion, kind, namespace, name } = ref;
      let isOwn = false;
      const ask = () => kube.get<T>(ref).finally(() => (isOwn = true));
      if (namespace && !SERVES_MANY.test(kind)) return ask();
      const found = await shared([apiVersion, kind, namespace, name], ask);
      // It may have been made just before the object that names it.
      return found || isOwn || !namespace ? found : ask();
    },
    async page<T extends KubeObject>({ apiVersion, kind }: KubeType, options: ListOptions = {}) {
      const ask = () => kube.page<T>({ apiVersion, kind }, options);
      if (!options.namespace) return shared([apiVersion, kind, options], ask);
      // The client asks again each time for a kind that was not served.
      const resource = await shared([apiVersion, kind], () => kube.resourceOf({ apiVersion, kind }).catch(ifAbsent));
      return resource || options.mustExist ? ask() : { items: [], continue: undefined, remaining: undefined };
    },
    versionsOf: (group) => shared(group, () => kube.versionsOf(group)),
  };
  return Object.assign(Object.create(kube), overrides);
}
