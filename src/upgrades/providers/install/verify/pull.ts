import type { StepResult } from '../../../../api/frame.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { dig, type JsonObject, keyOf, nameOf } from '../../../../kube/objects.js';
import { statusesOf, troubleOf } from '../../../../kube/readiness.js';
import { POD } from '../../../../kube/types.js';
import { containersOf, type Deployment, imagesOf, isDeployment, type Pod } from '../../../../kube/workloads.js';
import { sha256 } from '../../../../releases/digest.js';
import { HOME, MANAGED_BY_PAWL, RUN_LABEL } from '../../../../run/home.js';
import type { StepContext } from '../../../../run/operation.js';
import type { Installation, ObjectIndex } from '../installation.js';

const CONTAINER = 'pull';
const PLACEMENT = ['nodeSelector', 'tolerations', 'imagePullSecrets', 'runtimeClassName'];

/** An image, with what decides whether its controller can pull it: namespace, credentials and nodes. */
export interface PullProbe {
  image: string;
  namespace: string;
  placement: JsonObject;
}

/** One probe for each image that no available controller runs now. */
export function pullProbesOf(installations: Installation[], live: ObjectIndex): PullProbe[] {
  const probes = new Map<string, PullProbe>();
  for (const deployment of installations.flatMap(({ objects }) => objects.filter(isDeployment))) {
    const running = live.get(keyOf(deployment)) as Deployment | undefined;
    const proven =
      running?.status?.availableReplicas && running.status.replicas === running.status.updatedReplicas
        ? imagesOf(running)
        : [];
    const { spec } = deployment.spec.template;
    const exists = (kind: string, name: unknown, namespace?: string) =>
      live.has(keyOf({ apiVersion: 'v1', kind, name: String(name), namespace }));
    const namespace = exists('Namespace', deployment.metadata.namespace)
      ? (deployment.metadata.namespace as string)
      : HOME;
    const nodeAffinity = dig(spec, 'affinity', 'nodeAffinity');
    const placement = {
      ...Object.fromEntries(PLACEMENT.filter((field) => spec[field]).map((field) => [field, spec[field]])),
      ...(nodeAffinity ? { affinity: { nodeAffinity } } : {}),
      ...(exists('ServiceAccount', spec.serviceAccountName, namespace) && {
        serviceAccountName: spec.serviceAccountName,
      }),
    };
    for (const { image } of containersOf(spec)) {
      if (!proven.includes(image)) probes.set(`${namespace}/${image}`, { image, namespace, placement });
    }
  }
  return [...probes.values()];
}

export async function provePulls(context: StepContext<unknown>, probes: PullProbe[]): Promise<StepResult> {
  if (probes.length === 0) return { state: 'done' };
  const existing = await context.kube.list<Pod>(POD, { labels: { [RUN_LABEL]: context.run } });
  const pods = await concurrently(probes, async (probe) => {
    const pod = podFor(context.run, probe);
    return existing.find((each) => keyOf(each) === keyOf(pod)) ?? context.writer.ensure(pod);
  });
  const unproven = pods.filter((pod) => !hasPulled(pod));
  const troubles = unproven.filter((pod) => !pod.metadata.deletionTimestamp).flatMap((pod) => troubleOf(pod) ?? []);
  const failed = troubles.find((trouble) => trouble.lasting);
  // A pod that the kubelet turned away will never pull, so it makes room for another.
  const rejected = unproven.filter((pod) => pod.status?.phase === 'Failed');
  await concurrently(rejected, (pod) => context.writer.delete(pod));
  if (unproven[0] && !failed) {
    return { state: 'waiting', on: troubles[0]?.message ?? `the pull of ${unproven[0].spec.containers[0]?.image}` };
  }
  // Also after a failure, so that `resume` pulls afresh rather than wait out the kubelet's back-off.
  const remaining = pods.filter((pod) => !pod.metadata.deletionTimestamp);
  await concurrently(remaining, (pod) => context.writer.delete(pod));
  if (!failed) return { state: 'done' };
  const remedy = 'Make the image available to the nodes, or correct its name. No controller has been touched.';
  return { state: 'blocked', cause: `${failed.message}.`, object: nameOf(failed.pod), remedy };
}

export async function removePullProbes({ kube, writer }: StepContext<unknown>): Promise<void> {
  await concurrently(await kube.list(POD, { labels: RUN_LABEL }), (pod) => writer.delete(pod));
}

function hasPulled(pod: Pod): boolean {
  const afterPull = ['CreateContainerError', 'RunContainerError', 'CreateContainerConfigError'];
  // A service mesh may have added containers, whose images prove nothing.
  const { imageID, state } = statusesOf(pod).find(({ name }) => name === CONTAINER) ?? {};
  return Boolean(imageID || state?.running) || afterPull.includes(state?.waiting?.reason ?? '');
}

/** Its command does not exist, so nothing of the image runs. It passes the restricted Pod Security Standard. */
function podFor(run: string, { image, namespace, placement }: PullProbe): Pod {
  const resources = { cpu: '10m', memory: '32Mi' };
  return {
    ...POD,
    metadata: {
      name: `${run}-pull-${sha256(image).slice(0, 8)}`,
      namespace,
      labels: { ...MANAGED_BY_PAWL, [RUN_LABEL]: run },
    },
    spec: {
      ...placement,
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: CONTAINER,
          image,
          command: ['/pawl-only-pulls-this-image'],
          resources: { requests: resources, limits: resources },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    },
  };
}
