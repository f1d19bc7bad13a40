/** Holds a run to the approvals that the worker's configuration requires. Only signatures count, never what a workflow says. */
import { type Approval, type ApprovalRule, type Person, shortfallOf } from '../api/approval.js';
import { type Cause, cause, Refusal } from '../api/errors.js';
import type { RunOptions } from '../api/options.js';
import { say } from '../api/reasons.js';
import { advice, command } from '../api/remedies.js';
import type { Plan } from '../api/run.js';
import type { ConsoleLink } from '../config/approvals.js';
import type { KubeClient } from '../kube/client.js';
import { digestOf } from '../releases/digest.js';
import { readScope } from './lock/table.js';
import { migratedRecord } from './migration.js';
import type { Operation, PlanContext } from './operation.js';
import { scopeLabelOf, UPGRADE } from './record/crd.js';
import { digestOfPart, digestOfRequest, isFresh, personOf, type Standing, verify } from './statement.js';

/** Long enough for a monthly window. A run cannot tell that its fleet has been aborted. */
export const WAVE_LASTS_MS = 35 * 86_400_000;

export interface VerifiedApprovals {
  rules: ApprovalRule[];
  requester?: Person & { statement?: string };
  approvals: Approval[];
}

export interface ApprovalQuery {
  run: string;
  input: RunOptions;
  startedAt?: string;
  ofFleet?: boolean;
  isFromItsSchedule(signed: Approval, standing: Standing): Promise<boolean>;
}

/** What a wave's approval names of one cluster: its plan, and the checks that are waived for it. */
export function planMarkOf({ digest }: Pick<Plan, 'digest'>, { waive = [] }: Pick<RunOptions, 'waive'>): string {
  return digestOf([digest, waive.toSorted()]).slice(0, 24);
}

/** Undefined where the request is not signed, or not for this input and this moment or schedule. */
export async function verifiedRequester(
  link: ConsoleLink | undefined,
  type: string,
  input: Pick<RunOptions, 'signed'>,
  startedAt: string | undefined,
  isFromItsSchedule: ApprovalQuery['isFromItsSchedule'],
): Promise<Approval | undefined> {
  const signed = await verify(link, input.signed?.request, 'request');
  if (signed?.act.request !== digestOfRequest(type, input)) return undefined;
  const { standing } = signed.act;
  const holds = standing ? await isFromItsSchedule(signed.by, standing) : isFresh(signed.by, startedAt);
  return holds ? signed.by : undefined;
}

/** `statements` are those that the run has been sent. Its input may bring those of its wave. */
export async function verifyApprovals(
  operation: Operation,
  context: PlanContext,
  query: ApprovalQuery,
  plan: Plan,
  statements: string[] = [],
): Promise<VerifiedApprovals> {
  const { console: link } = context.session.clusters.config;
  const { run, input, startedAt, isFromItsSchedule } = query;
  const wave = await waveApprovals(context, operation.scopeOf(input), query, plan);
  const own = await Promise.all(statements.map((each) => verify(link, each, 'approve')));
  const approvals = own.flatMap((each) => (each?.act.run === run && each.act.plan === plan.digest ? each.by : []));
  return {
    rules: context.session.settings.approvals,
    requester: (await verifiedRequester(link, operation.type, input, startedAt, isFromItsSchedule)) ?? wave.requester,
    approvals: [...wave.approvals, ...approvals],
  };
}

async function waveApprovals(context: PlanContext, scope: string, { run, input, ofFleet }: ApprovalQuery, plan: Plan) {
  // A copy would outlast the fleet's abort, and lend its requester's name to any request.
  if (ofFleet === false) return { approvals: [] };
  const { wave = [], part = [] } = input.signed ?? {};
  const { console: link } = context.session.clusters.config;
  const verified = await Promise.all(wave.map((each) => verify(link, each, 'approveWave')));
  const signed = verified.flatMap((each) => (each?.act.parts.includes(digestOfPart(part)) ? each : []));
  if (signed.length === 0) return { approvals: [] };
  const named = signed[0]?.act.requester;
  // Statements that were copied together from two fleets must not lend one of them the other's requester.
  const isOneFleet = signed.every(({ act }) => act.run === signed[0]?.act.run);
  const [{ finished }, used] = await Promise.all([
    readScope(context.kube, scope),
    statementsUsed(context.kube, scope, run),
  ]);
  const [last] = finished;
  // It is good for one run: the same plan may come up again after a rollback. A statement's time is in whole seconds.
  const unspent = signed
    .filter(({ by }) => !used.includes(by.statement) && Date.now() < Date.parse(by.at) + WAVE_LASTS_MS)
    .filter(({ by }) => !last || Date.parse(last.finishedAt) < Date.parse(by.at) + 1000);
  const covers = isOneFleet && !input.supersede && part.includes(planMarkOf(plan, input));
  return {
    requester: isOneFleet && named ? personOf(named) : undefined,
    approvals: covers ? unspent.map(({ by }) => by) : [],
  };
}

/** The approvals with which other runs have locked this scope. */
async function statementsUsed(kube: KubeClient, scope: string, run: string): Promise<(string | undefined)[]> {
  const records = await kube.list(UPGRADE, { labels: scopeLabelOf(scope).join('=') });
  const others = records.filter(({ metadata }) => metadata.name !== run).map(migratedRecord);
  return others.flatMap(({ audit }) => audit.approvals ?? []).map(({ statement }) => statement);
}

export function whyNeverApproved(rules: ApprovalRule[], requester: Person | undefined): Cause | undefined {
  if (requester?.verified || !rules.some(({ notRequester }) => notRequester)) return undefined;
  return cause(
    'requester/unverified',
    'This cluster needs the approval of someone other than the requester, but the request is not signed.',
    advice`Start the run, fleet or schedule in the console, or first run ${command`pawl login`}. If you did, check that console.publicKeys in the worker's configuration has that console's key. A copy of a schedule is not signed: create it again.`,
  );
}

export function assertApproved({ rules, approvals, requester }: VerifiedApprovals): void {
  const shortfall = shortfallOf(rules, approvals, requester);
  if (!shortfall) return;
  const lacking = cause(
    'approval/missing',
    say`The plan needs ${{ shortfall }}.`,
    'Start again, and have it approved.',
  );
  throw new Refusal(whyNeverApproved(rules, requester) ?? lacking);
}
