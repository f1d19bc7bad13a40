import { type Cause, isMistake, Refusal } from '../api/errors.js';
import { type RunOptions, requestOf, workflowIdOf } from '../api/options.js';
import { parseInput } from '../api/parse.js';
import { awaitsOperator, type Plan } from '../api/run.js';
import type { MaintenanceWindow, OwnerRules } from '../api/window.js';
import { minorsBetween } from '../lib/kubernetes-versions.js';
import { digestOf } from '../releases/digest.js';
import { isAlias } from '../releases/kubernetes/targets.js';
import { planMarkOf, whyNeverApproved } from '../run/approvals.js';
import { closureOf } from '../run/closure.js';
import { heldBy, holdersOf } from '../run/lock/holders.js';
import { type Lock, type LockTable, readLockTable } from '../run/lock/table.js';
import type { PlanContext } from '../run/operation.js';
import { makePlan, objectionsTo } from '../run/plan/planning.js';
import { SHARED_MS } from '../run/plan/shared-reads.js';
import { KUBERNETES } from '../upgrades/fleet-versions.js';
import type { FixedVersion, NarrowContext, Narrowed, SplitRequest, Upgrade } from '../upgrades/kind.js';
import { describeForFleet } from './advice.js';
import { PUT_OFF_CODES } from './child-status.js';
import { checkLeftBehind, mayBeCured } from './earlier.js';
import { diffOf, shapeOf } from './review.js';
import type { MemberSurvey } from './state.js';
import { inputOfMember, type SurveyRequest } from './state.js';

/** Plans one cluster of a fleet, and says in a few lines what was found. Reads only. */
export async function surveyMember(
  operation: Upgrade,
  context: PlanContext,
  request: SurveyRequest,
): Promise<MemberSurvey> {
  const found = await planOrRefuse(operation, context, request);
  const { namespace = '', name } = request.address;
  // A plan has read them already.
  if (!name || found.digest || !['pending', 'refused'].includes(found.state)) return found;
  return { ...found, owner: ownerOf(await operation.readOwnerRules?.(context.kube, { namespace, name }), request) };
}

function ownerOf(rules: OwnerRules | undefined, { upgrade }: SurveyRequest): MemberSurvey['owner'] {
  return rules && { closure: closureOf(rules, upgrade.window as MaintenanceWindow | undefined, Date.now()) };
}

async function planOrRefuse(operation: Upgrade, context: PlanContext, request: SurveyRequest): Promise<MemberSurvey> {
  try {
    return await planMember(operation, context, request);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!operation.workloads) return refusedOrLater(operation, context, error.causes, request);
    const { namespace = '', name = '' } = request.address;
    const found = await operation.workloads.find(context.kube, { namespace, name });
    if (!found) return refusedFor(error.causes, 'gone');
    const identity = identityOf(context, found.metadata.uid);
    return { identity, ...refusedOrLater(operation, context, error.causes, request) };
  }
}

async function planMember(operation: Upgrade, context: PlanContext, request: SurveyRequest): Promise<MemberSurvey> {
  const { address, upgrade, versions, anonymous, staged, ahead, leftBehind, displaced } = request;
  const { type, ...asked } = upgrade;
  const inputOf = (request: object): RunOptions =>
    parseInput(operation.input, inputOfMember({ ...request, type }, address), 'the upgrade');
  const pending = (request: object, changes: string[]) =>
    ({
      state: 'pending',
      changes,
      upgrade: { ...request, type },
      workflowId: workflowIdOf(type, inputOf(request)),
    }) as const;

  const scope = operation.scopeOf(inputOf(asked));
  const table = await readLockTable(context.kube, scope);
  // Its round may have read the cluster before that run had ended.
  const planning = hasJustEnded(table, scope) ? { ...context, round: undefined } : context;
  const plan = async <Details>(request: object) =>
    (await makePlan(operation, planning, inputOf(request))).plan as Plan<Details>;
  const { narrow = asItIs } = operation;
  const narrowed = async () => {
    const { namespace = '', name } = address;
    const within = { ...context, settled: versions, plan, workload: name ? { namespace, name } : undefined };
    const { exact, notes = [], uid, gets, ...found } = await narrow(within, asked);
    const about = { ...found, identity: identityOf(context, uid), note: notes.join(' ') || undefined };
    // "The newest" depends on where earlier stages leave the cluster.
    if (ahead?.own && isRelative(operation, asked))
      return { exact, notes, about: { ...about, resolved: undefined }, unchanged: 'later' as const };
    return { exact, notes, gets, about, unchanged: 'upToDate' as const };
  };

  const [holder] = holdersOf(table, scope);
  if (holder) {
    const isOurs = !displaced && isFleets(holder, operation, inputOf(asked), versions);
    if (staged && !isOurs && !displaced && holder.position.mode === 'upgrade') {
      // A finished stage must not wait for the run of a later one. That run may have left nothing to plan with.
      const found = await narrowed().catch(() => context.signal.throwIfAborted());
      if (found && !found.exact) return { ...found.about, state: 'upToDate' };
      // A run of this very stage has nothing left to change either, while it waits for its gates or has failed one.
      if (found?.exact && !found.exact.plan.changes && goesFurther(holder, operation, scope, found.exact.request))
        return { ...found.about, state: found.unchanged };
    }
    if (!isOurs || awaitsOperator(holder.view)) return behind(holder);
    // The same request joins that run's workflow or, where it is lost, takes the run over.
    return pending({ ...split(operation, asked).rest, ...requestOf(holder.input) }, [`finish run ${holder.run}`]);
  }

  const { exact, notes, gets, about, unchanged } = await narrowed();
  if (!exact) return { ...about, state: 'upToDate' };
  const objections = objectionsTo(exact.plan, inputOf(exact.request), operation.waivable);
  const causes = objections.filter(({ code }) => !PUT_OFF_CODES.includes(code));
  const stranded = exact.plan.changes ? await checkLeftBehind(context, exact.plan, leftBehind) : [];
  if (stranded.length > 0) return { ...about, ...refusedFor(stranded) };
  if (causes.length > 0) return { ...about, ...refusedOrLater(operation, context, causes, request) };
  if (!exact.plan.changes) return { ...about, state: unchanged };
  const { approvals } = context.session.settings;
  const unknown = anonymous && whyNeverApproved(approvals, undefined);
  if (unknown) return { ...about, ...refusedFor([unknown]) };
  // It would be a plan from a version that the cluster has left by then.
  if (ahead?.own) return { ...about, gets, state: 'later' };
  const [other] = about.alone ? (await readLockTable(context.kube)).locks : [];
  if (other) return { ...about, ...behind(other) };
  const { digest, checks, summary, pointOfNoReturn } = exact.plan;
  const input = inputOf(exact.request);
  const warnings = checks.filter(({ level }) => level === 'warn' || level === 'unknown').map(({ message }) => message);
  const shape = shapeOf(exact.plan, address);
  return {
    ...about,
    shape,
    diff: request.diff && diffOf(exact.plan, shape, request.diff),
    owner: ownerOf(exact.plan.ownerRules, request),
    note: [...notes, ...warnings].join(' ') || undefined,
    gets: gets ?? split(operation, exact.request).versions,
    digest: digest.slice(0, 16),
    planMark: planMarkOf(exact.plan, input),
    rules: approvals.length > 0 ? approvals : undefined,
    pointOfNoReturn,
    waivers: input.waive?.length ? input.waive : undefined,
    ...pending(exact.request, summary),
  };
}

/** Well over the time for which a round keeps its reads, since another worker's clock has noted the end. */
const JUST_MS = 6 * SHARED_MS;

function hasJustEnded({ finished }: LockTable, scope: string): boolean {
  return finished.some((each) => each.scope === scope && Date.now() - Date.parse(each.finishedAt) < JUST_MS);
}

function behind(holder: Lock): MemberSurvey {
  if (awaitsOperator(holder.view)) return refusedFor(heldBy(holder).causes);
  return { state: 'held', run: holder.run, workflowId: holder.view.workflowId };
}

function isRelative(operation: Upgrade, request: Record<string, unknown>): boolean {
  return split(operation, request).floating || request.version === 'latest-patch';
}

/** `workload` is the UID of a workload cluster's own object. */
function identityOf({ uid }: PlanContext, workload: string | undefined): string {
  return digestOf([uid, workload]).slice(0, 12);
}

/** In characters. They stay in the fleet's history and status. */
const LONGEST_CAUSES = 4000;

export function refusedFor(causes: Cause[], obstacle?: 'gone' | 'management'): MemberSurvey {
  const mistaken = causes.every(isMistake) || undefined;
  const reason = causes.map(describeForFleet).join(' ');
  const isShort = JSON.stringify(causes).length <= LONGEST_CAUSES;
  return { state: 'refused', code: causes[0]?.code, reason, obstacle, mistaken, ...(isShort && { causes }) };
}

function refusedOrLater(
  operation: Upgrade,
  { session }: PlanContext,
  causes: Cause[],
  { ahead }: SurveyRequest,
): MemberSurvey {
  const lasting = causes.filter((each) => !ahead || !mayBeCured(operation, each, ahead, session.settings.tables));
  if (lasting.length > 0) return refusedFor(lasting, obstacleOf(operation, lasting));
  // That a cluster is still minors away is no news.
  const shown = causes.filter(({ check }) => !ahead?.own || !['hops', 'skew'].includes(check));
  return { state: 'later', objections: shown.map(({ message }) => message).join(' ') || undefined };
}

function obstacleOf({ workloads }: Upgrade, causes: Cause[]): 'management' | undefined {
  const isOfManagement = ({ check, code }: Cause) =>
    workloads?.checksOfManagement.some((each) => each === check || each === code);
  return causes.every(isOfManagement) ? 'management' : undefined;
}

async function asItIs({ plan }: NarrowContext<object>, request: object): Promise<Narrowed<object>> {
  return { exact: { request, plan: await plan(request) } };
}

/** Whether an unfinished run is one that this fleet would have started itself. */
function isFleets(holder: Lock, operation: Upgrade, input: RunOptions, settled: FixedVersion[]): boolean {
  if (holder.type !== operation.type || holder.position.mode !== 'upgrade') return false;
  const [theirs, ours] = [split(operation, requestOf(holder.input)), split(operation, requestOf(input))];
  const known = [...settled, ...ours.versions].map((each) => digestOf(each));
  return (
    !theirs.floating &&
    digestOf(theirs.rest) === digestOf(ours.rest) &&
    theirs.versions.every((each) => known.includes(digestOf(each)))
  );
}

/** Whether an unfinished run is about something else than a request, or names a version beyond it. */
function goesFurther(holder: Lock, operation: Upgrade, scope: string, request: object): boolean {
  if (holder.type !== operation.type || holder.scope !== scope) return true;
  const targetsOf = (each: { version?: string }): FixedVersion[] =>
    each.version ? [{ name: KUBERNETES, version: each.version }] : split(operation, each).versions;
  const ours = targetsOf(request);
  return targetsOf(requestOf(holder.input)).some(({ name, version }) => {
    const own = ours.find((each) => each.name === name)?.version ?? '';
    return name === KUBERNETES && isAlias(version) ? minorsBetween(own, version) > 0 : version !== own;
  });
}

function split(operation: Upgrade, request: object): SplitRequest {
  return operation.splitVersions?.(request) ?? { versions: [], rest: request };
}
