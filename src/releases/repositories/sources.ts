import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { readBytesIfPresent } from '../../lib/text/decode.js';
import { isLoopback, unescaped, withoutCredentials } from '../../lib/text/url.js';
import { normalizeVersion } from '../../lib/versions.js';
import type { Component, ReleaseFile, Repository, SourceContext } from './repository.js';

/** Picks the kind of repository by its URL. The remote kinds are loaded only when one is used. */
export async function openRepository(component: Component, context: SourceContext): Promise<Repository> {
  if (!/^[a-z][a-z0-9+.-]+:/i.test(component.url)) return localRepository(component, component.url);
  const url = URL.canParse(component.url) ? new URL(component.url) : undefined;
  if (url?.protocol === 'file:') {
    // `file://relative/path` parses as a host, and is refused as the relative path that was meant.
    return localRepository(component, url.host + unescaped(url.pathname).replace(/^\/(?=[A-Z]:)/i, ''));
  }
  if (url?.protocol === 'oci:' || url?.protocol === 'oci+http:') {
    return new (await import('./oci.js')).OciRepository(component, url, context);
  }
  if (url?.protocol === 'https:' && url.host === 'github.com') {
    return new (await import('./github.js')).GitHubRepository(url, context);
  }
  const secure = url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url));
  if (secure && url.pathname.includes('/api/v4/projects/')) {
    return new (await import('./gitlab.js')).GitLabRepository(url, context);
  }
  throw refusal(
    'source/unknown-kind',
    say`${{ source: withoutCredentials(component.url) }}, the source of ${{ provider: component.label }}, is no kind of repository that pawl reads.`,
    'Use a GitHub release or a GitLab generic package over HTTPS, an oci:// artifact, or an absolute path.',
  );
}

export async function readLocalFile(folder: string, tag: string, name: string): Promise<ReleaseFile | undefined> {
  const source = join(folder, tag, name);
  const content = await readBytesIfPresent(source, 'the release file');
  return content && { content, source };
}

/** `<base>/<label>/<version>/<file>`. */
function localRepository({ label }: Component, path: string): Repository {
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
