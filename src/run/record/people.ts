/**
 * Who is verified in a record. Anyone who may edit one can write into it what they like, or copy it from another. So a
 * person is taken from their statement, and only where that is about what this record says.
 */
import type { Approval } from '../../api/approval.js';
import type { Audit, RecordedControl } from '../../api/history.js';
import type { ConsoleLink } from '../../config/approvals.js';
import { isJsonObject, type KubeObject } from '../../kube/objects.js';
import { dig } from '../../lib/json.js';
import { planMarkOf, WAVE_LASTS_MS } from '../approvals.js';
import { digestOfPart, digestOfRequest, FRESH_MS, isFresh, personOf, verify } from '../statement.js';
import { auditOf, isOfWholeFleet, recordedControl } from './audit.js';

interface Spec {
  type?: string;
  cluster?: string;
  request?: object;
  requestedBy?: string;
  requestedAt?: string;
  reason?: string;
  planDigest?: string;
  waivers?: string[];
}

/** A schedule's workflows end in the time at which each was due. */
const SCHEDULED_ID = /^pawl\/schedule\/(.+)-\d{4}-\d\d-\d\dT[\d:]+Z$/;

const unverified = ({ name, at, wave }: Approval): Approval => ({ name, at, wave, verified: false });

export async function verifiedAudit(record: KubeObject, link?: ConsoleLink): Promise<Audit> {
  const audit = auditOf(record);
  const { requester, approvals, controls = [] } = audit;
  const run = record.metadata.name;
  const spec = (record.spec ?? {}) as Spec;
  const inputs = inputsOf(record, spec, audit);
  const waves = await Promise.all(
    (approvals ?? []).map((each) =>
      isOfWholeFleet(record) ? ownWaveOf(each, run, link) : waveOf(each, spec, inputs, audit.part, link),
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

type Input = Record<string, unknown>;

/** The input that the record describes. One of 0.2.0 has not kept its options, so the usual ones are tried. */
function inputsOf(record: KubeObject, spec: Spec, { options }: Audit): Input[] {
  const { request, cluster, reason, planDigest = '', waivers = [] } = spec;
  if (isOfWholeFleet(record)) return isJsonObject(options) ? [{ ...options, reason }] : [];
  const shown = { ...request, cluster, reason };
  if (isJsonObject(options)) {
    return planDigest.startsWith(String(options.planDigest ?? '')) ? [{ ...options, ...shown }] : [];
  }
  const schedule = SCHEDULED_ID.exec(String(dig(record, 'status', 'workflowId')))?.[1];
  const usual = {
    requestedBy: [schedule ? `schedule ${schedule}` : spec.requestedBy],
    planDigest: [planDigest],
    requireApproval: [true],
    waive: waivers.length > 0 ? [[...new Set(waivers.map((each) => each.split(':')[0]))]] : [],
  };
  return Object.entries(usual).reduce<Input[]>(
    (inputs, [key, values]) => inputs.flatMap((input) => [input, ...values.map((each) => ({ ...input, [key]: each }))]),
    [shown],
  );
}

async function signerOf(statement: unknown, spec: Spec, inputs: Input[], link?: ConsoleLink) {
  const signed = await verify(link, statement, 'request');
  if (!signed || signed.by.name !== spec.requestedBy) return undefined;
  const { act, by } = signed;
  const isInTime = act.standing ? ageOf(by, spec) >= -FRESH_MS : isFresh(by, spec.requestedAt);
  return isInTime && inputs.some((input) => digestOfRequest(spec.type ?? '', input) === act.request) ? by : undefined;
}

/** `part` is absent from a record of 0.2.0, in which only the approval of a wave of one cluster can be checked. */
async function waveOf({ statement }: Approval, spec: Spec, inputs: Input[], part: unknown, link?: ConsoleLink) {
  const signed = await verify(link, statement, 'approveWave');
  // The same plan comes up again after a rollback, but then in another fleet run, or in none.
  if (!signed || !spec.reason?.includes(signed.act.run)) return undefined;
  const covers = ({ waive }: Input) => {
    const mark = planMarkOf({ digest: spec.planDigest ?? '' }, { waive: Array.isArray(waive) ? waive : [] });
    const plans = Array.isArray(part) ? part : [mark];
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
