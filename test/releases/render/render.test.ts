import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compareVersions, normalizeVersion } from '../../../src/lib/versions.js';
import { canonicalJson, digestOf } from '../../../src/releases/digest.js';
import { CERT_MANAGER } from '../../../src/releases/labels.js';
import { Releases } from '../../../src/releases/releases.js';
import { MissingVariables } from '../../../src/releases/render/render.js';
import { errorOf, refusalOf, YAML_FORMS } from '../../lib/text/support.js';
import { configMap, DEMO, metadata, releasesFor } from '../support.js';

const FILE = 'infrastructure-demo/v1.0.0/components.yaml';
const LOCAL = { providers: [{ ...DEMO, url: '${HOME}/infrastructure-demo/latest/components.yaml' }] };
const DIGEST = `sha256:${'a'.repeat(64)}`;

const object = (apiVersion, kind, rest = '', meta = '') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: x, ${meta}}\n${rest}\n---\n`;
const deployment = (container, kind = 'Deployment') =>
  object('apps/v1', kind, `spec:\n  template:\n    spec:\n      containers:\n      - ${container}`);
const withArg = (arg) => deployment(`image: r.test/a:v1\n        args: ["${arg}"]`);
const containerOf = ({ objects }) => objects.find((each) => each.spec?.template).spec.template.spec.containers[0];

async function demo(manifest, env = {}, config = {}) {
  const found = await releasesFor({ ...LOCAL, ...config }, env, { [FILE]: manifest });
  return {
    ...found,
    render: (options = {}, namespace = 'new') => found.releases.renderProvider(DEMO, 'v1.0.0', namespace, options),
  };
}

describe('variables', () => {
  it('expands a default inside a container argument (cluster-api#3339)', async () => {
    const { render } = await demo(withArg('--feature-gates=A=${EXP_A:=false},B=${EXP_B:=false}'), { EXP_B: 'true' });
    const rendered = await render();
    expect(containerOf(rendered).args).toEqual(['--feature-gates=A=false,B=true']);
    expect(rendered.variables).toEqual([
      { name: 'EXP_A', required: false, given: false },
      { name: 'EXP_B', required: false, given: true },
    ]);
  });

  it('names every missing one in one refusal, and takes an empty one as set', async () => {
    const error = await errorOf((await demo(withArg('${Z}${EMPTY}${A}'), { EMPTY: '' })).render());
    expect(error).toBeInstanceOf(MissingVariables);
    expect(error.names).toEqual(['A', 'Z']);
    expect(error.causes).toMatchObject([
      { check: 'variables', message: 'infrastructure-demo v1.0.0 needs the variables A, Z.' },
    ]);
  });

  it('asks the fallback only for what is not set, and can leave out what the user set', async () => {
    const { render } = await demo(
      withArg('${A:=a} ${B} ${C:=c}'),
      { A: 'user', C: 'user' },
      { images: { all: { tag: 'v9' } } },
    );
    const fallback = (name) => ({ A: 'live', B: 'live' })[name];
    expect(containerOf(await render({ fallback }))).toEqual({ image: 'r.test/a:v9', args: ['user live user'] });
    expect(containerOf(await render({ fallback, defaultsOnly: true }))).toEqual({
      image: 'r.test/a:v1',
      args: ['live live c'],
    });
  });

  it('hides what goes into a Secret, and nothing else', async () => {
    const credentials = Buffer.from('[default]\nsecret_key = wJalrXUtn\n').toString('base64');
    const fields =
      'data: {file: "${B64}"}\nstringData:\n  a: user:${PASSWORD^^}\n  b: ${MODE:=standard}\n  c: inline-secret\n  d: open-word';
    const manifest = object('v1', 'Secret', fields, 'labels: {team: "${TEAM}"}') + withArg('${REGION} open-word');
    const { render, redactor } = await demo(manifest, {
      B64: credentials,
      PASSWORD: 'hunter22',
      REGION: 'eu-west-1',
      TEAM: 'platform',
    });
    await render({ fallback: () => 'standard' });
    for (const secret of [credentials, 'wJalrXUtn', 'hunter22', 'user:HUNTER22', 'inline-secret'])
      expect(redactor.text(secret)).toBe('[redacted]');
    for (const word of ['standard', 'eu-west-1', 'open-word', 'platform']) expect(redactor.text(word)).toBe(word);
  });

  it('hides the values of each rendering, and puts each into its own namespace', async () => {
    const { render, redactor } = await demo(object('v1', 'Secret', 'stringData: {a: "${PASSWORD}"}'));
    for (const [password, namespace] of [
      ['first-one', 'a'],
      ['second-one', 'a'],
      ['first-one', 'b'],
    ]) {
      const { objects } = await render({ fallback: () => password }, namespace);
      expect(objects.at(-1)).toMatchObject({ metadata: { namespace }, stringData: { a: password } });
      expect(redactor.text(password)).toBe('[redacted]');
    }
  });

  it('hides a secret value that breaks the manifest', async () => {
    const { render, redactor } = await demo(object('v1', 'Secret', 'stringData:\n  a: ${P}'), { P: 'hunter2: x: y' });
    expect(await refusalOf(render(), 'yaml')).toMatch(/components.yaml, line 5/);
    expect(redactor.text('hunter2: x: y')).toBe('[redacted]');
  });
});

describe('objects', () => {
  const inject = 'annotations: {cert-manager.io/inject-ca-from: old/cert}';
  const service = 'clientConfig: {service: {name: s, namespace: old}}';
  const manifest = [
    object('v1', 'ConfigMap', 'data: {host: s.old.svc}', 'namespace: kube-system'),
    object(
      'rbac.authorization.k8s.io/v1',
      'ClusterRoleBinding',
      'subjects: [{name: a, namespace: other, apiGroup: ""}, {name: g}]',
    ),
    object(
      'admissionregistration.k8s.io/v1',
      'MutatingWebhookConfiguration',
      `webhooks: [{${service}}, {clientConfig: {url: u}}]`,
      inject,
    ),
    object(
      'apiextensions.k8s.io/v1',
      'CustomResourceDefinition',
      `spec: {default: null, conversion: {webhook: {${service}}}}\nstatus: {}`,
      `creationTimestamp: null, ${inject}`,
    ),
    object(
      'cert-manager.io/v1',
      'Certificate',
      'spec: {dnsNames: [s.old.svc, s.old.svc.old.x, old.example]}',
      'namespace: old',
    ),
  ].join('');

  it('are moved to the namespace, labelled and ordered as by clusterctl', async () => {
    const { render } = await demo(manifest);
    await render({}, 'elsewhere');
    const labels = { 'clusterctl.cluster.x-k8s.io': '', 'cluster.x-k8s.io/provider': 'infrastructure-demo' };
    const annotations = { 'cert-manager.io/inject-ca-from': 'new/cert' };
    const clientConfig = { service: { name: 's', namespace: 'new' } };
    const [global, local] = [
      { name: 'x', labels },
      { name: 'x', namespace: 'new', labels },
    ];
    expect((await render()).objects.map(({ apiVersion: _, ...rest }) => rest)).toStrictEqual([
      { kind: 'Namespace', metadata: { name: 'new', labels } },
      { kind: 'Certificate', metadata: local, spec: { dnsNames: ['s.new.svc', 's.new.svc.old.x', 'old.example'] } },
      { kind: 'ConfigMap', metadata: local, data: { host: 's.old.svc' } },
      { kind: 'ClusterRoleBinding', metadata: global, subjects: [{ name: 'a', namespace: 'new' }, { name: 'g' }] },
      {
        kind: 'MutatingWebhookConfiguration',
        metadata: { ...global, annotations },
        webhooks: [{ clientConfig }, { clientConfig: { url: 'u' } }],
      },
      {
        kind: 'CustomResourceDefinition',
        metadata: { ...global, annotations },
        spec: { default: null, conversion: { webhook: { clientConfig } } },
      },
    ]);
  });

  it.each(YAML_FORMS)('are the same from files saved %s', async (_form, save) => {
    const text = `${configMap('a')}data:\n  script: |-\n    one\n    two\n`;
    const { releases } = await releasesFor(
      LOCAL,
      {},
      { [FILE]: save(text), 'infrastructure-demo/v1.0.0/metadata.yaml': save(metadata()) },
    );
    expect((await releases.renderProvider(DEMO, '1.0.0', 'n')).objects[1].data).toEqual({ script: 'one\ntwo' });
    expect(await releases.releaseSeries(DEMO, '1.0.0')).toEqual([{ major: 1, minor: 0, contract: 'v1beta1' }]);
  });

  it.each([
    ['', 'there is no object'],
    ['<html>Sign in</html>', 'object 1 has no apiVersion'],
    [`${configMap('a')}---\napiVersion: v1\nkind: Secret`, 'object 2 has no metadata.name'],
    [object('v1', 'Namespace').repeat(2), '2 Namespace objects'],
    [deployment('image: nginx:1'), 'Deployment x has the image "nginx:1"'],
    [
      object('v1', 'CustomResourceDefinition', '', 'annotations: {cert-manager.io/inject-ca-from: a}'),
      'namespace/name',
    ],
  ])('refuses broken manifest %#', async (text, fault) => {
    const message = await refusalOf((await demo(text)).render(), 'manifest');
    expect(message).toContain(fault);
    expect(message).toContain(FILE);
  });

  it.each([
    [{ all: { repository: 'm.test/x/' } }, 'r.test:5000/a/b:v1', 'm.test/x/b:v1'],
    [{ all: { tag: 'v2' } }, `r.test/b:v1@${DIGEST}`, `r.test/b:v2@${DIGEST}`],
    [
      {
        all: { repository: 'm.test', tag: '1' },
        'infrastructure-demo': { tag: '2' },
        'infrastructure-demo/b': { name: 'c', tag: '' },
      },
      'r.test/b',
      'm.test/c:2',
    ],
    [{ 'cert-manager': { tag: '2' }, 'infrastructure-demo/other': { tag: '2' } }, 'localhost/b:1', 'localhost/b:1'],
  ])('applies the image overrides %j', async (images, from, to) => {
    expect(containerOf(await (await demo(deployment(`image: ${from}`), {}, { images })).render()).image).toBe(to);
    expect(
      containerOf(await (await demo(deployment(`image: ${from}`, 'StatefulSet'), {}, { images })).render()).image,
    ).toBe(from);
  });

  it('renders cert-manager with its labels, annotation, images and order, and no variables', async () => {
    const text =
      withArg('${A} $$') + object('v1', 'ServiceAccount', '', 'namespace: kube-system') + object('v1', 'Namespace');
    const config = {
      'cert-manager': { url: '${HOME}/cert-manager/v1.0.0/c.yaml' },
      images: { 'cert-manager': { tag: 'v9' } },
    };
    const { releases } = await releasesFor(config, {}, { 'cert-manager/v1.19.1/c.yaml': text });
    const rendered = await releases.renderCertManager('1.19.1');
    expect(rendered.objects.map((each) => each.kind)).toEqual(['Namespace', 'ServiceAccount', 'Deployment']);
    expect(rendered.objects[1].metadata).toEqual({
      name: 'x',
      namespace: 'kube-system',
      labels: { 'clusterctl.cluster.x-k8s.io': '', 'clusterctl.cluster.x-k8s.io/core': 'cert-manager' },
      annotations: { 'cert-manager.clusterctl.cluster.x-k8s.io/version': 'v1.19.1' },
    });
    expect(containerOf(rendered)).toEqual({ image: 'r.test/a:v9', args: ['${A} $$'] });
    expect(containerOf(await releases.renderCertManager('v1.19.1', { defaultsOnly: true })).image).toBe('r.test/a:v1');
    expect(await releases.versions(CERT_MANAGER)).toEqual(['v1.19.1']);
    expect(await releases.files('cert-manager', 'v1.19.1')).toEqual([{ name: 'c.yaml', content: Buffer.from(text) }]);
  });
});

describe('local repositories', () => {
  it('lists folders with version names, in order, and reads a changed file in the next plan', async () => {
    const files = Object.fromEntries(
      ['v1.10.0', '1.9.0', 'v1.10.0-rc.1', 'notes'].map((tag) => [
        `infrastructure-demo/${tag}/components.yaml`,
        configMap('a'),
      ]),
    );
    const { releases, home } = await releasesFor(LOCAL, {}, { ...files, 'infrastructure-demo/v3.0.0': '' });
    expect(await releases.versions(DEMO)).toEqual(['v1.9.0', 'v1.10.0-rc.1', 'v1.10.0']);
    const nameIn = async (plan) => (await plan.renderProvider(DEMO, 'v1.9.0', 'n')).objects[1].metadata.name;
    expect(await nameIn(releases)).toBe('a');
    writeFileSync(join(home, 'infrastructure-demo/1.9.0/components.yaml'), configMap('b'));
    expect([await nameIn(releases), await nameIn(new Releases(releases.config))]).toEqual(['a', 'b']);
  });

  it('parses only the objects that mention a text, where only those are wanted', async () => {
    const text = [configMap('${NAME:=wanted}'), 'not: [valid', configMap('other')].join('\n---\n');
    const { releases } = await releasesFor(LOCAL, {}, { 'infrastructure-demo/v1.0.0/components.yaml': text });
    const found = await releases.objectsWith('wanted', DEMO, 'v1.0.0');
    expect(found.map(({ metadata }) => metadata.name)).toEqual(['wanted']);
  });

  it('names the source and what exists for a wrong version or provider', async () => {
    const { releases, home } = await demo(configMap('a'));
    const message = await refusalOf(releases.renderProvider(DEMO, 'v1.0.1', 'n'), 'version');
    expect(message).toContain(`no release infrastructure-demo v1.0.1 in ${home}/infrastructure-demo`);
    expect(message).toContain('Versions there: v1.0.0.');
    expect(await refusalOf(releases.renderProvider(DEMO, '../v1.0.0', 'n'), 'version')).toContain('is not a version');
    expect(await refusalOf(() => releases.sourceOf({ ...DEMO, name: 'typo' }), 'provider')).toContain('"typo"');
  });

  it.each([
    ['file://${HOME}/a%20b/infrastructure-demo/v1.0.0/components.yaml'],
    ['${HOME}/a b/infrastructure-demo/v1.0.0/components.yaml'],
  ])('reads %s', async (url) => {
    const { releases } = await releasesFor({ providers: [{ ...DEMO, url }] }, {}, { [`a b/${FILE}`]: configMap('a') });
    expect(await releases.versions(DEMO)).toEqual(['v1.0.0']);
  });

  it.each([
    FILE,
    `file://repo/${FILE}`,
    '${HOME}/other/v1.0.0/c.yaml',
    '${HOME}/absent/infrastructure-demo/latest/c.yaml',
    'ftp://user:hunter2@127.0.0.1/c.yaml',
  ])('refuses the source %s', async (url) => {
    const { releases } = await releasesFor({ providers: [{ ...DEMO, url }] });
    expect(await refusalOf(releases.versions(DEMO), 'source')).not.toContain('hunter2');
  });

  it('lets an override win over stale metadata, and shows which was used (siderolabs/sidero#819)', async () => {
    const files = { [FILE]: configMap('stale'), 'infrastructure-demo/v1.0.0/metadata.yaml': 'releaseSeries: []' };
    const stale = await releasesFor(LOCAL, {}, files);
    expect(await refusalOf(stale.releases.releaseSeries(DEMO, 'v1.0.0'), 'metadata')).toContain(
      `${stale.home}/infrastructure-demo/v1.0.0/metadata.yaml`,
    );

    const folder = '.cluster-api/overrides/infrastructure-demo';
    const overrides = {
      [`${folder}/v1.0.0/metadata.yaml`]: metadata('v1beta2'),
      [`${folder}/v1.0.0/components.yaml`]: configMap('right'),
      [`${folder}/v2.0.0/components.yaml`]: '',
    };
    const { releases, home } = await releasesFor(LOCAL, {}, { ...files, ...overrides });
    expect(await releases.releaseSeries(DEMO, 'v1.0.0')).toMatchObject([{ contract: 'v1beta2' }]);
    expect((await releases.renderProvider(DEMO, 'v1.0.0', 'n')).source).toBe(
      `${home}/${folder}/v1.0.0/components.yaml`,
    );
    expect((await releases.files(DEMO, 'v1.0.0')).map(({ content }) => String(content))).toEqual([
      configMap('right'),
      metadata('v1beta2'),
    ]);
    expect(await releases.versions(DEMO)).toEqual(['v1.0.0']);
  });
});

it('normalizes and compares versions', () => {
  expect(['1.2.3', ' V1.2.3-rc.1+a ', 'v1.2', 'vv1.2.3', 'latest', '=1.2.3'].map(normalizeVersion)).toEqual([
    'v1.2.3',
    'v1.2.3-rc.1+a',
    undefined,
    undefined,
    undefined,
    undefined,
  ]);
  expect(['v1.10.0+2', 'v1.10.0', 'v1.9.0', 'v1.10.0-rc.1'].sort(compareVersions)).toEqual([
    'v1.9.0',
    'v1.10.0-rc.1',
    'v1.10.0',
    'v1.10.0+2',
  ]);
});

it('digests a value whatever the order of its keys', () => {
  expect(canonicalJson({ b: [{ d: 1, c: undefined }, 2], a: null })).toBe('{"a":null,"b":[{"d":1},2]}');
  expect(digestOf({ a: 1, b: 2 })).toBe(digestOf({ b: 2, a: 1 }));
  expect(digestOf([1, 2])).not.toBe(digestOf([2, 1]));
});
