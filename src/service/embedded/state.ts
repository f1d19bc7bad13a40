import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { isAbsolute, join, resolve } from 'node:path';
import { messageOf, type Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { ConstellationConfig } from '../../config/worker-config.js';
import { parseJson } from '../../lib/json.js';
import { type Environment, homeOf } from '../../lib/text/environment.js';

const FORMAT = '2';
/** It has no key, and its database is in the clear. */
const UNSEALED_FORMAT = '1';
const KEY_BYTES = 32;

/** What the database held when its folder got a key. */
export interface UnsealedData {
  /** The length of each execution's history. */
  events: Record<string, number>;
  /** Digests. */
  payloads: string[];
}

/** Where a command's releases came from. An approved plan is made once more, by a command that was not told. */
export interface Sources {
  clusterctlConfig?: string;
  constellation?: ConstellationConfig;
}

export function pawlHome(env: Environment): string {
  if (env.PAWL_HOME) return resolve(env.PAWL_HOME);
  const xdg = env.XDG_STATE_HOME;
  return join(xdg && isAbsolute(xdg) ? xdg : join(homeOf(env), '.local', 'state'), 'pawl');
}

/** What embedded mode keeps on this machine for one cluster. The cluster holds all that a run with a lock needs. */
export class StateFolder {
  readonly path: string;
  readonly database: string;
  readonly log: string;
  readonly journal: string;
  private readonly marker: string;
  private readonly keyFile: string;
  private readonly unsealedList: string;
  private readonly locklessMark: string;
  private readonly sources: string;

  constructor(env: Environment, uid: string) {
    // The UID is a server's word, so it must not be able to name another folder.
    this.path = join(pawlHome(env), 'clusters', uid.replace(/[^\w-]/g, '_'));
    this.database = join(this.path, 'temporal.db');
    this.log = join(this.path, 'worker.log');
    this.journal = join(this.path, 'journal');
    this.marker = join(this.path, 'format');
    this.keyFile = join(this.path, 'key');
    this.unsealedList = join(this.path, 'earlier.json');
    this.locklessMark = join(this.path, 'unclaimed');
    this.sources = join(this.path, 'sources.json');
  }

  async prepare(): Promise<void> {
    let format: string;
    try {
      await mkdir(this.path, { recursive: true, mode: 0o700 });
      await chmod(this.path, 0o700);
      // Finds a full or read-only disk now, also where the folder is there already.
      await writeWhole(join(this.path, 'writable'), '\n');
      if (!existsSync(this.marker)) await writeWhole(this.marker, `${FORMAT}\n`);
      format = await this.format();
    } catch (error) {
      throw this.unwritable(messageOf(error));
    }
    if (format === FORMAT || format === UNSEALED_FORMAT) return;
    throw refusal(
      'state/unknown-format',
      say`${{ folder: this.path }} has the format "${{ format: format.slice(0, 20) }}", and this pawl reads only ${UNSEALED_FORMAT} and ${FORMAT}.`,
      'Use the pawl that wrote it, or move the folder away: a run that has begun is taken over from the cluster.',
    );
  }

  /** For the owner, before its server starts. From here on an earlier release refuses the folder. */
  async seal(): Promise<void> {
    try {
      const key = await readFile(this.keyFile).catch((error) =>
        error.code === 'ENOENT' ? undefined : Promise.reject(error),
      );
      if (key?.length !== KEY_BYTES) await writeWhole(this.keyFile, randomBytes(KEY_BYTES));
      if ((await this.format()) === FORMAT) return;
      await writeWhole(this.unsealedList, JSON.stringify({ until: Date.now() }));
      await writeWhole(this.marker, `${FORMAT}\n`);
    } catch (error) {
      throw this.unwritable(messageOf(error));
    }
  }

  async key(): Promise<Buffer> {
    if ((await this.format()) === FORMAT) return readFile(this.keyFile);
    throw refusal(
      'state/earlier-release-running',
      say`A command of an earlier pawl is using ${{ folder: this.path }}, and its server obeys every user of this machine.`,
      'Let that command end, or interrupt it, and run this one again.',
    );
  }

  /** `listUnsealed` is called once in a folder's life, if it is from an earlier release. */
  async earlier(listUnsealed: (until: number) => Promise<UnsealedData>): Promise<UnsealedData> {
    const stored = parseJson(await readFile(this.unsealedList, 'utf8').catch(() => '')) as Partial<UnsealedData> & {
      until?: number;
    };
    if (!stored?.until) return { events: {}, payloads: [], ...stored };
    const earlier = await listUnsealed(stored.until);
    await writeWhole(this.unsealedList, JSON.stringify(earlier));
    return earlier;
  }

  /** Only while no server has it open. */
  async setDatabaseAside(): Promise<string> {
    const aside = `${this.database}.old`;
    for (const suffix of ['-shm', '-wal', '']) {
      await rm(aside + suffix, { force: true });
      if (existsSync(this.database + suffix)) await rename(this.database + suffix, aside + suffix);
    }
    return aside;
  }

  private async format(): Promise<string> {
    return (await readFile(this.marker, 'utf8')).trim();
  }

  unwritable(reason: string): Refusal {
    return refusal(
      'state/unwritable',
      say`pawl cannot keep its state in ${{ folder: this.path }}: ${reason}.`,
      'Set PAWL_HOME to a folder on a local disk that you can write to, and run the same command again: a run that has begun is taken over from the cluster.',
    );
  }

  /** False where the database is known to have no open run that the cluster does not know. */
  mayHoldLocklessRuns(): boolean {
    return existsSync(this.locklessMark);
  }

  markLocklessRuns(possible: boolean): Promise<void> {
    return possible ? writeFile(this.locklessMark, '') : rm(this.locklessMark, { force: true });
  }

  /** Only what is safe to keep: a URL may hold a token. */
  saveSources({ clusterctlConfig, constellation = {} }: Sources): Promise<void> {
    const kept = (source: string | undefined) => {
      if (!source || !/^\w+:\/\//.test(source)) return source && resolve(source);
      return /[@?]/.test(source) ? undefined : source;
    };
    const { catalogue, versionApi } = constellation;
    const sources: Sources = {
      clusterctlConfig: kept(clusterctlConfig),
      constellation: { ...constellation, catalogue: kept(catalogue), versionApi: kept(versionApi) },
    };
    return writeWhole(this.sources, JSON.stringify(sources));
  }

  savedSources(): Promise<Sources> {
    return readFile(this.sources, 'utf8')
      .then(JSON.parse)
      .catch(() => ({}));
  }
}

async function writeWhole(path: string, text: string | Buffer): Promise<void> {
  const temporary = `${path}.${Math.random().toString(36).slice(2)}`;
  await writeFile(temporary, text, { mode: 0o600 });
  await rename(temporary, path);
}
