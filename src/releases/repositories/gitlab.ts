import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { bodyOf, type HttpResponse, itemsOf, pagesOf, request } from '../../lib/net/http.js';
import { isDenied } from '../../lib/net/status.js';
import { unescaped, urlWith, withoutCredentials } from '../../lib/text/url.js';
import { cachedDownload, type ReleaseFile, type Repository, type SourceContext } from './repository.js';

const CREDENTIAL = 'that GITLAB_ACCESS_TOKEN is valid and may read this project';

/** `https://<host>/api/v4/projects/<project>/packages/generic/<package>/<version or latest>/<file>`. */
export class GitLabRepository implements Repository {
  readonly componentsFile: string;
  private readonly packages: URL;
  private readonly name: string;
  private readonly version: string;

  constructor(
    url: URL,
    private readonly context: SourceContext,
  ) {
    const shape = /^(.*\/api\/v4\/projects\/[^/]+\/packages)\/generic\/([^/]+)\/([^/]+)\/([^/]+)$/;
    const [, base, name, version, file] = shape.exec(url.pathname) ?? [];
    if (!base || !name || !version || !file) {
      throw refusal(
        'source/bad-gitlab-url',
        say`${{ source: withoutCredentials(url) }} does not name a file of a GitLab generic package.`,
        'Write https://<host>/api/v4/projects/<id, or path with %2F>/packages/generic/<package>/<version>/<file>.',
      );
    }
    this.packages = Object.assign(new URL(url), { pathname: base });
    this.name = unescaped(name);
    this.version = unescaped(version);
    this.componentsFile = unescaped(file);
  }

  /** clusterctl offers only the version in the URL, and people use that as a pin. */
  async tags(): Promise<string[]> {
    if (this.version !== 'latest') return [this.version];
    const dates = await this.dates();
    if (dates) return [...dates.keys()];
    const text = say`Cannot list the packages at ${{ source: withoutCredentials(this.packages) }}.`;
    throw refusal('source/no-packages', text, `Check the URL, and ${CREDENTIAL}.`);
  }

  file(tag: string, name: string): Promise<ReleaseFile | undefined> {
    const url = urlWith(this.packages, 'generic', this.name, tag, name);
    return cachedDownload(url.href, this.context, async () => {
      this.context.progress(`Downloading ${name} ${tag} from ${url.host}`);
      const response = await this.get(url);
      return response.status === 404 ? undefined : { content: bodyOf(response, CREDENTIAL), source: response.source };
    });
  }

  async publishedAt(tag: string): Promise<string | undefined> {
    return (await this.dates())?.get(tag);
  }

  /** Undefined where the credentials may download but not list, as with a deploy token. */
  private dates(): Promise<Map<string, string> | undefined> {
    const first = new URL(this.packages);
    for (const [key, value] of Object.entries({ package_type: 'generic', package_name: this.name, per_page: '100' })) {
      first.searchParams.set(key, value);
    }
    return this.context.once(first.href, async () => {
      const dates = new Map<string, string>();
      for await (const page of pagesOf(first, (url) => this.get(url))) {
        if (isDenied(page.status) || page.status === 404) return undefined;
        for (const each of itemsOf<{ name: string; version: string; created_at: string }>(page, CREDENTIAL)) {
          // GitLab's filter also matches longer names.
          if (each.name === this.name) dates.set(each.version, each.created_at);
        }
      }
      return dates;
    });
  }

  private get(url: URL): Promise<HttpResponse> {
    const { env, signal, tokens } = this.context;
    const authorization = tokens.gitlab && !url.username ? `Bearer ${tokens.gitlab}` : undefined;
    return request(url, { env, signal, headers: { authorization } });
  }
}
