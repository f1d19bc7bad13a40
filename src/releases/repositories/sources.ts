import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { isLoopback, unescaped, withoutCredentials } from '../../lib/text/url.js';
import { localRepository } from './local.js';
import type { Component, Repository, SourceContext } from './repository.js';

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
