/** Shows runs and fleets, and sends them controls. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { messageOf } from '../../api/errors.js';
import { parseInput } from '../../api/parse.js';
import { CONTROLS, type Control } from '../../api/remedies.js';
import { type ControlRequest, Message } from '../../api/run.js';
import { isFleet, type Status } from '../../fleet/state.js';
import { concurrently } from '../../kube/concurrently.js';
import { urlWith } from '../../lib/text/url.js';
import { sign } from '../../run/statement.js';
import { update } from '../../service/temporal/calls.js';
import type { RunWorkflow } from '../../service/temporal/runs.js';
import type { Access } from '../access.js';
import type { RunPage, RunSummary, Waiting } from '../api.js';
import type { Context } from '../context.js';
import { HttpRefusal } from '../errors.js';
import { actOf, digestShown, offersOf, roleFor } from '../offers.js';
import { clustersOf } from '../platform.js';
import { changesOf } from './requests.js';

const MOST_FINISHED = 50;
const controlSchema = z.strictObject({ digest: z.string().min(12).optional() });

type OfRun = { Params: { run: string } };

export function addRunRoutes(app: FastifyInstance, { platform, settings, accessOf }: Context): void {
  /** An approval is for one wave, and any other control for the whole fleet. */
  async function clustersFor(status: Status): Promise<(control?: Control) => string[]> {
    const known = await platform.clusters();
    return (control) => (control === 'approve' && isFleet(status) && status.toApprove) || clustersOf(status, known);
  }

  async function isVisible(access: Access, workflow: RunWorkflow): Promise<boolean> {
    if (access.may('viewer', []) || workflow.type !== 'upgradeFleet')
      return access.may('viewer', [workflow.memo?.cluster ?? '']);
    const status = await platform.statusOf(workflow).catch(() => undefined);
    return status !== undefined && access.sees((await clustersFor(status))());
  }

  async function pageOf(access: Access, workflow: RunWorkflow): Promise<RunPage> {
    const status = await platform.statusOf(workflow);
    const clusters = await clustersFor(status);
    if (!access.sees(clusters())) access.require('viewer', clusters());
    const { namespace } = await platform.caller.call(async ({ options }) => options);
    const path = ['namespaces', namespace, 'workflows', workflow.workflowId, workflow.runId, 'history'];
    return {
      status,
      // A workflow that was terminated still answers as it last stood.
      offers: workflow.open ? offersOf(status, access, settings.key !== undefined, clusters) : [],
      terminated: (!workflow.open && !status.outcome) || undefined,
      digest: digestShown(status),
      changes: isFleet(status) ? [] : changesOf(status),
      temporalUrl: settings.temporalUi && urlWith(settings.temporalUi, ...path).href,
    };
  }

  app.get('/api/runs', async (request): Promise<{ runs: RunSummary[] }> => {
    const access = await accessOf(request);
    access.requireAnywhere('viewer');
    const runs = new Map<string, RunSummary>();
    for (const which of ['open', 'closed'] as const) {
      const most = which === 'open' ? Number.POSITIVE_INFINITY : runs.size + MOST_FINISHED;
      for await (const workflow of platform.runs(which)) {
        const { memo, type, startedAt, open } = workflow;
        const isOnlyPlan = memo?.outcome === 'planned' || memo?.outcome === 'nothingToDo';
        if (!memo || isOnlyPlan || runs.has(memo.run) || !(await isVisible(access, workflow))) continue;
        runs.set(memo.run, { ...memo, type, startedAt, terminated: (!open && !memo.outcome) || undefined });
        if (runs.size >= most) break;
      }
    }
    return { runs: [...runs.values()] };
  });

  app.get('/api/approvals', async (request): Promise<Waiting> => {
    const access = await accessOf(request);
    access.requireAnywhere('viewer');
    const waiting: RunWorkflow[] = [];
    for await (const workflow of platform.runs('open')) {
      if (workflow.memo?.phase === 'awaitingApproval' && (await isVisible(access, workflow))) waiting.push(workflow);
    }
    const faults: string[] = [];
    const read = (workflow: RunWorkflow) =>
      pageOf(access, workflow).catch(
        (error: unknown) => void faults.push(`${workflow.memo?.run}: ${messageOf(error)}`),
      );
    const pages = await concurrently(waiting, read, 8);
    return { runs: pages.flatMap((page) => (page?.status.phase === 'awaitingApproval' ? page : [])), faults };
  });

  app.get<OfRun>('/api/runs/:run', async (request) => {
    const access = await accessOf(request);
    access.requireAnywhere('viewer');
    return pageOf(access, await platform.find(request.params.run));
  });

  /** The argument of the control's update, once this person may send it. */
  async function controlOf(request: FastifyRequest<OfRun>, control: Control) {
    const access = await accessOf(request);
    access.requireAnywhere(roleFor(control));
    const { digest } = parseInput(controlSchema, request.body, 'the request');
    const workflow = await platform.find(request.params.run);
    const status = await platform.statusOf(workflow);
    access.require(roleFor(control), (await clustersFor(status))(control));
    if (digest && !digestShown(status)?.startsWith(digest))
      throw new HttpRefusal(
        409,
        'plan-digest',
        'The run is not waiting with the plan that you were shown.',
        'Look at it again.',
      );
    const { user } = access;
    const statement = settings.key && (await sign(settings.key, user, actOf(status, control)));
    const planDigest = control === 'approve' && !isFleet(status) ? status.plan?.digest : undefined;
    return { workflow, digest, argument: { by: user.name, planDigest, statement } satisfies ControlRequest };
  }

  for (const control of CONTROLS) {
    app.post<OfRun>(`/api/runs/:run/${control}/sign`, async (request) => (await controlOf(request, control)).argument);

    app.post<OfRun>(`/api/runs/:run/${control}`, async (request) => {
      const { workflow, digest, argument } = await controlOf(request, control);
      if (control === 'approve' && !digest)
        throw new HttpRefusal(400, 'input', 'The approval names no plan.', "Send the run's digest with it.");
      // The id of a workflow that has ended may be another run's by now.
      const answer = workflow.open
        ? await update(platform.caller, workflow.workflowId, Message[control], argument)
        : { rejected: 'The run has ended.' };
      if ('rejected' in answer) throw new HttpRefusal(409, 'run', answer.rejected, 'See where the run stands.');
      return answer;
    });
  }
}
