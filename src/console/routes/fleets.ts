/** From a goal to a running fleet: the route, the fleet's file, its plan and its start. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Refusal, refusal } from '../../api/errors.js';
import { mapOf, shortText } from '../../api/options.js';
import { parseInput } from '../../api/parse.js';
import { listClustersSchema } from '../../api/report.js';
import { goalSchema } from '../../api/route.js';
import { matcherOf } from '../../api/selector.js';
import { fleetWorkflowIdOf, parseFleet, type UpgradeFleetInput } from '../../fleet/input.js';
import { fleetText } from '../../fleet/route/fleet-file.js';
import type { FleetResult } from '../../fleet/state.js';
import { resolveWaves } from '../../fleet/waves.js';
import type { Access } from '../access.js';
import type { Started } from '../api.js';
import type { Context } from '../context.js';
import type { FoundRoute } from '../planning.js';
import { attemptSchema, startSigned } from './start.js';

const routeSchema = listClustersSchema.omit({ cluster: true }).extend({ goal: z.looseObject({}) });
const fleetSchema = z.strictObject({ input: z.looseObject({}) });
const fileSchema = fleetSchema.extend({ comments: mapOf(shortText, z.array(z.string()), 50).optional() });
const startSchema = fleetSchema.extend({ attempt: attemptSchema });

/** The refusal of an unknown name suggests others, which only someone with a role on every cluster may learn. */
function resolvedFor(access: Access, input: UpgradeFleetInput, known: Parameters<typeof resolveWaves>[1]) {
  try {
    return resolveWaves(input, known);
  } catch (error) {
    if (error instanceof Refusal && error.causes.some(({ code }) => code === 'waves/unknown-cluster'))
      access.require('operator', []);
    throw error;
  }
}

export function addFleetRoutes(app: FastifyInstance, context: Context): void {
  const { runs, accessOf } = context;
  const hasServer = () => runs.target.mode === 'client';

  app.post('/api/route', async (request): Promise<FoundRoute> => {
    const access = await accessOf(request, 'operator');
    const { goal, clusterSelector } = parseInput(routeSchema, request.body, 'the request');
    const checked = parseInput(goalSchema, goal, 'the goal');
    const matches = matcherOf(clusterSelector);
    const selected = (await runs.clusters()).clusters.filter(({ labels }) => matches(labels)).map(({ name }) => name);
    if (selected.length === 0)
      throw refusal('input/no-cluster-matches', 'No management cluster has these labels.', 'Correct them.');
    if (!access.may('operator', selected))
      throw refusal(
        'role/lacking-on-some',
        'A route needs the role operator on every management cluster that it reads.',
        'Choose those on which you have it, by their labels.',
      );
    const runsFleets = hasServer();
    return { ...(await runs.route(checked, runsFleets ? clusterSelector : undefined)), runsFleets };
  });

  /** The fleet, once this person may change every management cluster that it names or would search. */
  async function asked<Body extends { input: object }>(request: FastifyRequest, schema: z.ZodType<Body>) {
    const access = await accessOf(request, 'operator');
    const body = parseInput(schema, request.body, 'the request');
    const own = { requestedBy: access.user.name, signed: undefined, planOnly: undefined };
    const input = parseFleet({ ...body.input, ...own }, 'the fleet');
    const known = (await runs.clusters()).clusters.map((entry) => ({ labels: {}, ...entry }));
    const { waves, search } = resolvedFor(access, input, known);
    const touched = [...waves.flatMap(({ members }) => members), ...(search?.clusters ?? [])];
    access.require('operator', [...new Set(touched.map(({ cluster }) => cluster))]);
    return { body, input, user: access.user };
  }

  function assertRunsFleets(): void {
    if (hasServer()) return;
    const remedy = 'Download the fleet file, and run it where there is one.';
    throw refusal('usage/fleet-needs-server', 'A fleet needs a Temporal server and a worker.', remedy);
  }

  app.post('/api/fleets/file', async (request): Promise<{ text: string }> => {
    const { input, comments } = (await asked(request, fileSchema)).body;
    return { text: fleetText(input, comments) };
  });

  app.post('/api/fleets/plans', async (request): Promise<FleetResult> => {
    const { input } = await asked(request, fleetSchema);
    assertRunsFleets();
    return runs.planFleet(input);
  });

  app.post('/api/fleets', async (request, reply): Promise<Started> => {
    const { body, input, user } = await asked(request, startSchema);
    assertRunsFleets();
    const workflowId = fleetWorkflowIdOf(input);
    return startSigned(context, reply, { type: 'upgradeFleet', input, user, attempt: body.attempt, workflowId });
  });
}
