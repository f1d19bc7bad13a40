import type { StepResult } from '../../api/activities.js';
import { durationMs } from '../../api/duration.js';
import { messageOf } from '../../api/errors.js';
import type { JobGate } from '../../config/gates.js';
import { contextFromSecret } from '../../config/kubeconfig-secret.js';
import { KubeClient } from '../../kube/client.js';
import { hasStatus, isRejection } from '../../kube/errors.js';
import { openContext } from '../../kube/kubeconfig/kubeconfig.js';
import { conditionOf, nameOf } from '../../kube/objects.js';
import { describePermission, missingPermissions } from '../../kube/permissions.js';
import { Writer } from '../../kube/writer.js';
import { type AskContext, type GateContext, gateRefusal } from './context.js';
import { JOB, type Job, jobOf, jobPrefixOf, readManifest, STEP_LABEL } from './job-manifest.js';
import { outputOf } from './job-output.js';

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
  const title = `gate "${context.subject.gate}"`;

  return inItsCluster(context, gate, async (kube) => {
    const jobs = await kube.list<Job>(JOB, { namespace, labels: { [STEP_LABEL]: id } });
    const latest = Math.max(Number(context.cursor) || 0, ...jobs.map(numberOf));
    const job = jobs.find((each) => numberOf(each) === latest);
    const object = objectOf(latest);
    const ending = job && endingOf(job);
    if (ending?.type === 'Complete') return { state: 'done' };

    if (latest === 0 || context.resumedFrom === object) {
      const writer = new Writer(kube, context.guard);
      // One that overran its time must not run beside its successor.
      if (job && !ending) await writer.delete(job);
      await writer.ensure(jobOf(context, manifest, id, latest + 1, durationMs(timeout)));
      context.save(String(latest + 1));
      return { state: 'waiting', on: `the ${title}: ${objectOf(latest + 1)}` };
    }
    context.save(String(latest));
    if (!job) return { state: 'blocked', object, cause: `The ${title} has no verdict: ${object} was deleted.` };

    const output = await outputOf(kube, job, context.redactor);
    const overran = Date.now() - Date.parse(job.metadata.creationTimestamp ?? '') > durationMs(timeout);
    if (!ending && !overran) return { state: 'waiting', on: `the ${title}: ${object}${output && `. ${output}`}` };
    const how = ending
      ? `failed: ${object} ended with ${ending.reason}`
      : `did not pass in ${timeout}: ${object} runs on`;
    const remedy = `Its whole log, in the cluster where it ran: kubectl logs -n ${namespace} job/${job.metadata.name}`;
    return { state: 'blocked', object, cause: `The ${title} ${how}. ${output}`.trim(), remedy };
  });
}

/** Has the API server judge the Job in a dry run, and sees that pawl could follow it. */
export async function rehearseJob(context: GateContext, gate: JobGate, timeout: string): Promise<void> {
  const manifest = await readManifest(context, gate);
  const { namespace } = manifest.metadata;
  const job = jobOf(context, manifest, jobPrefixOf(context, 'rehearsal'), 1, durationMs(timeout));
  const cannot = `The gate "${context.subject.gate}" cannot run`;
  await inItsCluster(context, gate, async (kube) => {
    const missing = await missingPermissions(kube, [
      ...['get', 'list', 'create', 'delete'].map((verb) => ({ verb, group: 'batch', resource: 'jobs', namespace })),
      { verb: 'list', group: '', resource: 'pods', namespace },
    ]);
    if (missing.length > 0) {
      const message = `${cannot}: pawl may not ${missing.map(describePermission).join(', ')}.`;
      throw gateRefusal(message, "Grant pawl's user these permissions.");
    }
    await kube.create(job, { dryRun: true }).catch((error: unknown) => {
      if (!isRejection(error) && !hasStatus(error, 404)) throw error;
      throw gateRefusal(`${cannot}. ${messageOf(error)}`, `Correct ${gate.manifest}, or create what it needs.`);
    });
  });
}

function endingOf(job: Job) {
  return ['Complete', 'Failed'].map((type) => conditionOf(job, type)).find((each) => each?.status === 'True');
}

async function inItsCluster<Result>(
  { clusters, subject, redactor, signal }: GateContext,
  gate: JobGate,
  work: (kube: KubeClient) => Promise<Result>,
): Promise<Result> {
  const { namespace, name } = subject;
  const cluster = gate.cluster ?? subject.cluster;
  if (gate.inWorkloadCluster && !name) {
    throw gateRefusal(
      `The gate "${subject.gate}" runs inside a workload cluster, and at ${subject.point} of this run there is none.`,
      'Name it in the gates of an upgrade of a workload cluster.',
    );
  }
  if (cluster === undefined) {
    throw gateRefusal(
      `The gate "${subject.gate}" does not say in which cluster its Job runs after a wave.`,
      "Set its job.cluster in the worker's configuration. To run it in each cluster, name it in afterHop instead.",
    );
  }
  // Without a Temporal server every name opens the command's own cluster, where this Job must not land.
  if (gate.cluster && !(await clusters.list()).some((each) => each.name === gate.cluster)) {
    throw gateRefusal(
      `The gate "${subject.gate}" runs its Job in the cluster "${gate.cluster}", which this worker does not know.`,
      'Correct its job.cluster, or start the run on a worker that has this cluster.',
    );
  }
  const kube = (await clusters.open(cluster)).kube.withSignal(signal);
  if (!gate.inWorkloadCluster || !namespace || !name) return work(kube);
  const secret = { namespace, name: `${name}-kubeconfig` };
  const access = await openContext(await contextFromSecret(kube, secret, undefined, name), { redactor, env: {} });
  return work(new KubeClient(access, signal)).finally(() => access.close());
}
