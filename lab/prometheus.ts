import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { freePort, retryOnPortClash, spawnTethered } from '../src/lib/tools/process.js';
import { waitUntilUp } from './wait.js';

/** Undefined where PATH has none. */
export const PROMETHEUS = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'prometheus'))
  .find(existsSync);

export const NO_PROMETHEUS = 'There is no prometheus on PATH. On Debian: apt-get install prometheus.';

/** A real Prometheus on loopback that scrapes one `host:port`. */
export async function startPrometheus(target: string) {
  if (!PROMETHEUS) throw new Error(NO_PROMETHEUS);
  const program = PROMETHEUS;
  const dir = await mkdtemp(join(tmpdir(), 'pawl-prometheus-'));
  const scrape = { job_name: 'lab', scrape_interval: '1s', static_configs: [{ targets: [target] }] };
  await writeFile(join(dir, 'config.json'), JSON.stringify({ scrape_configs: [scrape] }));
  return retryOnPortClash(async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const server = spawnTethered(program, [
      `--config.file=${join(dir, 'config.json')}`,
      `--storage.tsdb.path=${join(dir, 'data')}`,
      `--web.listen-address=${address}`,
    ]);
    await waitUntilUp('prometheus', server, () => server.output().includes('Server is ready to receive web requests'));
    const stop = () => server.kill().then(() => rm(dir, { recursive: true, force: true }));
    return { url: `http://${address}`, stop };
  });
}
