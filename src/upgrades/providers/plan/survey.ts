import { Refusal } from '../../../api/errors.js';
import type { Plan } from '../../../api/run.js';
import { Releases } from '../../../releases/releases.js';
import { readLockTable } from '../../../run/lock/table.js';
import type { Operation, PlanContext } from '../../../run/operation.js';
import { makePlan, withWaiverHints } from '../../../run/plan/planning.js';
import type { PlanUpgradeInput, ProvidersDetails, Survey } from '../input.js';
import { coreOf, inventoryOf, listRecords } from '../inventory.js';
import { followOperator } from '../operator/releases.js';
import { contractPlans, latestOf } from './contracts.js';
import { offersFor } from './offers.js';
import { choosePlan } from './targets.js';

/** What is installed, what each contract offers, and a preview of one plan. Reads only. */
export async function surveyProviders(
  upgrade: Operation,
  context: PlanContext,
  { preview = true, ...input }: PlanUpgradeInput,
): Promise<Survey> {
  const { kube, session, signal, progress, uid } = context;
  const unfinished = (await readLockTable(kube)).claims.map(({ view }) => view);
  const survey: Survey = { cluster: input.cluster, uid, contracts: [], unfinished, warnings: [] };
  const planOf = async (target: { contract?: string }) => {
    const { plan } = await makePlan(upgrade, context, { ...input, ...target });
    return { ...plan, checks: withWaiverHints(plan.checks, upgrade.waivable) } as Plan<ProvidersDetails>;
  };
  if (Object.keys(input.providers ?? {}).length > 0) return { ...survey, plan: await planOf({}) };

  const [releases, records] = await Promise.all([Releases.of(session, { signal, progress }), listRecords(kube)]);
  const inventory = inventoryOf(records);
  coreOf(inventory);
  await followOperator(kube, releases, inventory);
  progress('Listing releases');
  const offers = await offersFor(releases, inventory, input.policy);
  const contracts = contractPlans(offers);
  Object.assign(survey, { contract: offers[0]?.contract, contracts, warnings: releases.warnings });

  const previewed =
    (input.contract ? choosePlan(contracts, input.contract) : preview && latestOf(contracts)) || undefined;
  if (!previewed) return survey;
  try {
    const plan = await planOf({ contract: previewed.contract });
    const failed = new Set(plan.checks.flatMap(({ level, name }) => (level === 'fail' ? name : [])));
    if (failed.size > 0) previewed.obstacle = `Its preview has failed checks: ${[...failed].join(', ')}.`;
    return { ...survey, previewed: previewed.contract, plan };
  } catch (error) {
    // Nobody asked for this plan in particular, so its refusal must not hide the tables.
    if (input.contract || !(error instanceof Refusal)) throw error;
    previewed.obstacle = 'It would be refused, for the reason in the warning.';
    return {
      ...survey,
      warnings: [...survey.warnings, `The plan for ${previewed.contract} would be refused: ${error.message}`],
    };
  }
}
