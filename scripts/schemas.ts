import { mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { catalogueSchema, constellationStatusSchema } from '../src/api/constellation.js';
import { RUN_SCHEMAS, upgradeFleetSchema } from '../src/api/fleet.js';
import { clusterName } from '../src/api/options.js';
import { planUpgradeSchema } from '../src/api/providers.js';
import { checkTemplatesSchema, guardTemplatesSchema } from '../src/api/workload.js';
import { workerConfigSchema } from '../src/config/worker-config.js';

export const WORKFLOW_INPUTS: Record<string, z.ZodType> = {
  ...RUN_SCHEMAS,
  upgradeFleet: upgradeFleetSchema,
  planUpgrade: planUpgradeSchema,
  listRuns: z.strictObject({ cluster: clusterName }),
  checkTemplates: checkTemplatesSchema,
  guardTemplates: guardTemplatesSchema,
  constellationStatus: constellationStatusSchema,
};

const FILES: Record<string, z.ZodType> = {
  'worker-config': workerConfigSchema,
  'constellation-catalogue': catalogueSchema,
};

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
