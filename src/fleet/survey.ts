import { type Cause, describeCause } from '../api/errors.js';
import { type RunOptions, requestOf } from '../api/options.js';
import { parseInput } from '../api/parse.js';
import type { Plan, RunType } from '../api/run.js';
import { workflowIdOf } from '../api/workflow-id.js';
import { digestOf } from '../releases/digest.js';
import { CERT_MANAGER } from '../releases/labels.js';
import { awaitsOperator, heldBy, holdersOf } from '../run/holders.js';
import { type Claim, readLedger } from '../run/ledger.js';
import type { Operation, PlanContext } from '../run/operation.js';
import { makePlan, objectionsTo } from '../run/planning.js';
import { narrowCertManager, narrowProviders, narrowRollback } from '../upgrades/providers/fleet.js';
import type { FleetUpgrade } from './input.js';
import type { NarrowContext, Narrowed } from './narrow.js';
import { narrowConstellation, narrowWorkload } from './narrow-nodes.js';
import { inputOfMember, type MemberSurvey, type Resolution, type SurveyRequest } from './state.js';

type Narrower = (context: NarrowContext<object>, request: never) => Promise<Narrowed<object>>;
type Request = Record<string, unknown>;

const NARROWERS: Record<RunType, Narrower> = {
  upgradeProviders: narrowProviders,
  ensureCertManager: narrowCertManager,
  rollbackUpgrade: narrowRollback,
  upgradeWorkloadCluster: narrowWorkload,
  upgradeConstellation: narrowConstellation,
};

/** Plans one cluster of a fleet, and says in a few lines what was found. Reads only. */
export async function surveyMember(
  operation: Operation,
  context: PlanContext,
  { address, upgrade, versions }: SurveyRequest,
): Promise<MemberSurvey> {
  const { type, ...asked } = upgrade;
  const inputOf = (request: object): RunOptions =>
    parseInput(operation.input, inputOfMember({ ...request, type }, address), 'the upgrade');
  const pending = (request: object, change: string) =>
    ({
      state: 'pending',
      change,
      upgrade: { ...request, type },
      workflowId: workflowIdOf(type, inputOf(request)),
    }) as const;

  const [holder] = holdersOf(await readLedger(context.kube), operation.scopeOf(inputOf(asked)));
  if (holder) {
    if (awaitsOperator(holder)) return refusedFor(heldBy(holder).causes);
    if (!isFleets(holder, upgrade, inputOf(asked), versions)) {
      return { state: 'held', run: holder.run, workflowId: holder.view.workflowId };
    }
    // The same request joins that run's workflow or, where it is lost, takes the run over.
    const { contract: _contract, policy: _policy, ...options } = asked;
    return pending({ ...options, ...requestOf(holder.input) }, `finish run ${holder.run}`);
  }

  const plan = async <Details>(request: object) =>
    (await makePlan(operation, context, inputOf(request))).plan as Plan<Details>;
  const {
    exact,
    notes = [],
    ...found
  } = await NARROWERS[type]({ ...context, settled: versions, plan }, asked as never);
  const about = { ...found, note: notes.join(' ') || undefined };
  if (!exact) return { ...about, state: 'upToDate' };
  const causes = objectionsTo(exact.plan, inputOf(exact.request), operation.waivable);
  if (causes.length > 0) return { ...about, ...refusedFor(causes) };
  if (!exact.plan.changes) return { ...about, state: 'upToDate' };
  const warnings = exact.plan.checks.filter(({ level }) => level === 'warn').map(({ message }) => message);
  const note = [...notes, ...warnings].join(' ') || undefined;
  return { ...about, note, ...pending(exact.request, exact.plan.summary.join('; ')) };
}

export function refusedFor(causes: Cause[]): MemberSurvey {
  return { state: 'refused', reason: causes.map(describeCause).join(' ') };
}

/** Whether an unfinished run is one that this fleet would have started itself. */
function isFleets(holder: Claim, { type }: FleetUpgrade, input: RunOptions, settled: Resolution[]): boolean {
  if (holder.type !== type || holder.position.mode !== 'upgrade') return false;
  const [theirs, ours] = [split(requestOf(holder.input)), split(requestOf(input))];
  const known = [...settled, ...ours.versions].map((each) => digestOf(each));
  const { contract, policy } = holder.input as Request;
  return (
    !contract &&
    !policy &&
    digestOf(theirs.rest) === digestOf(ours.rest) &&
    theirs.versions.every((each) => known.includes(digestOf(each)))
  );
}

function split(request: Request): { versions: Resolution[]; rest: Request } {
  const { contract: _contract, policy: _policy, providers, certManagerVersion, kubernetesVersion, ...rest } = request;
  const all = { ...(providers as object), [CERT_MANAGER]: certManagerVersion, kubernetes: kubernetesVersion };
  const versions = Object.entries(all).flatMap(([name, version]) =>
    version ? { name, version: String(version) } : [],
  );
  return { versions, rest };
}
