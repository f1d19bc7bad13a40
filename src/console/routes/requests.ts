/** Plans, starts and signs what an operator asks for. */
import { createPublicKey, type KeyObject } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Refusal, refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { parseInput } from '../../api/parse.js';
import type { RunResult } from '../../api/run.js';
import { parseFleet } from '../../fleet/input.js';
import { verifiedRequester } from '../../run/approvals.js';
import { standingSchema, standsOn } from '../../run/statement.js';
import { kindOf } from '../../upgrades/index.js';
import { OPERATIONS, operationOf } from '../../upgrades/loaded.js';
import type { ObjectDiff, Planned, Started } from '../api.js';
import type { Context } from '../context.js';
import { attemptSchema, signed, startSigned } from './start.js';

const RUN_TYPES = OPERATIONS.map(({ type }) => type);
const requestSchema = z.strictObject({ type: z.enum(RUN_TYPES), input: z.looseObject({}) });
const startSchema = requestSchema.extend({ attempt: attemptSchema });
const toSignSchema = requestSchema.extend({
  type: z.enum([...RUN_TYPES, 'upgradeFleet']),
  standing: standingSchema.optional(),
  /** The schedule's stored input, where the new one is made from that. */
  basedOn: z.strictObject({ input: z.looseObject({}), createdAt: z.string() }).optional(),
});

function parsed(type: string, written: object) {
  return type === 'upgradeFleet'
    ? parseFleet(written, 'the input')
    : parseInput(operationOf(type).input, written, 'the input');
}

/** Anyone who can reach Temporal can edit a schedule, and the next person to change its times has not read that. */
async function assertAsSigned(key: KeyObject, { type, standing, basedOn }: z.output<typeof toSignSchema>) {
  if (!basedOn) return;
  const publicKeys = [String(createPublicKey(key).export({ type: 'spki', format: 'pem' }))];
  const schedule = { createdAt: basedOn.createdAt, standing };
  try {
    const input = parsed(type, basedOn.input);
    if (await verifiedRequester({ publicKeys }, type, input, undefined, async (by, own) => standsOn(by, own, schedule)))
      return;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  throw refusal(
    'schedule/not-as-signed',
    "The schedule's signature does not hold: its input was edited, it was restored, or the console has a new key. Nothing was changed.",
    'Give the whole input with --file, and that is signed.',
  );
}

export function changesOf({ plan }: Pick<RunResult, 'plan'>): ObjectDiff[] {
  return (plan && kindOf(plan.type)?.objectDiffs?.(plan)) ?? [];
}

export function addRequestRoutes(app: FastifyInstance, context: Context): void {
  const { runs, settings, accessOf } = context;
  const { key } = settings;

  async function asked(request: FastifyRequest, fixed: Partial<RunOptions> = {}) {
    const access = await accessOf(request, 'operator');
    const { type, input: written, attempt } = parseInput(startSchema, request.body, 'the request');
    const own = { requestedBy: access.user.name, signed: undefined, ...fixed };
    const input = parseInput(operationOf(type).input, { ...written, ...own }, 'the input');
    access.require('operator', [input.cluster]);
    return { type, input, attempt, user: access.user };
  }

  app.post('/api/plans', async (request): Promise<Planned> => {
    const { type, input } = await asked(request, { planOnly: true, adopt: undefined });
    const result = await runs.plan(type, input);
    return { ...result, changes: changesOf(result) };
  });

  app.post('/api/runs', async (request, reply): Promise<Started> => startSigned(context, reply, await asked(request)));

  app.post('/api/requests/sign', async (request) => {
    const access = await accessOf(request, 'operator');
    const toSign = parseInput(toSignSchema, request.body, 'the request');
    const { type, standing } = toSign;
    const input = parsed(type, toSign.input);
    if ('cluster' in input) access.require('operator', [input.cluster]);
    if (key) await assertAsSigned(key, toSign);
    return { signed: await signed(key, access.user, type, input, standing) };
  });
}
