import type { Client } from '@temporalio/client';
import type { Command } from 'commander';
import { messageOf, Refusal } from '../api/errors.js';
import { parseInput } from '../api/parse.js';
import { type ControlAnswer, Message, type RunMemo } from '../api/run.js';
import { fleetWorkflowIdOf, upgradeFleetSchema } from '../fleet/input.js';
import { type ClusterPage, FleetMessage, type FleetResult, type FleetStatus, TROUBLED } from '../fleet/state.js';
import { describeRunWorkflow, isNamed, type WorkflowRef } from '../service/temporal/runs.js';
import { configuredServer } from '../service/temporal/server.js';
import { withServer } from './actions.js';
import { Backend, closing } from './backend.js';
import { needsOperator } from './follow.js';
import { readInputFile } from './input-file.js';
import { given, whoAmI } from './options.js';
import { Exit, Output, UsageError } from './output.js';
import { Progress } from './progress.js';
import { countsText, fleetResultLines, fleetStatusLines } from './render/fleet.js';
import { isPassing, noWorker, watch } from './watch.js';

const WHAT = 'A fleet';
const QUERY_MS = 20_000;
const UNSERVED_MS = 4000;

export async function upgrade(command: Command, { planOnly }: { planOnly?: boolean }): Promise<void> {
  const { file, requireApproval, reason, requestedBy, wait } = command.opts();
  const written = { requestedBy: whoAmI(), ...(await readInputFile(file)) };
  const flags = given({ planOnly, requireApproval, reason, requestedBy });
  const input = parseInput(upgradeFleetSchema, { ...written, ...flags }, `the fleet in ${file}`);
  if (planOnly && requireApproval) {
    throw new UsageError('--dry-run changes nothing, so there is nothing to approve.', 'Give one of the two.');
  }
  const workflowId = fleetWorkflowIdOf(input);
  const output = Output.of(command);
  return withBackend(command, async (backend) => {
    const { ref, attached } = await backend.call((client) =>
      startOrAttach(client, backend.taskQueue, workflowId, input),
    );
    if (attached) output.note(`This fleet is already open, as workflow ${workflowId}; following it as it was started.`);
    if (wait === false) {
      return output.result({ ...ref, attached }, () => [`${attached ? 'Open' : 'Started'}: workflow ${workflowId}`]);
    }
    await followToStop(command, backend, ref);
  });
}

/** Follows a fleet until it ends or waits for an operator, prints its clusters and sets the exit status. */
export async function followToStop(command: Command, backend: Backend, ref: WorkflowRef, aborting = false) {
  const output = Output.of(command);
  const stop = await withEveryCluster(backend, ref.workflowId, await follow(backend, ref));
  if ('phase' in stop) return showStatus(output, stop, Exit.needsOperator);
  output.result(stop, () => fleetResultLines(stop));
  if (stop.outcome === 'aborted') process.exitCode = aborting ? Exit.done : Exit.refused;
  else if (stop.outcome === 'refused') process.exitCode = Exit.refused;
  else process.exitCode = TROUBLED.some((state) => stop.counts[state]) ? Exit.needsOperator : Exit.done;
}

export function status(command: Command, id: string | undefined): Promise<void> {
  return withBackend(command, (backend) => showRun(command, backend, id));
}

export async function showRun(command: Command, backend: Backend, id: string | undefined): Promise<void> {
  const workflowId = await backend.call((client) => findFleet(client, id));
  const found = await query<FleetStatus>(backend, workflowId, Message.status);
  if (!found) throw new Refusal(noWorker(backend));
  const waits = found.phase === 'blocked' || found.phase === 'awaitingApproval';
  const whole = await withEveryCluster(backend, workflowId, found);
  showStatus(Output.of(command), whole, waits ? Exit.needsOperator : Exit.done);
}

export function skip(command: Command, id: string, clusters: string[]): Promise<void> {
  return withBackend(command, async (backend) => {
    const workflowId = await backend.call((client) => findFleet(client, id));
    if (!(await query(backend, workflowId, Message.status))) throw new Refusal(noWorker(backend));
    const args: [object] = [{ clusters, by: whoAmI() }];
    const answer = await backend
      .call((client) =>
        client.workflow.getHandle(workflowId).executeUpdate<ControlAnswer, [object]>(FleetMessage.skip, { args }),
      )
      .catch((error: unknown) => {
        const remedy = 'See `pawl fleet status`.';
        if (isNamed(error, 'WorkflowUpdateFailedError')) throw refusal(messageOf(error.cause), remedy);
        throw isNamed(error, 'WorkflowNotFoundError') ? refusal('The run has ended.', remedy) : error;
      });
    Output.of(command).result(answer, () => [answer.message]);
  });
}

function withBackend(command: Command, work: (backend: Backend) => Promise<void>): Promise<void> {
  return withServer(command, WHAT, async ({ taskQueue }) => {
    const server = await configuredServer(process.env);
    if (server) await closing(await Backend.remote({ mode: 'client', server, taskQueue, cluster: undefined }), work);
  });
}

async function startOrAttach(client: Client, taskQueue: string, workflowId: string, input: object) {
  try {
    const handle = await client.workflow.start('upgradeFleet', { workflowId, taskQueue, args: [input] });
    return { ref: { workflowId, runId: handle.firstExecutionRunId }, attached: false };
  } catch (error) {
    const open =
      isNamed(error, 'WorkflowExecutionAlreadyStartedError') && (await describeRunWorkflow(client, workflowId));
    if (!open) throw error;
    return { ref: { workflowId, runId: open.runId }, attached: true };
  }
}

/** Says a line whenever the fleet has moved, until it ends or waits for an operator. */
async function follow(backend: Backend, ref: WorkflowRef): Promise<FleetResult | FleetStatus> {
  const progress = new Progress();
  let said = '';
  let asked = '';
  let latest: FleetStatus | undefined;
  const watched = await watch<FleetResult, FleetStatus>(backend, ref, {
    note: progress.note,
    interrupted: () => ({
      message: `Interrupted. ${latest ? `Run ${latest.run}` : 'The fleet'} goes on without this command.`,
      remedy: 'Run the same command to follow it again. `pawl pause` and `pawl abort` stop it safely.',
    }),
    async look({ version, deciding, unservedMs }) {
      if (unservedMs > UNSERVED_MS && !latest) progress.noteOnce(`${noWorker(backend).message} The run waits for one.`);
      if (deciding || version === asked) return undefined;
      latest = await query<FleetStatus>(backend, ref.workflowId, Message.status);
      if (!latest || latest.phase === 'finished') return undefined;
      asked = version;
      const line = `${latest.step?.title ?? 'Planning'}: ${countsText(latest)}`;
      const waiting = latest.step && latest.waiting ? `; waiting on ${latest.waiting.on}` : '';
      if (latest.clusters.length > 0 && line + waiting !== said) progress.note(line + waiting);
      said = line + waiting;
      return needsOperator(latest) ? latest : undefined;
    },
  });
  return 'early' in watched ? watched.early : 'result' in watched ? watched.result : (watched.failure as FleetResult);
}

function showStatus(output: Output, shown: FleetStatus, exitCode: number): void {
  output.result(shown, () => fleetStatusLines(shown));
  process.exitCode = exitCode;
}

/** One payload holds only the first few hundred clusters. */
async function withEveryCluster<Report extends ClusterPage>(backend: Backend, workflowId: string, report: Report) {
  let whole = report;
  while (whole.nextOffset !== undefined) {
    const page = await query<ClusterPage>(backend, workflowId, FleetMessage.clusters, { offset: whole.nextOffset });
    if (!page) break;
    whole = { ...whole, clusters: [...whole.clusters, ...page.clusters], nextOffset: page.nextOffset };
  }
  return whole;
}

/** Undefined where no worker answers. */
function query<Answer>(backend: Backend, workflowId: string, name: string, ...args: unknown[]) {
  return backend
    .call((client) =>
      client.withDeadline(Date.now() + QUERY_MS, () =>
        client.workflow.getHandle(workflowId).query<Answer, unknown[]>(name, ...args),
      ),
    )
    .catch((error: unknown) => {
      if (isPassing(error)) return undefined;
      throw error;
    });
}

/** The id of the fleet's workflow. */
async function findFleet(client: Client, id: string | undefined): Promise<string> {
  const direct = id ? await describeRunWorkflow(client, id) : undefined;
  if (direct?.type === 'upgradeFleet') return direct.workflowId;
  const latest = new Map<string, { run?: string; open: boolean }>();
  const list = client.workflow.list({ query: "WorkflowType = 'upgradeFleet' AND ExecutionStatus != 'ContinuedAsNew'" });
  for await (const { workflowId, status, memo } of list) {
    const run = (memo?.pawl as RunMemo | undefined)?.run;
    const open = status.name === 'RUNNING';
    const later = latest.get(workflowId);
    if (id !== undefined && run === id) {
      if (later)
        throw refusal(`Run ${id} has ended, and ${later.run} has run the same fleet since.`, 'Ask for that one.');
      return workflowId;
    }
    if (!later) latest.set(workflowId, { run, open });
    // Open runs are listed first.
    if (id === undefined && !open) break;
  }
  const open = [...latest].filter(([, each]) => each.open);
  const [first] = latest.keys();
  if (id !== undefined || first === undefined) {
    throw refusal(
      id === undefined ? 'There has been no fleet run.' : `There is no fleet run "${id}".`,
      'See `pawl list`.',
    );
  }
  if (open.length <= 1) return first;
  const runs = open.map(([workflowId, { run }]) => run ?? workflowId);
  throw new UsageError('Several fleet runs are open.', `Name one: ${runs.join(', ')}.`);
}

function refusal(message: string, remedy: string): Refusal {
  return new Refusal({ check: 'run', message, remedy });
}
