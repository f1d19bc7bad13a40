/** One of upstream's releases, as `pawl constellation catalogue` writes it into a folder of the catalogue. */
import { join } from 'node:path';
import { z } from 'zod';
import { refusal } from '../../../api/errors.js';
import { parseInput } from '../../../api/parse.js';
import { say } from '../../../api/reasons.js';
import { parseJson } from '../../../lib/json.js';
import { readTextFile } from '../../../lib/text/decode.js';
import { Lines } from '../../../lib/text/lines.js';
import { parseYaml } from '../../../lib/text/yaml.js';
import { CLOUDS, componentListsSchema, RELEASES } from '../input.js';

export const RELEASE_FILE = 'release.json';

const anObject = z.record(z.string(), z.unknown());

export const releaseSchema = z.strictObject({
  version: z.string(),
  kubernetes: componentListsSchema,
  /** Only v2.8, which first needs them: upstream's defaults for Azure's SEV-SNP. */
  azureAttestation: anObject.optional(),
  /** For each kind of cluster, its Helm releases in order. The values are templates. */
  settings: z
    .array(
      z.strictObject({
        cloud: z.enum(CLOUDS),
        kubernetes: z.string(),
        conformance: z.boolean(),
        releases: z.array(z.strictObject({ name: z.enum(RELEASES), values: anObject })).min(1),
      }),
    )
    .min(1),
});

export type Release = z.output<typeof releaseSchema>;
export type OpenRelease = Release & { folder: string };

export function chartFolder(release: string, name = ''): string {
  return join(release, 'charts', name);
}

export async function openRelease(folder: string, version: string): Promise<OpenRelease> {
  const path = join(folder, RELEASE_FILE);
  const text = await readTextFile(path, "the catalogue's release");
  const lines = new Lines(path, text);
  const written = parseJson(text);
  // Unlike JSON's, this parser says in which line the text is broken.
  if (written === undefined) parseYaml(text, path);
  const release = written === undefined ? undefined : lines.checking(() => parseInput(releaseSchema, written, path));
  if (release?.version === version) return { ...release, folder };
  throw refusal(
    'constellation/catalogue-release-wrong',
    lines.at(release && 'version', say`${{ path }} does not describe ${{ version }}.`),
    'Make it again with `pawl constellation catalogue`.',
  );
}
