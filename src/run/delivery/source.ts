/** The Git repository that a cluster follows, as the worker's configuration describes it. */
import { isUtf8 } from 'node:buffer';
import { LRUCache } from 'lru-cache';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { ClusterSession } from '../../config/clusters.js';
import type { GitConfig } from '../../config/git.js';
import type { KubeClient } from '../../kube/client.js';
import { type GitFile, GitRepository } from '../../lib/git.js';
import { MAX_TEXT_BYTES } from '../../lib/text/decode.js';
import { basicAuthorization } from '../../lib/text/url.js';
import type { Editor } from './editor.js';
import { IncludeGraph, isSameRepository, KUSTOMIZATION_FILE, SYNC_KINDS } from './include-graph.js';
import { loginFor } from './login.js';
import type { Manifests } from './manifests.js';
import { PullRequests } from './pull-requests.js';
import { type Listing, listingOf, Tree } from './render/tree.js';
import { isBelow, type Section, sectionsOf } from './sections.js';

/** The branch at one commit. */
export interface Revision {
  commit: string;
  entries: Map<string, GitFile>;
  manifests: Manifests;
  editor: Editor;
}

/** Of the whole repository. */
interface Overview {
  files: Map<string, GitFile>;
  listing: Listing;
  includeGraph: IncludeGraph;
}

interface Context {
  session: ClusterSession;
  kube: KubeClient;
  signal: AbortSignal;
  progress?(text: string): void;
}

/** By the file's id, so that a branch that has moved costs only what has changed. */
const parsed = new LRUCache<string, Section[]>({ maxSize: 32 * 1024 * 1024 });
/** By the commit and its origin. They come from the whole repository, which all of a fleet's runs may be reading. */
const overviewAt = new LRUCache<string, Overview>({ max: 8 });
/** By the commit and the configuration. A fleet plans a thousand clusters from one folder, each in a moment. */
const manifestsAt = new LRUCache<string, Pick<Revision, 'entries' | 'manifests'>>({
  max: 4,
  ttl: 60_000,
  ttlAutopurge: true,
});

export function whereOf({ url, branch, path }: GitConfig): string {
  return `${path ? `${path} on ` : ''}${branch} of ${url}`;
}

export class GitSource {
  private constructor(
    private readonly context: Context,
    readonly config: GitConfig,
    readonly repository: GitRepository,
    readonly pulls: PullRequests | undefined,
    /** The worker's other clusters that follow this branch. */
    readonly neighbours: { name: string; path: string }[],
  ) {}

  static async open(context: Context): Promise<GitSource> {
    const { session, signal } = context;
    const { git: config } = session.settings;
    if (!config) {
      const text = say`This run makes its changes in Git, and the configuration has no repository for "${{ cluster: session.name }}".`;
      throw refusal(
        'git/not-configured',
        text,
        `Restore clusters.${session.name}.git; with no Temporal server, set PAWL_CONFIG.`,
      );
    }
    const { env } = session.clusters;
    const { url, author, pullRequests } = config;
    const login = await loginFor(config, { env, redactor: session.redactor, signal });
    const authorization = login && url.startsWith('http') ? basicAuthorization(login.username, login.token) : undefined;
    const repository = await GitRepository.open({ url, authorization, forget: login?.forget, author, env, signal });
    const pulls = pullRequests && login && new PullRequests(url, pullRequests, { ...login, env, signal });
    const neighbours = session.clusters
      .repositories()
      .filter(([, git]) => git !== config && git.branch === config.branch && isSameRepository(git.url, url))
      .map(([name, { path = '' }]) => ({ name, path }));
    return new GitSource(context, config, repository, pulls, neighbours);
  }

  get where(): string {
    return whereOf(this.config);
  }

  async latest(): Promise<Revision> {
    return this.at(await this.tip());
  }

  /** Fetches the branch. */
  async tip(): Promise<string> {
    const { url, branch } = this.config;
    const commit = await this.repository.fetch(branch);
    const remedy = "Correct git.branch in the worker's configuration.";
    if (!commit) throw refusal('git/no-branch', say`${{ url }} has no branch ${{ branch }}.`, remedy);
    return commit;
  }

  /** Of a commit that has been fetched. */
  async at(commit: string): Promise<Revision> {
    const { where, neighbours } = this;
    // Only a run that an earlier release has pinned gets here with no path.
    const { path = '', values } = this.config;
    const named = values.map(({ file }) => file);
    const { files, listing, includeGraph } = await this.overviewOf(commit);
    const isYaml = (file: string) => /\.(ya?ml|json)$/i.test(file) || KUSTOMIZATION_FILE.test(file);
    // The library that edits YAML is of no use to any other run.
    const [{ Manifests }, { Editor }] = await Promise.all([import('./manifests.js'), import('./editor.js')]);
    const read = async () => {
      const entries = textsOf(files, (file) => (isBelow(file, path) && isYaml(file)) || named.includes(file));
      const source = { where, path, values, includeGraph, neighbours };
      return { entries, manifests: new Manifests(await this.parse(entries), source) };
    };
    const key = JSON.stringify([commit, where, values, neighbours]);
    const { entries, manifests } = manifestsAt.get(key) ?? (await read());
    manifestsAt.set(key, { entries, manifests });
    const load = (asked: string[], wanted = new Set(asked)) => this.parse(textsOf(files, (file) => wanted.has(file)));
    const { kube, signal, progress: log } = this.context;
    return { commit, entries, manifests, editor: new Editor(kube, Tree.of(listing, load), manifests, { signal, log }) };
  }

  /** Makes `manifests` the revision's successor, here only. */
  async commit(parent: Revision, manifests: Manifests, message: string): Promise<Revision> {
    const files = [...manifests.changedSince(parent.manifests)].map(([path, text]) => ({
      path,
      text,
      mode: parent.entries.get(path)?.mode ?? '100644',
    }));
    return { ...parent, manifests, commit: await this.repository.commit(parent.commit, files, message) };
  }

  private async overviewOf(commit: string): Promise<Overview> {
    const { repository, config } = this;
    const key = [commit, config.branch, config.url].join(' ');
    const known = overviewAt.get(key);
    if (known) return known;
    const [all, found] = await Promise.all([repository.files(commit, ['']), repository.filesWith(commit, SYNC_KINDS)]);
    const syncing = new Set(found.filter((file) => /\.ya?ml$/i.test(file)));
    const files = await this.parse(textsOf(all, (file) => syncing.has(file) || KUSTOMIZATION_FILE.test(file)));
    const documents = [...files].flatMap(([file, sections]) => sections.map(({ value }) => ({ file, value })));
    const overview = { files: all, listing: listingOf(all.keys()), includeGraph: new IncludeGraph(documents, config) };
    overviewAt.set(key, overview);
    return overview;
  }

  private async parse(entries: Map<string, GitFile>): Promise<Map<string, Section[]>> {
    const files = new Map([...entries].map(([file, { id }]) => [file, parsed.get(id)]));
    const unread = [...entries].filter(([file]) => !files.get(file));
    const contents = await this.repository.read(unread.map(([, entry]) => entry));
    for (const [index, [file, { id, size }]] of unread.entries()) {
      const content = contents[index] as Buffer;
      // A file in another encoding could not be written back byte for byte.
      const sections = parsed.get(id) ?? (isUtf8(content) ? sectionsOf(content.toString(), file) : []);
      parsed.set(id, sections, { size: size + 1 });
      files.set(file, sections);
    }
    return files as Map<string, Section[]>;
  }
}

function textsOf(all: Map<string, GitFile>, isWanted: (file: string) => boolean): Map<string, GitFile> {
  return new Map([...all].filter(([file, { size }]) => isWanted(file) && size <= MAX_TEXT_BYTES));
}
