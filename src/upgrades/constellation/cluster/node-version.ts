import type { KubeClient } from '../../../kube/client.js';
import { type Condition, dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import { NODE } from '../../../kube/types.js';
import { digestOf } from '../../../releases/digest.js';
import { refusal } from '../parts.js';

export const SYSTEM = 'kube-system';
export const NODE_VERSION = {
  apiVersion: 'update.edgeless.systems/v1alpha1',
  kind: 'NodeVersion',
  name: 'constellation-version',
};
export const IMAGE_ANNOTATION = 'constellation.edgeless.systems/node-image';
export const COMPONENTS_ANNOTATION = 'constellation.edgeless.systems/kubernetes-components';
/** On the NodeVersion: the digest of the spec that pawl wrote. Anyone else's later write leaves it behind. */
const WRITTEN_ANNOTATION = 'pawl.dev/written-spec';

export interface NodeSpec {
  image: string;
  imageVersion: string;
  kubernetesComponentsReference: string;
  kubernetesClusterVersion: string;
}

export interface NodeVersion extends KubeObject {
  spec?: Partial<NodeSpec>;
  status?: {
    activeclusterversionupgrade?: boolean;
    conditions?: Condition[];
    awaitingAnnotation?: { name?: string }[];
    invalid?: { name?: string }[];
    pending?: { name?: string }[];
  };
}

/** What matters about a Node here. Text that the node lacks is empty. */
export interface NodeFacts {
  name: string;
  image: string;
  components: string;
  kubelet: string;
  providerId: string;
  region: string;
}

export interface Rollout {
  nodeVersion: NodeVersion;
  nodes: NodeFacts[];
  apiServer: string;
}

export function specOf({ spec }: NodeVersion): NodeSpec {
  return {
    image: spec?.image ?? '',
    imageVersion: spec?.imageVersion ?? '',
    kubernetesComponentsReference: spec?.kubernetesComponentsReference ?? '',
    kubernetesClusterVersion: spec?.kubernetesClusterVersion ?? '',
  };
}

export function sameSpec(a: NodeSpec, b: NodeSpec): boolean {
  return digestOf(a) === digestOf(b);
}

export function describeSpec({ imageVersion, image, kubernetesClusterVersion }: NodeSpec): string {
  return `image ${imageVersion} (${image}) with Kubernetes ${kubernetesClusterVersion}`;
}

export function withSpec(live: NodeVersion, spec: NodeSpec): NodeVersion {
  const annotations = { ...live.metadata.annotations, [WRITTEN_ANNOTATION]: digestOf(spec) };
  return { ...live, metadata: { ...live.metadata, annotations }, spec: { ...live.spec, ...spec } };
}

export function isOurs(nodeVersion: NodeVersion): boolean {
  return nodeVersion.metadata.annotations?.[WRITTEN_ANNOTATION] === digestOf(specOf(nodeVersion));
}

export async function readNodeVersion(kube: KubeClient): Promise<NodeVersion> {
  const nodeVersion = await kube.get<NodeVersion>(NODE_VERSION);
  if (nodeVersion) return nodeVersion;
  const message = `The cluster has no ${nameOf(NODE_VERSION)}, so it is not a working Constellation cluster.`;
  throw refusal(message, 'Check that this is the right cluster, and that its node operator runs.');
}

export async function readRollout(kube: KubeClient): Promise<Rollout> {
  const nodeVersion = await readNodeVersion(kube);
  const nodes: NodeFacts[] = [];
  for await (const node of kube.each(NODE)) {
    const text = (...path: string[]) => String(dig(node, ...path) ?? '');
    nodes.push({
      name: node.metadata.name,
      image: text('metadata', 'annotations', IMAGE_ANNOTATION),
      components: text('metadata', 'annotations', COMPONENTS_ANNOTATION),
      kubelet: text('status', 'nodeInfo', 'kubeletVersion'),
      providerId: text('spec', 'providerID'),
      region: text('metadata', 'labels', 'topology.kubernetes.io/region'),
    });
  }
  return { nodeVersion, nodes, apiServer: await kube.serverVersion() };
}
