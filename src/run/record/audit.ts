/** A record's audit: who asked for, approved and controlled the run, and what its gates said. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlEntry } from '../../api/approval.js';
import type { Audit, RecordedControl } from '../../api/history.js';
import { requestOf } from '../../api/options.js';
import type { RunView } from '../../api/run.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { KubeClient } from '../../kube/client.js';
import { isRejection } from '../../kube/errors.js';
import type { Writer } from '../../kube/writer.js';
import { canonicalJson, digestOf } from '../../releases/digest.js';
import type { Lock } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { isFresh, verify } from '../statement.js';
import { AUDIT_ANNOTATION, installCrd, isSameControl, UPGRADE, type UpgradeRecord } from './crd.js';

/** An API server takes a moment to use the new schema of a CRD. */
const SCHEMA_POLLS = 10;

/** Finds the records of one workload cluster among those of thousands. */
export function scopeLabelOf(scope: string): [key: string, value: string] {
  return ['pawl.dev/scope', digestOf(scope).slice(0, 16)];
}

/** The approvals with which other runs have locked this scope. */
export async function statementsUsed(kube: KubeClient, scope: string, run: string): Promise<(string | undefined)[]> {
  const records = await kube.list(UPGRADE, { labels: scopeLabelOf(scope).join('=') });
  const others = records.filter(({ metadata }) => metadata.name !== run).map(migratedRecord);
  return others.flatMap(({ audit }) => audit.approvals ?? []).map(({ statement }) => statement);
}

/** Of an input with statements, it keeps what a reader needs to check them. */
export function firstAudit({ input, fleet, view: { requester, approvals } }: Lock): Audit {
  const { signed, cluster: _cluster, reason: _reason, ...rest } = input;
  const request = requestOf(input);
  const options = signed && Object.fromEntries(Object.entries(rest).filter(([key]) => !(key in request)));
  return { requester, ...(approvals?.length && { approvals }), options, part: signed?.part, fleet: fleet || undefined };
}

/** What the view adds to the record's audit. */
export async function auditOfView(record: UpgradeRecord, view: RunView, link?: ConsoleLink): Promise<Audit> {
  const controls = [...(record.audit.controls ?? [])];
  for (const entry of view.controls ?? []) {
    const index = record.audit.controls?.findIndex((each) => isSameControl(each, entry)) ?? -1;
    const old = controls[index];
    if (old) controls[index] = { ...old, refused: old.refused ?? entry.refused };
    else controls.push(await recordedControl(entry, controls, record, link));
  }
  const endedAt = record.audit.endedAt ?? (view.outcome && new Date().toISOString());
  return { ...(controls.length > 0 && { controls }), endedAt };
}

export async function recordedControl(
  { control, at, by, statement, refused, clusters }: ControlEntry,
  earlier: RecordedControl[],
  { metadata, audit }: UpgradeRecord,
  link?: ConsoleLink,
): Promise<RecordedControl> {
  const signed = await verify(link, statement, 'control');
  // One from earlier in this run could be sent again by anyone who has read its history.
  const isNew = signed && isFresh(signed.by, at) && !earlier.some((each) => each.statement === statement);
  // A fleet passes its own resume on to its blocked runs.
  const runs = [metadata.name, control === 'resume' && audit.fleet];
  const person = isNew && runs.includes(signed.act.run) && signed.act.control === control && signed.by;
  return { ...(person || { name: by, verified: false }), control, at, refused, clusters };
}

/**
 * Sets these fields of the audit. An API server drops in silence what the installed CRD lacks, so its answer is checked,
 * and an older CRD is updated. Where pawl may not update it, the audit goes into the annotation.
 */
export async function updateAudit(kube: KubeClient, writer: Writer, record: UpgradeRecord, fields: Audit) {
  const audit = { ...record.audit, ...fields };
  const wanted = canonicalJson(audit);
  if (wanted === canonicalJson(record.audit)) return record;
  let live = record;
  const isKept = async () => {
    live = await writer
      .patch(live, { status: { audit } }, { subresource: 'status' })
      .catch((error: unknown) => (isRejection(error) ? live : Promise.reject(error)));
    return canonicalJson(live.status?.audit ?? {}) === wanted;
  };
  let kept = await isKept();
  if (!kept && (await installCrd(kube, writer))) {
    for (let poll = 1; !kept && poll <= SCHEMA_POLLS; poll++) kept = await sleep(poll * 20).then(isKept);
  }
  if (!kept || live.metadata.annotations?.[AUDIT_ANNOTATION] !== undefined) {
    live = await writer.patch(live, { metadata: { annotations: { [AUDIT_ANNOTATION]: kept ? null : wanted } } });
  }
  return migratedRecord(live);
}
