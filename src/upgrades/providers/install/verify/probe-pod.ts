/** The short-lived Pod that tries a new image where, and as, its controller will run. */

import { isDeepStrictEqual } from 'node:util';
import { isRejection } from '../../../../kube/errors.js';
import { dig, findIn, type JsonObject, type KubeObject, keyOf, type ObjectIndex } from '../../../../kube/objects.js';
import { POD } from '../../../../kube/types.js';
import { type Container, containersOf, type Deployment, type Pod } from '../../../../kube/workloads.js';
import { sha256 } from '../../../../releases/digest.js';
import { HOME, MANAGED_BY_PAWL, RUN_LABEL } from '../../../../run/home.js';
import { commandLineOf, takesHelp } from './arguments.js';

const FROM_POD = [
  ...['nodeSelector', 'tolerations', 'imagePullSecrets', 'runtimeClassName', 'priorityClassName', 'schedulerName'],
  ...['securityContext', 'hostNetwork', 'hostUsers', 'os'],
];
const FROM_CONTAINER = ['name', 'imagePullPolicy', 'workingDir', 'resources', 'livenessProbe', 'readinessProbe'];
/** Labels and annotations by which a pod is given credentials, or is scraped. */
const NOT_FOR_A_PROBE = /amazonaws\.com|hashicorp\.com|workload\.identity|aadpodidbinding|prometheus\.io/;
export const NO_COMMAND = ['/pawl-only-pulls-this-image'];
export const LITTLE = { cpu: '10m', memory: '32Mi' };

/** An image, with what decides whether its controller can pull it and is admitted. Saved plans store it. */
export interface PullProbe {
  image: string;
  namespace: string;
  /** Fields of the pod's spec. */
  placement: JsonObject;
  /** The name of the Deployment. */
  controller?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** With `args` only where the program is started. */
  container: Partial<Container>;
}

/**
 * One probe for each image, and each command line, that no available controller runs now. `deployments` are as
 * admission will store them; `others` are the releases' objects, whose Services must not select a probe.
 */
export function pullProbesOf(
  deployments: Deployment[],
  others: KubeObject[],
  live: ObjectIndex,
  { startsPrograms }: { startsPrograms: boolean },
): PullProbe[] {
  const probes = deployments.flatMap((deployment) => {
    const running = findIn(live, deployment);
    const works = running?.status?.availableReplicas && running.status.replicas === running.status.updatedReplicas;
    const proven = works ? containersOf(running.spec.template.spec) : [];
    const { spec } = deployment.spec.template;
    return containersOf(spec).flatMap((container) => {
      const starts = startsPrograms && spec.containers.includes(container) && takesHelp(container);
      const isProof = (each: Container) =>
        each.image === container.image && (!starts || isDeepStrictEqual(commandLineOf(each), commandLineOf(container)));
      if (proven.some(isProof)) return [];
      const [placement, metadata] = [placementOf(deployment, live), probeMetadataOf(deployment, container, others)];
      return { ...placement, ...metadata, container: containerFor(container, starts), image: container.image };
    });
  });
  return [...new Map(probes.map((probe) => [`${probe.namespace}/${suffixOf(probe)}`, probe])).values()];
}

function pick(source: JsonObject, fields: string[]): JsonObject {
  return Object.fromEntries(
    fields.filter((field) => source[field] !== undefined).map((field) => [field, source[field]]),
  );
}

function placementOf({ metadata, spec: { template } }: Deployment, live: ObjectIndex) {
  const exists = (kind: string, name: unknown, namespace?: string) =>
    live.has(keyOf({ apiVersion: 'v1', kind, name: String(name), namespace }));
  const namespace = exists('Namespace', metadata.namespace) ? (metadata.namespace as string) : HOME;
  const nodeAffinity = template.spec.affinity?.nodeAffinity;
  const hasAccount = exists('ServiceAccount', template.spec.serviceAccountName, namespace);
  const placement = {
    ...pick(template.spec, hasAccount ? [...FROM_POD, 'serviceAccountName'] : FROM_POD),
    ...(nodeAffinity ? { affinity: { nodeAffinity } } : {}),
  };
  return { namespace, placement, controller: metadata.name };
}

/** A policy may ask for a label, so one that something selects by keeps its key, and gets another value. */
function probeMetadataOf({ spec }: Deployment, { name }: Container, others: KubeObject[]) {
  const services = others.filter(({ kind }) => kind === 'Service').map((each) => dig(each, 'spec', 'selector'));
  const selects = (key: string) => [spec.selector.matchLabels, ...services].some((each) => dig(each, key));
  const kept = (map?: Record<string, string>) =>
    Object.entries(map ?? {}).filter(([key]) => !NOT_FOR_A_PROBE.test(key));
  const { labels, annotations } = spec.template.metadata ?? {};
  const isForAnother = (key: string) => key.startsWith('container.') && !key.endsWith(`/${name}`);
  return {
    labels: Object.fromEntries(kept(labels).map(([key, value]) => [key, selects(key) ? 'pawl-probe' : value])),
    annotations: {
      ...Object.fromEntries(kept(annotations).filter(([key]) => !isForAnother(key))),
      // EKS would mount a token for the ServiceAccount's role.
      'eks.amazonaws.com/skip-containers': name,
    },
  };
}

/** With no volume or port, and only the plain variables that its arguments name. */
function containerFor(real: Container, starts: boolean): Partial<Container> {
  const { privileged, ...securityContext } = real.securityContext ?? {};
  const common = {
    ...pick(real, FROM_CONTAINER),
    securityContext: privileged === undefined ? securityContext : { ...securityContext, privileged: false },
  };
  if (!starts) return { ...common, command: NO_COMMAND };
  const line = commandLineOf(real).join(' ');
  const env = (real.env ?? []).filter(
    ({ name, valueFrom }) => line.includes(`$(${name})`) && (!valueFrom || dig(valueFrom, 'fieldRef')),
  );
  return { ...common, ...pick(real, ['command']), args: [...(real.args ?? []), '--help'], env };
}

function suffixOf({ image, container }: PullProbe): string {
  return sha256(container.args ? JSON.stringify([image, container.command, container.args]) : image).slice(0, 8);
}

export function podFor(run: string, probe: PullProbe): Pod {
  const { image, namespace, placement, labels, annotations, container } = probe;
  return {
    ...POD,
    metadata: {
      name: `${run}-pull-${suffixOf(probe)}`,
      namespace,
      labels: { ...labels, ...MANAGED_BY_PAWL, [RUN_LABEL]: run },
      annotations,
    },
    spec: {
      ...placement,
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 1,
      // Nothing sets this condition, so no Service ever sends it a request.
      readinessGates: [{ conditionType: 'pawl.dev/never-ready' }],
      containers: [{ ...container, image, terminationMessagePolicy: 'FallbackToLogsOnError' } as Container],
    },
  };
}

/** It has to fit beside the running controller, so it first asks for little, and then for what the controller does. */
export async function createProbe<Result>(pod: Pod, create: (pod: Pod) => Promise<Result>): Promise<Result> {
  const [container] = pod.spec.containers as [Container];
  const { resources } = container;
  const asked = Object.keys(LITTLE).filter((name) => resources?.requests?.[name] ?? resources?.limits?.[name]);
  if (asked.length === 0) return create(pod);
  const requests = { ...resources?.requests, ...pick(LITTLE, asked) };
  const containers = [{ ...container, resources: { ...resources, requests } }];
  return create({ ...pod, spec: { ...pod.spec, containers } }).catch((error: unknown) =>
    isRejection(error) && !exceedsQuota(error.message) ? create(pod) : Promise.reject(error),
  );
}

export function exceedsQuota(message: string): boolean {
  return message.includes('exceeded quota');
}
