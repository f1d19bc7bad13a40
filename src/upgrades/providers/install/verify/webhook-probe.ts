import type { StepResult } from '../../../../api/activities.js';
import { messageOf } from '../../../../api/errors.js';
import { reason, say } from '../../../../api/reasons.js';
import type { KubeClient } from '../../../../kube/client.js';
import { concurrently } from '../../../../kube/concurrently.js';
import {
  type Crd,
  isCrd,
  schemaOf,
  servedVersionsOf,
  storageVersionOf,
  typeOf,
  type WebhookClientConfig,
} from '../../../../kube/crds.js';
import { hasStatus, serverSays, UnknownKindError } from '../../../../kube/errors.js';
import { dig, isJsonObject, type JsonObject, type KubeObject, nameOf, refOf } from '../../../../kube/objects.js';
import { exampleOf } from '../../../../kube/schemas.js';
import { HOME } from '../../../../run/home.js';
import { done, waiting } from '../../../../run/step-result.js';
import { clientConfigsOf, hasBundle, isInjected, type Webhook, webhooksOf } from '../webhooks.js';

const CANDIDATES_TRIED = 6;
const isNotAnswering = (error: unknown) => serverSays(error, 'webhookDown', 'conversionDown');

/** A kind and version whose creation has to pass through a webhook. */
interface Candidate {
  crd: Crd;
  version: string;
}

interface Endpoint {
  what: string;
  converts: boolean;
  candidates: Candidate[];
}

/** Sends a real request, which stores nothing, to each webhook endpoint: one Service with one CA bundle. */
export async function probeWebhooks(kube: KubeClient, live: KubeObject[]): Promise<StepResult> {
  const about = { remedy: "Check the provider's Certificate, Service and logs." };
  const [object] = live.filter(lacksBundle).map(nameOf);
  if (object) return waiting('webhook/no-ca-bundle', say`cert-manager to inject the CA bundle of ${{ object }}`, about);
  try {
    const warnings = await concurrently(endpointsOf(live), async (endpoint) => {
      const text = say`No test request could be made to reach ${{ webhook: endpoint.what }}.`;
      return (await reachesWebhook(kube, endpoint)) ? [] : reason('webhook/untested', text);
    });
    return done(warnings.flat());
  } catch (error) {
    const notYet = error instanceof UnknownKindError || hasStatus(error, 404, 429) || isNotAnswering(error);
    if (!notYet) throw error;
    return waiting('webhook/not-answering', say`a webhook to answer: ${{ detail: messageOf(error) }}`, about);
  }
}

/** The kinds of which the probes of these objects' webhooks create one, as a dry run, and which of them they list. */
export function probedKindsOf(objects: KubeObject[]): { crd: Crd; lists: boolean }[] {
  return endpointsOf(objects).flatMap(({ candidates, converts }) =>
    candidates.slice(0, CANDIDATES_TRIED).map(({ crd }) => ({ crd, lists: converts })),
  );
}

/** Reads again only the objects that were waiting for a CA bundle. */
export function withNewBundles(kube: KubeClient, live: KubeObject[]): Promise<KubeObject[]> {
  return concurrently(live, async (object) => (lacksBundle(object) && (await kube.get(refOf(object)))) || object);
}

function lacksBundle(object: KubeObject): boolean {
  return isInjected(object) && !clientConfigsOf(object).every(hasBundle);
}

function endpointsOf(live: KubeObject[]): Endpoint[] {
  const crds = live.filter(isCrd).sort((a, b) => a.metadata.name.length - b.metadata.name.length);
  const endpoints = new Map<string, Endpoint>();
  const add = (what: string, config: WebhookClientConfig, converts: boolean, candidates: Candidate[]) => {
    const key = JSON.stringify([what, config.service?.name ?? config.url, config.caBundle]);
    endpoints.set(key, { what, converts, candidates: [...(endpoints.get(key)?.candidates ?? []), ...candidates] });
  };
  for (const crd of crds) {
    const [config] = clientConfigsOf(crd);
    const version = servedVersionsOf(crd).find((name) => name !== storageVersionOf(crd));
    if (config && version)
      add(`the conversion webhook in ${config.service?.namespace ?? config.url}`, config, true, [{ crd, version }]);
  }
  for (const object of live) {
    // A webhook whose failure is ignored looks the same whether it answers or not.
    for (const webhook of webhooksOf(object).filter(({ failurePolicy }) => failurePolicy !== 'Ignore')) {
      add(nameOf(object), webhook.clientConfig, false, candidatesOf(webhook, crds));
    }
  }
  return [...endpoints.values()];
}

function candidatesOf({ rules = [] }: Webhook, crds: Crd[]): Candidate[] {
  const has = (list: string[] | undefined, value: string) => list?.some((each) => [value, '*', '*/*'].includes(each));
  return crds.flatMap((crd) => {
    const rule = rules.find(
      (each) =>
        has(each.operations, 'CREATE') &&
        has(each.apiGroups, crd.spec.group) &&
        has(each.resources, crd.spec.names.plural),
    );
    const version = rule && servedVersionsOf(crd).findLast((name) => has(rule.apiVersions, name));
    return version ? [{ crd, version }] : [];
  });
}

async function reachesWebhook(kube: KubeClient, { candidates, converts }: Endpoint): Promise<boolean> {
  for (const { crd, version } of candidates.slice(0, CANDIDATES_TRIED)) {
    // An object may still be stored in either version, and reading it in that one converts nothing.
    const reads = converts ? [typeOf(crd, version), typeOf(crd)].map((type) => kube.page(type, { limit: 1 })) : [];
    const readOne = (await Promise.all(reads)).some(({ items }) => items.length > 0);
    try {
      if (!readOne) await kube.create(exampleObject(crd, version), { dryRun: true });
      return true;
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422, 500) || isNotAnswering(error)) throw error;
      // A denial is an answer. Anything else stopped the request before it got to the webhook.
      if (serverSays(error, 'webhookDenied') && !converts) return true;
    }
  }
  return false;
}

function exampleObject(crd: Crd, version: string): KubeObject {
  const spec = dig(schemaOf(crd, version), 'properties', 'spec');
  return {
    ...typeOf(crd, version),
    metadata: { name: 'pawl-probe', ...(crd.spec.scope === 'Namespaced' && { namespace: HOME }) },
    ...(isJsonObject(spec) && { spec: exampleOf(spec) as JsonObject }),
  };
}
