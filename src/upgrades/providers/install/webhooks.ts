import { isDeepStrictEqual } from 'node:util';
import { satisfies } from '../../../kube/compare.js';
import { isCrd, type WebhookClientConfig } from '../../../kube/crds.js';
import { managersOf } from '../../../kube/fields.js';
import type { KubeObject } from '../../../kube/objects.js';
import { edit, withValueAt } from '../../../kube/paths.js';
import { isInstaller, isWebhookConfiguration } from './installation.js';

/** A newline, which old releases ship so that the field passes validation. */
const PLACEHOLDER = 'Cg==';

const CLIENT_CONFIG_PATHS: Record<string, string[]> = {
  APIService: ['spec'],
  CustomResourceDefinition: ['spec', 'conversion', 'webhook', 'clientConfig'],
  MutatingWebhookConfiguration: ['webhooks', '*', 'clientConfig'],
  ValidatingWebhookConfiguration: ['webhooks', '*', 'clientConfig'],
};

export interface Webhook {
  name: string;
  clientConfig: WebhookClientConfig;
  failurePolicy?: string;
  namespaceSelector?: { matchLabels?: Record<string, string>; matchExpressions?: unknown[] };
  rules?: { apiGroups?: string[]; apiVersions?: string[]; resources?: string[]; operations?: string[] }[];
}

export function webhooksOf(object: KubeObject): Webhook[] {
  return isWebhookConfiguration(object) ? ((object.webhooks ?? []) as Webhook[]) : [];
}

export function clientConfigsOf(object: KubeObject): WebhookClientConfig[] {
  if (object.kind === 'APIService') return [object.spec as WebhookClientConfig];
  const conversion = isCrd(object) ? object.spec.conversion?.webhook?.clientConfig : undefined;
  return conversion ? [conversion] : webhooksOf(object).map((webhook) => webhook.clientConfig);
}

export function hasBundle({ caBundle }: WebhookClientConfig): boolean {
  return Boolean(caBundle) && caBundle !== PLACEHOLDER;
}

export function isInjected(object: KubeObject): boolean {
  return Object.keys(object.metadata.annotations ?? {}).some((key) => key.startsWith('cert-manager.io/inject-'));
}

/** A copy in which each CA bundle is what `bundleFor` says. */
export function withBundles(object: KubeObject, bundleFor: (config: WebhookClientConfig) => string | undefined) {
  const path = CLIENT_CONFIG_PATHS[object.kind];
  const change = (config: unknown) => withValueAt(config, ['caBundle'], bundleFor(config as WebhookClientConfig));
  return path ? edit(object, path, (config) => config && change(config)) : object;
}

/** Keeps the live CA, also for a webhook that is new, unless the manifest brings a real one of its own. */
export function withLiveBundles(wanted: KubeObject, live: KubeObject | undefined): KubeObject {
  const injected = live ? clientConfigsOf(live).filter(hasBundle) : [];
  return withBundles(wanted, (config) => {
    if (hasBundle(config) && !(isInjected(wanted) && injected.length > 0)) return config.caBundle;
    return (injected.find((each) => each.service?.name === config.service?.name) ?? injected[0])?.caBundle;
  });
}

/** Keeps a webhook's namespace selector where someone else has only added to it, as AKS does to every one. */
export function withNarrowedSelectors(wanted: KubeObject, live: KubeObject): KubeObject {
  if (webhooksOf(wanted).length === 0) return wanted;
  const keep = (webhook: Webhook): Webhook => {
    const { name } = webhook;
    const item = webhooksOf(live).find((each) => each.name === name);
    const [has, wants = {}] = [item?.namespaceSelector, webhook.namespaceSelector];
    if (!has || managersOf(live, ['webhooks', { name }, 'namespaceSelector']).every(isInstaller)) return webhook;
    const narrower =
      satisfies(has.matchLabels, wants.matchLabels) &&
      (wants.matchExpressions ?? []).every((each) => has.matchExpressions?.some((it) => isDeepStrictEqual(it, each)));
    return narrower ? { ...webhook, namespaceSelector: has } : webhook;
  };
  return { ...wanted, webhooks: webhooksOf(wanted).map(keep) };
}
