import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { labProgram } from '../../lab/programs.js';
import { schemaFiles, WORKFLOW_INPUTS } from '../../scripts/schemas.js';
import { parseInput } from '../../src/api/parse.js';
import { readInputFile } from '../../src/cli/input-file.js';
import { loadWorkerConfig } from '../../src/config/worker-config.js';
import { consoleConfigSchema } from '../../src/console/config.js';
import { CatalogueSource } from '../../src/upgrades/constellation/sources/catalogue.js';
import { parseConf } from '../../src/upgrades/constellation/sources/conf.js';
import * as workflows from '../../src/workflows/index.js';
import { ROOT } from '../support/cli.js';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const ajv = new Ajv({ strict: false, validateFormats: false });
const faultsOf = (schema, value) => {
  const validate =
    ajv.getSchema(schema) ?? ajv.addSchema(JSON.parse(read('schemas', `${schema}.json`)), schema).getSchema(schema);
  return validate(value) ? [] : validate.errors;
};

describe('schemas/', () => {
  test('is current (if not, run: npm run schemas)', () => {
    const written = readdirSync(join(ROOT, 'schemas')).map((name) => [name, read('schemas', name)]);
    expect(Object.fromEntries(written)).toEqual(schemaFiles());
  });

  test('has every workflow but those that only pawl itself starts', () => {
    expect([...Object.keys(WORKFLOW_INPUTS), 'checkRequest', 'deliverNotice'].sort()).toEqual(
      Object.keys(workflows).sort(),
    );
  });

  test.each([
    ['upgradeProviders', { cluster: 'prod', contract: 'v1beta2', kubeconfig: 'x' }],
    ['upgradeProviders', { cluster: 'prod', providers: { 'cluster-api': 'newest' } }],
    ['upgradeFleet', { waves: [['a']], upgrade: { type: 'upgradeProviders', contract: 'v1beta2', cluster: 'a' } }],
    ['upgradeFleet', { waves: [['a']] }],
    ['worker-config', { version: 2 }],
  ])('%s refuses %j', (schema, value) => {
    expect(faultsOf(schema, value)).not.toEqual([]);
  });
});

describe('examples/', () => {
  const SCHEMA_OF = {
    'console/local.yaml': 'console-config',
    'constellation/catalogue.yaml': 'constellation-catalogue',
    'constellation/input.json': 'upgradeConstellation',
    'fleet/contract.yaml': 'upgradeFleet',
    'fleet/kubernetes-patches.yaml': 'upgradeFleet',
    'fleet/patches.yaml': 'upgradeFleet',
    'fleet/providers-first.yaml': 'upgradeFleet',
    'fleet/stages.yaml': 'upgradeFleet',
    'gates/pawl.yaml': 'worker-config',
    'gates/upgrade.json': 'upgradeWorkloadCluster',
    'providers/cert-manager.json': 'ensureCertManager',
    'providers/contract.json': 'upgradeProviders',
    'providers/plan.json': 'planUpgrade',
    'providers/rollback.json': 'rollbackUpgrade',
    'providers/versions.json': 'upgradeProviders',
    'schedule/nightly-patches.yaml': 'upgradeProviders',
    'schedule/weekly-report.json': 'upgradeProviders',
    'worker/hub.yaml': 'worker-config',
    'worker/pawl.yaml': 'worker-config',
    'workload/check.json': 'checkTemplates',
    'workload/guard.json': 'guardTemplates',
    'workload/rotate.json': 'upgradeWorkloadCluster',
    'workload/two-minors.json': 'upgradeWorkloadCluster',
    'workload/upgrade.json': 'upgradeWorkloadCluster',
    '../deploy/console/console.yaml': 'console-config',
    '../deploy/pawl.yaml': 'worker-config',
  };
  const UPSTREAMS = 'constellation/constellation-conf.yaml';

  test('has no file that is not checked here', () => {
    const files = readdirSync(join(ROOT, 'examples'), { recursive: true, encoding: 'utf8' }).filter(
      (name) => statSync(join(ROOT, 'examples', name)).isFile() && !name.endsWith('.md'),
    );
    // test/run/gates/etcd-example.test.ts runs the Job.
    expect(files.filter((name) => !(name in SCHEMA_OF)).sort()).toEqual([UPSTREAMS, 'gates/etcd-snapshot.yaml']);
    expect(parseConf(read('examples', UPSTREAMS), UPSTREAMS).warnings).toEqual([]);
  });

  test.each(Object.entries(SCHEMA_OF))('%s is valid as %s, to an editor and to pawl', async (name, schema) => {
    const path = join(ROOT, 'examples', name);
    const value = await readInputFile(path);
    expect(faultsOf(schema, value)).toEqual([]);
    if (schema === 'worker-config') await loadWorkerConfig({ path, env: {} });
    else if (schema === 'console-config') parseInput(consoleConfigSchema, value, name);
    else if (schema === 'constellation-catalogue') await new CatalogueSource(path).require();
    else parseInput(WORKFLOW_INPUTS[schema], value, name);
  });
});

describe('the containers', () => {
  test('docker-compose accepts the file, and every port is on loopback', async () => {
    const options = { cwd: ROOT, encoding: 'utf8', env: { PATH: process.env.PATH } } as const;
    const json = execFileSync(await labProgram('docker-compose'), ['config', '--format=json'], options);
    const { services } = JSON.parse(json);
    const ports = Object.values(services).flatMap(({ ports = [] }) => ports.map((p) => `${p.host_ip}:${p.published}`));
    expect(ports.sort()).toEqual(['127.0.0.1:7233', '127.0.0.1:8080', '127.0.0.1:9464']);
    const [{ source, target }] = services.worker.volumes;
    expect(existsSync(services.worker.environment.PAWL_CONFIG.replace(target, source))).toBe(true);
  });

  test('the Dockerfile copies exactly what .dockerignore lets through, and does not end as root', () => {
    const dockerfile = read('Dockerfile');
    const copied = [...dockerfile.matchAll(/^COPY (?!--from)(.+) \S+$/gm)].flatMap(([, paths]) => paths.split(' '));
    const allowed = [...read('.dockerignore').matchAll(/^!(.+)$/gm)].map(([, path]) => path);
    expect(copied.sort()).toEqual(allowed.sort());
    expect(copied.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
    expect(dockerfile.split(/^FROM /m).at(-1)).toMatch(/^USER [1-9]\d*:/m);
  });
});
