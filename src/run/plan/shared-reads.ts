/**
 * The plans of many workload clusters ask much the same of their management cluster. One takes another's answer only if
 * that was asked for after it began itself, so it sees nothing older than it could have read alone.
 */
import { LRUCache } from 'lru-cache';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient, ListOptions } from '../../kube/client.js';
import { ifAbsent } from '../../kube/errors.js';
import type { KubeObject, KubeType, ObjectRef } from '../../kube/objects.js';
import { perObject } from '../../lib/memoize.js';
import { joinedList } from './joined-lists.js';

/** What else a namespace holds is one cluster's, and is read in an order that matters. */
const SERVES_MANY = /(Class|Template)$/;

/** The limits only free memory. */
const answersOf = perObject(
  (_: ClusterAccess) =>
    new LRUCache<string, { askedAt: number; answer: Promise<unknown> }>({ max: 200, ttl: 10_000, ttlAutopurge: true }),
);
let clock = 0;

/** Of a whole list by one label. */
function onlyLabelOf({ labels, limit, continue: token }: ListOptions): [string, string] | undefined {
  const [only, other] = typeof labels === 'object' ? Object.entries(labels) : [];
  return only && !other && /^[\w.-]+$/.test(only[1]) && !limit && !token ? only : undefined;
}

/** For plans that begin now. A run's own plan does not use it. */
export function sharingReads(kube: KubeClient): KubeClient {
  const [began, answers] = [++clock, answersOf(kube.access)];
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
      const whole = (items: KubeObject[]) => ({ items: items as T[], continue: undefined, remaining: undefined });
      if (!resource) return options.mustExist ? ask() : whole([]);
      const only = onlyLabelOf(options);
      return only ? joinedList(kube, { apiVersion, kind }, options, only).then(whole, ask) : ask();
    },
    versionsOf: (group) => shared(group, () => kube.versionsOf(group)),
  };
  return Object.assign(Object.create(kube), overrides);
}
