import { randomBytes } from 'node:crypto';
import { type RunOptions, requestOf } from '../api/options.js';
import type { Plan, RunView } from '../api/run.js';
import type { KubeClient } from '../kube/client.js';
import { awaitEstablished } from '../kube/crds.js';
import { conditionOf, type KubeObject, refOf } from '../kube/objects.js';
import { EVENT } from '../kube/types.js';
import { retryOnConflict, type Writer } from '../kube/writer.js';
import { MANAGED_BY_PAWL } from './home.js';
import { nextCondition, type Readiness, readinessOf, timestampOf } from './ready-condition.js';
import { UPGRADE, UPGRADE_CRD } from './record-crd.js';

interface UpgradeRecord extends KubeObject {
  spec: { resumes?: number; [field: string]: unknown };
}

/** Creates the run's `Upgrade` resource. */
export async function openRecord(
  kube: KubeClient,
  writer: Writer,
  { input, plan, scope, view }: { input: RunOptions; plan: Plan; scope: string; view: RunView },
): Promise<void> {
  await awaitEstablished(kube, [await writer.ensure(UPGRADE_CRD)]);
  const waived = plan.checks.filter((check) => check.level === 'waived');
  // Applied, because the API server holds back a plain create for two seconds while a CRD is new.
  await writer.applyOwn({
    ...UPGRADE,
    metadata: { name: view.run, labels: MANAGED_BY_PAWL },
    spec: {
      type: view.type,
      cluster: view.cluster,
      scope,
      request: requestOf(input),
      requestedBy: view.requestedBy,
      requestedAt: view.startedAt,
      approvedBy: view.approvedBy,
      reason: input.reason,
      planDigest: plan.digest,
      summary: plan.summary,
      waivers: waived.map((check) => `${check.name}: ${check.message}`),
    },
  });
  await updateRecord(kube, writer, view);
}

/** Shows the view in the run's record. A record that someone deleted stays deleted. */
export function updateRecord(kube: KubeClient, writer: Writer, view: RunView): Promise<void> {
  return retryOnConflict(async () => {
    let record = await kube.get<UpgradeRecord>({ ...UPGRADE, name: view.run });
    if (!record) return;
    const old = conditionOf(record, 'Ready');
    const readiness = readinessOf(view);
    const leavesFailed = old?.reason === 'Failed' && readiness.reason !== 'Failed';
    if (leavesFailed && old.observedGeneration === record.metadata.generation) {
      // Only a new generation reopens Failed, so a reader that compares generations never trusts the old verdict.
      record = await writer.patch(record, { spec: { resumes: (record.spec.resumes ?? 0) + 1 } });
    }
    if (old?.reason !== readiness.reason || old.message !== readiness.message) await emit(writer, record, readiness);
    await writer.applyStatus(record, {
      phase: view.phase,
      step: view.outcome ? undefined : view.step?.id,
      workflowId: view.workflowId,
      controllersDown: view.controllersDown,
      conditions: [nextCondition(old, readiness, record.metadata.generation ?? 1, new Date())],
    });
  });
}

export async function deleteRecord(kube: KubeClient, writer: Writer, run: string): Promise<void> {
  const record = await kube.get({ ...UPGRADE, name: run });
  if (record) await writer.delete(record);
}

async function emit(writer: Writer, record: KubeObject, { event, message }: Readiness): Promise<void> {
  if (!event) return;
  const now = timestampOf(new Date());
  await writer
    .create({
      ...EVENT,
      // Kubernetes keeps the Events of cluster-scoped objects in `default`.
      metadata: { name: `${record.metadata.name}.${randomBytes(6).toString('hex')}`, namespace: 'default' },
      involvedObject: { ...refOf(record), uid: record.metadata.uid },
      ...event,
      message: message.slice(0, 1024),
      source: { component: 'pawl' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    })
    .catch(() => {}); // The condition says the same, and matters more.
}
