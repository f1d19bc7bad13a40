import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startLab } from '../../../lab/lab.js';
import { labProgram } from '../../../lab/programs.js';
import { certManagerImage, installSamples, sampleImage, writeSampleRepository } from '../../../lab/samples/index.js';
import { dumpYaml, parseYaml } from '../../../src/lib/text/yaml.js';
import { installedVersionOf } from '../../../src/upgrades/providers/cert-manager/installed.js';
import { inventoryOf } from '../../../src/upgrades/providers/inventory.js';
import { EXPORT_COMMAND, exportFrom, readExport } from '../../../src/upgrades/providers/mirror/mirror.js';
import { writeMirror } from '../../../src/upgrades/providers/mirror/write.js';
import { runCli } from '../../support/cli.js';

let lab;
let exported;
const at = (name) => join(lab.dir, name);

beforeAll(async () => {
  lab = await startLab();
  await installSamples(lab);
  exported = await exportFrom(lab.kube);
  writeFileSync(at('inventory.yaml'), dumpYaml({ apiVersion: 'v1', kind: 'List', items: exported }));
});
afterAll(() => lab?.stop());

test('a mirror made from an exported inventory serves a long jump after it has moved, with no source and no other program', async () => {
  const config = writeSampleRepository(at('upstream'), { certManagerVersion: 'v1.17.1' });
  const made = await runCli([
    'mirror',
    at('mirror'),
    '--inventory',
    at('inventory.yaml'),
    '--config',
    config,
    '-o',
    'json',
  ]);
  expect(made.status, made.text).toBe(0);
  expect(JSON.parse(made.stdout).releases.map(({ name, version }) => `${name} ${version}`)).toEqual([
    ...['cert-manager v1.16.3', 'cert-manager v1.17.1'],
    ...['cluster-api v1.10.0', 'cluster-api v1.11.1', 'cluster-api v1.12.0'],
    ...['infrastructure-sample v0.1.0', 'infrastructure-sample v0.2.0'],
  ]);
  const images = readFileSync(at('mirror/images.txt'), 'utf8').split('\n');
  expect(images).toEqual(
    expect.arrayContaining([sampleImage('cluster-api', 'v1.11.1'), certManagerImage('webhook', 'v1.17.1')]),
  );
  expect(readFileSync(at('mirror/clusterctl.yaml'), 'utf8')).not.toContain('sample-passphrase');

  rmSync(dirname(config), { recursive: true });
  renameSync(at('mirror'), at('moved'));
  const env = {
    PAWL_MIRROR: at('moved'),
    PATH: at('moved/bin'),
    PAWL_CACHE: at('no-cache'),
    PAWL_HOME: at('home'),
    KUBECONFIG: lab.kubeconfig,
  };
  const command = ['upgrade', 'apply', '--contract=v1beta2', '--hold=0s', '--config', at('moved/clusterctl.yaml')];
  // The installed release is only compared with, so a plan could do without it.
  const installed = at('moved/cluster-api/v1.10.0/core-components.yaml');
  const original = readFileSync(installed);
  writeFileSync(installed, `${original}\n# changed on the way\n`);
  const mark = lab.audit.mark();
  const tampered = await runCli([...command, '--yes'], { env });
  expect([tampered.status, await lab.audit.writesSince(mark)]).toEqual([1, []]);
  expect(tampered.text).toMatch(/cluster-api v1\.10\.0 in .* has the SHA-256 \w{64}, not the required/);
  writeFileSync(installed, original);

  const applied = await runCli([...command, '-o', 'json'], { env });
  expect(applied.status, applied.text).toBe(0);
  expect(JSON.parse(applied.stdout).plan.details.targets).toEqual({
    'cluster-api': 'v1.12.0',
    'infrastructure-sample': 'v0.2.0',
  });
  expect(existsSync(at('no-cache'))).toBe(false);
});

test("a failure writes nothing, and someone's own configuration is never overwritten", async () => {
  const common = ['--inventory', at('inventory.yaml'), '--config', writeSampleRepository(at('again'))];
  const unknown = await runCli(['mirror', at('none'), ...common, '--core=cluster-api:v1.19.0']);
  expect([unknown.status, unknown.stderr, existsSync(at('none'))]).toEqual([
    1,
    expect.stringContaining('There is no release cluster-api v1.19.0'),
    false,
  ]);

  mkdirSync(at('mine'));
  writeFileSync(at('mine/clusterctl.yaml'), 'TOKEN: mine\n');
  const taken = await runCli(['mirror', at('mine'), ...common]);
  expect([taken.status, taken.stderr]).toEqual([1, expect.stringContaining('pawl did not write it')]);
  expect(readFileSync(at('mine/clusterctl.yaml'), 'utf8')).toBe('TOKEN: mine\n');
});

test('an inventory is read as people export it', async () => {
  const list = { apiVersion: 'v1', kind: 'List', items: exported };
  const forms = [
    JSON.stringify(list),
    exported.map(dumpYaml).join('---\n'),
    Buffer.from(`\uFEFF# From PowerShell\n${dumpYaml(list)}`.replaceAll('\n', '\r\n'), 'utf16le'),
  ];
  for (const form of forms) {
    writeFileSync(at('form'), form);
    expect(await readExport(at('form'))).toEqual(exported);
  }
  writeFileSync(at('form'), 'NAME   AGE   TYPE\ncluster-api   1d   CoreProvider\n');
  await expect(readExport(at('form'))).rejects.toThrow(/holds no Provider record\. Export it with: kubectl get/);
});

test("the manual's export has all that a mirror needs, and none of the controllers' settings", async () => {
  const guide = readFileSync(new URL('../../../docs/guides/mirror.md', import.meta.url), 'utf8');
  expect(guide.replace(/\n +/g, ' ')).toContain(`${EXPORT_COMMAND} > `);
  const folders = (await Promise.all([labProgram('kubectl'), labProgram('jq')])).map((each) => dirname(each));
  const env = { PATH: folders.join(delimiter), KUBECONFIG: lab.kubeconfig, HOME: lab.dir };
  const { stdout } = await promisify(execFile)('/bin/sh', ['-c', EXPORT_COMMAND], { env });
  writeFileSync(at('bare.json'), stdout);
  const settings = /"(env|args)":/;
  expect([settings.test(JSON.stringify(exported)), settings.test(stdout)]).toEqual([true, false]);
  const readOf = (objects) => [
    inventoryOf([], objects).map(({ label, version }) => [label, version]),
    objects.filter(({ kind }) => kind === 'Provider').map(({ version }) => version),
    installedVersionOf(objects),
  ];
  expect(readOf(await readExport(at('bare.json')))).toEqual(readOf(await exportFrom(lab.kube)));
});

test('a key that was added to its configuration outlasts the next run', async () => {
  const write = () => writeMirror(at('edited'), { releases: [], images: [], warnings: [] }, at('inventory.yaml'));
  const { config } = await write();
  const images = { all: { repository: 'registry.example.com/capi' } };
  writeFileSync(config, readFileSync(config, 'utf8') + dumpYaml({ images }));
  await write();
  expect(parseYaml(readFileSync(config, 'utf8'), config).images).toEqual(images);
});
