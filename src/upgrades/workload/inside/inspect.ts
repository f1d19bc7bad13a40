/** Looks inside a workload cluster for what an upgrade would break, or hang on. Reads only. */

import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { hasStatus, KubeError } from '../../../kube/errors.js';
import type { KubeObject } from '../../../kube/objects.js';
import { withTimeout } from '../../../lib/deadline.js';
import type { Tables } from '../../../releases/support.js';
import { orPass } from '../../../run/checks.js';
import { insideCluster, type WorkloadAccess } from '../../../run/inside-cluster.js';
import { blockingBudgets } from './budgets.js';
import { deadWebhooks, unavailableApis, unreadyNodes } from './health.js';
import { removedApisInUse } from './removed-apis.js';
import { notChecked } from './results.js';

export interface InspectionScope {
  /** The Kubernetes version to reach. Without it, removed APIs are not looked for. */
  target?: string | undefined;
  /** Nodes that will not be drained. */
  sparedNodes?: ReadonlySet<string>;
  /** Hears of each of Helm's records that the search for removed APIs reads. */
  onRelease?(record: unknown): void;
}

type Inspector = WorkloadAccess & { session: { settings: { tables: Tables } } };

interface Inspection {
  name: string;
  what: string;
  passed: string;
  run(kube: KubeClient, scope: InspectionScope & { serving?: string | undefined; tables: Tables }): Promise<Check[]>;
}

export const FIRST_ANSWER_MS = 10_000;
const ALL_ANSWERS_MS = 120_000;

export const REMOVED_APIS = 'removed-apis';

const INSPECTIONS: Inspection[] = [
  {
    name: REMOVED_APIS,
    what: 'the APIs in use',
    passed: 'No request, object or Helm release uses an API that the target removes.',
    run: (kube, { tables, serving, target = '', onRelease }) =>
      removedApisInUse(tables, kube, serving, target, onRelease),
  },
  {
    name: 'disruption-budgets',
    what: 'the PodDisruptionBudgets',
    passed: 'No PodDisruptionBudget stops a drain.',
    run: (kube, { sparedNodes }) => blockingBudgets(kube, sparedNodes),
  },
  {
    name: 'webhooks',
    what: 'the admission webhooks',
    passed: 'Every webhook that fails closed and calls a Service has a ready endpoint.',
    run: deadWebhooks,
  },
  { name: 'api-services', what: 'the APIServices', passed: 'Every APIService is available.', run: unavailableApis },
  { name: 'nodes', what: 'the Nodes', passed: 'Every Node is Ready.', run: unreadyNodes },
];

export const INSIDE_CHECKS = INSPECTIONS.map(({ name }) => name);

export function inspectionsFor({ target }: InspectionScope): Inspection[] {
  return INSPECTIONS.filter(({ name }) => target || name !== REMOVED_APIS);
}

/** Throws where pawl cannot get in. What it then cannot read is a check of the level `unchecked`. */
export async function lookInside(
  context: Inspector,
  cluster: { namespace?: string; name: string },
  scope: InspectionScope,
  { firstAnswerMs = FIRST_ANSWER_MS, unasked }: { firstAnswerMs?: number; unasked?: KubeObject } = {},
): Promise<Check[]> {
  const within = (kube: KubeClient, ms: number) => kube.withSignal(withTimeout(context.signal, ms));
  const look = async (inside: KubeClient) => {
    const serving = await servingVersion(within(inside, firstAnswerMs));
    const kube = within(inside, ALL_ANSWERS_MS);
    const known = { ...scope, serving, tables: context.session.settings.tables };
    const inspect = async ({ name, what, passed, run }: Inspection) =>
      orPass(name, await run(kube, known).catch((error) => notChecked(name, what, error)), passed);
    return (await Promise.all(inspectionsFor(scope).map(inspect))).flat();
  };
  return insideCluster(context, cluster, look, unasked).finally(() => context.signal.throwIfAborted());
}

/** Gives at least one check for each inspection, and throws only when it is cancelled. */
export function inspectWorkload(
  context: Inspector,
  cluster: { namespace?: string; name: string },
  scope: InspectionScope,
): Promise<Check[]> {
  return lookInside(context, cluster, scope).catch((error: unknown) => {
    context.signal.throwIfAborted();
    return inspectionsFor(scope).flatMap(({ name, what }) => notChecked(name, what, error));
  });
}

/** Throws where no other request could succeed either. */
function servingVersion(kube: KubeClient): Promise<string | undefined> {
  return kube.serverVersion().catch((error: unknown) => {
    if (error instanceof KubeError && !hasStatus(error, 401)) return undefined;
    throw error;
  });
}
