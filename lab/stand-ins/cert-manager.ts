import { conditionOf, groupOf, type KubeObject, type KubeType, refOf } from '../../src/kube/objects.js';
import { SECRET } from '../../src/kube/types.js';
import { issueCertificate, type KeyPair } from '../pki.js';
import { type Reconciler, settleAll } from '../reconciler.js';
import type { Informer } from '../watch.js';
import { watchedMap } from './switches.js';
import { flagOf, keyPairOf, type Pod, timestamp, tlsDataOf, type World } from './world.js';

const certManagerType = (kind: string): KubeType => ({ apiVersion: 'cert-manager.io/v1', kind });
export const CERTIFICATE = certManagerType('Certificate');
export const ISSUER = certManagerType('Issuer');
export const CLUSTER_ISSUER = certManagerType('ClusterIssuer');

export const CERTIFICATE_NAME = 'cert-manager.io/certificate-name';
export const ALLOW_INJECTION = 'cert-manager.io/allow-direct-injection';
const ALT_NAMES = 'cert-manager.io/alt-names';

/** The labels of each component's pods, in the static manifests and the Helm chart alike. */
export const POD_LABELS = {
  controller: { 'app.kubernetes.io/name': 'cert-manager', 'app.kubernetes.io/component': 'controller' },
  cainjector: { 'app.kubernetes.io/name': 'cainjector', 'app.kubernetes.io/component': 'cainjector' },
  webhook: { 'app.kubernetes.io/name': 'webhook', 'app.kubernetes.io/component': 'webhook' },
};

export interface Certificate extends KubeObject {
  spec: { secretName: string; dnsNames?: string[]; issuerRef?: { name: string; kind?: string; group?: string } };
}

interface Issuer extends KubeObject {
  spec?: { ca?: { secretName: string } };
}

interface Readiness {
  status: 'True' | 'False';
  reason: string;
  message: string;
}

/** Where a pod of cert-manager's webhook keeps the CA that it makes for itself. Undefined for any other pod. */
export function webhookCaOf(pod: Pod): { name: string; namespace: string } | undefined {
  const name = flagOf(pod, '--dynamic-serving-ca-secret-name');
  const namespace = flagOf(pod, '--dynamic-serving-ca-secret-namespace');
  return name && namespace ? { name, namespace } : undefined;
}

/** Stands in for cert-manager's controller, and for its webhook's making of a CA. */
export class CertManager {
  /** Issuers and ClusterIssuers, by name, that report `Ready=False` and issue nothing. */
  readonly failingIssuers = watchedMap<string, { reason: string; message: string }>(() => this.reconciler.trigger());
  readonly certificates: Informer<Certificate>;
  private readonly issuers: Informer<Issuer>;
  private readonly clusterIssuers: Informer<Issuer>;
  private readonly reconciler: Reconciler;

  constructor(private readonly world: World) {
    this.certificates = world.watch<Certificate>(CERTIFICATE);
    this.issuers = world.watch<Issuer>(ISSUER);
    this.clusterIssuers = world.watch<Issuer>(CLUSTER_ISSUER);
    const { pods, secrets } = world;
    world.reconcile([pods, secrets], () => this.makeWebhookCa());
    this.reconciler = world.reconcile([pods, secrets, this.certificates, this.issuers, this.clusterIssuers], () =>
      this.control(),
    );
  }

  private async makeWebhookCa(): Promise<void> {
    for (const pod of this.world.servingPods(POD_LABELS.webhook)) {
      const place = webhookCaOf(pod);
      if (!place || this.world.secrets.get(place.name, place.namespace)) continue;
      const metadata = { ...place, annotations: { [ALLOW_INJECTION]: 'true' } };
      const data = tlsDataOf(await issueCertificate([]));
      await this.world.kube.create({ ...SECRET, metadata, data }, { fieldManager: 'cert-manager-webhook' });
    }
  }

  private async control(): Promise<void> {
    const [controller] = this.world.servingPods(POD_LABELS.controller);
    if (!controller) return;
    const home = flagOf(controller, '--cluster-resource-namespace') ?? controller.metadata.namespace;
    await settleAll([
      ...[this.issuers, this.clusterIssuers].flatMap((informer) =>
        informer.list().map(async (issuer) => this.setReady(informer, issuer, await this.check(issuer, home))),
      ),
      ...this.certificates.list().map((certificate) => this.syncCertificate(certificate, home)),
    ]);
  }

  private async check(issuer: Issuer, home: string | undefined): Promise<Readiness> {
    const failure = this.failingIssuers.get(issuer.metadata.name);
    if (failure) return { status: 'False', ...failure };
    if (!issuer.spec?.ca) return { status: 'True', reason: 'IsReady', message: '' };
    if (await this.caOf(issuer, home)) return { status: 'True', reason: 'KeyPairVerified', message: 'The CA is valid' };
    return { status: 'False', reason: 'ErrGetKeyPair', message: `secret "${issuer.spec.ca.secretName}" not found` };
  }

  private async caOf({ spec, metadata }: Issuer, home: string | undefined): Promise<KeyPair | undefined> {
    return spec?.ca && keyPairOf(await this.world.readSecret(spec.ca.secretName, metadata.namespace ?? home));
  }

  private async syncCertificate(certificate: Certificate, home: string | undefined): Promise<void> {
    const { metadata, spec } = certificate;
    if (metadata.deletionTimestamp) return;
    const secret = await this.world.readSecret(spec.secretName, metadata.namespace);
    const current = keyPairOf(secret) && secret?.metadata.annotations?.[ALT_NAMES] === (spec.dnsNames ?? []).join();
    if (current) {
      const message = 'The certificate is current';
      return this.setReady(this.certificates, certificate, { status: 'True', reason: 'Ready', message });
    }
    const reason = secret ? 'SecretMismatch' : 'DoesNotExist';
    // As with the real one, nothing is issued while the webhook refuses cert-manager's own writes.
    await this.setReady(this.certificates, certificate, { status: 'False', reason, message: 'Waiting to be issued' });
    const issuer = this.issuerOf(certificate);
    if (!issuer || conditionOf(issuer, 'Ready')?.status !== 'True') return;
    if (!this.failingIssuers.has(issuer.metadata.name)) await this.issue(certificate, await this.caOf(issuer, home));
  }

  private issuerOf({ spec: { issuerRef }, metadata, apiVersion }: Certificate): Issuer | undefined {
    if (!issuerRef || (issuerRef.group && issuerRef.group !== groupOf(apiVersion))) return undefined;
    if (issuerRef.kind === CLUSTER_ISSUER.kind) return this.clusterIssuers.get(issuerRef.name);
    return this.issuers.get(issuerRef.name, metadata.namespace);
  }

  private async issue({ metadata, spec }: Certificate, ca: KeyPair | undefined): Promise<void> {
    const { secretName: name, dnsNames = [] } = spec;
    const annotations = { [CERTIFICATE_NAME]: metadata.name, [ALT_NAMES]: dnsNames.join() };
    const data = tlsDataOf(await issueCertificate(dnsNames, ca), ca?.cert);
    const secret = {
      ...SECRET,
      metadata: { name, namespace: metadata.namespace, annotations },
      type: 'kubernetes.io/tls',
      data,
    };
    const options = { fieldManager: 'cert-manager-certificates-issuing' };
    const known = this.world.secrets.get(name, metadata.namespace);
    // Either write fails if the watch is behind, rather than issuing twice.
    if (!known) return void (await this.world.kube.create(secret, options));
    const patch = { metadata: { annotations, resourceVersion: known.metadata.resourceVersion }, data };
    await this.world.kube.patch(refOf(known), 'merge', patch, options);
  }

  private async setReady<T extends KubeObject>(informer: Informer<T>, object: T, ready: Readiness): Promise<void> {
    const { generation: observedGeneration, resourceVersion } = object.metadata;
    const old = conditionOf(object, 'Ready');
    const sameStatus = old?.status === ready.status;
    const sameText = old?.reason === ready.reason && (old.message ?? '') === ready.message;
    if (sameStatus && sameText && old.observedGeneration === observedGeneration) return;
    const lastTransitionTime = sameStatus ? old.lastTransitionTime : timestamp();
    const status = { conditions: [{ type: 'Ready', ...ready, observedGeneration, lastTransitionTime }] };
    const options = { subresource: 'status', fieldManager: 'cert-manager' } as const;
    const patch = { metadata: { resourceVersion }, status };
    informer.observe(await this.world.kube.patch<T>(refOf(object), 'merge', patch, options));
  }
}
