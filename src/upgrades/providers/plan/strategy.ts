/** Whether the providers that change are stopped first, or replaced while they run. Pure. */

import type { Check } from '../../../api/run.js';
import { sameMinor } from '../../../lib/kubernetes-versions.js';
import { failure, warning } from '../../checks.js';
import type { ProvidersDetails, UpgradeProvidersInput } from '../input.js';
import type { ObjectIndex } from '../install/installation.js';
import type { PlannedChange } from '../install/plan/change.js';
import { obstacleToRolling, riskOfOverlap } from './rolling.js';

export type RequestedStrategy = NonNullable<UpgradeProvidersInput['strategy']>;

export interface StrategyChoice extends Pick<ProvidersDetails, 'strategy' | 'rolling'> {
  /** `--strategy rolling` would be accepted, if with a warning. */
  mayRoll: boolean;
  checks: Check[];
}

/** `auto` where a provider moves, and none leaves its minor. */
export function defaultStrategyFor(hops: PlannedChange[][]): RequestedStrategy {
  const moves = hops
    .flat()
    .map(({ shown }) => shown)
    .filter(({ from, to }) => from !== to);
  return moves.length > 0 && moves.every(({ from, to }) => from && sameMinor(from, to)) ? 'auto' : 'recreate';
}

/** `known` is a risk that the releases themselves do not show. */
export function chooseStrategy(
  requested: RequestedStrategy,
  hops: PlannedChange[][],
  live: ObjectIndex,
  known?: string,
): StrategyChoice {
  const installations = hops.map((hop) => hop.map(({ installation }) => installation));
  const operated = installations.flat().find(({ operator }) => operator);
  const obstacle = operated
    ? `The Cluster API Operator stops ${operated.name} before it installs a release.`
    : obstacleToRolling(installations, live);
  const reason = obstacle ?? known ?? riskOfOverlap(installations, live);
  const strategy = requested === 'auto' ? (reason ? 'recreate' : 'rolling') : requested;
  const rolling = reason ? { qualifies: false, reason } : { qualifies: true };
  const remedy = 'Leave out --strategy rolling.';
  const objection = obstacle
    ? failure('strategy', `This upgrade cannot be rolling: ${obstacle}`, remedy)
    : warning('strategy', `This upgrade does not qualify for rolling: ${reason}`, remedy);
  return { strategy, rolling, mayRoll: !obstacle, checks: reason && strategy === 'rolling' ? [objection] : [] };
}
