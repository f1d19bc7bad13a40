import type { Condition, JsonObject, KubeObject } from './objects.js';

export interface Container extends JsonObject {
  name: string;
  image: string;
  args?: string[];
}

export interface PodSpec extends JsonObject {
  containers: Container[];
  initContainers?: Container[];
}

export interface Deployment extends KubeObject {
  spec: {
    replicas?: number;
    selector: { matchLabels?: Record<string, string> };
    template: { metadata?: JsonObject & { labels?: Record<string, string> }; spec: PodSpec };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

export interface ContainerStatus {
  name: string;
  image: string;
  imageID?: string;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string }; running?: JsonObject; terminated?: JsonObject };
  lastState?: { terminated?: { exitCode?: number; message?: string } };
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

/** `registry/path/name:tag@digest`, in parts. `suffix` is the tag and digest with their separators. */
export function splitImage(image: string) {
  const [, repository = '', name = image, suffix = ''] = /^(?:([^@]*)\/)?([^/:@]+)([:@][^/]*)?$/.exec(image) ?? [];
  return { repository, name, suffix, tag: /^:([^@]+)/.exec(suffix)?.[1] };
}
