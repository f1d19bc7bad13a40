import { Context } from '@temporalio/activity';
import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { advice, command, control } from '../api/remedies.js';
import { Message, type RunMemo } from '../api/run.js';
import type { UpgradeFleetInput } from '../fleet/input.js';
import { type FleetStatus, fleetLabel } from '../fleet/state.js';

const OPEN_FLEETS = "WorkflowType = 'upgradeFleet' AND ExecutionStatus = 'Running'";

/** A second fleet of a name would go past whatever has halted the first. Of two that start together, the earlier stays. */
export async function assertNoOpenFleetOfName({ name, planOnly }: UpgradeFleetInput, startedAt: string): Promise<void> {
  if (name === undefined || planOnly) return;
  const { client, info } = Context.current();
  const own = info.workflowExecution?.workflowId ?? '';
  for await (const { workflowId, taskQueue, memo: listed } of client.workflow.list({ query: OPEN_FLEETS })) {
    const hasSameName = (listed?.pawl as RunMemo | undefined)?.cluster === fleetLabel(name);
    if (!hasSameName || taskQueue !== info.taskQueue || workflowId === own) continue;
    // The list lags.
    const handle = client.workflow.getHandle(workflowId);
    const { status, memo } = await handle.describe();
    const other = memo?.pawl as RunMemo | undefined;
    if (status.name !== 'RUNNING' || !other || other.outcome) continue;
    if (other.phase === 'planning') {
      const planning = await handle.query<FleetStatus>(Message.status);
      if (planning.planOnly || planning.startedAt > startedAt) continue;
    }
    const { run } = other;
    throw refusal(
      'fleet/already-open',
      say`The fleet "${{ name }}" is open as run ${{ run }}, which keeps the input that it was started with.`,
      advice`See it with \`${command`pawl fleet status ${run}`}\`. To use this input instead, end it with \`${control('abort', run)}\` and start again: what is done is skipped.`,
    );
  }
}
