import { randomBytes } from 'node:crypto';
import type { Command } from 'commander';
import type { ReadCommand } from './actions.js';
import { Output } from './output.js';
import { withClient } from './server.js';
import { checked, clusterOf, directly, noteWhoseSettings, targetOf } from './target.js';

export async function read<Input, Answer>(command: Command, request: ReadCommand<Input, Answer>): Promise<Answer> {
  const target = await targetOf(command, request.local);
  const cluster = clusterOf(target);
  const input = checked(request.schema, { ...request.input, cluster });
  if (target.mode === 'embedded')
    return directly(target, { progress: Output.of(command).note }, (context) => request.direct(context, input));
  noteWhoseSettings(command, target);
  return withClient(target.server, target.taskQueue, ({ client, taskQueue }) =>
    client.workflow.execute(request.type, {
      taskQueue,
      args: [input],
      workflowId: `pawl/${cluster}/${request.type}/${randomBytes(8).toString('hex')}`,
    }),
  );
}
