/** Adds toy-kind/ to a copy of the sources, as docs/design/architecture.md tells, builds that pawl, and uses it. */
import { execFile } from 'node:child_process';
import { appendFileSync, chmodSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startLab } from '../../lab/lab.js';
import { startTemporal } from '../../lab/temporal.js';
import { CONFIG_MAP } from '../../src/kube/types.js';
import { ROOT, runCli, startCli } from '../support/cli.js';
import { copyToBuild } from '../support/sources.js';

const copy = mkdtempSync(join(tmpdir(), 'pawl-new-kind-'));
const at = (path) => join(copy, path);
const program = at('dist/cli/main.js');
const ownState = { PAWL_HOME: at('home'), PAWL_WORKFLOW_BUNDLE: undefined };
let lab;

const banner = async () => (await lab.kube.get({ ...CONFIG_MAP, namespace: 'default', name: 'banner' }))?.data.text;

function write(name, value) {
  writeFileSync(at(name), JSON.stringify(value));
  return at(name);
}

beforeAll(async () => {
  copyToBuild(copy);
  cpSync(join(ROOT, 'test/cli/toy-kind'), at('src'), { recursive: true });
  const registry = readFileSync(at('src/upgrades/index.ts'), 'utf8');
  writeFileSync(at('src/upgrades/index.ts'), registry.replace(']);', "  import('./banner/index.js'),\n]);"));
  appendFileSync(at('src/workflows/index.ts'), "export * from './banner.js';\n");

  for (const script of ['typecheck', 'build', 'schemas']) {
    await promisify(execFile)('npm', ['run', script], { cwd: copy }).catch((error) =>
      expect.fail(error.stdout + error.stderr),
    );
  }
  chmodSync(program, 0o755);
  lab = await startLab();
}, 400_000);

afterAll(async () => {
  await lab?.stop();
  rmSync(copy, { recursive: true, force: true });
});

test('a new kind gets its schema, and a place in the schema of fleets', () => {
  const schemaOf = (name) => JSON.parse(readFileSync(at(`schemas/${name}.json`), 'utf8'));
  expect(schemaOf('setBanner').required).toEqual(['cluster', 'text']);
  expect(JSON.stringify(schemaOf('upgradeFleet'))).toContain('"const":"setBanner"');
});

test('its command checks its input, prints its plan, and runs with no Temporal server', async () => {
  const pawl = (...args) => runCli(args, { program, env: { ...ownState, KUBECONFIG: lab.kubeconfig } });
  expect((await pawl('--help')).stdout).toContain("set the cluster's banner");
  expect(await pawl('banner', 'x'.repeat(21))).toMatchObject({ status: 2, stderr: expect.stringContaining('"text"') });
  expect((await pawl('banner', 'hello', '--dry-run')).stdout).toMatch(/banner: hello\n\nEveryone will see it/);
  expect(await banner()).toBeUndefined();

  expect(await pawl('banner', 'hello')).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('Write the banner'),
  });
  expect(await banner()).toBe('hello');
  expect((await pawl('list')).stdout).toMatch(/setBanner .* done/);
});

test('the service runs it in a fleet, and takes it for a schedule', async () => {
  const temporal = await startTemporal();
  const options = { program, env: { ...ownState, TEMPORAL_ADDRESS: temporal.address } };
  const config = write('worker.json', { version: 1, clusters: { lab: { kubeconfig: lab.kubeconfig } } });
  const worker = startCli(['worker', '--config', config, '--listen', '127.0.0.1:0'], options);
  onTestFinished(() => worker.kill().then(() => temporal.stop()));
  await worker.says(/worker ready/);
  const pawl = async (...args) => JSON.parse((await runCli([...args, '-o', 'json'], options)).stdout);

  const fleet = write('fleet.json', { waves: [['lab']], soak: '1s', upgrade: { type: 'setBanner', text: 'all' } });
  expect(await pawl('fleet', 'upgrade', '-f', fleet)).toMatchObject({ outcome: 'done', counts: { done: 1 } });
  expect(await banner()).toBe('all');

  const input = write('input.json', { cluster: 'lab', text: 'daily' });
  const schedule = await pawl(
    'schedule',
    'create',
    'daily',
    '--every=24h',
    '--paused',
    '--type=setBanner',
    '-f',
    input,
  );
  expect(schedule).toMatchObject({ type: 'setBanner', target: 'lab', input: { text: 'daily' } });
});
