/** The way of a kind's request: make the input, hand it to `Runs`, print. */
import type { Command } from 'commander';
import { refusal } from '../api/errors.js';
import { runInputOverLimit } from '../api/limits.js';
import type { RunOptions } from '../api/options.js';
import { keepHeap } from '../lib/heap.js';
import type { Operation } from '../run/operation.js';
import type { Runs, Target } from '../service/runs/index.js';
import { checked } from '../terminal/checked.js';
import { runOptionsOf } from '../terminal/flags.js';
import { Output, UsageError } from '../terminal/output.js';
import { kindOf } from '../upgrades/index.js';
import type { CliRequest, Kind } from '../upgrades/kind.js';
import { settleCluster } from './default-cluster.js';
import { report, reportStart, styleOf } from './render/report.js';

export async function runWith(runs: Runs, command: Command, request: CliRequest): Promise<void> {
  const { target } = runs;
  const { type, local } = request;
  const operation = ofType((await kindOf(type)?.load())?.operations ?? [], type);
  const asked = inputOf(command, await ownInputOf(runs, command, request), operation);
  const { export: folder, wait } = command.opts();
  if (folder && target.mode !== 'embedded') {
    const message = '--export writes files here, and manifests do not pass through Temporal.';
    throw refusal('usage/export-with-server', message, 'Add --embedded.');
  }
  const input = target.mode === 'client' ? await (await import('./login.js')).signedRequest(type, asked) : asked;
  noteServer(command, target, input.cluster);
  if (wait === false) return reportStart(command, await runs.start(type, input));
  keepHeap('free');
  const stop = await runs.carryOut(operation, input, folder);
  report(command, stop, styleOf(command, local));
  if (folder && 'result' in stop && stop.result.outcome === 'planned') Output.of(command).note(stop.result.message);
  if (stop.workflowId) await runs.finishOthers(stop.workflowId);
}

export async function askWith<Answer>(
  runs: Runs,
  command: Command,
  request: CliRequest,
  kind: Kind,
  soFar?: (answer: Answer) => void,
) {
  const { target, answer } = runs;
  const oneShot = ofType(Object.values((await kind.load()).oneShots ?? {}), request.type);
  const input = checked(oneShot.input, await ownInputOf(runs, command, request));
  noteServer(command, target, input.cluster);
  keepHeap('free');
  return answer(oneShot, input, (part) => soFar?.(part as Answer)) as Promise<Answer>;
}

function noteServer(command: Command, target: Target, cluster: string): void {
  if (target.mode === 'embedded') return;
  Output.of(command).note(
    `Using the worker's management cluster "${cluster}" through Temporal at ${target.server.options.address}. Your kubeconfig, clusterctl configuration and variables are not used.`,
  );
}

/** With a Temporal server, neither the cluster nor the namespace is ever guessed from the local kubeconfig. */
async function ownInputOf(runs: Runs, command: Command, { input, namespaced }: CliRequest) {
  const { target } = runs;
  const own = { ...input, cluster: target.cluster ?? input.cluster };
  if (target.mode === 'embedded')
    return namespaced ? { ...own, namespace: input.namespace ?? target.clusters.localNamespace } : own;
  if (namespaced && input.namespace === undefined) {
    const message = "A Temporal server is configured, so your context's namespace is not used.";
    throw refusal('usage/no-namespace', message, 'Give --namespace.');
  }
  if (own.cluster !== undefined) return own;
  await settleCluster(runs, command);
  if (target.cluster !== undefined) return { ...own, cluster: target.cluster };
  throw refusal(
    'usage/no-cluster',
    'A Temporal server is configured, so you must say which management cluster its worker should use.',
    'Give --cluster NAME or set PAWL_CLUSTER, or add --embedded to use your own kubeconfig.',
  );
}

function inputOf(command: Command, own: CliRequest['input'], operation: Operation): RunOptions {
  const common = runOptionsOf(command);
  const timeouts = { ...common.timeouts, ...(own.timeouts as object | undefined) };
  const input = checked(operation.input, { ...common, ...own, ...(Object.keys(timeouts).length > 0 && { timeouts }) });
  const oversized = runInputOverLimit(input);
  if (oversized) throw new UsageError([oversized]);
  return input;
}

function ofType<Each extends { type: string }>(all: Each[], type: string): Each {
  const found = all.find((each) => each.type === type);
  if (!found) throw new Error(`pawl does not know the workflow type ${type}.`);
  return found;
}
