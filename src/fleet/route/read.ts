/** The two things that `pawl route` asks of a management cluster. Both read only. */
import { randomUUID } from 'node:crypto';
import { refusingChecks } from '../../api/endings.js';
import { parseInput } from '../../api/parse.js';
import { say } from '../../api/reasons.js';
import {
  type Preview,
  type PreviewUpgradesInput,
  previewUpgradesSchema,
  type ReadEstateInput,
  readEstateSchema,
} from '../../api/route.js';
import type { Check, RunType } from '../../api/run.js';
import { concurrently } from '../../kube/concurrently.js';
import { unlessRejected } from '../../kube/errors.js';
import { NODE, type Node } from '../../kube/types.js';
import { grouped } from '../../lib/grouped.js';
import { failure, failuresOf, warning } from '../../run/checks.js';
import type { Estate } from '../../run/estate.js';
import { heldBy } from '../../run/lock/holders.js';
import { readLockTable } from '../../run/lock/table.js';
import type { PlanContext } from '../../run/operation.js';
import { makePlan, withWaiverHints } from '../../run/plan/planning.js';
import { sharingReads } from '../../run/plan/shared-reads.js';
import { firstThatFit } from '../../run/results.js';
import type { OneShot } from '../../upgrades/kind.js';
import { ESTATE_READERS, operationOf } from '../../upgrades/loaded.js';

const PLANS_AT_ONCE = 16;
/** So that many previews fit into one result of Temporal's. */
const MOST_CHECKS = 40;

async function read(context: PlanContext, input: ReadEstateInput): Promise<Estate> {
  const { kube, session, uid } = context;
  const [kubernetes, { locks }, nodes, ...parts] = await Promise.all([
    kube.serverVersion(),
    readLockTable(kube),
    unlessRejected(kube.list<Node>(NODE)),
    ...ESTATE_READERS.map((reader) => reader(context, input)),
  ]);
  const empty = { providers: [], workloads: [], offers: [], unreadable: [], doubts: [] };
  const unfinished = locks.slice(0, MOST_CHECKS).flatMap((lock) => heldBy(lock).causes);
  const own = { cluster: input.cluster, uid, kubernetes, unfinished, tables: session.settings.tables };
  return Object.assign({ ...own, ...empty, nodes: nodes?.flatMap(({ spec }) => spec?.providerID ?? []) }, ...parts);
}

async function preview(context: PlanContext, { cluster, upgrades }: PreviewUpgradesInput): Promise<Preview[]> {
  const [id, kube] = [randomUUID(), sharingReads(context.kube)];
  const byNamespace = grouped(upgrades, ({ input }) => input.namespace);
  const namesIn = (namespace: unknown) => byNamespace.get(namespace)?.map(({ input }) => String(input.name)) ?? [];
  const previewOne = async ({ type, input: request }: (typeof upgrades)[number]): Promise<Preview> => {
    const operation = operationOf(type as RunType);
    const sharing = operation.workloads && { kube, round: { id, names: namesIn(request.namespace) } };
    try {
      const input = parseInput(operation.input, { ...request, cluster }, 'the upgrade');
      const { plan } = await makePlan(operation, { ...context, ...sharing }, input);
      const refusing = refusingChecks(plan);
      const warnings = plan.checks
        .filter((check) => ['warn', 'unknown'].includes(check.level) && !refusing.includes(check))
        .map((check) => ({ ...check, level: 'warn' as const }));
      const checks = fewOf([...withWaiverHints(refusing, operation.waivable), ...warnings]);
      return { checks, pointOfNoReturn: plan.pointOfNoReturn };
    } catch (error) {
      return { checks: failuresOf(error) };
    }
  };
  return firstThatFit(await concurrently(upgrades, previewOne, PLANS_AT_ONCE));
}

/** The first of each code come first, so that many of one kind hide no other. Those that refuse must lead `checks`. */
export function fewOf(checks: Check[]): Check[] {
  if (checks.length <= MOST_CHECKS) return checks;
  const firsts = [...grouped(checks, ({ code, level }) => `${code} ${level}`).values()].map(
    ([first]) => first as Check,
  );
  const all = [...new Set([...firsts, ...checks])];
  const hidden = all.slice(MOST_CHECKS);
  const text = say`${{ count: hidden.length }} more findings of its plan are not shown.`;
  const remedy = 'See to those that are, and ask again.';
  const more = hidden.every(({ level }) => level === 'warn')
    ? warning('route/more', text, remedy)
    : failure('route/more', text, remedy);
  return [...all.slice(0, MOST_CHECKS), more];
}

/** By the name of the activity that each becomes. */
export const ROUTE_READS = {
  readWholeEstate: { type: 'readEstate', input: readEstateSchema, run: read },
  previewEachUpgrade: { type: 'previewUpgrades', input: previewUpgradesSchema, run: preview },
} satisfies Record<string, OneShot>;
