import { randomBytes } from 'node:crypto';
import type { Audit, RecordedGate } from '../../api/history.js';
import { type RunOptions, requestOf } from '../../api/options.js';
import type { Plan, RunView } from '../../api/run.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { awaitEstablished } from '../../kube/crds.js';
import { conditionOf, type JsonObject, type KubeObject, refOf } from '../../kube/objects.js';
import { EVENT } from '../../kube/types.js';
import { retryOnConflict, type Writer } from '../../kube/writer.js';
import { MANAGED_BY_PAWL } from '../home.js';
import { AUDIT, auditOf, firstAudit, nextAudit, scopeLabelOf } from './audit.js';
import { UPGRADE, UPGRADE_CRD } from './crd.js';
import { nextCondition, type Readiness, readinessOf, timestampOf } from './ready-condition.js';

/** The day of the request, as `20270114`, which a label selector can compare. */
const DAY = 'pawl.dev/day';
/** All of an object's annotations must fit into 256 KiB. */
const MOST_GATES = 300;
const LONGEST_CAUSE = 200;

/** The day before which a cluster has no record left to delete. To look, its API server must read every record. */
const clearedBefore = new WeakMap<ClusterAccess, string>();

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
    metadata: {
      name: view.run,
      labels: { ...labelsOfRecord(view), ...Object.fromEntries([scopeLabelOf(scope)]) },
      annotations: { [AUDIT]: JSON.stringify(firstAudit(input, view)) },
    },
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
  // The first step writes the controls, once their signatures can be checked.
  await updateRecord(kube, writer, { ...view, controls: undefined });
}

export function labelsOfRecord({ startedAt }: RunView): Record<string, string> {
  return { ...MANAGED_BY_PAWL, [DAY]: dayOf(startedAt) };
}

/** Shows the view in the run's record. A record that someone deleted stays deleted. */
export function updateRecord(kube: KubeClient, writer: Writer, view: RunView, link?: ConsoleLink): Promise<void> {
  return retryOnConflict(async () => {
    let record = await kube.get<UpgradeRecord>({ ...UPGRADE, name: view.run });
    if (!record) return;
    const audit = await nextAudit(record, view, link);
    if (audit) record = await writeAudit(writer, record, audit);
    const old = conditionOf(record, 'Ready');
    const readiness = readinessOf(view);
    const leavesFailed = old?.reason === 'Failed' && readiness.reason !== 'Failed';
    if (leavesFailed && old.observedGeneration === record.metadata.generation) {
      // Only a new generation reopens Failed, so a reader that compares generations never trusts the old verdict.
      record = await writer.patch(record, { spec: { resumes: (record.spec.resumes ?? 0) + 1 } });
    }
    await showStatus(writer, record, readiness, {
      phase: view.phase,
      step: view.outcome ? undefined : view.step?.id,
      workflowId: view.workflowId,
      controllersDown: view.controllersDown,
    });
  });
}

export async function showStatus(writer: Writer, record: KubeObject, readiness: Readiness, status: JsonObject) {
  const old = conditionOf(record, 'Ready');
  if (old?.reason !== readiness.reason || old.message !== readiness.message) await emit(writer, record, readiness);
  const conditions = [nextCondition(old, readiness, record.metadata.generation ?? 1, new Date())];
  await writer.applyStatus(record, { ...status, conditions });
}

/** Adds a gate's verdict, unless it only repeats the last one. */
export function recordGate(kube: KubeClient, writer: Writer, run: string, verdict: Omit<RecordedGate, 'at'>) {
  const gist = ({ gate, point, version, passed }: typeof verdict) => JSON.stringify([gate, point, version, passed]);
  return retryOnConflict(async () => {
    const record = await kube.get({ ...UPGRADE, name: run });
    if (!record) return;
    const { gates = [], ...audit } = auditOf(record);
    if (gates.slice(-1).some((last) => gist(last) === gist(verdict))) return;
    const entry = { ...verdict, cause: verdict.cause?.slice(0, LONGEST_CAUSE), at: new Date().toISOString() };
    await writeAudit(writer, record, { ...audit, gates: [...gates, entry].slice(-MOST_GATES) });
  });
}

function writeAudit<T extends KubeObject>(writer: Writer, record: T, audit: Audit): Promise<T> {
  return writer.patch(record, { metadata: { annotations: { [AUDIT]: JSON.stringify(audit) } } });
}

/** Gives the record of an earlier release its day, without which it would never expire. */
export async function dateRecord(kube: KubeClient, writer: Writer, run: string): Promise<void> {
  const record = await kube.get({ ...UPGRADE, name: run });
  if (!record || record.metadata.labels?.[DAY]) return;
  await writer.patch(record, { metadata: { labels: { [DAY]: dayOf(record.metadata.creationTimestamp ?? '') } } });
}

/** Some of those that were asked for before that time, but for the runs that are `kept`. Each run that ends takes its share. */
export async function deleteOldRecords(
  kube: KubeClient,
  writer: Writer,
  before: Date,
  kept: Set<string>,
): Promise<void> {
  const day = dayOf(before.toISOString());
  if (clearedBefore.get(kube.access) === day) return;
  const page = await kube.page(UPGRADE, { labels: `${DAY}<${day}`, metadataOnly: true, limit: 100 });
  await concurrently(
    page.items.filter(({ metadata }) => !kept.has(metadata.name)),
    (record) => writer.delete(record),
  );
  if (!page.continue) clearedBefore.set(kube.access, day);
}

function dayOf(time: string): string {
  return time.slice(0, 10).replaceAll('-', '');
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
