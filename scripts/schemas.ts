import { mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { listRunsSchema, readHistorySchema } from '../src/api/history.js';
import { runOptions } from '../src/api/options.js';
import { listClustersSchema, reportClusterSchema } from '../src/api/report.js';
import { workerConfigSchema } from '../src/config/worker-config.js';
import { consoleConfigSchema } from '../src/console/config.js';
import { upgradeFleetSchema } from '../src/fleet/input.js';
import { ROUTE_READS } from '../src/fleet/route/read.js';
import { FILE_SCHEMAS, ONE_SHOTS, OPERATIONS } from '../src/upgrades/loaded.js';
import { commandsPage } from './reference/commands.js';
import { filesPage, inputsPage, type JsonSchema } from './reference/fields.js';

const WORKFLOWS = [...OPERATIONS, ...ONE_SHOTS.map(([, oneShot]) => oneShot), ...Object.values(ROUTE_READS)];

export const WORKFLOW_INPUTS: Record<string, z.ZodType> = {
  ...Object.fromEntries(WORKFLOWS.map(({ type, input }) => [type, input])),
  upgradeFleet: upgradeFleetSchema,
  listRuns: listRunsSchema,
  readHistory: readHistorySchema,
  listClusters: listClustersSchema,
  reportCluster: reportClusterSchema,
};

const FILES: Record<string, z.ZodType> = {
  'worker-config': workerConfigSchema,
  'console-config': consoleConfigSchema,
  ...Object.fromEntries(FILE_SCHEMAS),
};

/** Draft 7 is the one that editors know. */
const jsonSchemaOf = (schema: z.ZodType): JsonSchema => z.toJSONSchema(schema, { io: 'input', target: 'draft-7' });

/** The text of each file in schemas/, by its name. */
export function schemaFiles(): Record<string, string> {
  const entries = Object.entries({ ...WORKFLOW_INPUTS, ...FILES }).map(([name, schema]) => {
    const { $schema, ...body } = jsonSchemaOf(schema);
    const title = name in FILES ? `pawl's ${name} file` : `The input of pawl's workflow ${name}`;
    return [`${name}.json`, `${JSON.stringify({ $schema, title, ...body }, null, 2)}\n`];
  });
  return Object.fromEntries(entries);
}

/** The text of each generated page in docs/reference/, by its name. */
export function referencePages(): Record<string, string> {
  const converted = (schemas: Record<string, z.ZodType>) =>
    Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, jsonSchemaOf(schema)]));
  return {
    'commands.md': commandsPage(),
    'inputs.md': inputsPage(converted(WORKFLOW_INPUTS), jsonSchemaOf(z.strictObject(runOptions))),
    'files.md': filesPage(converted(FILES)),
  };
}

function write(path: string, files: Record<string, string>): void {
  const folder = new URL(path, import.meta.url);
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(new URL(name, folder), text);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  write('../schemas/', schemaFiles());
  write('../docs/reference/', referencePages());
}
