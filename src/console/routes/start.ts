/** The one way in which the console starts a run or a fleet: held to a plan, signed, and once. */
import type { KeyObject } from 'node:crypto';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { refusal } from '../../api/errors.js';
import { digestOfRequest, type Signer, type Standing, sign } from '../../run/statement.js';
import type { Started } from '../api.js';
import type { Context } from '../context.js';

export const attemptSchema = z.string().min(1).max(100).optional();

interface Request {
  type: string;
  input: { cluster?: string; planDigest?: string };
  user: Signer;
  attempt?: string;
  workflowId?: string;
}

export async function signed(
  key: KeyObject | undefined,
  user: Signer,
  type: string,
  input: object,
  standing?: Standing,
) {
  return key && { request: await sign(key, user, { act: 'request', request: digestOfRequest(type, input), standing }) };
}

export async function startSigned(
  { runs, settings }: Context,
  reply: FastifyReply,
  request: Request,
): Promise<Started> {
  const { type, input, user, attempt, workflowId } = request;
  if (!input.planDigest)
    throw refusal('input/no-plan', 'The input names no plan.', 'Review one, and give its digest as planDigest.');
  await runs.assertServed(input.cluster);
  const whole = { ...input, signed: await signed(settings.key, user, type, input) };
  const { attached, ...ref } = await runs.startOnce(type, whole, attempt, workflowId);
  reply.code(attached ? 200 : 201);
  return { run: await runs.runIdOf(ref), workflowId: ref.workflowId, attached };
}
