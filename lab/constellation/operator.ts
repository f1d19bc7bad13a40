import { dirname } from 'node:path/posix';
import type { KubeClient } from '../../src/kube/client.js';
import { dig, type KubeObject, refOf } from '../../src/kube/objects.js';
import type { ConfigMap } from '../../src/kube/types.js';
import { CONFIG_MAP, NODE } from '../../src/kube/types.js';
import { canonicalJson } from '../../src/releases/digest.js';
import type { NodeSpec, NodeVersion } from '../../src/upgrades/constellation/cluster/node-version.js';
import { Reconciler } from '../reconciler.js';
import { timestamp } from '../stand-ins/world.js';
import { Informer } from '../watch.js';
import { imageVersionOf, measurementsOf } from './images.js';

// Spelt out again, so that a slip in the product's names fails a test.
export const NODE_VERSION = {
  apiVersion: 'update.edgeless.systems/v1alpha1',
  kind: 'NodeVersion',
  name: 'constellation-version',
};
const annotation = (name: string) => `constellation.edgeless.systems/${name}`;
const [IMAGE, COMPONENTS, DONOR] = [annotation('node-image'), annotation('kubernetes-components'), annotation('donor')];
const RETRY_JOIN_MS = 200;

/**
 * Stands in for the node operator, the cloud and the join service. It replaces one node at a time, and admits a new one
 * only if join-config accepts its image. As upstream's does, it writes a status with no generation, some time after the
 * spec has changed, and leaves `Outdated` false while kubeadm runs. It cannot change the API server's version.
 */
export class NodeOperator {
  /** How long it takes to notice a change, and so how long the old status stands beside a new spec. */
  delayMs = 50;
  /** How many more nodes it will replace. */
  private allowance = Number.POSITIVE_INFINITY;
  private paused = false;
  private noticesAt: number | undefined;
  private readonly reconciler = new Reconciler(() => this.pass());
  private readonly informer: Informer;

  constructor(
    private readonly kube: KubeClient,
    /** What kubeadm has last brought the control plane to. */
    public controlPlane: string,
  ) {
    this.informer = new Informer(kube, NODE_VERSION).onChange(this.reconciler.trigger);
  }

  /** It notices nothing until `resume`. */
  pause(): void {
    this.paused = true;
  }

  resume(nodes = Number.POSITIVE_INFINITY): void {
    this.paused = false;
    this.allowance = nodes;
    this.reconciler.trigger();
  }

  stop(): void {
    this.paused = true;
    this.informer.stop();
    this.reconciler.stop();
  }

  private async pass(): Promise<void> {
    if (this.paused) return;
    this.noticesAt ??= Date.now() + this.delayMs;
    if (Date.now() < this.noticesAt) return this.reconciler.triggerAt(this.noticesAt);
    this.noticesAt = undefined;
    const live = await this.kube.get<NodeVersion>(NODE_VERSION);
    if (!live || this.paused) return;
    const spec = live.spec as NodeSpec;
    if (this.controlPlane !== spec.kubernetesClusterVersion) return this.runKubeadm(live, spec);

    const nodes = await this.kube.list(NODE);
    const annotationOf = (node: KubeObject, key: string) => node.metadata.annotations?.[key]?.toLowerCase();
    const outdated = nodes.filter(
      (node) =>
        annotationOf(node, IMAGE) !== spec.image.toLowerCase() ||
        annotationOf(node, COMPONENTS) !== spec.kubernetesComponentsReference,
    );
    const heir = nodes.find((node) => annotationOf(node, DONOR));
    const [donor] = outdated;
    const joining = donor && !heir && !(await this.admits(spec));
    await this.report(live, outdated, heir, joining ? [{ kind: 'PendingNode', name: 'joining' }] : undefined);
    if (heir) {
      await this.kube.delete({ ...NODE, name: annotationOf(heir, DONOR) ?? '' });
      await this.kube.patch(refOf(heir), 'merge', { metadata: { annotations: { [DONOR]: null } } });
    } else if (donor && !joining && this.allowance > 0) {
      const name = `${donor.metadata.name}x`;
      await this.kube.create(
        nodeOf(name, spec, { [DONOR]: donor.metadata.name }, dirname(String(dig(donor, 'spec', 'providerID')))),
      );
      this.allowance--;
    }
    if (heir || donor) this.reconciler.triggerAt(Date.now() + (joining || this.allowance === 0 ? RETRY_JOIN_MS : 0));
  }

  /** One pass sets the flag and the next clears it, both beside the old condition. */
  private async runKubeadm(live: NodeVersion, spec: NodeSpec): Promise<void> {
    const active = !live.status?.activeclusterversionupgrade;
    const status = { budget: 0, conditions: [], ...live.status, activeclusterversionupgrade: active };
    await this.kube.replace({ ...live, status }, { subresource: 'status' });
    if (!active) this.controlPlane = spec.kubernetesClusterVersion;
  }

  private async report(live: NodeVersion, outdated: KubeObject[], heir?: KubeObject, pending?: object[]) {
    const refs = (nodes: KubeObject[]) => (nodes.length > 0 ? nodes.map(refOf) : undefined);
    const busy = outdated.length > 0 || heir !== undefined;
    const reason = busy ? 'NodeVersionsOutOfDate' : 'NodeVersionsUpToDate';
    const statusAt = (lastTransitionTime: string | undefined) => ({
      outdated: refs(outdated),
      heirs: refs(heir ? [heir] : []),
      pending,
      budget: heir || pending ? 0 : 1,
      activeclusterversionupgrade: false,
      conditions: [{ type: 'Outdated', status: busy ? 'True' : 'False', reason, message: '', lastTransitionTime }],
    });
    if (canonicalJson(statusAt(live.status?.conditions?.[0]?.lastTransitionTime)) === canonicalJson(live.status))
      return;
    await this.kube.replace<KubeObject>({ ...live, status: statusAt(timestamp()) }, { subresource: 'status' });
  }

  private async admits(spec: NodeSpec): Promise<boolean> {
    const read = (name: string) => this.kube.get<ConfigMap>({ ...CONFIG_MAP, namespace: 'kube-system', name });
    const version = imageVersionOf(spec.image);
    const data = (await read('join-config'))?.data;
    if (!version || !data || !(await read(spec.kubernetesComponentsReference))) return false;
    const accepted: ReturnType<typeof measurementsOf> = data.attestationConfig
      ? JSON.parse(data.attestationConfig).measurements
      : JSON.parse(data.measurements ?? '');
    const actual = measurementsOf(version);
    return Object.entries(accepted).every(
      ([index, each]) => each.warnOnly || each.expected === actual[index]?.expected,
    );
  }
}

/** The cloud gives an image's name back in lower case. */
export function nodeOf(
  name: string,
  spec: NodeSpec,
  more: Record<string, string> = {},
  zone = 'gce://lab/europe-west3-b',
): KubeObject {
  const annotations = { [IMAGE]: spec.image.toLowerCase(), [COMPONENTS]: spec.kubernetesComponentsReference, ...more };
  return {
    ...NODE,
    metadata: { name, annotations },
    spec: { providerID: `${zone}/${name}` },
    status: {
      nodeInfo: { kubeletVersion: spec.kubernetesClusterVersion },
      conditions: [{ type: 'Ready', status: 'True' }],
    },
  };
}
