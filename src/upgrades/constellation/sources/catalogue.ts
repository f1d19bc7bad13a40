import { stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Refusal, refusal } from '../../../api/errors.js';
import { parseInput } from '../../../api/parse.js';
import { say, type Text } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { readTextFile } from '../../../lib/text/decode.js';
import { Lines } from '../../../lib/text/lines.js';
import { parseYaml } from '../../../lib/text/yaml.js';
import { warning } from '../../../run/checks.js';
import { type Catalogue, catalogueSchema } from '../input.js';
import { type OpenRelease, openRelease } from './release.js';

export const CATALOGUE_FILE = 'catalogue.yaml';

export type OpenCatalogue = Catalogue & { folder: string };

/** Reads the file when a plan first needs it, so that a run that does not need it works without. */
export class CatalogueSource {
  /** Where a catalogue that was only consulted could not be read. */
  warnings: Check[] = [];
  private reading: Promise<OpenCatalogue> | undefined;

  constructor(private readonly path: string | undefined) {}

  require(): Promise<OpenCatalogue> {
    this.reading ??= this.read();
    return this.reading;
  }

  /** For a part that is already there, unless a catalogue has something newer. */
  async consult(): Promise<OpenCatalogue | undefined> {
    if (this.path === undefined) return undefined;
    return this.require().catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      this.warnings = [warning('catalogue/unreadable', say`The catalogue was not used. ${{ error: error.message }}`)];
      return undefined;
    });
  }

  /** Where the user may have saved an image's files from the version API, for a machine that cannot reach it. */
  readonly imageFolder = async (version: string): Promise<string | undefined> => {
    const open = await this.consult();
    return open && join(open.folder, version, 'image');
  };

  private async read(): Promise<OpenCatalogue> {
    if (this.path === undefined) {
      throw refusal(
        'constellation/no-catalogue',
        'It needs a release catalogue, and none is configured.',
        "Make one with `pawl constellation catalogue`. Give it as constellation.catalogue in the worker's configuration (on the command line: --catalogue).",
      );
    }
    const isFolder = (await stat(this.path).catch(() => undefined))?.isDirectory();
    const path = isFolder ? join(this.path, CATALOGUE_FILE) : this.path;
    return { ...parseCatalogue(await readTextFile(path, 'the catalogue'), path), folder: dirname(path) };
  }
}

export function parseCatalogue(text: string, path: string): Catalogue {
  const written = parseYaml(text, path, { uniqueKeys: true });
  return new Lines(path, text).checking(() => parseInput(catalogueSchema, written, `the catalogue ${path}`));
}

/** Nothing where `pawl constellation catalogue` has not added that release. */
export async function releaseIn(catalogue: OpenCatalogue | undefined, version = ''): Promise<OpenRelease | undefined> {
  return catalogue?.releases?.includes(version) ? openRelease(join(catalogue.folder, version), version) : undefined;
}

export function notInCatalogue(what: Text, known: string[]): Refusal {
  const add = 'Add its release with `pawl constellation catalogue`';
  const others = known.length > 0 ? `, or ask for one of: ${known.join(', ')}` : '';
  return refusal('constellation/not-in-catalogue', say`The catalogue has no ${what}.`, `${add}${others}.`);
}
