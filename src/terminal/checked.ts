import type { z } from 'zod';
import { Refusal } from '../api/errors.js';
import { parseInput } from '../api/parse.js';
import { UsageError } from './output.js';

/** An input made from flags, so that its faults are wrong usage. */
export function checked<Input>(schema: z.ZodType<Input>, input: unknown): Input {
  return asUsage(() => parseInput(schema, input, 'the request'));
}

export function asUsage<Input>(parse: () => Input): Input {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Refusal ? new UsageError(error.causes) : error;
  }
}
