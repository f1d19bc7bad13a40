/** The way of a kind's request: find the target, make the input, hand it to a backend, print. */
import type { Command } from 'commander';
import { runInputOverLimit } from '../api/limits.js';
import type { RunOptions } from '../api/options.js';
import type { KubeClient } from '../kube/client.js';
import type { Operation } from '../run/operation.js';
import { checked } from '../terminal/checked.js';
import { runOptionsOf } from '../terminal/flags.js';
import { Output, UsageError } from '../terminal/output.js';
import { kindOf } from '../upgrades/index.js';
import type { CliRequest, Kind, LocalSettings } from '../upgrades/kind.js';
import type { Backend } from './backend/backend.js';
import { finishOthers } from './backend/leftovers.js';
import { execute } from './backend/read.js';
import { executeRun, startRun, withBackend } from './backend/start.js';
import { clusterOf, directly, type Target, targetOf } from './backend/target.js';
import { Progress } from './progress.js';
import { report, reportStart, styleOf } from './render/report.js';

/** `open` is for a command that has found its target, and perhaps a backend, already. */
export async function run(
  command: Command,
  request: CliRequest,
  open: { target?: Target; backend?: Backend } = {},
): Promise<void> {
  const { type, local } = request;
  const target = open.target ?? (await targetOf(command.optsWithGlobals(), local));
  const operation = ofType((await kindOf(type)?.load())?.operations ?? [], type);
  const asked = inputOf(command, ownInputOf(request, target), operation, clusterOf(target));
  const input = target.mode === 'client' ? await (await import('./login.js')).signedRequest(type, asked) : asked;
  const progress = new Progress();
  const style = styleOf(command, local);

  const folder: string | undefined = command.opts().export;
  if (folder && target.mode !== 'embedded') {
    throw new UsageError('--export writes files here, and manifests do not pass through Temporal.', 'Add --embedded.');
  }
  if (target.mode === 'embedded' && input.planOnly) {
    const { dryRun } = await import('./backend/dry-run.js');
    const result = await dryRun(target, operation, input, progress, folder);
    report(command, { result }, style);
    if (folder && result.outcome === 'planned') Output.of(command).note(result.message);
    return;
  }
  const carryOut = async (backend: Backend) => {
    if (command.opts().wait === false) return reportStart(command, await startRun(backend, type, input, progress));
    const stop = await executeRun(backend, type, input, progress);
    report(command, stop, style);
    await finishOthers(backend, stop.workflowId, progress);
  };
  if (open.backend) return carryOut(open.backend);
  if (target.mode === 'client') return withBackend(target, progress, carryOut);
  const ahead = await (await import('./backend/plan-ahead.js')).planAhead(target, operation, input, progress);
  if ('result' in ahead) return report(command, ahead, style);
  return withBackend(target, progress, carryOut, ahead.goOn);
}

export async function ask<Answer>(kind: Kind, command: Command, request: CliRequest): Promise<Answer> {
  const { type, local } = request;
  const target = await targetOf(command.optsWithGlobals(), local);
  const oneShot = ofType(Object.values((await kind.load()).oneShots ?? {}), type);
  const input = checked(oneShot.input, { ...ownInputOf(request, target), cluster: clusterOf(target) });
  const progress = new Progress();
  if (target.mode === 'client')
    return withBackend(target, progress, (backend) => execute<Answer>(backend, type, input, progress));
  const about = { progress: progress.doing, superseding: (input as RunOptions).supersede };
  const answer = directly(target, about, (context) => oneShot.run(context, input));
  return answer.finally(() => progress.end()) as Promise<Answer>;
}

export async function connect(command: Command, local?: LocalSettings): Promise<KubeClient | undefined> {
  const target = await targetOf(command.optsWithGlobals(), local);
  return target.mode === 'embedded' ? target.session.kube : undefined;
}

function ownInputOf({ input, namespaced }: CliRequest, target: Target): CliRequest['input'] {
  if (!namespaced || input.namespace !== undefined) return input;
  if (target.mode === 'embedded') return { ...input, namespace: target.clusters.localNamespace };
  throw new UsageError(
    "A Temporal server is configured, so your context's namespace does not count.",
    'Give --namespace.',
  );
}

function inputOf(command: Command, own: CliRequest['input'], operation: Operation, cluster: string): RunOptions {
  const common = runOptionsOf(command);
  const timeouts = { ...common.timeouts, ...(own.timeouts as object | undefined) };
  const input = checked(operation.input, {
    ...common,
    ...own,
    cluster,
    ...(Object.keys(timeouts).length > 0 && { timeouts }),
  });
  const oversized = runInputOverLimit(input);
  if (oversized) throw new UsageError([oversized]);
  return input;
}

function ofType<Each extends { type: string }>(all: Each[], type: string): Each {
  const found = all.find((each) => each.type === type);
  if (!found) throw new Error(`pawl does not know the workflow type ${type}.`);
  return found;
}
