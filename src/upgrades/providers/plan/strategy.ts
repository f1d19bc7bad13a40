/** Whether the providers that change are stopped first, or replaced while they run. Pure. */

import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { type Crd, isCrd, servedVersionsOf, storageVersionOf } from '../../../kube/crds.js';
import { findIn, keyOf, nameOf, type ObjectIndex } from '../../../kube/objects.js';
import { isDeployment, isRecreated } from '../../../kube/workloads.js';
import { failure, warning } from '../../../run/checks.js';
import type { ProvidersDetails, UpgradeProvidersInput } from '../input.js';
import type { PlannedChange } from '../install/plan/change.js';
import { riskOfOverlap } from './overlap.js';

export type RequestedStrategy = NonNullable<UpgradeProvidersInput['strategy']>;

/** Not in the schema, where it would change the digests of stored and signed requests. */
export const DEFAULT_STRATEGY: RequestedStrategy = 'auto';

export interface StrategyChoice extends Pick<ProvidersDetails, 'strategy' | 'rolling'> {
  /** `--strategy rolling` would be accepted, if with a warning. */
  mayRoll: boolean;
  checks: Check[];
}

/** `known` is a risk that the releases themselves do not show. */
export function chooseStrategy(
  requested: RequestedStrategy,
  hops: PlannedChange[][],
  live: ObjectIndex,
  known?: Reason,
): StrategyChoice {
  const changes = hops.flat();
  const operated = changes.find(({ installation }) => installation.operator)?.installation;
  const obstacle = operated
    ? reason(
        'strategy/operator',
        say`The Cluster API Operator stops ${{ provider: operated.name }} before it installs a release.`,
      )
    : firstFault(changes, live, obstacleToRolling);
  const why = obstacle ?? known ?? firstFault(changes, live, riskOfOverlap);
  const rolls = !why && changes.length > 0;
  const strategy = requested === 'auto' ? (rolls ? 'rolling' : 'recreate') : requested;
  if (!why) return { strategy, rolling: { qualifies: true }, mayRoll: true, checks: [] };
  const remedy = advice`Leave out ${option('strategy', 'rolling')}.`;
  const objection = obstacle
    ? failure(why.code, say`This upgrade cannot be rolling: ${why}`, remedy)
    : warning(why.code, say`This upgrade does not qualify for rolling: ${why}`, remedy);
  const rolling = { qualifies: false, reason: why.message };
  return { strategy, rolling, mayRoll: !obstacle, checks: strategy === 'rolling' ? [objection] : [] };
}

/** Compares each release with the objects as the releases before it leave them. */
function firstFault(all: PlannedChange[], live: ObjectIndex, faultOf: typeof obstacleToRolling): Reason | undefined {
  const before = new Map(live);
  for (const change of all) {
    const fault = faultOf(change, before);
    if (fault) return fault;
    for (const ref of change.installation.dropped) before.delete(keyOf(ref));
    for (const object of change.installation.objects) before.set(keyOf(object), object);
  }
  return undefined;
}

/** Why old and new pods could not serve side by side. */
function obstacleToRolling({ installation }: PlannedChange, before: ObjectIndex): Reason | undefined {
  const { version, objects, replaced } = installation;
  const shape = (crd: Crd) => `serves ${servedVersionsOf(crd).sort().join(', ')} and stores ${storageVersionOf(crd)}`;
  for (const crd of objects.filter(isCrd)) {
    const [from, to] = [shape(findIn(before, crd) ?? crd), shape(crd)];
    const text = say`${{ crd: crd.metadata.name }} ${{ from }}; in ${{ version }} it ${{ to }}.`;
    if (from !== to) return reason('strategy/api-versions', text);
  }
  for (const each of objects.filter((object) => isDeployment(object) || object.kind === 'Service')) {
    const object = nameOf(each);
    if (replaced.includes(keyOf(each)))
      return reason('strategy/replaced', say`${{ object }} cannot be updated in place.`);
    if (isDeployment(each) && isRecreated(each))
      return reason('strategy/recreate', say`${{ object }} stops its old pods before it starts new ones.`);
  }
  return undefined;
}
