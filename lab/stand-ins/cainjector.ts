import { dig, type JsonObject, type KubeObject, type KubeType, keyOf, refOf } from '../../src/kube/objects.js';
import { CRD } from '../../src/kube/types.js';
import { settleAll } from '../reconciler.js';
import type { Informer } from '../watch.js';
import { ALLOW_INJECTION, CERTIFICATE_NAME, type Certificate, POD_LABELS } from './cert-manager.js';
import type { World } from './world.js';

const FROM_CERTIFICATE = 'cert-manager.io/inject-ca-from';
const FROM_SECRET = 'cert-manager.io/inject-ca-from-secret';

export const WEBHOOK_CONFIGURATIONS: KubeType[] = ['Mutating', 'Validating'].map((type) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
}));

export function wantsCa({ metadata: { annotations } }: KubeObject): boolean {
  return Boolean(annotations?.[FROM_SECRET] ?? annotations?.[FROM_CERTIFICATE]);
}

/** Stands in for cert-manager's cainjector, writing as v1.21 does: a forced apply of the bundles alone. */
export class CaInjector {
  private readonly targets: Informer[];
  /** What each target was last seen to hold, so that a large CRD is read only when its spec has changed. */
  private readonly injected = new Map<string, string>();

  constructor(
    private readonly world: World,
    private readonly certificates: Informer<Certificate>,
  ) {
    this.targets = [world.crds, ...WEBHOOK_CONFIGURATIONS.map((type) => world.watch(type, { metadataOnly: true }))];
    world.reconcile([world.pods, world.secrets, certificates, ...this.targets], async () => {
      if (world.servingPods(POD_LABELS.cainjector).length === 0) return;
      const targets = this.targets.flatMap((informer) => informer.list()).filter(wantsCa);
      await settleAll(targets.map((target) => this.inject(target)));
    });
  }

  /** Whether this state of the object, or a later one, holds the current CA. */
  async hasInjected(object: KubeObject): Promise<boolean> {
    const seen = this.targets.flatMap((informer) => informer.list()).find((each) => keyOf(each) === keyOf(object));
    if (!seen || Number(seen.metadata.resourceVersion) < Number(object.metadata.resourceVersion)) return false;
    return this.injected.get(keyOf(seen)) === stampOf(seen, await this.caFor(seen));
  }

  private async caFor({ metadata: { annotations = {} } }: KubeObject): Promise<string | undefined> {
    const direct = annotations[FROM_SECRET];
    const [namespace, name = ''] = (direct ?? annotations[FROM_CERTIFICATE] ?? '').split('/');
    const secretName = direct ? name : this.certificates.get(name, namespace)?.spec.secretName;
    const secret = secretName ? await this.world.readSecret(secretName, namespace) : undefined;
    const marks = secret?.metadata.annotations;
    const allowed = direct ? marks?.[ALLOW_INJECTION] === 'true' : marks?.[CERTIFICATE_NAME] === name;
    return allowed ? secret?.data?.['ca.crt'] : undefined;
  }

  private async inject(target: KubeObject): Promise<void> {
    const caBundle = await this.caFor(target);
    if (!caBundle || target.metadata.deletionTimestamp) return;
    if (this.injected.get(keyOf(target)) === stampOf(target, caBundle)) return;
    let live = await this.world.kube.get(refOf(target));
    if (!live) return;
    const fields = missingBundles(live, caBundle);
    if (fields) {
      const { name, uid, resourceVersion } = live.metadata;
      const body = {
        apiVersion: live.apiVersion,
        kind: live.kind,
        metadata: { name, uid, resourceVersion },
        ...fields,
      };
      live = await this.world.kube.patch(refOf(live), 'apply', body, { fieldManager: 'cert-manager-cainjector' });
    }
    this.injected.set(keyOf(target), stampOf(live, caBundle));
  }
}

function stampOf({ metadata }: KubeObject, caBundle: string | undefined): string {
  return `${metadata.uid} ${metadata.generation} ${caBundle}`;
}

function missingBundles(live: KubeObject, caBundle: string): JsonObject | undefined {
  const lacks = (webhook: unknown) => dig(webhook, 'clientConfig', 'caBundle') !== caBundle;
  if (live.kind === CRD.kind) {
    const webhook = dig(live, 'spec', 'conversion', 'webhook');
    if (!webhook || !lacks(webhook)) return undefined;
    return { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } };
  }
  const webhooks = (live.webhooks ?? []) as { name: string }[];
  if (!webhooks.some(lacks)) return undefined;
  return { webhooks: webhooks.map(({ name }) => ({ name, clientConfig: { caBundle } })) };
}
