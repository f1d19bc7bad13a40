import { dirname } from 'node:path';
import { Refusal } from '../../../api/errors.js';
import { parseInput } from '../../../api/parse.js';
import type { Check } from '../../../api/run.js';
import { readTextFile } from '../../../lib/text/decode.js';
import { parseYaml } from '../../../lib/text/yaml.js';
import { warning } from '../../checks.js';
import { type Catalogue, catalogueSchema } from '../input.js';
import { refusal } from '../parts.js';

export type OpenCatalogue = Catalogue & { folder: string };

/** Reads the file when a plan first needs it, so that a run that does not need it works without. */
export class CatalogueSource {
  /** A warning, where a catalogue that was only consulted could not be read. */
  trouble: Check | undefined;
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
      this.trouble = warning('catalogue', `The catalogue was not used. ${error.message}`);
      return undefined;
    });
  }

  private async read(): Promise<OpenCatalogue> {
    const { path } = this;
    if (path === undefined) {
      throw refusal(
        'It needs a release catalogue, and none is configured.',
        "Set constellation.catalogue in the worker's configuration, or give --catalogue.",
      );
    }
    const written = parseYaml(await readTextFile(path, 'the catalogue'), path, { uniqueKeys: true });
    return { ...parseInput(catalogueSchema, written, `the catalogue ${path}`), folder: dirname(path) };
  }
}

export function notInCatalogue(what: string, section: object | undefined): Refusal {
  const known = Object.keys(section ?? {}).join(', ');
  return refusal(`The catalogue has no ${what}.`, known ? `Add it, or ask for one of: ${known}.` : 'Add it.');
}
