import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const UNSPENT = 'unspent';
/** Far longer than the server keeps a closed workflow. */
const KEEP_MS = 7 * 86_400_000;

/** What commands have done towards the server, by execution. It is in the state folder, so the server cannot add to it. */
export class Journal {
  constructor(private readonly folder: string) {}

  /** Sends something with a pass, and spends that on the execution that it reached. */
  async withPass<T>(send: (pass: string) => Promise<T>, reached: (answer: T) => string): Promise<T> {
    const pass = randomUUID();
    await mkdir(this.folder, { recursive: true });
    await writeFile(this.pathOf(UNSPENT, pass), '');
    const answer = await send(pass);
    await this.spend(pass, reached(answer));
    return answer;
  }

  /** False for a pass that is unknown, or was spent on another execution. */
  async spend(pass: string, runId: string): Promise<boolean> {
    const spent = this.pathOf(runId, pass);
    await rename(this.pathOf(UNSPENT, pass), spent).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    return existsSync(spent);
  }

  async note(runId: string, fact: string): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    await appendFile(this.pathOf(runId, 'facts'), `${fact}\n`);
  }

  async has(runId: string, fact: string): Promise<boolean> {
    const path = this.pathOf(runId, 'facts');
    return existsSync(path) && (await readFile(path, 'utf8')).split('\n').includes(fact);
  }

  /** For a new owner, before anything is sent: voids the passes that earlier commands left. */
  async tidy(openRunIds: string[]): Promise<void> {
    for (const name of existsSync(this.folder) ? await readdir(this.folder) : []) {
      const path = join(this.folder, name);
      const [runId = ''] = name.split('.');
      if (openRunIds.includes(runId)) continue;
      if (runId === UNSPENT || Date.now() - (await stat(path)).mtimeMs > KEEP_MS) await rm(path, { force: true });
    }
  }

  private pathOf(...parts: string[]): string {
    return join(this.folder, parts.map((part) => part.replace(/[^\w-]/g, '_')).join('.'));
  }
}
