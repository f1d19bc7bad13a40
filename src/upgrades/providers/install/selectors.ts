import { isDeepStrictEqual } from 'node:util';
import { satisfies } from '../../../kube/compare.js';
import { managersOf } from '../../../kube/fields.js';
import type { KubeObject } from '../../../kube/objects.js';
import { type Webhook, webhooksOf } from './bundles.js';
import { isInstaller } from './installation.js';

/** Keeps a webhook's namespace selector where someone else has only added to it, as AKS does to every one. */
export function withNarrowedSelectors(wanted: KubeObject, live: KubeObject): KubeObject {
  if (webhooksOf(wanted).length === 0) return wanted;
  const keep = (webhook: Webhook): Webhook => {
    const index = webhooksOf(live).findIndex(({ name }) => name === webhook.name);
    const item = webhooksOf(live)[index];
    const [has, wants = {}] = [item?.namespaceSelector, webhook.namespaceSelector];
    if (!has || managersOf(live, ['webhooks', { item, index }, 'namespaceSelector']).every(isInstaller)) return webhook;
    const narrower =
      satisfies(has.matchLabels, wants.matchLabels) &&
      (wants.matchExpressions ?? []).every((each) => has.matchExpressions?.some((it) => isDeepStrictEqual(it, each)));
    return narrower ? { ...webhook, namespaceSelector: has } : webhook;
  };
  return { ...wanted, webhooks: webhooksOf(wanted).map(keep) };
}
