/** The two things that `pawl route` asks of a management cluster. Both read only. */
import { refusingChecks } from '../../api/endings.js';
import { parseInput } from '../../api/parse.js';
import {
  type Preview,
  type PreviewUpgradesInput,
  previewUpgradesSchema,
  type ReadEstateInput,
  readEstateSchema,
} from '../../api/route.js';
import type { RunType } from '../../api/run.js';
import { concurrently } from '../../kube/concurrently.js';
import { unlessRejected } from '../../kube/errors.js';
import { NODE, type Node } from '../../kube/types.js';
import { failuresOf } from '../../run/checks.js';
import type { Estate } from '../../run/estate.js';
import type { PlanContext } from '../../run/operation.js';
import { makePlan, withWaiverHints } from '../../run/plan/planning.js';
import type { OneShot } from '../../upgrades/kind.js';
import { ESTATE_READERS, operationOf } from '../../upgrades/loaded.js';

const PLANS_AT_ONCE = 5;
/** So that the previews of one request fit into one result of Temporal's. */
const MOST_CHECKS = 40;

async function read(context: PlanContext, input: ReadEstateInput): Promise<Estate> {
  const { kube, session, uid } = context;
  const [kubernetes, nodes, ...parts] = await Promise.all([
    kube.serverVersion(),
    unlessRejected(kube.list<Node>(NODE)),
    ...ESTATE_READERS.map((reader) => reader(context, input)),
  ]);
  const empty = { providers: [], workloads: [], offers: [], unreadable: [], doubts: [] };
  const own = { cluster: input.cluster, uid, kubernetes, tables: session.settings.tables };
  return Object.assign({ ...own, ...empty, nodes: nodes?.flatMap(({ spec }) => spec?.providerID ?? []) }, ...parts);
}

function preview(context: PlanContext, { cluster, upgrades }: PreviewUpgradesInput): Promise<Preview[]> {
  return concurrently(
    upgrades,
    async ({ type, ...request }) => {
      const operation = operationOf(type as RunType);
      try {
        const input = parseInput(operation.input, { ...request, cluster }, 'the upgrade');
        const { plan } = await makePlan(operation, context, input);
        const refusing = refusingChecks(plan);
        const warnings = plan.checks
          .filter((check) => ['warn', 'unknown'].includes(check.level) && !refusing.includes(check))
          .map((check) => ({ ...check, level: 'warn' as const }));
        const checks = [...withWaiverHints(refusing, operation.waivable), ...warnings].slice(0, MOST_CHECKS);
        return { checks, pointOfNoReturn: plan.pointOfNoReturn };
      } catch (error) {
        return { checks: failuresOf(error) };
      }
    },
    PLANS_AT_ONCE,
  );
}

/** By the name of the activity that each becomes. */
export const ROUTE_READS = {
  readWholeEstate: { type: 'readEstate', input: readEstateSchema, run: read },
  previewEachUpgrade: { type: 'previewUpgrades', input: previewUpgradesSchema, run: preview },
} satisfies Record<string, OneShot>;
