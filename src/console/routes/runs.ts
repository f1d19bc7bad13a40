/** Shows runs and fleets, and sends them controls. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { messageOf, Refusal, refusal } from '../../api/errors.js';
import { parseInput } from '../../api/parse.js';
import { listed, say } from '../../api/reasons.js';
import { CONTROLS, type Control } from '../../api/remedies.js';
import { awaitsOperator, type ControlRequest } from '../../api/run.js';
import { MOST_MEMBERS } from '../../fleet/input.js';
import { FleetMessage, isFleet } from '../../fleet/state.js';
import { concurrently } from '../../kube/concurrently.js';
import { isJsonObject } from '../../lib/json.js';
import { urlWith } from '../../lib/text/url.js';
import { sign } from '../../run/statement.js';
import { isUnfinished, type KnownRun, noStatus, type RunWorkflow, summaryOf } from '../../service/runs/index.js';
import type { Access } from '../access.js';
import type { RunPage, RunSummary, Waiting } from '../api.js';
import type { Context } from '../context.js';
import { actOf, digestShown, offersOf, roleFor } from '../offers.js';
import type { RunRequest } from '../planning.js';
import { changesOf } from './requests.js';

const MOST_FINISHED = 50;
const QUERY_MS = 15_000;
/** A cluster that is down must not hold up the list. */
const LIST_PATIENCE_MS = 3000;
const controlSchema = z.strictObject({ digest: z.string().min(12).optional() });
const skipSchema = z.strictObject({ clusters: z.array(z.string()).min(1).max(MOST_MEMBERS) });

/** `cluster` spares the search of all clusters for a run that Temporal does not have. */
type OfRun = { Params: { run: string }; Querystring: { cluster?: unknown } };

export function addRunRoutes(app: FastifyInstance, { runs, settings, accessOf }: Context): void {
  async function isVisible(access: Access, workflow: RunWorkflow): Promise<boolean> {
    if (access.may('viewer', []) || workflow.type !== 'upgradeFleet')
      return access.may('viewer', [workflow.memo?.cluster ?? '']);
    const status = await runs.fleetStatus(workflow).catch(() => undefined);
    return status !== undefined && access.sees(access.clustersOf(status));
  }

  async function list(access: Access, closed: number, isWanted: (workflow: RunWorkflow) => boolean) {
    const only = async (workflow: RunWorkflow) => isWanted(workflow) && isVisible(access, workflow);
    const found = await runs.find({ purpose: 'list', closed, only, patienceMs: LIST_PATIENCE_MS });
    return found.filter(({ type, cluster }) => type === 'upgradeFleet' || access.may('viewer', [cluster]));
  }

  async function find(access: Access, { params: { run }, query }: FastifyRequest<OfRun>): Promise<KnownRun> {
    const among = access.clusters.map(({ name }) => name).filter((name) => name === (query.cluster ?? name));
    const found = await runs.find({ purpose: 'status', id: run, closed: 1, among });
    // A schedule, and a fleet whose member works, know a run only by its workflow.
    const known = found.find((each) => each.run === run || each.workflow?.workflowId === run);
    if (known?.workflow || known?.lock) return known;
    const message = say`Temporal has no run "${{ run }}", and it holds no lock.`;
    throw refusal('run/not-found', message, 'If it is an old one, search for it under History.');
  }

  async function statusOf(known: KnownRun): Promise<Pick<RunPage, 'status' | 'unserved'>> {
    const { type, workflow, cluster } = known;
    if (type === 'upgradeFleet' && workflow) return { status: await runs.fleetStatus(workflow) };
    const { status, unserved } = await runs.statusOf(known, QUERY_MS);
    if (status) return { status: { steps: [], accepts: [], warnings: [], ...status, cluster }, unserved };
    throw unserved ? new Refusal(unserved) : noStatus();
  }

  async function pageOf(access: Access, known: KnownRun): Promise<RunPage> {
    const { workflow, terminated } = known;
    const { status, unserved } = await statusOf(known);
    if (!access.sees(access.clustersOf(status))) access.require('viewer', access.clustersOf(status));
    const inUi = (ui: string, { workflowId, runId }: RunWorkflow) =>
      urlWith(ui, 'namespaces', runs.namespace, 'workflows', workflowId, runId, 'history').href;
    const maySkip = access.may('operator', access.clustersOf(status));
    return {
      status,
      // A workflow that was terminated still answers with its last status.
      offers: isUnfinished(known) ? offersOf(status, access, settings.key !== undefined) : [],
      skip:
        isFleet(status) && isUnfinished(known)
          ? { obstacle: maySkip ? undefined : 'It needs the role operator.' }
          : undefined,
      terminated: terminated || !workflow || undefined,
      unserved,
      digest: digestShown(status),
      changes: isFleet(status) ? [] : changesOf(status),
      temporalUrl: workflow && settings.temporalUi && inUi(settings.temporalUi, workflow),
    };
  }

  app.get('/api/runs', async (request): Promise<{ runs: RunSummary[] }> => {
    const isMoreThanPlan = ({ memo }: RunWorkflow) =>
      !memo?.planOnly && memo?.outcome !== 'planned' && memo?.outcome !== 'nothingToDo';
    return { runs: (await list(await accessOf(request, 'viewer'), MOST_FINISHED, isMoreThanPlan)).map(summaryOf) };
  });

  app.get('/api/approvals', async (request): Promise<Waiting> => {
    const access = await accessOf(request, 'viewer');
    const found = await list(access, 0, ({ memo }) => memo?.phase === 'awaitingApproval');
    const faults: string[] = [];
    const read = (known: KnownRun) =>
      pageOf(access, known).catch((error: unknown) => void faults.push(`${known.run}: ${messageOf(error)}`));
    const waiting = found.filter(({ phase }) => phase === 'awaitingApproval');
    const pages = await concurrently(waiting, read, 8);
    return { runs: pages.flatMap((page) => (page?.status.phase === 'awaitingApproval' ? page : [])), faults };
  });

  app.get<OfRun>('/api/runs/:run', async (request) => {
    const access = await accessOf(request, 'viewer');
    return pageOf(access, await find(access, request));
  });

  app.get<OfRun>('/api/runs/:run/request', async (request): Promise<RunRequest> => {
    const access = await accessOf(request, 'viewer');
    const known = await find(access, request);
    access.require('viewer', known.type === 'upgradeFleet' ? [] : [known.cluster]);
    const input = known.type !== 'upgradeFleet' && (await runs.inputOfRun(known));
    if (!isJsonObject(input))
      throw refusal('run/no-request', 'The run has no request for one cluster.', 'Choose a cluster, and plan anew.');
    const stopped = isUnfinished(known) && (awaitsOperator(known) || !known.workflow?.open);
    // A lock has the name under which the run was started, which may be that of someone's context.
    return { type: known.type, input: { ...input, cluster: known.cluster, signed: undefined }, stopped };
  });

  /** The argument of the control's update, once this person may send it. */
  async function controlOf(request: FastifyRequest<OfRun>, control: Control) {
    const access = await accessOf(request, roleFor(control));
    const { digest } = parseInput(controlSchema, request.body, 'the request');
    const known = await find(access, request);
    const { status, unserved } = await statusOf(known);
    access.require(roleFor(control), access.clustersOf(status, control));
    // The control would wait for a worker, and be carried out when nobody expects it.
    if (unserved) throw new Refusal(unserved);
    if (digest && !digestShown(status)?.startsWith(digest))
      throw refusal('plan-digest/not-shown', "The run's plan is not the one that you were shown.", 'Look at it again.');
    const { user } = access;
    const statement = settings.key && (await sign(settings.key, user, actOf(status, control)));
    const planDigest = control === 'approve' && !isFleet(status) ? status.plan?.digest : undefined;
    return { known, digest, argument: { by: user.name, planDigest, statement } satisfies ControlRequest };
  }

  app.post<OfRun>('/api/runs/:run/skip', async (request) => {
    const access = await accessOf(request, 'operator');
    const known = await find(access, request);
    const { status } = await statusOf(known);
    // To leave a canary out lets the fleet go on to all the others.
    access.require('operator', access.clustersOf(status));
    const { clusters } = parseInput(skipSchema, request.body, 'the request');
    const { workflow, run } = known;
    if (!isFleet(status) || !workflow)
      throw refusal('run/not-a-fleet', 'Only a fleet has clusters to skip.', 'To end this run, abort it.');
    const { user } = access;
    const act = { act: 'control', run, control: FleetMessage.skip } as const;
    const statement = settings.key && (await sign(settings.key, user, act));
    await runs.skipClusters(workflow, { clusters, by: user.name, statement });
    return { message: `Skipped ${listed(clusters)}.${status.blocked ? ' To go on, resume the fleet.' : ''}` };
  });

  for (const control of CONTROLS) {
    app.post<OfRun>(`/api/runs/:run/${control}/sign`, async (request) => (await controlOf(request, control)).argument);

    app.post<OfRun>(`/api/runs/:run/${control}`, async (request) => {
      const { known, digest, argument } = await controlOf(request, control);
      if (control === 'approve' && !digest)
        throw refusal('input/no-digest', 'The approval names no plan.', "Send the run's digest with it.");
      if (!known.workflow) await runs.assertServed(known.cluster);
      const sent = await runs.control(known, control, argument);
      if ('rejected' in sent) throw refusal('run/control-rejected', sent.rejected, "Look at the run's state.");
      // A takeover is refused while a worker of another Temporal server is active on the run.
      if (!known.workflow) await runs.runIdOf(sent.ref, known.run);
      return { message: sent.message };
    });
  }
}
