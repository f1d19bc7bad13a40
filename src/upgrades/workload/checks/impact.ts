/** What a plan's versions and drains would break. */
import type { Check } from '../../../api/run.js';
import { ascending } from '../../../lib/kubernetes-versions.js';
import { minorsRemovingApis } from '../../../releases/support.js';
import type { PlanContext } from '../../../run/operation.js';
import { AddonCheck } from '../addons/check.js';
import { assess } from '../cluster/assess.js';
import type { Group, Observed } from '../cluster/group.js';
import type { UpgradeWorkloadClusterInput } from '../input.js';
import { inspectForPlan } from '../inside/for-plan.js';
import { changesOf, movesMinor } from '../pinned.js';
import type { Rollout } from '../plan/rollout.js';
import { checkSupport } from './support.js';

export async function checkImpact(
  context: PlanContext,
  input: UpgradeWorkloadClusterInput,
  { cluster, groups }: Pick<Observed, 'cluster' | 'groups'>,
  { hops, addons: objects }: Rollout,
): Promise<Check[]> {
  const from = groups[0]?.version;
  const via = ascending(hops.map(({ version }) => version));
  const target = via.pop();
  const spared = groups.filter((group) => changesOf(hops, group).length === 0 && assess(group).outdated === 0);
  const addons = new AddonCheck({ kube: context.kube, namespace: input.namespace, name: input.name }, objects);
  const scope = {
    onRelease: addons.onRelease,
    target: hops.some(({ moves }) => moves.some(movesMinor)) ? target : undefined,
    removing: from && target ? minorsRemovingApis(context.session.settings.tables, from, target) : [],
    sparedNodes: new Set(spared.flatMap(nodesOf)),
  };
  const support = from && target ? await checkSupport(context, { from, via, target }) : [];
  const inside = await inspectForPlan(context, input, cluster, scope);
  return [...support, ...inside, ...(from ? await addons.check(from, hops) : [])];
}

function nodesOf({ object, machines }: Group): string[] {
  return [...(object.status?.nodeRefs ?? []).map(({ name }) => name), ...machines.flatMap(({ node }) => node ?? [])];
}
