import type { Command } from 'commander';
import { Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { shellWord } from '../../api/remedies.js';
import { dig, type JsonObject } from '../../lib/json.js';
import { standingOn } from '../../run/statement.js';
import type { Runs, ScheduleView } from '../../service/runs/index.js';
import { typedFlags, whoAmI } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';
import { settleCluster } from '../default-cluster.js';
import { runsOnServer } from '../runs.js';
import { createdLines, describeLines, isSigned, listLines } from './render.js';
import type { Asked } from './request.js';

const open = (command: Command) => runsOnServer(command, 'A schedule');

export async function create(command: Command, name: string, target: JsonObject): Promise<void> {
  const { file, cluster } = command.opts();
  const early = file || cluster ? undefined : await open(command);
  if (early) await settleCluster(early, command);
  const asked = await (await import('./request.js')).requestToCreate(command, name, target);
  const runs = early ?? (await open(command));
  const taskQueue = await check(runs, command, asked);
  const { request } = asked;
  const input = await (await import('../login.js')).signedRequest(request.type, request.input as object, true);
  const view = await runs.createSchedule({ ...request, input }, taskQueue);
  Output.of(command).result(view, () => createdLines(view));
}

export async function update(command: Command, name: string, target: JsonObject): Promise<void> {
  if (typedFlags(command, ['output']).length === 0)
    throw refusal('usage/no-change', 'No flag says what to change.', 'See --help.');
  const runs = await open(command);
  const old = await runs.schedule(name);
  const asked = await (await import('./request.js')).requestToUpdate(command, old, target);
  const { request } = asked;
  const isElsewhere = command.opts().taskQueue || dig(request.input, 'cluster') !== dig(old.input, 'cluster');
  const taskQueue = (await check(runs, command, asked)) ?? (isElsewhere ? runs.target.taskQueue : undefined);
  const input = await signedChange(command, old, asked);
  if (isSigned(old) && !dig(input, 'signed') && !dig(input, 'planOnly')) {
    throw refusal(
      'schedule/would-be-unsigned',
      say`The schedule "${{ name }}" has a signed request, and this change is not signed. Nothing was changed.`,
      'Run `pawl login URL`, and try again. For a schedule with no signature, delete it and create it again.',
    );
  }
  const view = await runs.updateSchedule(old, { ...request, input }, taskQueue);
  Output.of(command).result(view, () => [`Updated the schedule "${name}".`, '', ...describeLines(view)]);
}

/** Also where only the times change: the runs are then this person's request, and no longer the creator's. */
async function signedChange(command: Command, old: ScheduleView, { request }: Asked): Promise<object> {
  const { nameOfLogin, signedRequest } = await import('../login.js');
  const [input, { name, createdAt }] = [request.input as object, old];
  const basedOn = command.opts().file ? undefined : { input: old.input, createdAt };
  if (!basedOn || isSigned(old)) return signedRequest(request.type, input, standingOn(name, createdAt), basedOn);
  // Whoever edits an input can also take its signature away.
  if (!dig(input, 'planOnly') && (await nameOfLogin()))
    Output.of(command).note('Warning: the schedule stays unsigned. To sign it, give its whole input with --file.');
  return input;
}

/** Gives the task queue of the worker that serves the cluster, where that is another. */
async function check(runs: Runs, command: Command, { request, written }: Asked): Promise<string | undefined> {
  const checked = await runs.checkRequest(request.type, request.input);
  const { causesWithLines } = await import('../input-file.js');
  if (checked?.causes.length) throw new Refusal(causesWithLines(checked.causes, written));
  if (!checked)
    Output.of(command).note(
      `Warning: no worker answers on "${runs.target.taskQueue}", so no cluster's name was checked.`,
    );
  return checked?.taskQueue;
}

export async function list(command: Command): Promise<void> {
  const schedules = await (await open(command)).schedules();
  Output.of(command).result({ schedules }, () => listLines(schedules));
}

export async function describe(command: Command, name: string): Promise<void> {
  const view = await (await open(command)).schedule(name);
  Output.of(command).result(view, () => describeLines(view));
}

export async function trigger(command: Command, name: string): Promise<void> {
  const output = Output.of(command);
  const runs = await open(command);
  const [ref, { type, paused, taskQueue }] = await runs.triggerSchedule(name);
  if (paused) output.note(`The schedule "${name}" is paused, and stays so.`);
  const isServed = await runs.hasWorker(taskQueue);
  if (!isServed) output.note(`Warning: no worker takes tasks from "${taskQueue}". The run waits for one.`);
  // The workflow has started, so whatever keeps its id back is no failure of this command.
  const run = isServed ? await runs.runIdOf(ref).catch(unlessRefused) : undefined;
  const { workflowId } = ref;
  const follow = `pawl ${type === 'upgradeFleet' ? 'fleet status' : 'status'} ${shellWord(run ?? workflowId)}`;
  output.result({ schedule: name, type, run, workflowId, follow }, () => [
    `The schedule "${name}" has started ${run ? `run ${run}, as ` : ''}workflow ${workflowId}.`,
    `See where it is: ${follow}`,
  ]);
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof Refusal) return undefined;
  throw error;
}

export async function change(command: Command, name: string, what: 'pause' | 'resume' | 'delete'): Promise<void> {
  const done = { pause: 'Paused', resume: 'Resumed', delete: 'Deleted' }[what];
  const view = await (await open(command)).changeSchedule(name, what, `${done} by ${whoAmI()}`);
  const running = what === 'resume' ? undefined : view.recent.find(({ state }) => state === 'running');
  Output.of(command).result(view, () => [
    `${done} the schedule "${name}".`,
    ...(running ? [`Its run goes on: pawl status ${running.workflowId}`] : []),
  ]);
}
