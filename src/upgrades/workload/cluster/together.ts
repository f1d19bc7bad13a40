import pMemoize from 'p-memoize';
import type { KubeClient } from '../../../kube/client.js';
import { KubeError } from '../../../kube/errors.js';
import { type KubeObject, keyOf, type ObjectRef } from '../../../kube/objects.js';
import { grouped } from '../../../lib/grouped.js';
import type { Group } from './group.js';

const FEWEST_FOR_A_LIST = 10;
/** A template need not have its cluster's label, and a namespace may hold those of a thousand others. */
const LISTED_FOR_EACH = 4;

/** For one stage of a plan: it gets no object twice, and many of one kind that are `expected` with one list. */
export function readingTogether(kube: KubeClient, expected: ObjectRef[]): KubeClient {
  const shelfOf = (ref: ObjectRef) => keyOf({ ...ref, name: '' });
  const shelves = grouped(new Map(expected.map((ref) => [keyOf(ref), ref])).values(), shelfOf);
  const listed = pMemoize(
    async (ref: ObjectRef) => {
      const { apiVersion, kind, namespace } = ref;
      const count = shelves.get(shelfOf(ref))?.length ?? 0;
      if (count < FEWEST_FOR_A_LIST) return undefined;
      const page = await kube
        .page({ apiVersion, kind }, { namespace, limit: count * LISTED_FOR_EACH })
        .catch((error: unknown) => (error instanceof KubeError ? undefined : Promise.reject(error)));
      return page && { byName: new Map(page.items.map((each) => [each.metadata.name, each])), isWhole: !page.continue };
    },
    { cacheKey: ([ref]) => `${ref.apiVersion} ${shelfOf(ref)}` },
  );
  const get = pMemoize(
    async (ref: ObjectRef): Promise<KubeObject | undefined> => {
      const list = await listed(ref);
      return list?.byName.get(ref.name) ?? (list?.isWhole ? undefined : kube.get(ref));
    },
    { cacheKey: ([ref]) => `${ref.apiVersion} ${keyOf(ref)}` },
  );
  return Object.assign(Object.create(kube), { get });
}

/** The templates and provider's pools that groups name. */
export function sourceRefsOf(groups: Group[]): ObjectRef[] {
  return groups.flatMap(({ templates, providerPool }) => [
    ...Object.values(templates).map(({ ref }) => ref),
    ...(providerPool ? [providerPool] : []),
  ]);
}
