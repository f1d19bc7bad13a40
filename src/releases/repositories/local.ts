import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { readBytesIfPresent } from '../../lib/text/decode.js';
import { normalizeVersion } from '../../lib/versions.js';
import type { Component, ReleaseFile, Repository } from './repository.js';

export async function readLocalFile(folder: string, tag: string, name: string): Promise<ReleaseFile | undefined> {
  const source = join(folder, tag, name);
  const content = await readBytesIfPresent(source, 'the release file');
  return content && { content, source };
}

/** `<base>/<label>/<version>/<file>`. */
export function localRepository({ label }: Component, path: string): Repository {
  const folder = dirname(dirname(path));
  const version = basename(dirname(path));
  if (!isAbsolute(path) || basename(folder) !== label || (version !== 'latest' && !normalizeVersion(version))) {
    const remedy = `Give an absolute path of the form /<base>/${label}/<version or latest>/<file>.`;
    throw refusal('source/bad-path', say`${{ path }} is not a local repository of ${{ provider: label }}.`, remedy);
  }
  return {
    componentsFile: basename(path),
    async tags() {
      const names = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
        const reason = error.code === 'ENOENT' ? 'it does not exist' : error.code;
        const text = say`Cannot list ${{ path: folder }}, the repository of ${{ provider: label }}: ${String(reason)}.`;
        throw refusal('source/unreadable-folder', text, 'Check its url in the clusterctl config.');
      });
      const entries = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
      return names.filter((_name, index) => entries[index]?.isDirectory());
    },
    file: (tag, name) => readLocalFile(folder, tag, name),
    // A file's time says when it was copied, not when it was released.
    publishedAt: async () => undefined,
  };
}
