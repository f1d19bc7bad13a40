import { resolve } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Command } from 'commander';
import { z } from 'zod';
import { type RunOptions, requestOf, runOptions } from '../api/options.js';
import { Message, type RunType } from '../api/run.js';
import { workflowIdOf } from '../api/workflow-id.js';
import { type Sources, StateFolder } from '../service/embedded/state.js';
import { describeRunWorkflow, isNamed, openRunWorkflows, type WorkflowRef } from '../service/temporal/runs.js';
import type { RunCommand } from './actions.js';
import { Backend, closing } from './backend.js';
import { follow } from './follow.js';
import { dropUnwanted, finishFirst, finishOthers } from './leftovers.js';
import { runOptionsOf } from './options.js';
import { Output } from './output.js';
import { Progress } from './progress.js';
import { report, styleOf } from './report.js';
import { checked, clusterOf, noteWhoseSettings, type Target, targetOf, uidOf } from './target.js';

const LONGEST_SUMMARY = 190;

export async function start(command: Command, run: RunCommand): Promise<void> {
  const target = await targetOf(command, run.local);
  const input = inputOf(command, run, target);
  const progress = new Progress();
  if (target.mode === 'client') {
    noteWhoseSettings(command, target);
    return closing(await Backend.remote(target), (backend) => carryOut(command, run, input, backend, progress));
  }
  if (input.planOnly) {
    const result = await (await import('./dry-run.js')).dryRun(target, run.type, input, progress);
    return report(command, { result }, styleOf(command, run));
  }
  const state = new StateFolder(process.env, await uidOf(target));
  const backend = await Backend.embedded({ ...target, state, note: progress.note });
  return closing(backend, async () => {
    if (backend.role === 'owner') await state.saveSources(sourcesOf(target.clusters.config));
    await carryOut(command, run, input, backend, progress);
  });
}

export function inputOf(command: Command, run: RunCommand, target: Target): RunOptions {
  const common = runOptionsOf(command);
  const timeouts = { ...common.timeouts, ...(run.input.timeouts as object | undefined) };
  const input = {
    ...common,
    ...run.input,
    cluster: clusterOf(target),
    ...(Object.keys(timeouts).length > 0 && { timeouts }),
  };
  return checked(run.schema ?? z.looseObject(runOptions), input) as RunOptions;
}

/** Starts the run, or attaches to the open one of the same request, and sees it to its end. */
export async function carryOut(
  command: Command,
  run: RunCommand,
  input: RunOptions,
  backend: Backend,
  progress: Progress,
): Promise<void> {
  const workflowId = await makeWay(backend, run.type, input, progress);
  const { ref, attached } = await startOrAttach(backend, run.type, input, workflowId);
  if (attached)
    progress.note(`The same request is already open, as workflow ${workflowId}; going on with it as it was started.`);
  if (command.opts().wait === false) {
    return Output.of(command).result({ ...ref, attached }, () => [
      `${attached ? 'Open' : 'Started'}: workflow ${workflowId}`,
    ]);
  }
  // Another machine may have taken the run over since this workflow last looked at its claim.
  const recheck = (client: Client) => client.workflow.getHandle(workflowId).signal(Message.recheck);
  if (attached) await backend.call(recheck).catch(() => {});
  const stop = await follow(backend, ref, progress);
  if (attached && backend.role === 'owner' && 'result' in stop && stop.result.outcome === 'superseded') {
    progress.note(`Run ${stop.result.run} was taken over elsewhere; starting afresh.`);
    return carryOut(command, run, input, backend, progress);
  }
  report(command, stop, styleOf(command, run));
  await finishOthers(backend, workflowId, progress);
}

export async function startOrAttach(
  backend: Backend,
  type: RunType,
  input: RunOptions,
  workflowId: string,
): Promise<{ ref: WorkflowRef; attached: boolean }> {
  const { taskQueue } = backend;
  const staticSummary = summaryOf(type, input);
  for (;;) {
    try {
      const handle = await backend.call((client) =>
        client.workflow.start(type, { workflowId, taskQueue, args: [input], staticSummary }),
      );
      return { ref: { workflowId, runId: handle.firstExecutionRunId }, attached: false };
    } catch (error) {
      if (!isNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
      const open = await backend.call((client) => describeRunWorkflow(client, workflowId));
      if (open) return { ref: { workflowId, runId: open.runId }, attached: true };
    }
  }
}

/** Deals with the embedded server's other runs, and returns the id of this request's workflow. */
async function makeWay(backend: Backend, type: RunType, input: RunOptions, progress: Progress): Promise<string> {
  const id = workflowIdOf(type, input);
  if (backend.role === 'client') return id;
  // One database serves one cluster, under whatever context name each command knew it.
  const request = id.slice(`pawl/${input.cluster}`.length);
  const open = await backend.call(openRunWorkflows);
  const own = open.find(({ workflowId }) => workflowId.endsWith(request));
  if (backend.role === 'guest') {
    progress.note("Another pawl command runs this cluster's worker, so its configuration and variables apply.");
  } else {
    // One that never got past planning starts afresh, with this command's options.
    const others = open.filter((each) => each !== own || !own.memo || own.memo.phase === 'planning');
    await finishFirst(backend, await dropUnwanted(backend, others, progress, input.supersede), type, progress);
  }
  return own?.workflowId ?? id;
}

function summaryOf(type: RunType, input: RunOptions): string {
  const text = `${type} on ${input.cluster}: ${JSON.stringify(requestOf(input)).slice(1, -1).replaceAll('"', '')}`;
  return Buffer.from(text.replace(/: $/, '')).subarray(0, LONGEST_SUMMARY).toString();
}

/** Only what is safe to keep: a URL may hold a token. */
function sourcesOf({ clusterctlConfig, constellation = {} }: Sources): Sources {
  const kept = (place: string | undefined) => {
    if (!place || !/^\w+:\/\//.test(place)) return place && resolve(place);
    return /[@?]/.test(place) ? undefined : place;
  };
  const { catalogue, versionApi } = constellation;
  return {
    clusterctlConfig: kept(clusterctlConfig),
    constellation: { ...constellation, catalogue: kept(catalogue), versionApi: kept(versionApi) },
  };
}
