import { continueAsNew } from '@temporalio/workflow';
import { isMistake } from '../api/errors.js';
import { LARGEST_FLEET_INPUT, overLimit } from '../api/limits.js';
import type { Ending } from '../api/run.js';
import type { UpgradeFleetInput } from '../fleet/input.js';
import type { FleetResult } from '../fleet/state.js';
import { listen } from './fleet/controls.js';
import { type CarriedFleet, Fleet } from './fleet/fleet.js';
import { isTroubled } from './fleet/members.js';
import { hearRuns } from './fleet/monitor.js';
import { reportOf } from './fleet/report.js';
import { resolve } from './fleet/resolving.js';
import { rollOut } from './fleet/rollout.js';
import { activities } from './shell/calls.js';
import { assertOwnState, endingOfOversized } from './shell/shell.js';

/**
 * Plans every cluster, then upgrades them in waves, each as a child workflow that outlives this one.
 * Only its own continue-as-new passes `carried`.
 */
export function upgradeFleet(input: UpgradeFleetInput, carried?: CarriedFleet): Promise<FleetResult> {
  assertOwnState(carried);
  const fleet = new Fleet(input, carried);
  hearRuns(fleet);
  listen(fleet);
  return fleet.execute(async () => {
    const oversized = carried ? undefined : endingOfOversized(overLimit('The input', input, LARGEST_FLEET_INPUT));
    const early = carried ? undefined : (oversized ?? (await resolve(fleet, input)));
    const ending = early ?? (await rollOut(fleet));
    return ending ? end(fleet, ending) : continueAsNew({ name: input.name }, fleet.carried());
  });
}

/** Has a worker check a workflow's input and its clusters' names, without reaching any cluster that it would change. */
export function checkRequest(request: { type: string; input: unknown }) {
  return activities('Check the request', 0).checkRequest(request);
}

function end(fleet: Fleet, { outcome, message, causes = [] }: Ending): Promise<FleetResult> {
  const { scheduled = false, planOnly = false } = fleet.data;
  const troubled = fleet.members.filter(isTroubled);
  const isTypo = causes.every(isMistake) || (troubled.length > 0 && troubled.every(({ mistaken }) => mistaken));
  const mistaken = outcome === 'refused' && fleet.view.phase === 'planning' && isTypo;
  fleet.result = { outcome, message, causes };
  const { run, cluster } = fleet.view;
  return fleet.conclude(
    { ...fleet.result, run, cluster, ...reportOf(fleet), diffs: fleet.data.diffs },
    !scheduled && (planOnly || mistaken),
  );
}
