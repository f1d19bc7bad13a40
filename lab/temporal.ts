import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findTool } from '../src/lib/tools/index.js';
import { freePort, retryOnPortClash, spawnTethered } from '../src/lib/tools/process.js';
import { GO_TUNING } from './programs.js';
import { waitUntilUp } from './wait.js';

export interface TemporalOptions {
  /** Default: a temporary file, which outlives `restart` and goes with `stop`. */
  dbFile?: string;
  port?: number;
  /** More flags for `temporal server start-dev`. */
  args?: string[];
}

export interface LabTemporal {
  address: string;
  /** As `kill -9`. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it on the same port and database. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** The real Temporal development server, with the namespace `default` and no UI. */
export async function startTemporal(options: TemporalOptions = {}): Promise<LabTemporal> {
  const program = await findTool('temporal', { log: console.error });
  const dir = await mkdtemp(join(tmpdir(), 'pawl-temporal-'));
  const removeDir = () => rm(dir, { recursive: true, force: true });
  const launch = async (port: number) => {
    const server = spawnTethered(
      program,
      [
        ...['server', 'start-dev', '--headless', '--ip=127.0.0.1', `--port=${port}`, '--log-level=error'],
        `--db-filename=${options.dbFile ?? join(dir, 'temporal.db')}`,
        // As with etcd, a killed server loses nothing by this; only a crash of the machine would.
        ...['--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=OFF'],
        ...['Read', 'Write'].map((side) => `--dynamic-config-value=matching.numTaskqueue${side}Partitions=1`),
        ...(options.args ?? []),
      ],
      GO_TUNING,
    );
    let announced = false;
    server.child.stdout?.on('data', () => {
      announced ||= server.output().includes('Server:');
    });
    await waitUntilUp('Temporal', server, () => announced);
    return { server, port };
  };
  let current = await retryOnPortClash(async () => launch(options.port ?? (await freePort()))).catch(async (error) => {
    await removeDir();
    throw error;
  });
  const kill = () => current.server.kill();
  return {
    address: `127.0.0.1:${current.port}`,
    kill,
    async restart() {
      await kill();
      current = await retryOnPortClash(() => launch(current.port));
    },
    async stop() {
      await kill();
      await removeDir();
    },
  };
}
