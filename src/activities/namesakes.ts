import { Context } from '@temporalio/activity';
import { Refusal } from '../api/errors.js';
import { Message } from '../api/run.js';
import type { UpgradeFleetInput } from '../fleet/input.js';
import { type FleetStatus, fleetLabel } from '../fleet/state.js';
import { describeRunWorkflow, listRunWorkflows } from '../service/temporal/runs.js';

/** A second fleet of a name would go past whatever has halted the first. Of two that start together, the earlier stays. */
export async function assertNoNamesake({ name, planOnly }: UpgradeFleetInput, startedAt: string): Promise<void> {
  if (name === undefined || planOnly) return;
  const { client, info } = Context.current();
  const own = info.workflowExecution?.workflowId ?? '';
  for await (const { workflowId, memo, taskQueue } of listRunWorkflows(client, 'open')) {
    if (memo?.cluster !== fleetLabel(name) || taskQueue !== info.taskQueue || workflowId === own) continue;
    // The list lags.
    if (!(await describeRunWorkflow(client, workflowId))?.open) continue;
    const other = await client.workflow.getHandle(workflowId).query<FleetStatus>(Message.status);
    const isLater = other.phase === 'planning' && other.startedAt > startedAt;
    if (other.planOnly || other.outcome || isLater) continue;
    throw new Refusal({
      check: 'fleet',
      message: `The fleet "${name}" is open as run ${other.run}, which keeps the input that it was started with.`,
      remedy: `See it with \`pawl fleet status ${other.run}\`. To use this input instead, end it with \`pawl abort ${other.run}\` and start again: what is done is skipped.`,
    });
  }
}
