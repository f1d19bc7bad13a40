/** The implementations of all kinds. Importing this loads them. */
import type { RunType } from '../api/run.js';
import { KINDS } from './index.js';
import type { Upgrade } from './kind.js';

const all = await Promise.all(KINDS.map((kind) => kind.load()));

export const OPERATIONS = all.flatMap(({ operations }) => operations);
export const STEPS = all.flatMap(({ steps }) => Object.entries(steps));
export const ONE_SHOTS = all.flatMap(({ oneShots = {} }) => Object.entries(oneShots));
export const REPORTERS = all.flatMap(({ report }) => report ?? []);
export const ESTATE_READERS = all.flatMap(({ estate }) => estate ?? []);
export const FILE_SCHEMAS = all.flatMap(({ fileSchemas = {} }) => Object.entries(fileSchemas));

export function operationOf(type: RunType): Upgrade {
  const operation = OPERATIONS.find((each) => each.type === type);
  if (!operation) throw new Error(`This worker does not know the workflow type ${type}; upgrade it.`);
  return operation;
}
