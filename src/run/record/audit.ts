/** A record's audit: who asked for, approved and controlled the run, and what its gates said. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval, ControlEntry } from '../../api/approval.js';
import type { Audit, RecordedControl } from '../../api/history.js';
import { requestOf } from '../../api/options.js';
import type { RunView } from '../../api/run.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { KubeClient } from '../../kube/client.js';
import { unlessRejected } from '../../kube/errors.js';
import type { Writer } from '../../kube/writer.js';
import type { JsonObject } from '../../lib/json.js';
import { canonicalJson } from '../../releases/digest.js';
import { planMarkOf, WAVE_LASTS_MS } from '../approvals.js';
import type { Lock } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { digestOfPart, digestOfRequest, FRESH_MS, isFresh, personOf, verify } from '../statement.js';
import { AUDIT_ANNOTATION, installCrd, isOfWholeFleet, isSameControl, type UpgradeRecord } from './crd.js';

/** An API server takes a moment to use the new schema of a CRD. */
const SCHEMA_POLLS = 10;

type Spec = UpgradeRecord['spec'];

const unverified = ({ name, at, wave }: Approval): Approval => ({ name, at, wave, verified: false });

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

async function recordedControl(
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
    live = (await unlessRejected(writer.patch(live, { status: { audit } }, { subresource: 'status' }))) ?? live;
    return canonicalJson(live.status?.audit ?? {}) === wanted;
  };
  let kept = await isKept();
  if (!kept && (await unlessRejected(installCrd(kube, writer)))) {
    for (let poll = 1; !kept && poll <= SCHEMA_POLLS; poll++) kept = await sleep(poll * 20).then(isKept);
  }
  if (!kept || live.metadata.annotations?.[AUDIT_ANNOTATION] !== undefined) {
    live = await writer.patch(live, { metadata: { annotations: { [AUDIT_ANNOTATION]: kept ? null : wanted } } });
  }
  return migratedRecord(live);
}

/**
 * Who is verified in a record. Anyone who may edit one can write into it what they like, or copy it from another. So a
 * person is taken from their statement, and only where that is about what this record says.
 */
export async function verifiedAudit(record: UpgradeRecord, link?: ConsoleLink): Promise<Audit> {
  const { audit, spec } = record;
  const { requester, approvals, controls = [] } = audit;
  const run = record.metadata.name;
  const waves = await Promise.all((approvals ?? []).map((each) => waveOf(each, record, link)));
  const approvalOf = async (entry: Approval, index: number) => {
    const own = await verify(link, entry.statement, 'approve');
    return waves[index]?.by ?? (own?.act.run === run && own.act.plan === spec.planDigest ? own.by : unverified(entry));
  };
  const requesterOf = async ({ name, at, statement }: Partial<Approval>) => {
    const ofFleet = waves.find((each) => each?.act.requester)?.act.requester;
    const own = await signerOf(statement, record, link);
    return own ?? (ofFleet ? { ...personOf(ofFleet), at } : { name, at, verified: false });
  };
  const controlOf = ({ name: by, ...entry }: RecordedControl, index: number) =>
    recordedControl({ ...entry, by }, controls.slice(0, index), record, link);
  return {
    ...audit,
    requester: requester && (await requesterOf(requester)),
    approvals: approvals && (await Promise.all(approvals.map(approvalOf))),
    controls: await Promise.all(controls.map(controlOf)),
  };
}

/** The inputs that the record may describe. */
function inputsOf(record: UpgradeRecord): JsonObject[] {
  const { request, cluster, reason, planDigest = '' } = record.spec;
  if (isOfWholeFleet(record)) return record.possibleOptions.map((options) => ({ ...options, reason }));
  return record.possibleOptions
    .filter((options) => planDigest.startsWith(String(options.planDigest ?? '')))
    .map((options) => ({ ...options, ...request, cluster, reason }));
}

async function signerOf(statement: unknown, record: UpgradeRecord, link?: ConsoleLink) {
  const [{ spec }, inputs] = [record, inputsOf(record)];
  const signed = await verify(link, statement, 'request');
  if (!signed || signed.by.name !== spec.requestedBy) return undefined;
  const { act, by } = signed;
  const isInTime = act.standing ? ageOf(by, spec) >= -FRESH_MS : isFresh(by, spec.requestedAt);
  return isInTime && inputs.some((input) => digestOfRequest(spec.type ?? '', input) === act.request) ? by : undefined;
}

/** Without `part`, only the approval of a wave of one cluster can be checked. */
async function waveOf({ statement, wave }: Approval, record: UpgradeRecord, link?: ConsoleLink) {
  const { metadata, spec, audit } = record;
  const signed = await verify(link, statement, 'approveWave');
  if (isOfWholeFleet(record)) {
    const isOwn = signed?.act.run === metadata.name && signed.act.wave === wave;
    return isOwn ? { ...signed, by: { ...signed.by, wave } } : undefined;
  }
  // The same plan comes up again after a rollback, but then in another fleet run, or in none.
  if (!signed || signed.act.run !== audit.fleet) return undefined;
  const covers = ({ waive }: JsonObject) => {
    const mark = planMarkOf({ digest: spec.planDigest ?? '' }, { waive: Array.isArray(waive) ? waive : [] });
    const plans = Array.isArray(audit.part) ? audit.part : [mark];
    return plans.includes(mark) && signed.act.parts.includes(digestOfPart(plans));
  };
  const age = ageOf(signed.by, spec);
  return age >= -FRESH_MS && age < WAVE_LASTS_MS && inputsOf(record).some(covers) ? signed : undefined;
}

function ageOf({ at }: Approval, { requestedAt = '' }: Spec): number {
  return Date.parse(requestedAt) - Date.parse(at);
}
