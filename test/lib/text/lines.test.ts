import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readInputFile, withLines } from '../../../src/cli/input-file.js';
import { loadClusterctlConfig } from '../../../src/config/clusterctl.js';
import { loadWorkerConfig } from '../../../src/config/worker-config.js';
import { loadSettings } from '../../../src/console/config.js';
import { parseFleet } from '../../../src/fleet/input.js';
import { resolveWaves } from '../../../src/fleet/waves.js';
import { loadContext } from '../../../src/kube/kubeconfig/kubeconfig.js';
import { leavesOf, withValueAt } from '../../../src/kube/paths.js';
import { Lines } from '../../../src/lib/text/lines.js';
import { dumpYaml } from '../../../src/lib/text/yaml.js';
import { parseMetadata } from '../../../src/releases/metadata.js';
import { overrideImages, parseManifest } from '../../../src/releases/render/manifest.js';
import { readManifest } from '../../../src/run/gates/job-manifest.js';
import { configuredServer } from '../../../src/service/temporal/server.js';
import { parseCatalogue } from '../../../src/upgrades/constellation/sources/catalogue.js';
import { parseConf } from '../../../src/upgrades/constellation/sources/conf.js';
import { readInfrastructure } from '../../../src/upgrades/constellation/sources/state.js';
import { assertKnownStandingWaivers } from '../../../src/upgrades/standing-waivers.js';
import { folderWith, SAVED_FORMS } from './support.js';

test('any value is found in its line, in YAML and in JSON', () => {
  const key = fc.constantFrom('a', 'no', '1', '1.10', 'x.io/y', 'b c', '<', 'null');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.nat(9),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value')),
    ),
  }));
  const property = fc.property(fc.dictionary(key, value), fc.nat(), (document, nth) => {
    const leaves = [...leavesOf(document)];
    const { path } = leaves[nth % leaves.length] ?? { path: ['a'] };
    const marked = withValueAt(document, path, 'HERE');
    for (const text of [dumpYaml(marked), JSON.stringify(marked, null, '\t')]) {
      const line = text.split('\n').findIndex((each) => each.includes('HERE')) + 1;
      expect([new Lines('f', text).find(path), new Lines('f', text).find(path.join('.'))]).toEqual([line, line]);
    }
  });
  fc.assert(property, { seed: 29, numRuns: 25 });
});

test.each([
  ['an alias', 'a: &x\n  b: 1\nc: *x', 'c.b', 2],
  ['a merge', 'a: &x\n  b: 1\nc:\n  <<: *x\n  d: 1', 'c.b', 2],
  ['what overrides a merge', 'a: &x\n  b: 1\nc:\n  b: 2\n  <<: *x', 'c.b', 4],
  ['the first of two merges', 'a: &x {b: 1}\nz: &y {b: 2}\nc:\n  <<: [*x, *y]', 'c.b', 1],
  ['a repeated key', 'a: 1\na: 2', 'a', 2],
  ['empty documents before it', '# c\n---\n# d\n---\na: 1\n...\n', 'a', 5],
  ['a directive', '%YAML 1.1\n---\na: 1', 'a', 3],
  ['a key in a block of text', 'a: |\n  b: 1\nb: 2', 'b', 3],
  ['what is around a missing key', 'z: 1\na:\n  b: 1', 'a.c.d', 2],
  ['a path that is not there at all', 'a: 1', 'b', undefined],
  ['a merge of itself', 'a: &x\n  <<: *x\n  b: 1', 'a.b', 3],
])('%s', (_name, text, path, line) => expect(new Lines('f', text).find(path)).toBe(line));

const SECRET = 'hunter2hunter2';
const fleet = async (path) => {
  const written = await readInputFile(path);
  return withLines(written, () => resolveWaves(parseFleet(written, 'the fleet'), [{ name: 'a', labels: {} }]));
};
const worker = async (path) => assertKnownStandingWaivers(await loadWorkerConfig({ path, env: {} }));
const clusterctl = (path) => loadClusterctlConfig({ path, env: {} });
const kubeconfig = (path) => loadContext({ paths: [path], env: {} });
const UPGRADE = 'upgrade: {type: upgradeProviders, contract: current}\n';
const CONTEXT = 'current-context: a\ncontexts:\n- {name: a, context: {cluster: a, user: a}}\n';
const CLUSTER = 'clusters:\n- {name: a, cluster: {server: "https://a"}}\n';

/** In each, the fault is in the line with `#!`, or in the given one. */
const FILES = [
  ['fleet.yaml', fleet, `${UPGRADE}waves:\n- clusters: [a]\n  sok: 1h #!`],
  ['fleet.yaml', fleet, `${UPGRADE}waves:\n- [a]\n- name: b\n  clusters:\n  - typo #!`],
  ['fleet.yaml', fleet, `${UPGRADE}waves:\n- - a\n- name: b\n  clusters:\n  - a #!`],
  ['fleet.yaml', fleet, `${UPGRADE}waves:\n- [a]\n- name: b\n  labels: {x: z} #!`],
  ['fleet.yaml', fleet, `# no waves\n${UPGRADE}`, 2],
  ['fleet.yaml', fleet, `${UPGRADE}--- #!\nwaves: []`],
  ['fleet.yaml', fleet, `stages:\n- name: s\n  ${UPGRADE}  waves:\n  - [a]\n  - - typo #!`],
  ['fleet.json', fleet, '{\n"upgrade": {"type": "upgradeProviders", "contract": "current"},\n"waves": 3\n}', 3],
  ['pawl.yaml', worker, `version: 1\nclusters:\n  a.b:\n    variables:\n      KEY: [${SECRET}] #!`],
  ['pawl.yaml', worker, 'version: 1\nclusters:\n  a:\n    kubeconfigSecret: #!\n      name: a'],
  ['pawl.yaml', worker, 'version: 1\nclusters:\n  a:\n    waiveUnknown:\n    - nonsense #!'],
  ['console.yaml', (path) => loadSettings(path, {}), `version: 1\nurl: ftp://a:${SECRET}@b #!`],
  ['clusterctl.yaml', clusterctl, `KEY: ${SECRET}\nCert-Manager:\n  url: a\n  Version: soon #!`],
  ['clusterctl.yaml', clusterctl, 'a: 1\nkey: 1\nKEY: 2 #!'],
  ['clusterctl.yaml', clusterctl, `a: 1\ncert-manager:\n  url: https://${SECRET}/\${ #!`],
  ['clusterctl.yaml', clusterctl, 'a: 1\nprovenance:\n  all:\n    sha256:\n      v1.2.3: short #!'],
  ['clusterctl.toml', clusterctl, `a = """\n${SECRET}\n"""\n[cert-manager]\nurl = "a"\nversion = [ #!\n1,\n]\n`],
  [
    'clusterctl.toml',
    clusterctl,
    '[[providers]]\nname = "a"\nurl = "a"\ntype = "IPAMProvider"\n[[providers]] #!\nname = "b"',
  ],
  ['clusterctl.toml', clusterctl, `a = 1\nb = ${SECRET} #!`],
  ['temporal.toml', (path) => configuredServer({ TEMPORAL_CONFIG_FILE: path }), `[profile.a]\napi_key = ${SECRET} #!`],
  ['kubeconfig', kubeconfig, `${CONTEXT}${CLUSTER}users:\n- name: a\n  user:\n    token: [${SECRET}] #!`],
  ['kubeconfig', kubeconfig, `${CONTEXT}${CLUSTER}- name: a #!`],
  ['kubeconfig', kubeconfig, `${CONTEXT}${CLUSTER}`, 3],
  ['kubeconfig', kubeconfig, `${CLUSTER}current-context: gone #!`],
  ['kubeconfig', kubeconfig, `${CLUSTER}users: ${SECRET} #!`],
  [
    'job.yaml',
    (manifest) => readManifest({ subject: { gate: 'g' } }, { manifest }),
    'apiVersion: batch/v1\nkind: Pod #!',
  ],
  [
    'constellation-state.yaml',
    (path) => readInfrastructure(join(path, '..')),
    'infrastructure:\n  name: a\n  uid: {a: b} #!',
  ],
];

async function expectLine(read, text, line = text.split('\n').findIndex((each) => each.includes('#!')) + 1) {
  const error = await (async () => read())().then(
    () => undefined,
    (each) => each,
  );
  expect(error?.causes?.[0], text).toMatchObject({ facts: { line }, message: expect.stringContaining(`line ${line}`) });
  expect(JSON.stringify(error.causes)).not.toContain(SECRET);
}

describe('an error names its line, and quotes no value', () => {
  test.each(FILES)('%s (%#)', async (...[name, read, text, line]) => {
    // Temporal's SDK reads its own file, and only as UTF-8.
    for (const [, save] of SAVED_FORMS.slice(0, name === 'temporal.toml' ? 1 : 4))
      await expectLine(() => read(join(folderWith({ [name]: save(text) }), name)), text, line);
  });

  test.each([
    [parseCatalogue, 'version: 1\nreleases: 3 #!'],
    [
      (text, source) =>
        overrideImages(
          parseManifest(text, source)[0],
          () => ({}),
          source,
          () => text,
        ),
      'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n template:\n  spec:\n   containers:\n   - image: a #!',
    ],
    [parseConf, 'version: v4\nname: a\nimgae: v2 #!'],
    [parseManifest, '# c\n---\n{apiVersion: v1, kind: A, metadata: {name: a}}\n---\n---\nkind: B #!'],
    [parseManifest, 'kind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}}\n- kind: B #!'],
    [
      (text, source) => parseMetadata({ content: Buffer.from(text), source }),
      'releaseSeries:\n- {contract: a}\n- {} #!',
    ],
  ])('in a text (%#)', (parse, text) => expectLine(() => parse(text, 'file.yaml'), text));

  test('of a byte that is no text', () =>
    expectLine(() => worker(join(folderWith({ f: Buffer.from('a: 1\r\nb: \xe9', 'latin1') }), 'f')), '', 2));
});
