/** The people behind a run, kept in an annotation of its record: every release's CRD admits one, and none prunes it. */
import type { ControlEntry } from '../../api/approval.js';
import type { Audit, RecordedControl } from '../../api/history.js';
import { type RunOptions, requestOf } from '../../api/options.js';
import type { RunView } from '../../api/run.js';
import type { ConsoleLink } from '../../config/approvals.js';
import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { dig, isJsonObject, parseJson } from '../../lib/json.js';
import { digestOf } from '../../releases/digest.js';
import { isFresh, verify } from '../statement.js';
import { UPGRADE } from './crd.js';

export const AUDIT = 'pawl.dev/audit';

/** How a fleet begins the reason of each of its runs. */
const OF_FLEET = /^Fleet run (fleet-[\w-]+)/;

export function isOfWholeFleet(record: KubeObject): boolean {
  return dig(record, 'spec', 'type') === 'upgradeFleet';
}

/** Finds the records of one workload cluster among those of thousands. */
export function scopeLabelOf(scope: string): [key: string, value: string] {
  return ['pawl.dev/scope', digestOf(scope).slice(0, 16)];
}

/** The approvals with which other runs have claimed this scope. */
export async function statementsUsed(kube: KubeClient, scope: string, run: string): Promise<(string | undefined)[]> {
  const records = await kube.list(UPGRADE, { labels: scopeLabelOf(scope).join('='), metadataOnly: true });
  const others = records.filter(({ metadata }) => metadata.name !== run);
  return others.flatMap((record) => auditOf(record).approvals ?? []).map(({ statement }) => statement);
}

/** How a record's audit begins. Of an input with statements, it keeps what a reader needs to check them. */
export function firstAudit(input: RunOptions, { requester, approvals }: RunView): Audit {
  const { signed, cluster: _cluster, reason: _reason, ...rest } = input;
  const request = requestOf(input);
  const options = signed && Object.fromEntries(Object.entries(rest).filter(([key]) => !(key in request)));
  return { requester, approvals, options, part: signed?.part };
}

export function auditOf({ metadata }: KubeObject): Audit {
  const audit = parseJson(metadata.annotations?.[AUDIT] ?? '');
  return isJsonObject(audit) ? audit : {};
}

/** The audit with what the view adds to it. Undefined where that is nothing. */
export async function nextAudit(record: KubeObject, view: RunView, link?: ConsoleLink): Promise<Audit | undefined> {
  const audit = auditOf(record);
  const { controls: known = [] } = audit;
  const controls = [...known];
  for (const entry of view.controls ?? []) {
    const index = known.findIndex(({ control, at }) => control === entry.control && at === entry.at);
    const old = known[index];
    if (!old) controls.push(await recordedControl(entry, controls, record, link));
    else if (entry.refused && !old.refused) controls[index] = { ...old, refused: entry.refused };
  }
  const ends = view.outcome !== undefined && audit.endedAt === undefined;
  if (!ends && controls.every((each, index) => each === known[index])) return undefined;
  return { ...audit, controls, ...(ends && { endedAt: new Date().toISOString() }) };
}

export async function recordedControl(
  { control, at, by, statement, refused, clusters }: ControlEntry,
  earlier: RecordedControl[],
  record: KubeObject,
  link?: ConsoleLink,
): Promise<RecordedControl> {
  const signed = await verify(link, statement, 'control');
  // One from earlier in this run could be sent again by anyone who has read its history.
  const isNew = signed && isFresh(signed.by, at) && !earlier.some((each) => each.statement === statement);
  // A fleet passes its own resume on to its blocked runs.
  const fleet = control === 'resume' && OF_FLEET.exec(String(dig(record, 'spec', 'reason')))?.[1];
  const person =
    isNew && [record.metadata.name, fleet].includes(signed.act.run) && signed.act.control === control && signed.by;
  return { ...(person || { name: by, verified: false }), control, at, refused, clusters };
}
