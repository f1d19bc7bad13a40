/** The three ways to ask. Each call is timed, and gives the answer for the row to check. */
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Lab } from '../../lab/lab.js';
import { waitUntilUp } from '../../lab/wait.js';
import { TASK_QUEUE } from '../../src/api/run.js';
import { findTool } from '../../src/lib/tools/index.js';
import { spawnTethered, type TetheredProcess } from '../../src/lib/tools/process.js';
import { isolated, peakMb, startPawl } from '../measure.js';

export const WORKER_FILE = 'worker.json';
const SAMPLE_MS = 20;
const TICKS_A_SECOND = 100;

export interface Figures {
  via: string;
  wallS: number;
  /** Of the command, the worker and the console, with their children that have ended. */
  cpuS: number;
  requests: number;
  /** From the API server, Temporal and files alike. */
  workerReadMb: number;
  /** The command, or the console. */
  askerMb: number;
  workerMb: number;
}

export class Interfaces {
  private topic = '';
  private console?: { server: TetheredProcess; url: URL };

  constructor(
    private readonly lab: Lab,
    private readonly env: Record<string, string>,
    private readonly worker: TetheredProcess,
    private readonly note: (figures: Figures) => void,
  ) {}

  /** Names what is timed from now on, where a row asks several things. */
  about(topic: string): this {
    this.topic = `${topic}: `;
    return this;
  }

  /** Adds `-o json`. */
  async pawl<Answer>(args: string[], exitCodes = [0]): Promise<Answer> {
    return JSON.parse(await this.pawlText([...args, '-o', 'json'], exitCodes));
  }

  /** With no Temporal server, and the worker's configuration. */
  async embedded<Answer>(args: string[]): Promise<Answer> {
    const start = () => startPawl(this.lab, [...args, '-o', 'json'], { PAWL_CONFIG: join(this.lab.dir, WORKER_FILE) });
    return JSON.parse(await this.timed('pawl, embedded', (seen) => outputOf(seen(start()))));
  }

  pawlText(args: string[], exitCodes = [0]): Promise<string> {
    return this.timed('pawl', (seen) => outputOf(seen(startPawl(this.lab, args, this.env)), exitCodes));
  }

  /** One result for each page. */
  async temporal<Page>(type: string, input: object): Promise<Page[]> {
    const program = await findTool('temporal', { log: console.error });
    const env = { ...isolated(this.lab), ...this.env };
    return this.timed('temporal', async (seen) => {
      const pages: Page[] = [];
      let after: string | undefined;
      do {
        const args = [
          ...['workflow', 'execute', `--type=${type}`, `--task-queue=${TASK_QUEUE}`, `--workflow-id=${randomUUID()}`],
          ...[`--input=${JSON.stringify({ ...input, after })}`, '--output=json'],
        ];
        const { result } = parsed(await outputOf(seen(spawnTethered(program, args, { env }))));
        pages.push(result);
        after = result.more;
      } while (after);
      return pages;
    });
  }

  async query<Answer>(workflowId: string, name: string): Promise<Answer> {
    const program = await findTool('temporal', { log: console.error });
    const args = ['workflow', 'query', `--workflow-id=${workflowId}`, `--name=${name}`, '--output=json'];
    const start = () => spawnTethered(program, args, { env: { ...isolated(this.lab), ...this.env } });
    return JSON.parse(await this.timed('temporal', (seen) => outputOf(seen(start())))).queryResult[0];
  }

  /** A body makes it a POST. */
  async http<Answer>(path: string, body?: object): Promise<Answer> {
    return JSON.parse(await this.httpText(path, body));
  }

  async httpText(path: string, body?: object): Promise<string> {
    const { server } = await this.startConsole();
    return this.timed('HTTP', () => this.untimed(path, body), server);
  }

  /** Several requests as one figure. */
  async page<Answer>(load: (get: <Part>(path: string) => Promise<Part>) => Promise<Answer>): Promise<Answer> {
    const { server } = await this.startConsole();
    return this.timed('HTTP', () => load(async (path) => JSON.parse(await this.untimed(path))), server);
  }

  async untimed(path: string, body?: object): Promise<string> {
    const { url } = await this.startConsole();
    const response = await fetch(new URL(path, url), {
      headers: { authorization: `Bearer ${url.searchParams.get('token')}`, 'content-type': 'application/json' },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(`${path} was answered with ${response.status}: ${answer.slice(0, 2000)}`);
    return answer;
  }

  /** A worker that is stopped gently tells Temporal, so that no query waits for it. */
  async stop(): Promise<void> {
    await Promise.all([this.console?.server.kill(), this.worker.stop(2000)]);
  }

  private async startConsole() {
    if (this.console) return this.console;
    const server = startPawl(this.lab, ['console', '--listen=127.0.0.1:0'], this.env);
    const entrance = () => /(http:\S+token=\S+)\n/.exec(server.output())?.[1];
    await waitUntilUp('The console', server, () => Boolean(entrance()));
    this.console = { server, url: new URL(entrance() ?? '') };
    // As a page does first.
    await this.untimed('/api/clusters');
    return this.console;
  }

  private async timed<T>(
    via: string,
    ask: (seen: (command: TetheredProcess) => TetheredProcess) => Promise<T>,
    server?: TetheredProcess,
  ): Promise<T> {
    const { worker, lab } = this;
    const servers = server ? [worker, server] : [worker];
    // This resets the peak.
    for (const { child } of servers) writeFileSync(`/proc/${child.pid}/clear_refs`, '5');
    const cpu = () => servers.reduce((sum, { child }) => sum + cpuS(String(child.pid)), cpuS('self', true));
    const readMb = () =>
      Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${worker.child.pid}/io`, 'utf8'))?.[1]) / 2 ** 20;
    let [asker, askerMb] = [server, 0];
    const sample = () => (askerMb = Math.max(askerMb, asker ? peakMb(asker) : 0));
    const sampler = setInterval(sample, SAMPLE_MS);
    const before = { mark: lab.audit.mark(), cpuS: cpu(), readMb: readMb(), at: performance.now() };
    const answer = await ask((command) => (asker = command)).finally(() => clearInterval(sampler));
    this.note({
      via: this.topic + via,
      wallS: (performance.now() - before.at) / 1000,
      cpuS: cpu() - before.cpuS,
      workerReadMb: readMb() - before.readMb,
      askerMb: sample(),
      workerMb: peakMb(worker),
      requests: (await lab.audit.since(before.mark)).length,
    });
    return answer;
  }
}

/** The Temporal CLI prints an empty list as null. */
function parsed(output: string) {
  return JSON.parse(output, (_key, value) => value ?? []);
}

async function outputOf(command: TetheredProcess, exitCodes = [0]): Promise<string> {
  const [output, status] = await Promise.all([text(command.child.stdout as NodeJS.ReadableStream), command.exited]);
  if (!exitCodes.includes(Number(status))) throw new Error(`The command ended with ${status}:\n${command.output()}`);
  return output;
}

/** In user and in kernel mode: of the process, then of its children that have ended. */
function cpuS(pid: string, onlyChildren = false): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)?.split(' ') ?? [];
  return fields.slice(onlyChildren ? 13 : 11, 15).reduce((sum, each) => sum + Number(each), 0) / TICKS_A_SECOND;
}
