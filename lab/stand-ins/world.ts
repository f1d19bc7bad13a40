import type { KubeClient } from '../../src/kube/client.js';
import { conditionOf, type KubeObject, type KubeType, refOf } from '../../src/kube/objects.js';
import { CRD, POD, SECRET } from '../../src/kube/types.js';
import type { KeyPair } from '../pki.js';
import { Reconciler } from '../reconciler.js';
import { Informer, type WatchOptions } from '../watch.js';

export interface Container {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: { fieldRef?: { fieldPath: string } } }[];
  ports?: { name?: string; containerPort: number }[];
  volumeMounts?: { name: string; mountPath: string }[];
  readinessProbe?: { httpGet?: { path: string; port: number | string }; initialDelaySeconds?: number };
}

export interface Pod extends KubeObject {
  spec: {
    nodeName?: string;
    restartPolicy?: string;
    serviceAccountName?: string;
    automountServiceAccountToken?: boolean;
    terminationGracePeriodSeconds?: number;
    containers: Container[];
    initContainers?: Container[];
    volumes?: { name: string; secret?: { secretName: string; optional?: boolean } }[];
  };
  status?: { phase?: string; podIP?: string };
}

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

/** What the stand-ins share: one set of watches, and one place to stop them. */
export class World {
  readonly pods: Informer<Pod>;
  /** Metadata only; see `readSecret`. */
  readonly secrets: Informer;
  /** Metadata only. */
  readonly crds: Informer;
  private readonly informers: Pick<Informer, 'wake' | 'stop'>[] = [];
  private readonly reconcilers: Reconciler[] = [];
  private readonly secretContents = new WeakMap<KubeObject, Secret>();

  constructor(readonly kube: KubeClient) {
    this.pods = this.watch<Pod>(POD);
    this.secrets = this.watch(SECRET, { metadataOnly: true });
    this.crds = this.watch(CRD, { metadataOnly: true }).onChange(() => this.wake());
  }

  watch<T extends KubeObject = KubeObject>(type: KubeType, options?: WatchOptions): Informer<T> {
    const informer = new Informer<T>(this.kube, type, options);
    this.informers.push(informer);
    return informer;
  }

  /** Runs `pass` now, and whenever one of the `sources` changes. */
  reconcile(sources: { onChange(listener: () => void): unknown }[], pass: () => Promise<void>): Reconciler {
    const reconciler = new Reconciler(pass);
    this.reconcilers.push(reconciler);
    for (const source of sources) source.onChange(reconciler.trigger);
    reconciler.trigger();
    return reconciler;
  }

  servingPods(labels: Record<string, string>, namespace?: string): Pod[] {
    return this.pods.list().filter((pod) => {
      const { metadata } = pod;
      if (metadata.deletionTimestamp || conditionOf(pod, 'Ready')?.status !== 'True') return false;
      if (namespace !== undefined && metadata.namespace !== namespace) return false;
      return Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
    });
  }

  /** Fetched once for each version of the Secret. */
  async readSecret(name: string, namespace: string | undefined): Promise<Secret | undefined> {
    const listed = this.secrets.get(name, namespace);
    if (!listed) return undefined;
    const secret = this.secretContents.get(listed) ?? (await this.kube.get<Secret>(refOf(listed)));
    if (secret) this.secretContents.set(listed, secret);
    return secret;
  }

  /** What the stand-ins are failing on now. */
  errors(): string[] {
    return this.reconcilers.flatMap(({ lastError }) => (lastError ? [String(lastError)] : []));
  }

  wake(): void {
    for (const informer of this.informers) informer.wake();
  }

  stop(): void {
    for (const part of [...this.informers, ...this.reconcilers]) part.stop();
  }
}

export function keyPairOf(secret: Secret | undefined): KeyPair | undefined {
  const [cert, key] = [secret?.data?.['tls.crt'], secret?.data?.['tls.key']];
  if (!cert || !key) return undefined;
  return { cert: Buffer.from(cert, 'base64').toString(), key: Buffer.from(key, 'base64').toString() };
}

export function tlsDataOf({ cert, key }: KeyPair, ca = cert): Record<string, string> {
  return { 'tls.crt': btoa(cert), 'tls.key': btoa(key), 'ca.crt': btoa(ca) };
}

/** The value of a `--flag=value` argument. */
export function flagOf(pod: Pod, flag: string): string | undefined {
  const args = pod.spec.containers.flatMap((container) => container.args ?? []);
  const value = args.find((arg) => arg.startsWith(`${flag}=`))?.slice(flag.length + 1);
  return value?.replace('$(POD_NAMESPACE)', pod.metadata.namespace ?? '');
}

/** The time as Kubernetes writes it, in whole seconds. */
export function timestamp(at = Date.now()): string {
  return new Date(at).toISOString().replace(/\.\d+Z$/, 'Z');
}
