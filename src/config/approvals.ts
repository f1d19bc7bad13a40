import { createPublicKey } from 'node:crypto';
import { z } from 'zod';
import { httpUrl, scalars, text } from './schema-parts.js';

function isPublicKey(pem: string): boolean {
  try {
    return !pem.includes('PRIVATE') && createPublicKey(pem).asymmetricKeyType === 'ed25519';
  } catch {
    return false;
  }
}

export const consoleSchema = z.strictObject({
  url: httpUrl.optional().describe('Where people reach it. Notifications link there.'),
  publicKeys: z
    .array(z.string().refine(isPublicKey, 'expected an Ed25519 public key in PEM, as `openssl pkey -pubout` writes it'))
    .optional()
    .describe('The public halves of its signing key and, while that is being replaced, of the old one.'),
});

export const approvalsSchema = z.array(
  z.strictObject({
    labels: scalars
      .default({})
      .describe('It applies to the management clusters that have all of these. Default: to all.'),
    count: z.int().min(1).max(10).default(1).describe('How many people must approve.'),
    groups: z
      .array(text)
      .min(1)
      .optional()
      .describe("Each must be in one of these. Default: any of the console's approvers."),
    notRequester: z.boolean().default(true).describe('The requester does not count, and so must have logged in too.'),
  }),
);

export type ConsoleLink = z.output<typeof consoleSchema>;
