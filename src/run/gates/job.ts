import type { StepResult } from '../../api/activities.js';
import { durationMs } from '../../api/duration.js';
import { messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, command } from '../../api/remedies.js';
import type { JobGate } from '../../config/gates.js';
import { contextFromSecret } from '../../config/kubeconfig-secret.js';
import { KubeClient } from '../../kube/client.js';
import { hasStatus, isRejection } from '../../kube/errors.js';
import { openContext } from '../../kube/kubeconfig/kubeconfig.js';
import { conditionOf, nameOf } from '../../kube/objects.js';
import { describePermission, missingPermissions } from '../../kube/permissions.js';
import { Writer } from '../../kube/writer.js';
import { blocked, DONE, waiting } from '../step-result.js';
import { type AskContext, type GateContext, gateOf } from './context.js';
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
    const overran = Date.now() - Date.parse(job.metadata.creationTimestamp ?? '') > durationMs(timeout);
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
  const secret = { namespace, name: `${name}-kubeconfig` };
  const access = await openContext(await contextFromSecret(kube, secret, undefined, name), { redactor, env: {} });
  return work(new KubeClient(access, signal)).finally(() => access.close());
}
