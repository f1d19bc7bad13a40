import { existsSync } from 'node:fs';
import { chmod, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { isAbsolute, join, resolve } from 'node:path';
import { messageOf, Refusal } from '../../api/errors.js';
import type { ConstellationConfig } from '../../config/worker-config.js';
import { type Environment, homeOf } from '../../lib/text/environment.js';

const FORMAT = '1';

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

/** What embedded mode keeps on this machine for one cluster. The cluster holds all that a claimed run needs. */
export class StateFolder {
  readonly path: string;
  readonly database: string;
  readonly log: string;
  private readonly unclaimedMark: string;
  private readonly sources: string;

  constructor(env: Environment, uid: string) {
    // The UID is a server's word, so it must not be able to name another folder.
    this.path = join(pawlHome(env), 'clusters', uid.replace(/[^\w-]/g, '_'));
    this.database = join(this.path, 'temporal.db');
    this.log = join(this.path, 'worker.log');
    this.unclaimedMark = join(this.path, 'unclaimed');
    this.sources = join(this.path, 'sources.json');
  }

  async prepare(): Promise<void> {
    const marker = join(this.path, 'format');
    let format: string;
    try {
      await mkdir(this.path, { recursive: true, mode: 0o700 });
      await chmod(this.path, 0o700);
      // Finds a full or read-only disk now, also where the folder is there already.
      await writeWhole(join(this.path, 'writable'), '\n');
      if (!existsSync(marker)) await writeWhole(marker, `${FORMAT}\n`);
      format = (await readFile(marker, 'utf8')).trim();
    } catch (error) {
      throw this.unwritable(messageOf(error));
    }
    if (format === FORMAT) return;
    throw new Refusal({
      check: 'state',
      message: `${this.path} has the format "${format.slice(0, 20)}", and this pawl reads only ${FORMAT}.`,
      remedy:
        'Use the pawl that wrote it, or move the folder away: a run that has begun is taken over from the cluster.',
    });
  }

  unwritable(reason: string): Refusal {
    return new Refusal({
      check: 'state',
      message: `pawl cannot keep its state in ${this.path}: ${reason}.`,
      remedy:
        'Set PAWL_HOME to a folder on a local disk that you can write to, and run the same command again: a run that has begun is taken over from the cluster.',
    });
  }

  /** False where the database is known to have no open run that the cluster does not know. */
  mayHoldUnclaimedRuns(): boolean {
    return existsSync(this.unclaimedMark);
  }

  markUnclaimedRuns(possible: boolean): Promise<void> {
    return possible ? writeFile(this.unclaimedMark, '') : rm(this.unclaimedMark, { force: true });
  }

  saveSources(sources: Sources): Promise<void> {
    return writeWhole(this.sources, JSON.stringify(sources));
  }

  savedSources(): Promise<Sources> {
    return readFile(this.sources, 'utf8')
      .then(JSON.parse)
      .catch(() => ({}));
  }
}

async function writeWhole(path: string, text: string): Promise<void> {
  const draft = `${path}.${Math.random().toString(36).slice(2)}`;
  await writeFile(draft, text, { mode: 0o600 });
  await rename(draft, path);
}
