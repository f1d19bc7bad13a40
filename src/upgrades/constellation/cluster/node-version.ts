import { permanent, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Condition, type KubeObject, nameOf } from '../../../kube/objects.js';
import { NODE, type Node } from '../../../kube/types.js';
import { digestOf } from '../../../releases/digest.js';

export const SYSTEM = 'kube-system';
export const UNDO_OR_ABORT = 'Undo that change and resume, or abort this run and plan again.';
export const NODE_VERSION = {
  apiVersion: 'update.edgeless.systems/v1alpha1',
  kind: 'NodeVersion',
  name: 'constellation-version',
};
export const IMAGE_ANNOTATION = 'constellation.edgeless.systems/node-image';
export const COMPONENTS_ANNOTATION = 'constellation.edgeless.systems/kubernetes-components';
/** On the NodeVersion: the digest of the spec that pawl wrote. It stops matching once anyone else changes the spec. */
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
export interface NodeSummary {
  name: string;
  image: string;
  components: string;
  kubelet: string;
  providerId: string;
  region: string;
}

export interface Rollout {
  nodeVersion: NodeVersion;
  nodes: NodeSummary[];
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
  const message = say`The cluster has no ${{ object: nameOf(NODE_VERSION) }}, so it is not a working Constellation cluster.`;
  throw refusal(
    'constellation/no-node-version',
    message,
    'Check that this is the right cluster, and that its node operator runs.',
  );
}

export async function readRollout(kube: KubeClient): Promise<Rollout> {
  const nodeVersion = await readNodeVersion(kube);
  const nodes: NodeSummary[] = [];
  for await (const { metadata, spec, status } of kube.each<Node>(NODE)) {
    nodes.push({
      name: metadata.name,
      image: metadata.annotations?.[IMAGE_ANNOTATION] ?? '',
      components: metadata.annotations?.[COMPONENTS_ANNOTATION] ?? '',
      kubelet: status?.nodeInfo?.kubeletVersion ?? '',
      providerId: spec?.providerID ?? '',
      region: metadata.labels?.['topology.kubernetes.io/region'] ?? '',
    });
  }
  return { nodeVersion, nodes, apiServer: await kube.serverVersion() };
}

export function assertSpec(nodeVersion: NodeVersion, ...expected: NodeSpec[]): void {
  const live = specOf(nodeVersion);
  if (expected.some((spec) => sameSpec(spec, live))) return;
  const text = say`Someone else has set the NodeVersion to ${{ found: describeSpec(live) }}.`;
  throw permanent('node-version/changed', text, { object: nameOf(NODE_VERSION), remedy: UNDO_OR_ABORT });
}
