import { refusingChecks } from '../../../api/endings.js';
import { Refusal } from '../../../api/errors.js';
import type { Plan } from '../../../api/run.js';
import { Releases } from '../../../releases/releases.js';
import { readLockTable } from '../../../run/lock/table.js';
import type { Operation, PlanContext } from '../../../run/operation.js';
import { makePlan, withWaiverHints } from '../../../run/plan/planning.js';
import type { PlanUpgradeInput, ProvidersDetails, UpgradeOverview } from '../input.js';
import { coreOf, inventoryOf, listRecords } from '../inventory.js';
import { followOperator } from '../operator/releases.js';
import { latestOf } from './contracts.js';
import { plansFor } from './reach.js';
import { choosePlan } from './targets.js';

/** What is installed, what each contract has, and a preview of one plan. Reads only. */
export async function surveyProviders(
  upgrade: Operation,
  context: PlanContext,
  { preview = true, ...input }: PlanUpgradeInput,
): Promise<UpgradeOverview> {
  const { kube, session, signal, progress, uid } = context;
  const unfinished = (await readLockTable(kube)).locks.map(({ view }) => view);
  const overview: UpgradeOverview = { cluster: input.cluster, uid, contracts: [], unfinished, warnings: [] };
  const planOf = async (target: { contract?: string }) => {
    const { plan } = await makePlan(upgrade, context, { ...input, ...target });
    return { ...plan, checks: withWaiverHints(plan.checks, upgrade.waivable) } as Plan<ProvidersDetails>;
  };
  if (Object.keys(input.providers ?? {}).length > 0) return { ...overview, plan: await planOf({}) };

  const [releases, records] = await Promise.all([Releases.of(session, { signal, progress }), listRecords(kube)]);
  const inventory = inventoryOf(records);
  coreOf(inventory);
  await followOperator(kube, releases, inventory);
  progress('Listing releases');
  const { contract, contracts } = await plansFor(session.settings.tables, releases, inventory, input.policy);
  const warnings = releases.warnings.map(({ message }) => message);
  Object.assign(overview, { contract, contracts, warnings });

  const previewed =
    (input.contract ? choosePlan(contracts, input.contract) : preview && latestOf(contracts)) || undefined;
  if (!previewed) return overview;
  context.soFar?.({ ...overview, previewed: previewed.contract });
  try {
    const plan = await planOf({ contract: previewed.contract });
    const failed = new Set(refusingChecks(plan).map(({ name }) => name));
    if (failed.size > 0) previewed.obstacle = `Its preview has failed checks: ${[...failed].join(', ')}.`;
    return { ...overview, previewed: previewed.contract, plan };
  } catch (error) {
    // Nobody asked for this plan in particular, so its refusal must not hide the tables.
    if (input.contract || !(error instanceof Refusal)) throw error;
    previewed.obstacle = 'It would be refused, for the reason in the warning.';
    warnings.push(`The plan for ${previewed.contract} would be refused: ${error.message}`);
    return overview;
  }
}
