import type { Command } from 'commander';
import { workflowIdOf } from '../api/workflow-id.js';
import type { RunCommand } from './actions.js';
import { runOptionsOf } from './options.js';
import { Output } from './output.js';
import { withConfiguredServer } from './server.js';
import { clusterOf, targetOf } from './target.js';

export async function start(command: Command, run: RunCommand): Promise<void> {
  const input = { ...runOptionsOf(command), ...run.input, cluster: clusterOf(await targetOf(command, run.local)) };
  const workflowId = workflowIdOf(run.type, input);
  const result = await withConfiguredServer(command, 'A run', ({ client, taskQueue }) =>
    client.workflow.execute(run.type, {
      taskQueue,
      workflowId,
      args: [input],
      workflowIdConflictPolicy: 'USE_EXISTING',
    }),
  );
  Output.of(command).result(result, () => [result.message]);
}
