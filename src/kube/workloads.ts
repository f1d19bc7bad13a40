import type { LabelSelector } from '../api/selector.js';
import type { Condition, JsonObject, KubeObject, Metadata } from './objects.js';
import type { Taint } from './types.js';

export interface Container extends JsonObject {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  env?: JsonObject[];
  ports?: JsonObject[];
  resources?: Record<string, JsonObject | undefined>;
  securityContext?: JsonObject;
}

export interface NodeSelectorTerm {
  matchExpressions?: LabelSelector['matchExpressions'];
  matchFields?: LabelSelector['matchExpressions'];
}

export interface PodSpec extends JsonObject {
  containers: Container[];
  initContainers?: Container[];
  nodeSelector?: Record<string, string>;
  tolerations?: (Taint & { operator?: string })[];
  affinity?: {
    nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms?: NodeSelectorTerm[] } };
    podAntiAffinity?: JsonObject;
  };
  volumes?: JsonObject[];
}

export interface Deployment extends KubeObject {
  spec: {
    replicas?: number;
    selector: { matchLabels?: Record<string, string> };
    strategy?: { type?: string; rollingUpdate?: { maxUnavailable?: number | string; maxSurge?: number | string } };
    template: { metadata?: JsonObject & Pick<Metadata, 'labels' | 'annotations'>; spec: PodSpec };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: { exitCode?: number; reason?: string; message?: string; finishedAt?: string };
}

export interface ContainerStatus {
  name: string;
  image: string;
  imageID?: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: { phase?: string; containerStatuses?: ContainerStatus[]; initContainerStatuses?: ContainerStatus[] };
}

export function isDeployment(object: KubeObject): object is Deployment {
  return object.kind === 'Deployment' && object.apiVersion.startsWith('apps/');
}

export function containersOf(pod: PodSpec): Container[] {
  return [...(pod.initContainers ?? []), ...pod.containers];
}

export function imagesOf(deployment: Deployment): string[] {
  return containersOf(deployment.spec.template.spec).map((container) => container.image);
}

export function replicasOf(deployment: Deployment): number {
  return deployment.spec.replicas ?? 1;
}

export function isRecreated(deployment: Deployment): boolean {
  return deployment.spec.strategy?.type === 'Recreate';
}

/** How many old pods a rolling update stops before any new one is ready. */
export function stoppedAtOnce(deployment: Deployment): number {
  const { maxUnavailable = '25%', maxSurge = '25%' } = deployment.spec.strategy?.rollingUpdate ?? {};
  const podsIn = (amount: number | string) =>
    String(amount).endsWith('%')
      ? (Number.parseInt(String(amount), 10) * replicasOf(deployment)) / 100
      : Number(amount);
  // With no room on either side, Kubernetes stops one.
  return Math.max(Math.floor(podsIn(maxUnavailable)), podsIn(maxSurge) > 0 ? 0 : 1);
}

/** `registry/path/name:tag@digest`, in parts. `suffix` is the tag and digest with their separators. */
export function splitImage(image: string) {
  const [, repository = '', name = image, suffix = ''] = /^(?:([^@]*)\/)?([^/:@]+)([:@][^/]*)?$/.exec(image) ?? [];
  return { repository, name, suffix, tag: /^:([^@]+)/.exec(suffix)?.[1] };
}
