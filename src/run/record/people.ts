/**
 * Who is verified in a record. Anyone who may edit one can write into it what they like, or copy it from another. So a
 * person is taken from their statement, and only where that is about what this record says.
 */
import type { Approval } from '../../api/approval.js';
import type { Audit, RecordedControl } from '../../api/history.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { JsonObject } from '../../lib/json.js';
import { planMarkOf, WAVE_LASTS_MS } from '../approvals.js';
import { digestOfPart, digestOfRequest, FRESH_MS, isFresh, personOf, verify } from '../statement.js';
import { recordedControl } from './audit.js';
import { isOfWholeFleet, type UpgradeRecord } from './crd.js';

type Spec = UpgradeRecord['spec'];

const unverified = ({ name, at, wave }: Approval): Approval => ({ name, at, wave, verified: false });

export async function verifiedAudit(record: UpgradeRecord, link?: ConsoleLink): Promise<Audit> {
  const { audit, spec } = record;
  const { requester, approvals, controls = [] } = audit;
  const run = record.metadata.name;
  const inputs = inputsOf(record);
  const waves = await Promise.all(
    (approvals ?? []).map((each) =>
      isOfWholeFleet(record) ? ownWaveOf(each, run, link) : waveOf(each, record, inputs, link),
    ),
  );
  const approvalOf = async (entry: Approval, index: number) => {
    const own = await verify(link, entry.statement, 'approve');
    return waves[index]?.by ?? (own?.act.run === run && own.act.plan === spec.planDigest ? own.by : unverified(entry));
  };
  const requesterOf = async ({ name, at, statement }: Partial<Approval>) => {
    const ofFleet = waves.find((each) => each?.act.requester)?.act.requester;
    const own = await signerOf(statement, spec, inputs, link);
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

async function signerOf(statement: unknown, spec: Spec, inputs: JsonObject[], link?: ConsoleLink) {
  const signed = await verify(link, statement, 'request');
  if (!signed || signed.by.name !== spec.requestedBy) return undefined;
  const { act, by } = signed;
  const isInTime = act.standing ? ageOf(by, spec) >= -FRESH_MS : isFresh(by, spec.requestedAt);
  return isInTime && inputs.some((input) => digestOfRequest(spec.type ?? '', input) === act.request) ? by : undefined;
}

/** Without `part`, only the approval of a wave of one cluster can be checked. */
async function waveOf(
  { statement }: Approval,
  { spec, audit }: UpgradeRecord,
  inputs: JsonObject[],
  link?: ConsoleLink,
) {
  const signed = await verify(link, statement, 'approveWave');
  // The same plan comes up again after a rollback, but then in another fleet run, or in none.
  if (!signed || signed.act.run !== audit.fleet) return undefined;
  const covers = ({ waive }: JsonObject) => {
    const mark = planMarkOf({ digest: spec.planDigest ?? '' }, { waive: Array.isArray(waive) ? waive : [] });
    const plans = Array.isArray(audit.part) ? audit.part : [mark];
    return plans.includes(mark) && signed.act.parts.includes(digestOfPart(plans));
  };
  const age = ageOf(signed.by, spec);
  return age >= -FRESH_MS && age < WAVE_LASTS_MS && inputs.some(covers) ? signed : undefined;
}

/** In a fleet's own record. */
async function ownWaveOf({ statement, wave }: Approval, run: string, link?: ConsoleLink) {
  const signed = await verify(link, statement, 'approveWave');
  return signed?.act.run === run && signed.act.wave === wave ? { ...signed, by: { ...signed.by, wave } } : undefined;
}

function ageOf({ at }: Approval, { requestedAt = '' }: Spec): number {
  return Date.parse(requestedAt) - Date.parse(at);
}
