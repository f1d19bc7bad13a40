/** Plans, starts and signs what an operator asks for. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { parseInput } from '../../api/parse.js';
import type { RunResult } from '../../api/run.js';
import { parseFleet } from '../../fleet/input.js';
import { digestOfRequest, type Signer, type Standing, sign, standingSchema } from '../../run/statement.js';
import { kindOf } from '../../upgrades/index.js';
import { OPERATIONS, operationOf } from '../../upgrades/loaded.js';
import type { ObjectDiff, Planned, Started } from '../api.js';
import type { Context } from '../context.js';

const RUN_TYPES = OPERATIONS.map(({ type }) => type);
const requestSchema = z.strictObject({ type: z.enum(RUN_TYPES), input: z.looseObject({}) });
const toSignSchema = requestSchema.extend({
  type: z.enum([...RUN_TYPES, 'upgradeFleet']),
  standing: standingSchema.optional(),
});

export function changesOf({ plan }: Pick<RunResult, 'plan'>): ObjectDiff[] {
  return (plan && kindOf(plan.type)?.objectDiffs?.(plan)) ?? [];
}

export function addRequestRoutes(app: FastifyInstance, { runs, settings: { key }, accessOf }: Context): void {
  const signed = async (user: Signer, type: string, input: object, standing?: Standing) =>
    key && { request: await sign(key, user, { act: 'request', request: digestOfRequest(type, input), standing }) };

  async function asked(request: FastifyRequest, fixed: Partial<RunOptions> = {}) {
    const access = await accessOf(request, 'operator');
    const { type, input: written } = parseInput(requestSchema, request.body, 'the request');
    const own = { requestedBy: access.user.name, signed: undefined, ...fixed };
    const input = parseInput(operationOf(type).input, { ...written, ...own }, 'the input');
    access.require('operator', [input.cluster]);
    return { type, input, user: access.user };
  }

  app.post('/api/plans', async (request): Promise<Planned> => {
    const { type, input } = await asked(request, { planOnly: true, adopt: undefined });
    const result = await runs.plan(type, input);
    return { ...result, changes: changesOf(result) };
  });

  app.post('/api/runs', async (request, reply): Promise<Started> => {
    const { type, input, user } = await asked(request);
    if (!input.planDigest) {
      const remedy = 'Review one from /api/plans, and give its digest as planDigest.';
      throw refusal('input/no-plan', 'The input names no plan.', remedy);
    }
    await runs.assertServed(input.cluster);
    const { attached, ...ref } = await runs.start(type, { ...input, signed: await signed(user, type, input) });
    reply.code(attached ? 200 : 201);
    return { run: await runs.runIdOf(ref), workflowId: ref.workflowId, attached };
  });

  app.post('/api/requests/sign', async (request) => {
    const access = await accessOf(request, 'operator');
    const { type, input: written, standing } = parseInput(toSignSchema, request.body, 'the request');
    const input =
      type === 'upgradeFleet'
        ? parseFleet(written, 'the input')
        : parseInput(operationOf(type).input, written, 'the input');
    if ('cluster' in input) access.require('operator', [input.cluster]);
    return { signed: await signed(access.user, type, input, standing) };
  });
}
