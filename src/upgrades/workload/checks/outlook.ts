/** What a plan's versions and drains would break. */
import type { Check } from '../../../api/run.js';
import type { PlanContext } from '../../../run/operation.js';
import { assess } from '../cluster/assess.js';
import { listAt, textAt } from '../cluster/contract.js';
import type { Group } from '../cluster/observe.js';
import { ascending } from '../cluster/versions.js';
import type { UpgradeWorkloadClusterInput } from '../input.js';
import { inspectWorkload, notInspected, REMOVED_APIS } from '../inside/inspect.js';
import { type Hop, isChange, movesMinor } from '../pinned.js';
import { installedClusterApi, type Journey, supportChecks } from './support.js';

export async function journeyChecks({ kube, session }: PlanContext, journey: Journey): Promise<Check[]> {
  const { versions } = session.settings.workloads;
  return supportChecks(journey, { clusterApi: await installedClusterApi(kube), versions, now: new Date() });
}

export async function outlookOf(
  context: PlanContext,
  input: UpgradeWorkloadClusterInput,
  { groups, hops }: { groups: Group[]; hops: Hop[] },
): Promise<Check[]> {
  const from = groups[0]?.version;
  const via = ascending(hops.map(({ version }) => version));
  const target = via.pop();
  const moves = hops.flatMap((hop) => hop.moves).filter(isChange);
  const spared = groups.filter((group) => !moves.some(({ id }) => id === group.id) && assess(group).outdated === 0);
  const outlook = {
    target: moves.some(movesMinor) ? target : undefined,
    sparedNodes: new Set(spared.flatMap(nodesOf)),
  };
  const support = from && target ? await journeyChecks(context, { from, via, target }) : [];
  if (!input.inspect && !context.session.settings.workloads.inspect) return [...support, notInspected(outlook)];

  context.progress('Looking inside the cluster');
  const inside = (await inspectWorkload(context, input, outlook)).map((check): Check => {
    // A run that repairs another starts from a cluster that is unwell, and must not be kept from it.
    const isExpected = context.superseding !== undefined && check.name !== REMOVED_APIS;
    const warns = check.level === 'unchecked' || (check.level === 'fail' && isExpected);
    return warns ? { ...check, level: 'warn' } : check;
  });
  return [...support, ...inside];
}

function nodesOf({ object, members }: Group): string[] {
  const pooled = listAt<{ name: string }>(object, 'status', 'nodeRefs').map(({ name }) => name);
  return [...pooled, ...members.flatMap(({ machine }) => textAt(machine, 'status', 'nodeRef', 'name') ?? [])];
}
