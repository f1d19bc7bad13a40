/** What a plan's versions and drains would break. */
import type { Check } from '../../../api/run.js';
import { ascending } from '../../../lib/kubernetes-versions.js';
import type { PlanContext } from '../../../run/operation.js';
import { assess } from '../cluster/assess.js';
import type { Group } from '../cluster/group.js';
import type { UpgradeWorkloadClusterInput } from '../input.js';
import { inspectWorkload, notInspected, REMOVED_APIS } from '../inside/inspect.js';
import { changesOf, type Hop, movesMinor } from '../pinned.js';
import { checkSupport } from './support.js';

export async function checkImpact(
  context: PlanContext,
  input: UpgradeWorkloadClusterInput,
  groups: Group[],
  hops: Hop[],
): Promise<Check[]> {
  const from = groups[0]?.version;
  const via = ascending(hops.map(({ version }) => version));
  const target = via.pop();
  const spared = groups.filter((group) => changesOf(hops, group).length === 0 && assess(group).outdated === 0);
  const scope = {
    target: hops.some(({ moves }) => moves.some(movesMinor)) ? target : undefined,
    sparedNodes: new Set(spared.flatMap(nodesOf)),
  };
  const support = from && target ? await checkSupport(context, { from, via, target }) : [];
  if (!input.inspect && !context.session.settings.workloads.inspect) return [...support, notInspected(scope)];

  context.progress('Looking inside the workload cluster');
  const inside = (await inspectWorkload(context, input, scope)).map((check): Check => {
    // A run that repairs another starts from an unhealthy cluster, and must not be refused for that.
    const isExpected = context.superseding !== undefined && check.name !== REMOVED_APIS;
    const warns = check.level === 'unchecked' || (check.level === 'fail' && isExpected);
    return warns ? { ...check, level: 'warn' } : check;
  });
  return [...support, ...inside];
}

function nodesOf({ object, machines }: Group): string[] {
  return [...(object.status?.nodeRefs ?? []).map(({ name }) => name), ...machines.flatMap(({ node }) => node ?? [])];
}
