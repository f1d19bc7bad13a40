import type { StepResult } from '../../api/activities.js';
import { durationMs } from '../../api/duration.js';
import { messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Redactor } from '../../api/redactor.js';
import { advice, command } from '../../api/remedies.js';
import type { JobGate } from '../../config/gates.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, isRejection } from '../../kube/errors.js';
import { conditionOf, dig, isJsonObject, nameOf } from '../../kube/objects.js';
import { describePermission, missingPermissions } from '../../kube/permissions.js';
import { statusesOf } from '../../kube/readiness.js';
import { POD, SECRET } from '../../kube/types.js';
import { isPast } from '../../kube/watch/look.js';
import type { ContainerStatus, Pod } from '../../kube/workloads.js';
import { Writer } from '../../kube/writer.js';
import { insideCluster } from '../inside-cluster.js';
import { learnSecrets } from '../plan/pin.js';
import { blocked, DONE, waiting } from '../step-result.js';
import { type AskContext, type GateContext, gateOf } from './context.js';
import { JOB, type Job, jobOf, jobPrefixOf, readManifest, STEP_LABEL } from './job-manifest.js';
import { excerptOf } from './output.js';

/** The kubelet keeps the last 2,048 bytes of a log, so the first line of a message this long may be cut. */
const MAY_BE_CUT_BYTES = 2000;
const STARTING = ['ContainerCreating', 'PodInitializing'];

/**
 * Starts the gate's Job, or finds the one that any attempt on any worker has started. Each try has a name of its own,
 * and only an operator's resume leads to the next name.
 */
export async function askJob(context: AskContext, gate: JobGate, timeout: string): Promise<StepResult> {
  const manifest = await readManifest(context, gate);
  const { namespace } = manifest.metadata;
  const id = jobPrefixOf(context, context.stepId);
  const objectOf = (number: number) => nameOf({ ...JOB, namespace, name: `${id}-${number}` });
  const numberOf = ({ metadata }: Job) => Number(metadata.name.slice(id.length + 1)) || 0;
  const title = gateOf(context);

  return inItsCluster(context, gate, async (kube) => {
    const jobs = await kube.list<Job>(JOB, { namespace, labels: { [STEP_LABEL]: id } });
    const latest = Math.max(Number(context.cursor) || 0, ...jobs.map(numberOf));
    const job = jobs.find((each) => numberOf(each) === latest);
    const object = objectOf(latest);
    const ending = job && endingOf(job);
    if (ending?.type === 'Complete') return DONE;

    if (latest === 0 || context.resumedFrom === object) {
      const writer = new Writer(kube, context.guard);
      // One that overran its time must not run beside its successor.
      if (job && !ending) await writer.delete(job);
      await writer.ensure(jobOf(context, manifest, id, latest + 1, durationMs(timeout)));
      context.save(String(latest + 1));
      return waiting('gate/job-running', say`the ${title}: ${{ object: objectOf(latest + 1) }}`);
    }
    context.save(String(latest));
    if (!job)
      return blocked('gate/job-deleted', say`The ${title} has no verdict: ${{ object }} was deleted.`, { object });

    const said = await outputOf(kube, job, context.redactor);
    const output = said && say`. ${{ output: said }}`;
    const overran = isPast(Date.parse(job.metadata.creationTimestamp ?? '') + durationMs(timeout));
    if (!ending && !overran) return waiting('gate/job-running', say`the ${title}: ${{ object }}${output}`);
    const logs = command`kubectl logs -n ${namespace ?? ''} job/${job.metadata.name}`;
    const about = { object, remedy: advice`Its whole log, in the cluster where it ran: ${logs}` };
    const failed = say`The ${title} failed: ${{ object }} ended with ${{ reason: ending?.reason }}${output || '.'}`;
    if (ending) return blocked('gate/job-failed', failed, about);
    const late = say`The ${title} did not pass in ${{ timeout }}: ${{ object }} is still running${output || '.'}`;
    return blocked('gate/job-timed-out', late, about);
  });
}

/** Has the API server judge the Job in a dry run, and sees that pawl could follow it. */
export async function rehearseJob(context: GateContext, gate: JobGate, timeout: string): Promise<void> {
  const manifest = await readManifest(context, gate);
  const { namespace } = manifest.metadata;
  const job = jobOf(context, manifest, jobPrefixOf(context, 'rehearsal'), 1, durationMs(timeout));
  const cannot = say`The ${gateOf(context)} cannot run`;
  await inItsCluster(context, gate, async (kube) => {
    const missing = await missingPermissions(kube, [
      ...['get', 'list', 'create', 'delete'].map((verb) => ({ verb, group: 'batch', resource: 'jobs', namespace })),
      { verb: 'list', group: '', resource: 'pods', namespace },
    ]);
    if (missing.length > 0) {
      const message = say`${cannot}: pawl may not ${{ permissions: missing.map(describePermission) }}.`;
      throw refusal('gate/forbidden', message, "Grant pawl's user these permissions.");
    }
    await kube.create(job, { dryRun: true }).catch((error: unknown) => {
      if (!isRejection(error) && !hasStatus(error, 404)) throw error;
      const message = say`${cannot}. ${{ error: messageOf(error) }}`;
      throw refusal('gate/job-rejected', message, `Correct ${gate.manifest}, or create what it needs.`);
    });
  });
}

function endingOf(job: Job) {
  return ['Complete', 'Failed'].map((type) => conditionOf(job, type)).find((each) => each?.status === 'True');
}

async function inItsCluster<Result>(
  context: GateContext,
  gate: JobGate,
  work: (kube: KubeClient) => Promise<Result>,
): Promise<Result> {
  const { clusters, subject, redactor, signal } = context;
  const { namespace, name } = subject;
  const cluster = gate.cluster ?? subject.cluster;
  if (gate.inWorkloadCluster && !name) {
    const text = say`The ${gateOf(context)} runs inside a workload cluster, and this run has none at ${{ point: subject.point }}.`;
    throw refusal('gate/no-workload-cluster', text, 'Name it in the gates of an upgrade of a workload cluster.');
  }
  if (cluster === undefined) {
    throw refusal(
      'gate/no-cluster',
      say`The ${gateOf(context)} does not say in which cluster its Job runs after a wave.`,
      "Set its job.cluster in the worker's configuration. To run it in each cluster, name it in afterHop instead.",
    );
  }
  // Without a Temporal server every name opens the command's own cluster, where this Job must not land.
  if (gate.cluster && !(await clusters.list()).some((each) => each.name === gate.cluster)) {
    throw refusal(
      'gate/unknown-cluster',
      say`The ${gateOf(context)} runs its Job in the cluster "${{ cluster: gate.cluster }}", which this worker does not know.`,
      'Correct its job.cluster, or start the run on a worker that has this cluster.',
    );
  }
  const kube = (await clusters.open(cluster)).kube.withSignal(signal);
  if (!gate.inWorkloadCluster || !namespace || !name) return work(kube);
  return insideCluster({ kube, signal, session: { redactor } }, { namespace, name }, work);
}

/** What a Job has to say, from the status of its newest pod. Empty where that has nothing to complain of. */
async function outputOf(kube: KubeClient, job: Job, redactor: Redactor): Promise<string> {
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
