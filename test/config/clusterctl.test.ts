import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { BUILT_IN_PROVIDERS } from '../../src/config/built-in-providers.js';
import { loadClusterctlConfig } from '../../src/config/clusterctl.js';
import { labelOf, PROVIDER_TYPES, typeOrder } from '../../src/config/provider-types.js';
import { folderWith, refusalOf, SAVED_FORMS, YAML_FORMS } from '../lib/text/support.js';
import { serve } from '../releases/servers.js';

const YAML = `x-url: &url /repo/infrastructure-aws/latest/c.yaml
Providers:
  - {Name: aws, type: InfrastructureProvider, URL: *url}
RELEASE: 1.10 # not 1.1
images:
  all: {tag: 1.20}
cert-manager: {version: 1.19.1, timeout: 1m30s, externallyProvisioned: true}
`;
const JSON_TEXT = `{
\t"providers": [{"name": "aws", "type": "InfrastructureProvider", "url": "/repo/infrastructure-aws/latest/c.yaml"}],
\t"RELEASE": 1.10, "images": {"all": {"tag": "1.20"}},
\t"cert-manager": {"version": "v1.19.1", "timeout": "90s", "externallyProvisioned": true}
}
`;
const TOML = `RELEASE = "1.10"
images.all.tag = "1.20"
cert-manager = { version = "v1.19.1", timeout = "1.5m", externallyProvisioned = true }
[[providers]]
name = "aws"
type = "InfrastructureProvider"
url = "/repo/infrastructure-aws/latest/c.yaml"
`;

function load(content, env = {}, name = 'c.yaml', options = {}) {
  const HOME = folderWith({ [name]: content });
  return loadClusterctlConfig({ path: join(HOME, name), env: { HOME, ...env }, ...options });
}

describe("clusterctl's config file", () => {
  it.each([
    ...YAML_FORMS.map(([form, save]) => ['c.yaml', form, save(YAML)]),
    ...SAVED_FORMS.map(([form, save]) => ['c.json', form, save(JSON_TEXT)]),
    ...SAVED_FORMS.map(([form, save]) => ['c.toml', form, save(TOML)]),
  ])('reads %s saved %s', async (name, _form, content) => {
    const config = await load(content, {}, name);
    expect(config.provider('InfrastructureProvider', 'aws').url).toBe('/repo/infrastructure-aws/latest/c.yaml');
    expect(config.provider('InfrastructureProvider', 'azure').url).toContain(
      'kubernetes-sigs/cluster-api-provider-azure',
    );
    expect(config.variable('RELEASE')).toBe('1.10');
    expect(config.imageOverride('cluster-api', 'x')).toEqual({ tag: '1.20' });
    expect(config.certManager).toMatchObject({ version: 'v1.19.1', timeoutMs: 90_000, externallyProvisioned: true });
    expect(config.warnings).toEqual([]);
  });

  it.each(SAVED_FORMS)('reads a dotenv file saved %s', async (_form, save) => {
    const config = await load(save('A=1\n# note\nexport B="two words"\n'), {}, 'clusterctl.env');
    expect([config.variable('A'), config.variable('B')]).toEqual(['1', 'two words']);
  });

  it('searches the XDG folder, then the home folder, and is content with none', async () => {
    const HOME = folderWith({
      '.cluster-api/clusterctl.yml': 'A: home',
      'xdg/cluster-api/clusterctl.json': '{"A": "xdg"}',
      'xdg/cluster-api/overrides/x': '',
    });
    const home = await loadClusterctlConfig({ env: { HOME } });
    const xdg = await loadClusterctlConfig({ env: { HOME, XDG_CONFIG_HOME: join(HOME, 'xdg') } });
    expect([home.variable('A'), home.overridesFolder]).toEqual(['home', join(HOME, '.cluster-api/overrides')]);
    expect([xdg.variable('A'), xdg.overridesFolder]).toEqual(['xdg', join(HOME, 'xdg/cluster-api/overrides')]);
    const none = await loadClusterctlConfig({ env: { HOME: folderWith() } });
    expect(none).toMatchObject({
      source: undefined,
      certManager: { version: undefined, timeoutMs: 600_000, externallyProvisioned: false },
    });
    await refusalOf(loadClusterctlConfig({ path: join(HOME, 'absent.yaml'), env: { HOME } }), 'file');
  });

  it('takes a variable from the caller, then the environment, then the file', async () => {
    const env = { A: 'env', B: '', c: 'lower case', MY_KEY: 'env' };
    const config = await load(
      'A: file\nB: file\nc: file\nD:\nACCOUNT: 012345678901\ngithub-token: from-file',
      env,
      'c.yaml',
      { variables: { a: 'given' } },
    );
    const names = ['A', 'B', 'C', 'c', 'D', 'my-key', 'ACCOUNT', 'GITHUB_TOKEN', 'constructor'];
    expect(names.map(config.variable)).toEqual([
      'given',
      '',
      'file',
      'file',
      undefined,
      'env',
      '012345678901',
      undefined,
      undefined,
    ]);
    expect(config.tokens.github).toBe('from-file');
  });

  it('expands paths from the environment alone', async () => {
    const config = await load('B: file\noverridesFolder: /${A}/${B}x\ncert-manager: {url: "${C:=/d}/c.yaml"}', {
      A: 'env',
    });
    expect([config.overridesFolder, config.certManager.url]).toEqual(['/env/x', '/d/c.yaml']);
  });

  it('fetches a remote file', async () => {
    const { url } = await serve(({ path }) => (path === '/c' ? { body: 'A: remote' } : undefined));
    const env = { HOME: folderWith() };
    const config = await loadClusterctlConfig({ path: `${url}/c?signature=hunter2`, env });
    expect([config.variable('A'), config.source]).toEqual(['remote', `${url}/c`]);
    expect(await refusalOf(loadClusterctlConfig({ path: `${url}/absent`, env }), 'source')).toContain('404');
  });

  it('warns of what clusterctl would ignore in silence', async () => {
    const { warnings } = await load('provider: []\nvariables: {A: 1}\ncert-manager: {verison: v1.0.0, timeout: 10}');
    expect(warnings.map(({ code }) => code)).toEqual(
      ['unknown-section', 'unknown-section', 'unknown-key', 'not-a-duration'].map((each) => `source/config-${each}`),
    );
    expect(warnings.map(({ message }) => message)).toEqual(
      [/"provider".*providers/, /top-level/, /cert-manager.verison is ignored/, /timeout/].map((each) =>
        expect.stringMatching(each),
      ),
    );
  });

  it.each([
    ['c.yaml', 'providers: {name: a}', 'providers is not a list'],
    ['c.yaml', 'providers: [{name: A, type: AddonProvider, url: /x}]', 'needs a name'],
    ['c.yaml', 'providers: [{name: a, type: Addon, url: /x}]', 'one of the types CoreProvider'],
    ['c.yaml', 'providers: [{name: a, type: CoreProvider, url: /x}]', 'named cluster-api'],
    ['c.yaml', 'providers: [{name: a, type: AddonProvider, url: "${UNSET}"}]', 'has no url'],
    ['c.yaml', 'cert-manager: {version: latest}', 'is not a version'],
    ['c.yaml', 'images: {all: registry.test}', 'images.all does not hold keys'],
    ['c.yaml', 'a: 1\nA: 2', 'twice'],
    ['c.yaml', 'PASSWORD=hunter2', 'does not hold keys'],
    ['c.toml', 'a = 1\nb = hunter2', 'line 2: not valid TOML'],
    ['c.hcl', 'a = 1', 'does not read the hcl format'],
  ])('refuses %s with %j', async (name, text, fault) => {
    const message = await refusalOf(load(text, {}, name), 'config');
    expect(message).toContain(fault);
    expect(message).toContain(name);
    expect(message).not.toContain('hunter2');
  });
});

describe('providers', () => {
  it('have labels and an order by type', () => {
    const labels = [
      'x',
      'bootstrap-x',
      'control-plane-x',
      'infrastructure-x',
      'ipam-x',
      'runtime-extension-x',
      'addon-x',
    ];
    expect(PROVIDER_TYPES.map(({ type }) => labelOf(type, 'x'))).toEqual(labels);
    expect(['CoreProvider', 'AddonProvider', 'Other'].map(typeOrder)).toEqual([0, 6, 99]);
  });

  const list = resolve(import.meta.dirname, '../../../shared/reference/providers.tsv');
  it.skipIf(!existsSync(list))("built in are clusterctl's (skipped without ../shared)", () => {
    const rows = readFileSync(list, 'utf8').trim().split('\n').slice(1);
    expect(BUILT_IN_PROVIDERS.map(({ name, type, url }) => [name, type, url].join('\t'))).toEqual(rows);
  });
});
