import { Context } from '@temporalio/activity';
import { Refusal } from '../api/errors.js';
import { Message, type RunMemo } from '../api/run.js';
import type { UpgradeFleetInput } from '../fleet/input.js';
import { type FleetStatus, fleetLabel } from '../fleet/state.js';

const OPEN_FLEETS = "WorkflowType = 'upgradeFleet' AND ExecutionStatus = 'Running'";

/** A second fleet of a name would go past whatever has halted the first. Of two that start together, the earlier stays. */
export async function assertNoNamesake({ name, planOnly }: UpgradeFleetInput, startedAt: string): Promise<void> {
  if (name === undefined || planOnly) return;
  const { client, info } = Context.current();
  const own = info.workflowExecution?.workflowId ?? '';
  for await (const { workflowId, taskQueue, memo: listed } of client.workflow.list({ query: OPEN_FLEETS })) {
    const isNamesake = (listed?.pawl as RunMemo | undefined)?.cluster === fleetLabel(name);
    if (!isNamesake || taskQueue !== info.taskQueue || workflowId === own) continue;
    // The list lags.
    const handle = client.workflow.getHandle(workflowId);
    const { status, memo } = await handle.describe();
    const other = memo?.pawl as RunMemo | undefined;
    if (status.name !== 'RUNNING' || !other || other.outcome) continue;
    if (other.phase === 'planning') {
      const planning = await handle.query<FleetStatus>(Message.status);
      if (planning.planOnly || planning.startedAt > startedAt) continue;
    }
    throw new Refusal({
      check: 'fleet',
      message: `The fleet "${name}" is open as run ${other.run}, which keeps the input that it was started with.`,
      remedy: `See it with \`pawl fleet status ${other.run}\`. To use this input instead, end it with \`pawl abort ${other.run}\` and start again: what is done is skipped.`,
    });
  }
}
