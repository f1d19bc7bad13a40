import type { KubeObject } from '../src/kube/objects.js';
import { type ClusterOptions, type ClusterParts, LabCluster, startCluster } from './cluster.js';
import { CaInjector } from './stand-ins/cainjector.js';
import { CertManager } from './stand-ins/cert-manager.js';
import { Elections } from './stand-ins/elections.js';
import { Kubelet } from './stand-ins/kubelet.js';
import { Webhooks } from './stand-ins/webhooks.js';

export interface LabOptions extends ClusterOptions {
  /** From when a pod's Secrets exist until it is Ready. Default: 100. */
  podStartMs?: number;
  /** From when a pod is deleted until it is gone. Default: 50. */
  podStopMs?: number;
}

/** A real control plane on loopback, with stand-ins for what needs containers. */
export class Lab extends LabCluster {
  readonly kubelet: Kubelet;
  readonly webhooks = new Webhooks(this.world);
  readonly certManager = new CertManager(this.world);
  readonly elections = new Elections(this.world);
  private readonly injector = new CaInjector(this.world, this.certManager.certificates);

  constructor(parts: ClusterParts, { podStartMs = 100, podStopMs = 50 }: LabOptions) {
    super(parts);
    this.kubelet = new Kubelet(this.world, podStartMs, podStopMs);
  }

  /** Takes back every fault and hook that a test has set on the stand-ins. */
  clearFaults(): void {
    this.kubelet.unpullable.clear();
    this.kubelet.crashing.clear();
    this.kubelet.lingering.clear();
    this.kubelet.logs.clear();
    this.kubelet.programs.clear();
    this.certManager.failingIssuers.clear();
    this.elections.losing.clear();
    this.webhooks.wrongCertificate.clear();
    this.webhooks.admit = undefined;
    this.webhooks.convert = undefined;
  }

  startNode(egressSocket: string): Promise<void> {
    return this.webhooks.listen(egressSocket);
  }

  protected stopNode(): void {
    this.webhooks.stop();
  }

  protected hasCa(object: KubeObject): Promise<boolean> {
    return this.injector.hasInjected(object);
  }
}

export function startLab(options: LabOptions = {}): Promise<Lab> {
  return startCluster(options, (parts) => new Lab(parts, options));
}
