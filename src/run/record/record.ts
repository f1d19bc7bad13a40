import { randomBytes } from 'node:crypto';
import type { FleetRecord } from '../../api/fleet-record.js';
import type { Audit, RecordedGate } from '../../api/history.js';
import { requestOf } from '../../api/options.js';
import type { Plan, RunView } from '../../api/run.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { hasStatus, unlessRejected } from '../../kube/errors.js';
import { conditionOf, type JsonObject, type KubeObject, refOf } from '../../kube/objects.js';
import { EVENT } from '../../kube/types.js';
import { retryOnConflict, type Writer } from '../../kube/writer.js';
import { MANAGED_BY_PAWL } from '../home.js';
import { type Lock, unguarded } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { auditOfView, firstAudit, updateAudit } from './audit.js';
import { installCrd, scopeLabelOf, UPGRADE, type UpgradeRecord } from './crd.js';
import { nextCondition, type Readiness, readinessOf, timestampOf } from './ready-condition.js';

/** The day of the request, as `20270114`, which a label selector can compare. */
export const DAY = 'pawl.dev/day';
/** The audit may have to fit into an annotation, where 256 KiB is the limit. */
const MOST_GATES = 300;
const LONGEST_CAUSE = 200;

/** The day before which a cluster has no record left to delete. To look, its API server must read every record. */
const clearedBefore = new WeakMap<ClusterAccess, string>();

/** Runs `edit` on a run's record, again after a conflict. A record that someone deleted stays deleted. */
export function withRecord(kube: KubeClient, run: string, edit: (record: UpgradeRecord) => Promise<unknown>) {
  return retryOnConflict(async () => {
    const object = await kube.get({ ...UPGRADE, name: run });
    if (object) await edit(migratedRecord(object));
  });
}

/** Creates the run's `Upgrade` resource. */
export async function openRecord(kube: KubeClient, writer: Writer, lock: Lock, plan: Plan): Promise<void> {
  const { input, scope, view } = lock;
  // A CRD that pawl may not update stays in use.
  await unlessRejected(installCrd(kube, writer));
  const waived = plan.checks.filter((check) => check.level === 'waived');
  // Applied, because the API server holds back a plain create for two seconds while a CRD is new.
  await writer.applyOwn({
    ...UPGRADE,
    metadata: { name: view.run, labels: { ...labelsOfRecord(view), ...Object.fromEntries([scopeLabelOf(scope)]) } },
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
  await withRecord(kube, view.run, async (record) =>
    showView(writer, await updateAudit(kube, writer, record, firstAudit(lock)), view),
  );
}

function labelsOfRecord({ startedAt }: RunView): Record<string, string> {
  return { ...MANAGED_BY_PAWL, [DAY]: dayOf(startedAt) };
}

export function updateRecord(kube: KubeClient, writer: Writer, view: RunView, link?: ConsoleLink): Promise<void> {
  return withRecord(kube, view.run, async (record) =>
    showView(writer, await updateAudit(kube, writer, record, await auditOfView(record, view, link)), view),
  );
}

async function showView(writer: Writer, record: UpgradeRecord, view: RunView): Promise<void> {
  const { phase, outcome, step, workflowId, controllersDown } = view;
  const old = conditionOf(record, 'Ready');
  const readiness = readinessOf(view);
  const leavesFailed = old?.reason === 'Failed' && readiness.reason !== 'Failed';
  // Only a new generation reopens Failed, so a reader that compares generations never trusts the old verdict.
  const reopens = leavesFailed && old.observedGeneration === record.metadata.generation;
  const live = reopens ? await writer.patch(record, { spec: { resumes: (record.spec.resumes ?? 0) + 1 } }) : record;
  await showStatus(writer, live, readiness, {
    phase,
    step: outcome ? undefined : step?.id,
    workflowId,
    controllersDown,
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
  return withRecord(kube, run, async (record) => {
    const { gates = [] } = record.audit;
    if (gates.slice(-1).some((last) => gist(last) === gist(verdict))) return;
    const entry = { ...verdict, cause: verdict.cause?.slice(0, LONGEST_CAUSE), at: new Date().toISOString() };
    await updateAudit(kube, writer, record, { gates: [...gates, entry].slice(-MOST_GATES) });
  });
}

/** Gives a record of 0.1.0 its day, without which it would never expire. */
export function dateRecord(kube: KubeClient, writer: Writer, run: string): Promise<void> {
  return withRecord(kube, run, async (record) => {
    const { labels, creationTimestamp = '' } = record.metadata;
    if (!labels?.[DAY]) await writer.patch(record, { metadata: { labels: { [DAY]: dayOf(creationTimestamp) } } });
  });
}

/** Deletes one page of the records from before that time, except those of runs that are kept. The next run deletes the next. */
export async function deleteOldRecords(
  kube: KubeClient,
  writer: Writer,
  before: Date,
  isKept: (run: string) => Promise<boolean>,
): Promise<void> {
  const day = dayOf(before.toISOString());
  if (clearedBefore.get(kube.access) === day) return;
  const page = await kube.page(UPGRADE, { labels: `${DAY}<${day}`, metadataOnly: true, limit: 100 });
  await concurrently(page.items, async (record) => (await isKept(record.metadata.name)) || writer.delete(record));
  if (!page.continue) clearedBefore.set(kube.access, day);
}

export function dayOf(time: string): string {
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

/** Writes the whole record, without a lock. Its reader checks the statements. A cluster with no records gets none. */
export async function writeFleetRecord(kube: KubeClient, record: FleetRecord): Promise<void> {
  const { view, summary, approvals, gates, input, ending } = record;
  const { run, type, cluster, requester, requestedBy, startedAt, reason, phase, outcome, step, workflowId } = view;
  const controls = record.controls.map(({ by, ...entry }) => ({ ...entry, name: by, verified: false }));
  const audit: Audit = { requester, approvals, controls, gates, options: input, endedAt: outcome && view.since };
  // A fleet that is done may have left clusters in trouble.
  const readiness = { ...readinessOf(view), ...(ending && { message: ending }) };
  const writer = unguarded(kube);
  await retryOnConflict(async () => {
    const written = await writer.applyOwn({
      ...UPGRADE,
      metadata: { name: run, labels: labelsOfRecord(view) },
      spec: { type, cluster, requestedBy, requestedAt: startedAt, reason, summary },
    });
    const audited = await updateAudit(kube, writer, migratedRecord(written), audit);
    await showStatus(writer, audited, readiness, { phase, step: outcome ? undefined : step?.id, workflowId });
  }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  });
}
