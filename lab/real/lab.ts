import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { dig, type KubeObject, refOf } from '../../src/kube/objects.js';
import { type ClusterOptions, LabCluster, startCluster } from '../cluster.js';
import { Services } from '../services.js';
import { PodNetwork } from './network.js';
import { PodWorker } from './pod.js';

/** The lab's control plane, with a node that runs each pod's real program. */
export class RealLab extends LabCluster {
  private readonly stopping = new AbortController();
  private readonly pods = new Map<string | undefined, { worker: PodWorker; ended: Promise<void> }>();
  private network: PodNetwork | undefined;

  async startNode(egressSocket: string): Promise<void> {
    const { world, ca, dir } = this;
    const network = await PodNetwork.open();
    this.network = network;
    await network.route(new URL(this.server), egressSocket, new Services(world));
    await mkdir(join(dir, 'logs'));
    world.pods.onChange((pod, gone) => {
      const { uid, name, deletionTimestamp } = pod.metadata;
      if (!this.pods.has(uid) && !this.stopping.signal.aborted) {
        const worker = new PodWorker({ world, network, ca, dir, stopping: this.stopping.signal }, pod);
        this.pods.set(uid, { worker, ended: worker.run().catch((error) => console.error(`lab: ${name}:`, error)) });
      }
      if (gone || deletionTimestamp) this.pods.get(uid)?.worker.terminate();
    });
  }

  protected async stopNode(): Promise<void> {
    this.stopping.abort();
    for (const { worker } of this.pods.values()) worker.terminate();
    await Promise.all([...this.pods.values()].map(({ ended }) => ended));
    await this.network?.close();
  }

  protected async hasCa(object: KubeObject): Promise<boolean> {
    const live = await this.kube.get(refOf(object));
    const webhooks = [live?.webhooks ?? dig(live, 'spec', 'conversion', 'webhook') ?? []].flat();
    return webhooks.every((webhook) => dig(webhook, 'clientConfig', 'caBundle'));
  }
}

export function startRealLab(options: ClusterOptions = {}): Promise<RealLab> {
  return startCluster(options, (parts) => new RealLab(parts));
}
