/** What a gate's Job has to say, from the statuses of its pods. */
import type { Redactor } from '../../api/redactor.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { conditionOf, dig, isJsonObject } from '../../kube/objects.js';
import { statusesOf } from '../../kube/readiness.js';
import { POD, SECRET } from '../../kube/types.js';
import type { ContainerStatus, Pod } from '../../kube/workloads.js';
import { learnSecrets } from '../plan/pin.js';
import type { Job } from './job-manifest.js';
import { excerptOf } from './output.js';

/** The kubelet keeps the last 2,048 bytes of a log, so the first line of a message this long may be cut. */
const MAY_BE_CUT_BYTES = 2000;
const STARTING = ['ContainerCreating', 'PodInitializing'];

/** Empty where its newest pod has nothing to complain of. */
export async function outputOf(kube: KubeClient, job: Job, redactor: Redactor): Promise<string> {
  const { namespace, name } = job.metadata;
  const pods = await kube.list<Pod>(POD, { namespace, labels: { 'job-name': name } });
  const created = ({ metadata }: Pod) => metadata.creationTimestamp ?? '';
  const pod = pods.sort((a, b) => created(a).localeCompare(created(b))).at(-1);
  if (!pod) return '';
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False') return excerptOf(`Its pod has no node: ${scheduled.message}`, redactor, 'start');

  const [fault] = statusesOf(pod).flatMap((status) => faultOf(status) ?? []);
  if (!fault) return '';
  if (!(await learnSecretsOf(kube, pod, redactor))) {
    return `${fault.what}. Its output is not shown, since pawl may not read the pod's Secrets to take them out.`;
  }
  const output = excerptOf(fault.output, redactor, 'end');
  return `${fault.what}${output ? `:\n${output}` : '.'}`;
}

function faultOf({ name, state, lastState }: ContainerStatus): { what: string; output: string } | undefined {
  const { exitCode, message = '' } = state?.terminated ?? lastState?.terminated ?? {};
  if (exitCode) {
    const output = Buffer.byteLength(message) < MAY_BE_CUT_BYTES ? message : message.replace(/^.*\n?/, '');
    return { what: `The container ${name} exited with ${exitCode}`, output };
  }
  const { reason, message: output = '' } = state?.waiting ?? {};
  return reason && !STARTING.includes(reason) ? { what: `The container ${name} is in ${reason}`, output } : undefined;
}

/** False where one of them may not be read. */
async function learnSecretsOf(kube: KubeClient, { metadata, spec }: Pod, redactor: Redactor): Promise<boolean> {
  try {
    for (const name of new Set(secretNamesIn(spec))) {
      learnSecrets(redactor, await kube.get({ ...SECRET, namespace: metadata.namespace, name }));
    }
    return true;
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}

/** Those of variables, of volumes and of projected volumes. */
function secretNamesIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(secretNamesIn);
  if (!isJsonObject(value)) return [];
  const own = [value.secretName, ...['secretKeyRef', 'secretRef', 'secret'].map((key) => dig(value, key, 'name'))];
  return [...own.filter((name) => typeof name === 'string'), ...Object.values(value).flatMap(secretNamesIn)];
}
