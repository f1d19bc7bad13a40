import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, retryOnPortClash, spawnTethered } from '../src/lib/tools/process.js';
import { labProgram } from './programs.js';
import { waitUntilUp } from './wait.js';

/** A real Prometheus on loopback that scrapes one `host:port`. For `{store="remote"}` it also reads from its `/read`. */
export async function startPrometheus(target: string) {
  const program = await labProgram('prometheus');
  const dir = await mkdtemp(join(tmpdir(), 'pawl-prometheus-'));
  const scrape = { job_name: 'lab', scrape_interval: '1s', static_configs: [{ targets: [target] }] };
  const store = { url: `http://${target}/read`, read_recent: true, required_matchers: { store: 'remote' } };
  await writeFile(join(dir, 'config.json'), JSON.stringify({ scrape_configs: [scrape], remote_read: [store] }));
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
