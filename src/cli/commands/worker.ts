import type { Command } from 'commander';

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .description('run the service: a worker for the Temporal server that TEMPORAL_ADDRESS or a profile names')
    .option('--config <file>', "the worker's configuration (default: PAWL_CONFIG)")
    .option('--task-queue <name>', 'default: PAWL_TASK_QUEUE, else pawl')
    .option('--listen <host:port>', 'for health and metrics (default: PAWL_LISTEN, metrics.listen, 127.0.0.1:9464)')
    .action(async (_flags, command: Command) => {
      const { config, taskQueue, listen } = command.optsWithGlobals();
      await (await import('../../worker.js')).runWorker({ config, taskQueue, listen });
    });
}
