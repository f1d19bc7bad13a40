import { existsSync } from 'node:fs';
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { extract } from 'tar';
import { messageOf, refusal } from '../../../api/errors.js';
import { say, type Text } from '../../../api/reasons.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { readTextFile, readTextFileIfPresent } from '../../../lib/text/decode.js';
import { parseVersion, reaches } from '../versions.js';
import { type Declarations, declarationsOf } from './go/syntax.js';

export const MODULE = 'github.com/edgelesssys/constellation/v2';
const [FIRST, LAST, UNKNOWN] = ['2.6', '2.24', '2.25'];
const LARGEST_SOURCE = 256 * 1024 * 1024;
/** What is read of an archive, whose files may be inside one folder. */
const NEEDED = /^(\.\/)?([^/]+\/)?(go\.mod$|version\.txt$|CMakeLists\.txt$|internal\/|cli\/internal\/helm\/)/;

const wrongSource = (code: string, text: Text) =>
  refusal(code, text, 'Give a checkout of a tag of edgelesssys/constellation, or its .tar.gz.');

export interface SourceTree {
  root: string;
  version: string;
  /** The folder of the Go package that has the charts. */
  helm: string;
}

/** Opens a folder or an archive for as long as `work` takes. `asked` is for a tree that does not say its version. */
export async function withSourceTree<T>(
  source: string,
  asked: string | undefined,
  work: (tree: SourceTree) => Promise<T>,
): Promise<T> {
  const found = await stat(source).catch((error: unknown) => {
    throw wrongSource('catalogue/unreadable', say`Cannot read ${{ source }}: ${{ error: messageOf(error) }}.`);
  });
  if (found.isDirectory()) return work(await identify(source, source, asked));
  const folder = await mkdtemp(join(tmpdir(), 'pawl-source-'));
  try {
    await unpack(source, folder);
    const [only = '', ...others] = await readdir(folder);
    return await work(await identify(others.length > 0 ? folder : join(folder, only), source, asked));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function unpack(file: string, cwd: string): Promise<void> {
  let size = 0;
  await extract({
    file,
    cwd,
    strict: true,
    preserveOwner: false,
    filter(path, entry) {
      // No links: what is read must be inside the archive.
      if (!('type' in entry) || entry.type !== 'File' || !NEEDED.test(path)) return false;
      size += entry.size;
      return size <= LARGEST_SOURCE;
    },
  }).catch((error: unknown) => {
    throw wrongSource(
      'catalogue/not-an-archive',
      say`${{ file }} is not a tar archive that can be read: ${{ error: messageOf(error) }}.`,
    );
  });
  if (size > LARGEST_SOURCE)
    throw wrongSource(
      'catalogue/too-large',
      say`${{ file }} unpacks to more than ${{ mebibytes: LARGEST_SOURCE >> 20 }} MiB.`,
    );
}

async function identify(root: string, source: string, asked: string | undefined): Promise<SourceTree> {
  const read = async (file: string) => (await readTextFileIfPresent(join(root, file), file)) ?? '';
  if (/^module\s+(\S+)/m.exec(await read('go.mod'))?.[1] !== MODULE) {
    throw wrongSource('catalogue/not-constellation', say`${{ source }} has no go.mod of the module ${MODULE}.`);
  }
  const inCmake = async () => /^project\(.* VERSION ([\d.]+)\)/m.exec(await read('CMakeLists.txt'))?.[1];
  const version = releaseVersionOf(source, (await read('version.txt')).trim() || (await inCmake()), asked);
  if (!reaches(version, FIRST) || reaches(version, UNKNOWN)) {
    throw refusal(
      'catalogue/unknown-release',
      say`pawl does not know the layout of ${{ version }}.`,
      `It reads the releases v${FIRST} to v${LAST}.`,
    );
  }
  const helm = reaches(version, '2.14') ? 'internal/constellation/helm' : 'cli/internal/helm';
  if (existsSync(join(root, helm, 'charts'))) return { root, version, helm };
  throw wrongSource(
    'catalogue/no-charts',
    say`pawl does not know the layout of ${{ source }}: ${{ version }} has its charts in ${{ helm }}.`,
  );
}

/** Some tags still carry the version of a prerelease, and a branch between two tags always does. */
function releaseVersionOf(source: string, stated: string | undefined, asked: string | undefined): string {
  const own = parseVersion(stated ?? '');
  if (asked === undefined) {
    if (own && own.prerelease.length === 0 && own.major > 0) return `v${own.version}`;
    throw refusal(
      'catalogue/version-unknown',
      say`${{ source }} gives its version as "${{ stated: stated ?? '' }}".`,
      'Name its tag with --release.',
    );
  }
  if (!/^v?\d+\.\d+\.\d+$/.test(asked) || !parseVersion(asked)) {
    throw refusal('catalogue/not-a-release', say`"${{ asked }}" is not a release.`, 'Give a tag such as v2.11.0.');
  }
  if (own?.major && minorOf(own.version) !== minorOf(asked)) {
    throw refusal(
      'catalogue/other-release',
      say`${{ source }} is ${{ stated }}, and not ${{ asked }}.`,
      'Correct --release, or give another source.',
    );
  }
  return asked.replace(/^v?/, 'v');
}

export async function readPackage({ root, version }: SourceTree, folder: string): Promise<Declarations> {
  const names = await readdir(join(root, folder)).catch(() => {
    throw wrongSource(
      'catalogue/package-missing',
      say`pawl does not know the layout of this ${{ version }}: it has no ${{ folder }}.`,
    );
  });
  const paths = names.filter((name) => /(?<!_test|_doc|\.pb)\.go$/.test(name)).map((name) => `${folder}/${name}`);
  const read = async (path: string) => ({ path, text: await readTextFile(join(root, path), 'the source') });
  return declarationsOf(await Promise.all(paths.sort().map(read)));
}
