import { describe, expect, it } from 'vitest';
import { gitSchema } from '../../../src/config/git.js';
import { descriptionOf } from '../../../src/run/delivery/description.js';
import { IncludeGraph } from '../../../src/run/delivery/include-graph.js';
import { Manifests } from '../../../src/run/delivery/manifests.js';
import { sectionsOf } from '../../../src/run/delivery/sections.js';

const object = (kind, spec, name = 'web') => ({
  apiVersion: 'x.io/v2',
  kind,
  metadata: { name, namespace: 'team' },
  spec,
});
const head = (kind, name = 'web', namespace = '  namespace: team\n') =>
  `apiVersion: x.io/v2\nkind: ${kind}\nmetadata:\n  name: ${name}\n${namespace}`;

const PLANE = object('Plane', { version: 'v1.31.0', replicas: 3 });
const toNext = { updates: [{ live: PLANE, patch: { spec: { version: 'v1.32.0' } } }] };
const plane = (version, namespace = undefined) => `${head('Plane', 'web', namespace)}spec:\n  version: ${version}\n`;

function changed(files, change, values = [], neighbours = []) {
  const parsed = Object.entries(files).map(([file, text]) => [file, sectionsOf(text, file)]);
  const documents = parsed.flatMap(([file, sections]) => sections.map(({ value }) => ({ file, value })));
  const includeGraph = new IncludeGraph(documents, { url: 'https://example.com/acme/fleet.git', branch: 'main' });
  const source = { where: 'prod on main', path: 'prod', values, includeGraph, neighbours };
  const manifests = new Manifests(new Map(parsed), source);
  const after = manifests.with({ updates: [], ...change });
  expect(after.with({ updates: [], ...change }).changedSince(after)).toEqual(new Map());
  return Object.fromEntries(after.changedSince(manifests));
}

describe('an update', () => {
  it('finds its object among other documents, charts and folders', () => {
    const others = `${plane('v1.31.0', '  namespace: other\n')}---\n${head('Plane').replace('x.io', 'y.io')}---\n`;
    const files = {
      'prod/all.yaml': others + plane('v1.31.0'),
      'prod/chart.yaml': '{{- if .Values.x }}\n: :',
      'production/all.yaml': plane('v1.31.0'),
    };
    expect(changed(files, toNext)).toEqual({ 'prod/all.yaml': others + plane('v1.32.0') });
  });

  it('takes a document with no namespace, and keeps a version without its "v"', () => {
    expect(changed({ 'prod/a.yml': plane('1.31.0', '') }, toNext)).toEqual({ 'prod/a.yml': plane('1.32.0', '') });
  });

  it('fills a map that is empty in the file, and absent in the cluster', () => {
    const updates = [{ live: PLANE, patch: { spec: { metadata: { held: 'yes' } } } }];
    const files = { 'prod/a.yaml': `${plane('v1.31.0')}  metadata: {}\n` };
    expect(changed(files, { updates })['prod/a.yaml']).toBe(files['prod/a.yaml'].replace('{}', '{"held":"yes"}'));
  });

  it('goes to the one of a base and its patch that has the field', () => {
    const files = { 'prod/base.yaml': `${head('Plane')}spec:\n  replicas: 3\n`, 'prod/patch.yaml': plane('v1.31.0') };
    expect(Object.keys(changed(files, toNext))).toEqual(['prod/patch.yaml']);
  });

  it("uses the field's name in the file's API version", () => {
    const live = object('Plane', { machines: { spec: { ref: { name: 'old' } } } });
    const aliases = [
      [
        ['spec', 'machines', 'spec', 'ref'],
        ['spec', 'machines', 'ref'],
      ],
    ];
    const text = (name) => `${head('Plane').replace('v2', 'v1')}spec:\n  machines:\n    ref: {name: ${name}}\n`;
    const patch = { spec: { machines: { spec: { ref: { name: 'new' } } } } };
    expect(changed({ 'prod/a.yaml': text('old') }, { updates: [{ live, patch, aliases }] })).toEqual({
      'prod/a.yaml': text('new'),
    });
  });

  it('writes only the variable that changes, also where the cluster had its default', () => {
    const variables = (image) => [
      { name: 'size', value: 1 },
      { name: 'zone', value: 'a' },
      { name: 'image', value: image },
    ];
    const live = object('Cluster', { topology: { variables: variables('old') } });
    const text = `${head('Cluster')}spec:\n  topology:\n    variables:\n      - name: zone\n        value: a\n`;
    const patch = { spec: { topology: { variables: variables('new') } } };
    expect(changed({ 'prod/a.yaml': text }, { updates: [{ live, patch }] })).toEqual({
      'prod/a.yaml': `${text}      - name: image\n        value: new\n`,
    });
  });

  it('goes to the file and key that the configuration names', () => {
    const values = [
      {
        kind: 'Plane',
        namespace: 'team',
        name: 'web',
        field: '/spec/version',
        file: 'charts/values.yaml',
        key: '/pools/main/k8s~1io',
      },
    ];
    const text = (version) => `pools:\n- name: spare\n  k8s/io: v1.31.0\n- name: main\n  k8s/io: ${version}\n`;
    expect(changed({ 'charts/values.yaml': text('v1.31.0') }, toNext, values)).toEqual({
      'charts/values.yaml': text('v1.32.0'),
    });
    expect(() => changed({}, toNext, values)).toThrow(/charts\/values.yaml has no \/pools\/main\/k8s~1io/);
  });

  it.each([
    [{}, /^Plane team\/web is not in prod on main\. .*git\.values/],
    [{ 'prod/a.yaml': plane('${VERSION}') }, /prod\/a.yaml has another value for \/spec\/version of Plane team\/web/],
    [{ 'prod/a.yaml': `${head('Plane')}spec: {}\n` }, /does not set \/spec\/version/],
    [
      { 'prod/a.yaml': plane('v1.31.0'), 'prod/b.yaml': plane('v1.31.0') },
      /more than once, in prod\/a.yaml and prod\/b.yaml/,
    ],
    [{ 'prod/a.yaml': `${plane('&v v1.31.0')}  other: *v\n` }, /anchor/],
    [{ 'prod/a.yaml': `${plane('v1.31.0')}sops: {mac: x}\n` }, /SOPS/],
  ])('is refused by name: %j', (files, message) => {
    expect(() => changed(files, toNext)).toThrow(message);
  });
});

describe('a file that others may apply', () => {
  const base = { 'prod/base/web.yaml': plane('v1.31.0', ''), 'prod/base/kustomization.yaml': 'resources: [web.yaml]' };
  const flux = (path, more = '', source = 'fleet') =>
    `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: ${path}, sourceRef: {name: ${source}}, ${more}}\n`;
  const repository = (name, spec) =>
    `apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: ${name}}\nspec: ${spec}\n`;
  const app = (source = '', namespace = 'team') =>
    `{source: {repoURL: 'git@example.com:acme/fleet', path: prod/base, ${source}}, destination: {namespace: ${namespace}}}`;
  const argo = (spec, kind = 'Application') => `apiVersion: argoproj.io/v1alpha1\nkind: ${kind}\nspec: ${spec}\n`;

  it.each([
    { 'prod/a/kustomization.yaml': 'resources: [../base]', 'prod/b/kustomization.yml': 'bases: [../base/]' },
    { 'prod/kustomization.yaml': 'resources: [base]', 'staging/Kustomization': 'resources: [../prod/base]' },
    { 'staging/kustomization.yaml': 'patches: [{path: ../prod/base/web.yaml}]' },
    { 'prod/kustomization.yaml': 'resources: [base]', 'eu.yaml': flux('./prod'), 'us.yaml': flux('prod/') },
    { 'eu.yaml': flux('./prod'), 'us.yaml': flux('./prod') },
    { 'common/sync.yaml': flux('./prod/base'), 'eu.yaml': flux('./common'), 'us.yaml': flux('./common') },
    { 'eu.yaml': argo(app()), 'us.yaml': argo(app('targetRevision: main')) },
    { 'all.yaml': argo(`{template: {spec: ${app()}}}`, 'ApplicationSet') },
  ])('is not edited with %j', (others) => {
    expect(() => changed({ ...base, ...others }, toNext)).toThrow(/^prod\/base\/web.yaml is shared by /);
  });

  it.each([
    { 'prod/kustomization.yaml': 'resources: [base]\nnamespace: team', 'prod/sync.yaml': flux('./prod') },
    { 'prod/sync.yaml': flux('./prod'), 'prod/capi.yaml': flux('./prod/base', 'targetNamespace: team') },
    { 'eu.yaml': flux('./prod/base', 'targetNamespace: "${TEAM}"') },
    { 'eu.yaml': flux('./prod/base'), 'kustomization.yaml': 'resources: [eu.yaml]\nnamespace: flux-system' },
    { 'shop.yaml': flux('./', '', 'shop'), 'blog.yaml': flux('./', '', 'blog') },
    { 'eu.yaml': flux('prod'), 'us.yaml': flux('prod', '', 'x'), 'x.yaml': repository('x', '{url: https://a.b/c/d}') },
    { 'eu.yaml': argo(app()), 'us.yaml': argo(app('targetRevision: stable')) },
    { 'staging/kustomization.yaml': 'resources: 7\npatches: [null]', 'empty/kustomization.yaml': '' },
  ])('is edited with %j', (others) => {
    expect(Object.keys(changed({ ...base, ...others }, toNext))).toEqual(['prod/base/web.yaml']);
  });

  it.each([
    { 'prod/kustomization.yaml': 'resources: [base]\nnamespace: other' },
    { 'eu.yaml': flux('./prod/base', 'targetNamespace: other') },
    { 'eu.yaml': argo(app('', 'other')) },
  ])("is not taken for a namesake's with %j", (others) => {
    expect(() => changed({ ...base, ...others }, toNext)).toThrow(/Plane team\/web is not in prod/);
  });

  describe('in a plain folder', () => {
    const edit = (others) => changed({ 'prod/base/web.yaml': plane('v1.31.0', ''), ...others }, toNext);
    const bootstrap = (folder) => ({
      [`${folder}/flux-system/gotk-sync.yaml`]: flux(`./${folder}`),
      [`${folder}/flux-system/kustomization.yaml`]: 'resources: [gotk-sync.yaml]',
    });
    const outerApp = (source) => argo(app(source).replace('prod/base', 'prod'));

    it.each([
      { 'staging.yaml': flux('./prod/base'), 'eu/kustomization.yaml': 'resources: [../prod/base/web.yaml]' },
      { 'staging.yaml': flux('./prod'), 'eu.yaml': flux('./prod/base') },
      { ...bootstrap('eu'), ...bootstrap('us'), 'eu/capi.yaml': flux('./prod'), 'us/capi.yaml': flux('./prod/base') },
      { ...bootstrap('prod'), 'staging.yaml': flux('./prod/base') },
      { ...base, 'staging.yaml': flux('./prod'), 'eu.yaml': flux('./prod/base') },
      { ...bootstrap('hub'), 'hub/a.yaml': flux('./prod'), 'hub/b.yaml': flux('./prod/base', 'kubeConfig: {a: b}') },
      { 'eu.yaml': argo(app()), 'us.yaml': outerApp('directory: {recurse: true}') },
    ])('is not edited with %j', (others) => {
      expect(() => edit(others)).toThrow(/^prod\/base\/web.yaml is shared by \S+ and \S+, so/);
    });

    it.each([
      bootstrap('prod'),
      { ...bootstrap('prod'), ...base },
      { ...bootstrap('prod'), 'prod/capi.yaml': flux('./prod/base') },
      { ...bootstrap('prod'), 'prod/infra.yaml': flux('./infra'), 'infra/capi.yaml': flux('./prod/base') },
      { ...bootstrap('eu'), ...bootstrap('us'), 'eu/capi.yaml': flux('./prod'), 'us/capi.yaml': flux('./staging') },
      { ...bootstrap('eu'), 'eu/all.yaml': flux('./prod'), 'eu/first.yaml': flux('./prod/base') },
      { ...base, 'eu.yaml': flux('./prod') },
      { 'eu.yaml': argo(app()), 'us.yaml': outerApp() },
      { 'prod/capi.yaml': argo(app()), 'root.yaml': outerApp('directory: {recurse: true}') },
    ])('is edited with %j', (others) => {
      expect(Object.keys(edit(others))).toEqual(['prod/base/web.yaml']);
    });
  });

  it("is left for this cluster's own patch, and keeps its templates", () => {
    const overlay = (namespace) => `resources: [../base]\nnamespace: ${namespace}\npatches: [{path: web.yaml}]`;
    const files = {
      ...base,
      'prod/base/web.yaml': `${plane('v1.31.0', '')}---\n${head('Template', 'old')}`,
      'prod/a/kustomization.yaml': overlay('team'),
      'prod/a/web.yaml': plane('v1.31.0', ''),
      'prod/b/kustomization.yaml': overlay('other'),
      'prod/b/web.yaml': plane('v1.31.0', ''),
    };
    const removals = [object('Template', {}, 'old')];
    expect(Object.keys(changed(files, { ...toNext, removals }))).toEqual(['prod/a/web.yaml']);
  });

  it("is not edited in the folder of another of the worker's clusters", () => {
    const beside = (path) => changed(base, toNext, [], [{ name: 'us', path }]);
    for (const path of ['prod', 'prod/base']) expect(() => beside(path)).toThrow(/git.path of the cluster "us"/);
    for (const path of ['', 'production']) expect(Object.keys(beside(path))).toEqual(['prod/base/web.yaml']);
  });
});

describe('a template', () => {
  const model = object('Template', { image: 'old', size: 8, defaulted: true });
  const marks = { labels: { 'pawl.dev/made-for': 'web', other: 'x' }, ownerReferences: [{ uid: '1' }] };
  const copy = {
    ...model,
    metadata: { ...model.metadata, ...marks, name: 'web-2' },
    spec: { ...model.spec, image: 'new' },
  };
  const old = `# Large machines\n${head('Template')}spec:\n  image: 'old' # built weekly\n  size: 8`;
  const copied = `---\n# Large machines\n${head('Template', 'web-2')}  labels:\n    pawl.dev/made-for: web\nspec:\n  image: 'new' # built weekly\n  size: 8`;

  it('is copied from its text, beside it, with nothing that the cluster added', () => {
    expect(changed({ 'prod/a.yaml': old }, { copies: [{ model, copy }] })).toEqual({
      'prod/a.yaml': `${old}\n${copied}`,
    });
  });

  it('is not copied where a kustomization patches it by name', () => {
    const kustomization = 'kind: Kustomization\npatches:\n- target: {kind: Template, name: web}\n';
    const files = { 'prod/a.yaml': old, 'prod/kustomization.yaml': kustomization };
    expect(() => changed(files, { copies: [{ model, copy }] })).toThrow(
      /kustomization.yaml patches Template web by name/,
    );
  });

  it('is not copied in a JSON file, nor where something else supplies the field that changes', () => {
    const copies = [{ model, copy }];
    expect(() => changed({ 'prod/a.json': JSON.stringify(model) }, { copies })).toThrow('is JSON');
    expect(() => changed({ 'prod/a.yaml': old.replace(/image: .*/, 'image: ${AMI}') }, { copies })).toThrow(
      /another value for \/spec.*\/image/,
    );
  });

  it('is removed, unless something still names it or its file would be empty', () => {
    const removal = { removals: [model] };
    const both = { 'prod/a.yaml': `${old}\n${copied}` };
    expect(changed(both, removal)).toEqual({ 'prod/a.yaml': copied });
    expect(changed({ ...both, 'prod/b.yaml': 'ref: {kind: Template, name: web}\n' }, removal)).toEqual({});
    expect(changed({ 'prod/a.yaml': old }, removal)).toEqual({});
  });
});

it("keeps a finding's text out of the description's Markdown", () => {
  const checks = [{ level: 'warn', name: 'x', message: '```\n/merge\n@all' }];
  const plan = { cluster: 'prod', digest: 'd', summary: [], checks, details: {} };
  expect(descriptionOf('run', plan, { title: 't', updates: [] })).toMatch(/\n````\nwarn +x: ```\n\/merge\n@all\n````$/);
});

it.each([
  [{ url: 'ext::sh -c id' }, 'url'],
  [{ url: '--upload-pack=id' }, 'url'],
  [{ url: 'https://me:secret@example.com/a.git' }, 'tokenFromEnv'],
  [{ url: 'http://example.com/a.git', tokenFromEnv: 'T' }, 'only over https'],
  [{ branch: '-x' }, 'branch'],
  [{ branch: 'a:b' }, 'branch'],
  [{ path: '../other' }, 'inside the repository'],
  [{ pullRequests: { forge: 'github' } }, 'pull requests need it'],
  [{ url: 'git@example.com:a/b.git', tokenFromEnv: 'T', pullRequests: { forge: 'gitea' } }, 'give api and project'],
])('the configuration refuses %j', (given, fault) => {
  const { error } = gitSchema.safeParse({ url: 'https://example.com/a/b.git', path: '.', ...given });
  expect(error?.issues.map(({ path, message }) => `${path}: ${message}`).join()).toContain(fault);
});

it.each([
  ['1.2.3', 'v1.2.3'],
  ['v1.2.3', '1.2.3'],
])('writes a version that only gains or loses its "v": %s to %s', (from, to) => {
  const change = { updates: [{ live: object('Plane', { version: from }), patch: { spec: { version: to } } }] };
  expect(changed({ 'prod/a.yaml': plane(from) }, change)).toEqual({ 'prod/a.yaml': plane(to) });
});

it('names the line of a field that cannot be changed, and of an object that is written twice', () => {
  const before = `# ours\r\n${head('Other')}---\n`;
  expect(() => changed({ 'prod/a.yaml': before + plane('v1.30.0') }, toNext)).toThrow(/another value.* See line 14\./);
  const twice = { 'prod/a.yaml': `${plane('v1.31.0')}---\n${plane('v1.31.0')}` };
  expect(() => changed(twice, toNext)).toThrow(/more than once.* See line 9\./);
});
