/** Who last wrote objects in an API version, by their `managedFields`. */
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { lastWritesIn } from '../../../kube/fields.js';
import { type KubeType, nameOf } from '../../../kube/objects.js';
import { faultText } from '../../../run/reporting.js';

const EXAMPLES = 3;
/** Only metadata comes, so a page can be long. */
const PAGE_SIZE = 5000;

/** These follow the providers' releases. `manager` is what each provider's controller calls itself. */
const OF_CLUSTER_API =
  /^(manager|clusterctl|pawl|before-first-apply|kube-controller-manager|cluster-api-provider-.*|capi-(topology|machine|kubeadm|cluster|ssa).*)$/;
const SYNCS = /^(argocd|helm|kustomize-controller|fleetagent|terraform)/i;

export interface Writer {
  manager: string;
  /** It keeps the objects in step with something, so it will write again. */
  syncs: boolean;
  apiVersions: string[];
  count: number;
  examples: string[];
}

/** Picks the types that are looked for. */
export type IsOld = (type: KubeType) => boolean;

/** One list for each type, which must be in a version that is served. The writer of most objects comes first. */
export async function writersOf(kube: KubeClient, types: KubeType[], isOld: IsOld) {
  const writers = new Map<string, Writer>();
  const scan = async (type: KubeType) => {
    for await (const object of kube.each(type, { metadataOnly: true, limit: PAGE_SIZE })) {
      const entries = lastWritesIn(object, (apiVersion) => isOld({ apiVersion, kind: type.kind }));
      const counted = new Set<string>();
      for (const { manager = 'a client', operation, apiVersion = '' } of entries) {
        if (OF_CLUSTER_API.test(manager)) continue;
        const writer = writers.get(manager) ?? { manager, syncs: false, apiVersions: [], count: 0, examples: [] };
        writers.set(manager, writer);
        writer.syncs ||= SYNCS.test(manager) || (operation === 'Apply' && !manager.startsWith('kubectl'));
        writer.apiVersions = [...new Set([...writer.apiVersions, apiVersion])].sort();
        if (counted.has(manager)) continue;
        counted.add(manager);
        writer.count++;
        writer.examples = [...writer.examples, nameOf(object)].sort().slice(0, EXAMPLES);
      }
    }
    return [];
  };
  const unread = await concurrently(
    types,
    (type) => scan(type).catch((error: unknown) => [{ kind: type.kind, why: faultText(error) }]),
    8,
  );
  const sorted = [...writers.values()].sort((a, b) => b.count - a.count || a.manager.localeCompare(b.manager));
  return { writers: sorted, unread: unread.flat() };
}
