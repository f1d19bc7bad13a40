/** A real Gitea on loopback, with one user, and repositories as that user sees them. */
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { freePort, retryOnPortClash, spawnTethered } from '../../src/lib/tools/process.js';
import { labProgram } from '../programs.js';
import { waitForSuccess, waitUntilUp } from '../wait.js';

const OWNER = 'platform';
const run = promisify(execFile);

export interface GiteaPull {
  number: number;
  state: string;
  merged: boolean;
  draft: boolean;
  title: string;
  body: string;
  html_url: string;
  head: { sha: string; label: string };
}

function settingsFor(dir: string, port: number): string {
  const sections = {
    server: { HTTP_ADDR: '127.0.0.1', HTTP_PORT: port, ROOT_URL: `http://127.0.0.1:${port}/`, DISABLE_SSH: true },
    database: { DB_TYPE: 'sqlite3', PATH: join(dir, 'gitea.db'), SQLITE_JOURNAL_MODE: 'WAL', SQLITE_TIMEOUT: 20_000 },
    security: { INSTALL_LOCK: true, PASSWORD_HASH_ALGO: 'pbkdf2_v1' },
    // These would call other hosts.
    'cron.update_checker': { ENABLED: false },
    picture: { DISABLE_GRAVATAR: true },
    actions: { ENABLED: false },
    // Short pages, so that a listing has several.
    api: { MAX_RESPONSE_ITEMS: 2 },
    log: { LEVEL: 'Warn' },
  };
  const lines = Object.entries(sections).flatMap(([name, keys]) => [
    `[${name}]`,
    ...Object.entries(keys).map(([key, value]) => `${key} = ${value}`),
  ]);
  return ['I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true', `WORK_PATH = ${dir}`, ...lines, ''].join('\n');
}

export async function startGitea() {
  const [program, dir] = await Promise.all([labProgram('gitea'), mkdtemp(join(tmpdir(), 'pawl-gitea-'))]);
  const common = ['--config', join(dir, 'app.ini'), '--work-path', dir];
  const { server, url } = await retryOnPortClash(async () => {
    const port = await freePort();
    await writeFile(join(dir, 'app.ini'), settingsFor(dir, port));
    const started = spawnTethered(program, ['web', ...common], { env: { HOME: dir } });
    const answers = () =>
      fetch(`http://127.0.0.1:${port}/api/healthz`).then(
        ({ ok }) => ok,
        () => false,
      );
    await waitUntilUp('gitea', started, answers);
    return { server: started, url: `http://127.0.0.1:${port}` };
  });
  const user = ['--username', OWNER, '--email', 'platform@example.com', '--password', randomUUID()];
  const creation = ['admin', 'user', 'create', ...common, ...user, '--must-change-password=false', '--access-token'];
  const token = /[\da-f]{40}/.exec((await run(program, creation, { env: { ...process.env, HOME: dir } })).stdout)?.[0];
  if (!token) throw new Error('Gitea gave no token.');
  return {
    url,
    token,
    repository: (files: Record<string, string>) =>
      new GiteaRepository(url, token, join(dir, randomUUID())).create(files),
    stop: () => server.kill().then(() => rm(dir, { recursive: true, force: true, maxRetries: 5 })),
  };
}

export class GiteaRepository {
  private readonly name = randomUUID().slice(0, 8);
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly server: string,
    private readonly token: string,
    private readonly checkout: string,
  ) {}

  get url(): string {
    return `${this.server}/${OWNER}/${this.name}.git`;
  }

  async create(files: Record<string, string>): Promise<this> {
    await this.call('POST', '/user/repos', { name: this.name, private: true, default_branch: 'main' });
    await mkdir(this.checkout);
    await this.git('init', '--initial-branch=main');
    await this.push(files, 'Describe the cluster');
    // Gitea takes a moment to see that the repository is no longer empty.
    await waitForSuccess('its pull requests', () => this.pulls());
    return this;
  }

  /** Every file of main, as it is now. */
  files(): Promise<Record<string, string>> {
    return this.onMain(async () => {
      const names = (await this.git('ls-files', '-z')).split('\0').filter(Boolean);
      const read = async (name: string) => [name, await readFile(join(this.checkout, name), 'utf8')];
      return Object.fromEntries(await Promise.all(names.map(read)));
    });
  }

  commit(files: Record<string, string>, subject: string): Promise<void> {
    return this.onMain(() => this.push(files, subject));
  }

  /** Commits what `inCheckout` has changed. */
  commitAll(subject: string): Promise<void> {
    return this.inTurn(() => this.push({}, subject));
  }

  /** By a force-push to main. */
  dropLastCommit(): Promise<void> {
    return this.onMain(async () => {
      await this.git('reset', '--hard', 'HEAD~');
      await this.git('push', '--force', this.url, 'main');
    });
  }

  /** Runs git in a checkout of main. */
  inCheckout(...args: string[]): Promise<string> {
    return this.onMain(() => this.git(...args));
  }

  /** Of pawl's commits on main, oldest first. */
  async subjects(): Promise<string[]> {
    return (await this.inCheckout('log', '--reverse', '--author=pawl', '--format=%s')).split('\n').filter(Boolean);
  }

  async branches(): Promise<string[]> {
    return [...(await this.git('ls-remote', '--heads', this.url)).matchAll(/refs\/heads\/(.+)/g)].map(
      (each) => `${each[1]}`,
    );
  }

  /** Oldest first. */
  async pulls(): Promise<GiteaPull[]> {
    const all: GiteaPull[] = [];
    for (let page = 1; ; page++) {
      const items = (await this.api('GET', `/pulls?state=all&page=${page}`)) as GiteaPull[];
      if (items.length === 0) return all.sort((a, b) => a.number - b.number);
      all.push(...items);
    }
  }

  /** Gitea refuses while it is still working out whether there is a conflict. */
  merge({ number }: GiteaPull, how = 'squash'): Promise<void> {
    const merge = () => this.api('POST', `/pulls/${number}/merge`, { Do: how, delete_branch_after_merge: true });
    return waitForSuccess(`pull request ${number} to be merged`, merge);
  }

  async close({ number }: GiteaPull): Promise<void> {
    await this.api('PATCH', `/pulls/${number}`, { state: 'closed' });
  }

  api(method: string, path: string, body?: object): Promise<unknown> {
    return this.call(method, `/repos/${OWNER}/${this.name}${path}`, body);
  }

  private async call(method: string, path: string, body?: object): Promise<unknown> {
    const headers = { authorization: `token ${this.token}`, 'content-type': 'application/json' };
    const response = await fetch(`${this.server}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  private onMain<T>(work: () => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      await this.git('pull', '--quiet', '--rebase', this.url, 'main');
      return work();
    });
  }

  private async push(files: Record<string, string>, subject: string): Promise<void> {
    for (const [name, text] of Object.entries(files)) {
      await mkdir(dirname(join(this.checkout, name)), { recursive: true });
      await writeFile(join(this.checkout, name), text);
    }
    await this.git('add', '--all');
    await this.git('commit', '--message', subject);
    await this.git('push', this.url, 'main');
  }

  private async git(...args: string[]): Promise<string> {
    const settings = [
      `http.extraHeader=Authorization: token ${this.token}`,
      'user.name=Dana',
      'user.email=dana@example.com',
    ];
    const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null' };
    return (await run('git', [...settings.flatMap((each) => ['-c', each]), ...args], { cwd: this.checkout, env }))
      .stdout;
  }
}
