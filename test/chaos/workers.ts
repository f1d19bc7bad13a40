import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { spawnTethered } from '../../src/lib/tools/process.js';
import type { ClusterKeys, Harness } from './scenario.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
let compiled: Promise<string> | undefined;

/** src/worker.ts as JavaScript: it then starts in a third of the time, and the matrix starts it hundreds of times. */
async function compileWorker(): Promise<string> {
  const outdir = mkdtempSync(join(tmpdir(), 'pawl-worker-'));
  process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
  symlinkSync(join(root, 'node_modules'), join(outdir, 'node_modules'));
  await build({
    entryPoints: [join(root, 'src/worker.ts')],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  return join(outdir, 'worker.mjs');
}

export type WorkerProcess = Awaited<ReturnType<typeof spawnWorker>>;

/** The real service in a process of its own, with an empty home folder. It does not wait for the start. */
export async function spawnWorker({ lab, temporal, taskQueue }: Harness, cluster: ClusterKeys, moreEnv = {}) {
  compiled ??= compileWorker();
  const home = mkdtempSync(join(lab.dir, 'home-'));
  const config = join(home, 'pawl.json');
  writeFileSync(config, JSON.stringify({ version: 1, clusters: { lab: cluster } }));
  const env = { HOME: home, TEMPORAL_ADDRESS: temporal.address, PAWL_TASK_QUEUE: taskQueue, PAWL_CONFIG: config };
  // The programs in pawl's cache, such as helm, are part of a machine and not of a run.
  const cache = { XDG_CACHE_HOME: process.env.XDG_CACHE_HOME || join(process.env.HOME ?? home, '.cache') };
  const worker = spawnTethered(process.execPath, [await compiled], {
    cwd: home,
    env: { ...env, ...cache, ...moreEnv },
  });
  let log = '';
  for (const stream of [worker.child.stdout, worker.child.stderr]) {
    stream.on('data', (chunk) => {
      log += chunk;
    });
  }
  return { ...worker, log: () => log, signal: (name: NodeJS.Signals) => worker.child.kill(name) };
}
