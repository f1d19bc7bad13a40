/** `pawl constellation catalogue`: adds one of upstream's releases to a catalogue. */
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, Refusal, refusal } from '../../../api/errors.js';
import { parseInput } from '../../../api/parse.js';
import { say } from '../../../api/reasons.js';
import { readTextFileIfPresent } from '../../../lib/text/decode.js';
import { dumpYaml } from '../../../lib/text/yaml.js';
import { compareVersions } from '../../../lib/versions.js';
import { type Chart, loadChart, writeChart } from '../helm/chart.js';
import { type Catalogue, CLOUDS, type Cloud } from '../input.js';
import { CATALOGUE_FILE, parseCatalogue } from '../sources/catalogue.js';
import { chartFolder, RELEASE_FILE, type Release, releaseSchema } from '../sources/release.js';
import { reaches } from '../versions.js';
import { UnsupportedGo } from './go/interpreter.js';
import { builtImagesOf } from './images.js';
import { type SourceTree, withSourceTree } from './source-tree.js';
import { UnknownValue } from './template.js';
import { type LoadedRelease, Upstream } from './upstream.js';

const HEADER = '# Written by `pawl constellation catalogue`.\n';
/** Until then, upstream moved OpenStack's credentials and load balancer between releases. */
const FIRST_WITH_OPENSTACK = '2.17';

export interface CatalogueRequest {
  source: string;
  out: string;
  release?: string | undefined;
  images?: string[] | undefined;
}

export interface MadeCatalogue {
  catalogue: string;
  release: string;
  kubernetes: string[];
  clouds: Cloud[];
  charts: { name: string; version: string }[];
  /** Every release that the catalogue now has. */
  releases: string[];
}

export async function makeCatalogue({ source, out, release: asked, images = [] }: CatalogueRequest) {
  const path = join(resolve(out), CATALOGUE_FILE);
  const existing = await readOwnCatalogue(path);
  return withSourceTree(source, asked, async (tree): Promise<MadeCatalogue> => {
    const { release, loaded } = await describe(tree, images);
    const charts = new Map<string, Chart>();
    for (const { name, chart, stamped } of new Map(loaded.map((each) => [each.name, each])).values()) {
      charts.set(name, await loadChart(join(tree.root, chart), stamped ? tree.version : undefined));
    }
    const releases = [...new Set([...(existing.releases ?? []), tree.version])].sort(compareVersions);
    await write(resolve(out), release, charts, { ...existing, releases }).catch((error: unknown) => {
      throw refusal(
        'catalogue/unwritable',
        say`Cannot write the catalogue: ${{ error: messageOf(error) }}.`,
        'Choose another folder.',
      );
    });
    return {
      catalogue: path,
      release: tree.version,
      kubernetes: Object.keys(release.kubernetes),
      clouds: [...new Set(release.settings.map(({ cloud }) => cloud))],
      charts: [...charts].map(([name, { version }]) => ({ name, version })),
      releases,
    };
  });
}

async function readOwnCatalogue(path: string): Promise<Catalogue> {
  const text = await readTextFileIfPresent(path, 'the catalogue');
  if (text === undefined) return { version: 1 };
  if (!text.startsWith(HEADER))
    throw refusal('catalogue/not-pawls', say`${{ path }} exists, and pawl did not write it.`, 'Choose another folder.');
  return parseCatalogue(text, path);
}

async function describe(tree: SourceTree, images: string[]): Promise<{ release: Release; loaded: LoadedRelease[] }> {
  const { version } = tree;
  const upstream = await Upstream.read(tree, builtImagesOf(version, images));
  try {
    const kubernetes = upstream.components();
    const settings = CLOUDS.filter((cloud) => cloud !== 'openstack' || reaches(version, FIRST_WITH_OPENSTACK))
      .flatMap((cloud) => Object.keys(kubernetes).map((each) => ({ cloud, kubernetes: each })))
      .flatMap((each) => [false, true].map((conformance) => ({ ...each, conformance })))
      .map((setting) => ({ ...setting, releases: upstream.releases(setting) }));
    const described = {
      version,
      kubernetes,
      azureAttestation: upstream.azureAttestation(),
      settings: settings.map((each) => ({
        ...each,
        releases: each.releases.map(({ name, values }) => ({ name, values })),
      })),
    };
    const release = parseInput(releaseSchema, described, 'what its source says');
    return { release, loaded: settings.flatMap(({ releases }) => releases) };
  } catch (error) {
    if (!(error instanceof UnsupportedGo || error instanceof UnknownValue || error instanceof Refusal)) throw error;
    throw refusal(
      'catalogue/unknown-source',
      say`pawl does not know the layout of this ${{ version }}: ${{ error: error.message.replace(/\.$/, '') }}.`,
      "Give the unchanged source of one of upstream's tags.",
    );
  }
}

/** A worker may be reading the catalogue, so a release gets its place only once it is whole. */
async function write(out: string, release: Release, charts: Map<string, Chart>, catalogue: Catalogue): Promise<void> {
  await mkdir(out, { recursive: true });
  const staging = await mkdtemp(join(out, '.pawl-'));
  const [next, place] = [join(staging, 'next'), join(out, release.version)];
  try {
    for (const [name, { files }] of charts) await writeChart(files, chartFolder(next, name));
    await writeFile(join(next, RELEASE_FILE), `${JSON.stringify(release, null, 1)}\n`);
    await writeFile(join(staging, CATALOGUE_FILE), HEADER + dumpYaml(catalogue));
    await mkdir(place, { recursive: true });
    // The folder may hold other things of the user's, such as the image's signed measurements.
    await rename(chartFolder(place), join(staging, 'replaced')).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    await rename(chartFolder(next), chartFolder(place));
    await rename(join(next, RELEASE_FILE), join(place, RELEASE_FILE));
    await rename(join(staging, CATALOGUE_FILE), join(out, CATALOGUE_FILE));
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
