import { createHmac } from 'node:crypto';
import { refusingChecks } from '../../api/endings.js';
import { type Cause, cause, Refusal } from '../../api/errors.js';
import { type RunOptions, requestOf } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import { advice, advised, joined, option, remedyOf } from '../../api/remedies.js';
import type { Check, Plan } from '../../api/run.js';
import { didYouMean } from '../../api/suggest.js';
import { grouped } from '../../lib/grouped.js';
import { canonicalJson, digestOf } from '../../releases/digest.js';
import { finding } from '../checks.js';
import { withGates } from '../gates/gate.js';
import { digestKey } from '../home.js';
import type { Operation, PlanContext } from '../operation.js';
import { learnSecrets, type Pin } from './pin.js';

const CHECKS_SHOWN_PER_NAME = 20;
const LONGEST_MESSAGE = 1000;

type Viewer = Pick<PlanContext['session'], 'redactor' | 'settings'>;

/** Equal for two inputs that ask for the same, whatever they call the cluster. */
export function requestDigest(type: string, input: object): string {
  return digestOf({ type, request: requestOf(input) });
}

/** Plans, applies the waivers, and gives the plan its digest. */
export async function makePlan(operation: Operation, context: PlanContext, input: RunOptions): Promise<Pin> {
  assertKnownWaivers(operation, input.waive ?? []);
  const [key, ungated] = await Promise.all([digestKey(context.kube), operation.plan(context, input)]);
  const draft = await withGates(ungated, operation, context, input);
  learnSecrets(context.session.redactor, draft.pinned);
  const plan: Plan = {
    type: operation.type,
    cluster: input.cluster,
    uid: context.uid,
    // Keyed, because the pinned objects include Secrets, which a plain hash would open to guessing.
    digest: createHmac('sha256', key)
      .update(canonicalJson([operation.type, draft.pinned, ...(input.gates ? [input.gates] : [])]))
      .digest('hex'),
    changes: draft.changes,
    summary: draft.summary,
    checks: shownChecks(draft.checks, input.waive ?? [], context.session),
    ...(draft.pointOfNoReturn && { pointOfNoReturn: draft.pointOfNoReturn, noReturnStep: draft.noReturnStep }),
    ...(draft.ownerRules && { ownerRules: draft.ownerRules }),
    ...(draft.alone && { alone: true }),
    details: draft.details,
  };
  return { plan: context.session.redactor.deep(plan), pinned: draft.pinned, secrets: draft.secrets ?? [] };
}

/** The checks as they are shown: with the waivers applied, redacted, and not too many. */
export function shownChecks(checks: Check[], waivers: string[], { redactor, settings }: Viewer): Check[] {
  // A standing waiver must not hide a fault that pawl has since become able to see.
  const byLevel: Partial<Record<Check['level'], string[]>> = {
    fail: waivers,
    unknown: [...waivers, ...settings.waiveUnknown],
  };
  const all = checks.map((check): Check => {
    const waived = isWaived(check, byLevel[check.level] ?? []);
    // Redacted first: half a secret would not be recognised.
    const clean = redactor.deep(check, 'checks');
    return { ...clean, level: waived ? 'waived' : check.level, message: clean.message.slice(0, LONGEST_MESSAGE) };
  });
  return shorten(all);
}

export function isWaived(check: Check, waivers: string[]): boolean {
  return waivers.includes(check.name) || waivers.includes(waiverOf(check));
}

function waiverOf({ name, subject }: Check): string {
  return subject ? `${name}:${subject}` : name;
}

/** Every reason not to carry out a plan. */
export function objectionsTo(plan: Plan, input: RunOptions, waivable: readonly string[]): Cause[] {
  const causes = withWaiverHints(refusingChecks(plan), waivable).map(
    ({ name, level: _level, subject: _subject, remedy = '', ...rest }) => ({ check: name, ...rest, remedy }),
  );
  return [...causes, ...digestObjections(plan.digest, input)];
}

export function withWaiverHints(checks: Check[], waivable: readonly string[]): Check[] {
  return checks.map((check) => {
    if (!['fail', 'unknown'].includes(check.level) || !waivable.includes(check.name)) return check;
    const hint = advice`To go on anyway: ${option('waive', [waiverOf(check)])}.`;
    return { ...check, ...advised(joined([remedyOf(check), hint])) };
  });
}

export function digestObjections(digest: string, { planDigest }: RunOptions): Cause[] {
  if (planDigest === undefined || digest.startsWith(planDigest)) return [];
  const text = say`The plan has the digest ${{ digest }}, not ${{ expected: planDigest }}: the request, the cluster or the releases differ.`;
  return [cause('plan-digest/differs', text, 'Plan again and review the difference.')];
}

export function assertKnownWaivers({ waivable }: Pick<Operation, 'waivable'>, waivers: string[], where = ''): void {
  const causes = waivers
    .filter((name) => !waivable.includes(name.replace(/:.+/, '')))
    .map((name) => {
      const remedy = didYouMean(name, waivable) ?? `These can be: ${waivable.join(', ') || 'none'}.`;
      return cause('input/not-waivable', say`"${{ waiver: name }}"${where} is not a check that can be waived.`, remedy);
    });
  if (causes.length > 0) throw new Refusal(causes);
}

/** Keeps a plan small where one check has the same to say about thousands of objects. */
function shorten(checks: Check[]): Check[] {
  return [...grouped(checks, ({ name, level }) => `${name}/${level}`).values()].flatMap((group) => {
    const hidden = group.slice(CHECKS_SHOWN_PER_NAME);
    if (!hidden[0]) return group;
    const { name, level } = hidden[0];
    const codes = [...new Set(hidden.map(({ code }) => code))];
    const text = say`${{ count: hidden.length, codes }} more like these are not shown.`;
    // The remedy of one finding may name its object, which would be wrong for the rest.
    const isShared = hidden.every(({ remedy }) => remedy === hidden[0]?.remedy);
    const remedy = isShared ? remedyOf(hidden[0]) : 'Correct those that are shown, and plan again.';
    return [...group.slice(0, CHECKS_SHOWN_PER_NAME), finding(level, `${name}/more`, text, remedy)];
  });
}
