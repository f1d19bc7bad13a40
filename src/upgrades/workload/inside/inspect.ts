/** Looks inside a workload cluster for what an upgrade would break, or hang on. Reads only. */
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { hasStatus, KubeError } from '../../../kube/errors.js';
import { insideCluster, type Reach } from '../cluster/connect.js';
import { blockingBudgets } from './budgets.js';
import { attempt, type Finding, notChecked } from './findings.js';
import { deadWebhooks, unavailableApis, unreadyNodes } from './health.js';
import { removedApisInUse } from './removed-apis.js';

export interface Outlook {
  /** The Kubernetes version to reach. Without it, removed APIs are not looked for. */
  target?: string | undefined;
  /** Nodes that will not be drained. */
  sparedNodes?: ReadonlySet<string>;
}

interface Inspection {
  name: string;
  what: string;
  passed: string;
  run(kube: KubeClient, outlook: Outlook & { serving?: string | undefined }): Promise<Finding[]>;
}

const FIRST_ANSWER_MS = 10_000;
const ALL_ANSWERS_MS = 120_000;

export const REMOVED_APIS = 'removed-apis';

const INSPECTIONS: Inspection[] = [
  {
    name: REMOVED_APIS,
    what: 'the APIs in use',
    passed: 'No request, object or Helm release uses an API that the target removes.',
    run: (kube, { serving, target = '' }) => removedApisInUse(kube, serving, target),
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

function inspectionsFor({ target }: Outlook): Inspection[] {
  return INSPECTIONS.filter(({ name }) => target || name !== REMOVED_APIS);
}

/**
 * Gives at least one check for each inspection, and throws only when it is cancelled: whatever could not be read, up to
 * the whole cluster, is a check of the level `unchecked`.
 */
export async function inspectWorkload(
  context: Reach,
  cluster: { namespace: string; name: string },
  outlook: Outlook,
): Promise<Check[]> {
  const inspections = inspectionsFor(outlook);
  const within = (kube: KubeClient, ms: number) =>
    kube.withSignal(AbortSignal.any([context.signal, AbortSignal.timeout(ms)]));
  const found = await insideCluster(context, cluster, async (inside) => {
    const serving = await servingVersion(within(inside, FIRST_ANSWER_MS));
    const kube = within(inside, ALL_ANSWERS_MS);
    return Promise.all(inspections.map(({ what, run }) => attempt(what, () => run(kube, { ...outlook, serving }))));
  }).catch((error: unknown) => inspections.map(({ what }) => [notChecked(what, error)]));
  context.signal.throwIfAborted();
  return inspections.flatMap(({ name, passed }, index): Check[] => {
    const findings = found[index] ?? [];
    return findings.length > 0
      ? findings.map((each) => ({ name, ...each }))
      : [{ name, level: 'pass', message: passed }];
  });
}

/** Throws where no other request could succeed either. */
function servingVersion(kube: KubeClient): Promise<string | undefined> {
  return kube.serverVersion().catch((error: unknown) => {
    if (error instanceof KubeError && !hasStatus(error, 401)) return undefined;
    throw error;
  });
}

/** What a plan says where it may not look. */
export function notInspected(outlook: Outlook): Check {
  const names = inspectionsFor(outlook).map(({ name }) => name);
  return {
    name: 'inspect',
    level: 'unchecked',
    message: `pawl did not look inside the cluster, so these were not checked: ${names.join(', ')}.`,
    remedy:
      "To let it use the cluster's kubeconfig Secret, add --inspect, or set workloads.inspect in the worker's configuration.",
  };
}
