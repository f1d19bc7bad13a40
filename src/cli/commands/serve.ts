import { once } from 'node:events';
import type { Command } from 'commander';
import { refusal } from '../../api/errors.js';
import { keepHeap } from '../../lib/heap.js';
import { addClusterOptions } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .description('run the service: a worker for the Temporal server that TEMPORAL_ADDRESS or a profile names')
    .option('--config <file>', "the worker's configuration (default: PAWL_CONFIG)")
    .option('--task-queue <name>', 'default: PAWL_TASK_QUEUE, else pawl')
    .option('--listen <host:port>', 'for health and metrics (default: PAWL_LISTEN, metrics.listen, 127.0.0.1:9464)')
    .action(async (_flags, command: Command) => {
      const { config, taskQueue, listen } = command.optsWithGlobals();
      keepHeap('roomy');
      await (await import('../../worker.js')).runWorker({ config, taskQueue, listen });
    });
}

export function addConsoleCommands(program: Command): void {
  const serving = program
    .command('console')
    .description('serve the web console, until it is interrupted')
    .option('--listen <host:port>', 'anything but loopback needs OIDC', '127.0.0.1:8440')
    .option('--settings <file>', "the console's configuration (default: PAWL_CONSOLE_CONFIG)");
  addClusterOptions(serving).action(() => serve(serving));

  program
    .command('login')
    .description('log in at a console, so that your requests, approvals and controls are signed')
    .argument('<url>', "the console's URL")
    .action(async (url) => (await import('../login.js')).logIn(url));
  program
    .command('logout')
    .description('forget that login')
    .action(async () => (await import('../login.js')).logOut());
}

async function serve(command: Command): Promise<void> {
  const flags = command.optsWithGlobals();
  const output = Output.of(command);
  const { loadSettings } = await import('../../console/config.js');
  const { startConsole } = await import('../../console/server.js');
  const { runsOn, SILENT, targetOf } = await import('../../service/runs/index.js');
  const settings = await loadSettings(flags.settings || process.env.PAWL_CONSOLE_CONFIG, process.env);
  const target = await targetOf(flags);
  if (target.mode === 'client' && target.cluster)
    throw refusal('usage/console-cluster', "The console shows all of the worker's clusters.", 'Leave out --cluster.');
  if (target.mode === 'embedded' && settings.oidc) {
    const message = 'With OIDC, everyone would work with your kubeconfig.';
    throw refusal('usage/oidc-needs-server', message, 'Set TEMPORAL_ADDRESS, and run `pawl worker`.');
  }

  const runs = runsOn(target, { ...SILENT, note: output.note });
  try {
    const server = await runs.serve(() => startConsole({ runs, settings, listen: flags.listen, log: output.note }));
    output.result({ url: server.entrance }, () => [`The console is at ${server.entrance}`]);
    if (runs.ownsWorker())
      output.note('It runs the embedded worker: interrupted runs go on now, and all stop with it.');
    await Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
    await server.close();
  } finally {
    await runs.close();
  }
}
