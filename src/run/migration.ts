/** Brings the locks and records that releases 0.1.0 and 0.2.0 stored into today's shape as they are read. */
import type { Audit } from '../api/history.js';
import { migrated } from '../api/migration.js';
import type { RunOptions } from '../api/options.js';
import { type RunView, workloadOf } from '../api/run.js';
import type { KubeObject } from '../kube/objects.js';
import { isJsonObject, type JsonObject, parseJson } from '../lib/json.js';
import { AUDIT_ANNOTATION, isSameControl, type UpgradeRecord } from './record/crd.js';

/** A schedule's workflows end in the time at which each was due. */
const SCHEDULED_ID = /^pawl\/schedule\/(.+)-\d{4}-\d\d-\d\dT[\d:]+Z$/;

/** 0.2.0 named a run's fleet only in the words with which it began the reason. */
function fleetInReason(reason = ''): string | undefined {
  return /^Fleet run (fleet-[\w-]+)/.exec(reason)?.[1];
}

export function migratedLock<Lock extends { view: RunView; input: RunOptions; fleet?: string }>(lock: Lock): Lock {
  const { view, input, fleet = fleetInReason(input.reason) } = lock;
  return { ...lock, fleet, view: { ...migrated(view), workload: view.workload ?? workloadOf(input) } };
}

/** The annotation goes before the typed fields, because it is removed once they hold all of it. */
export function migratedRecord(object: KubeObject): UpgradeRecord {
  const { spec = {}, status = {} } = object as Partial<UpgradeRecord>;
  const annotated = parseJson(object.metadata.annotations?.[AUDIT_ANNOTATION] ?? '');
  const audit = {
    // 0.1.0 kept only the approver's name.
    ...(spec.approvedBy && { approvals: [{ name: spec.approvedBy, verified: false }] }),
    ...status.audit,
    ...(isJsonObject(annotated) && { fleet: status.audit?.fleet ?? fleetInReason(spec.reason), ...annotated }),
  } as Audit;
  // A worker of 0.2.0 reads only the annotation, so its list may lack controls that the typed fields have.
  const hidden = status.audit?.controls?.filter((typed) => !audit.controls?.some((each) => isSameControl(each, typed)));
  if (hidden?.length) audit.controls = [...hidden, ...(audit.controls ?? [])];
  const possibleOptions = isJsonObject(audit.options) ? [audit.options] : usualOptions(spec, status.workflowId);
  return { ...object, spec, status, audit, possibleOptions };
}

/** 0.2.0 did not keep the options that were signed, so every mix of the usual ones is tried. */
function usualOptions({ requestedBy, planDigest, waivers = [] }: UpgradeRecord['spec'], workflowId = ''): JsonObject[] {
  const schedule = SCHEDULED_ID.exec(workflowId)?.[1];
  const usual = {
    requestedBy: schedule ? `schedule ${schedule}` : requestedBy,
    planDigest,
    requireApproval: true,
    ...(waivers.length > 0 && { waive: [...new Set(waivers.map((each) => each.split(':')[0]))] }),
  };
  return Object.entries(usual).reduce<JsonObject[]>(
    (mixes, [key, value]) => mixes.flatMap((mix) => [mix, { ...mix, [key]: value }]),
    [{}],
  );
}
