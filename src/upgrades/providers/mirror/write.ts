import { randomUUID } from 'node:crypto';
import { copyFile, mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { messageOf, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { dig, isJsonObject } from '../../../kube/objects.js';
import { readTextFileIfPresent } from '../../../lib/text/decode.js';
import { dumpYaml, parseYaml } from '../../../lib/text/yaml.js';
import { sha256 } from '../../../releases/digest.js';
import type { MirrorContents, MirroredRelease } from './contents.js';

const HEADER = '# Written by `pawl mirror`. After moving this folder, set PAWL_MIRROR to its new path.\n';

/** The result of `pawl mirror`. */
export interface Mirror {
  dir: string;
  config: string;
  releases: { name: string; version: string }[];
  images: string[];
  /** The copy of the `temporal` program. */
  temporal: string;
  warnings: string[];
}

/** Writes a clusterctl local repository. Releases that the folder already has stay, and so do keys that were added to its configuration. */
export async function writeMirror(folder: string, contents: MirrorContents, temporalProgram: string): Promise<Mirror> {
  const dir = resolve(folder);
  const config = join(dir, 'clusterctl.yaml');
  const temporal = join(dir, 'bin', 'temporal');
  const remedy = 'Choose another folder.';
  const unusable = say`The path ${{ path: dir }} has a "$" or a "}", which a clusterctl configuration cannot name.`;
  if (/[$}]/.test(dir)) throw refusal('mirror/unusable-path', unusable, remedy);
  const existing = await readTextFileIfPresent(config, "the mirror's configuration");
  if (existing !== undefined && !existing.startsWith(HEADER))
    throw refusal('mirror/foreign-config', say`${{ path: config }} exists, and pawl did not write it.`, remedy);

  const { images, warnings } = contents;
  const earlier = existing && parseYaml(existing, config);
  const { providers: _, 'cert-manager': __, ...own } = isJsonObject(earlier) ? earlier : {};
  const provenance = digestsOf(contents.releases, dig(earlier, 'provenance'));
  const writeContent = (path: string, content: string | Buffer) =>
    writeAtomically(path, (file) => writeFile(file, content));
  try {
    for (const { name, version, files } of contents.releases) {
      for (const file of files) await writeContent(join(dir, name, version, file.name), file.content);
    }
    await writeAtomically(temporal, (path) => copyFile(temporalProgram, path));
    await writeContent(join(dir, 'images.txt'), images.map((image) => `${image}\n`).join(''));
    await writeContent(config, HEADER + dumpYaml({ ...configOf(dir, contents), ...own, provenance }));
  } catch (error) {
    throw refusal('mirror/cannot-write', say`Cannot write the mirror: ${{ detail: messageOf(error) }}.`, remedy);
  }
  const releases = contents.releases.map(({ name, version }) => ({ name, version }));
  return { dir, config, releases, images, temporal, warnings };
}

/** Holds no variable, since those may be credentials. */
function configOf(dir: string, { releases, certManagerVersion: version }: MirrorContents) {
  const urlOf = ({ name, files }: MirroredRelease, tag: string) =>
    `\${PAWL_MIRROR:=${dir}}/${name}/${tag}/${files[0]?.name}`;
  const newest = [...new Map(releases.map((release) => [release.name, release])).values()];
  const certManager = newest.find(({ provider }) => !provider);
  return {
    providers: newest.flatMap((each) =>
      each.provider ? [{ name: each.provider.name, type: each.provider.type, url: urlOf(each, 'latest') }] : [],
    ),
    ...(certManager && version && { 'cert-manager': { url: urlOf(certManager, version), version } }),
  };
}

/** Releases from an earlier run stay in the folder, so their digests stay too. */
function digestsOf(releases: MirroredRelease[], earlier: unknown) {
  const digests = { ...(earlier as Record<string, { sha256?: Record<string, string> }>) };
  for (const { name, version, files } of releases) {
    digests[name] = { sha256: { ...digests[name]?.sha256, [version]: sha256(files[0]?.content ?? '') } };
  }
  return digests;
}

/** By renaming, so that an interrupted command leaves no half manifest that would pass for a release. */
async function writeAtomically(path: string, write: (temporary: string) => Promise<void>): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const temporary = `${path}.${randomUUID()}.partial`;
  await write(temporary);
  await rename(temporary, path);
}
