import { mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { clusterName } from '../src/api/options.js';
import { workerConfigSchema } from '../src/config/worker-config.js';
import { upgradeFleetSchema } from '../src/fleet/input.js';
import { FILE_SCHEMAS, ONE_SHOTS, OPERATIONS } from '../src/upgrades/loaded.js';

const WORKFLOWS = [...OPERATIONS, ...ONE_SHOTS.map(([, oneShot]) => oneShot)];

export const WORKFLOW_INPUTS: Record<string, z.ZodType> = {
  ...Object.fromEntries(WORKFLOWS.map(({ type, input }) => [type, input])),
  upgradeFleet: upgradeFleetSchema,
  listRuns: z.strictObject({ cluster: clusterName }),
};

const FILES: Record<string, z.ZodType> = { 'worker-config': workerConfigSchema, ...Object.fromEntries(FILE_SCHEMAS) };

/** The text of each file in schemas/, by its name. Draft 7 is the one that editors know. */
export function schemaFiles(): Record<string, string> {
  const entries = Object.entries({ ...WORKFLOW_INPUTS, ...FILES }).map(([name, schema]) => {
    const { $schema, ...body } = z.toJSONSchema(schema, { io: 'input', target: 'draft-7' });
    const title = name in FILES ? `pawl's ${name} file` : `The input of pawl's workflow ${name}`;
    return [`${name}.json`, `${JSON.stringify({ $schema, title, ...body }, null, 2)}\n`];
  });
  return Object.fromEntries(entries);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const folder = new URL('../schemas/', import.meta.url);
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(schemaFiles())) writeFileSync(new URL(name, folder), text);
}
