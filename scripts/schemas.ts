import { mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { clusterName } from '../src/api/options.js';
import { workerConfigSchema } from '../src/config/worker-config.js';
import { RUN_SCHEMAS, upgradeFleetSchema } from '../src/fleet/input.js';
import { catalogueSchema, constellationStatusSchema } from '../src/upgrades/constellation/input.js';
import { planUpgradeSchema } from '../src/upgrades/providers/input.js';
import { checkTemplatesSchema, guardTemplatesSchema } from '../src/upgrades/workload/input.js';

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
