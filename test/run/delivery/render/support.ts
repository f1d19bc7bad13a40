/** A cluster's files in a repository on disk, the objects that a GitOps tool has made of them, and a plan's changes. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dump, loadAll } from 'js-yaml';
import { gitSchema } from '../../../../src/config/git.js';
import { keyOf } from '../../../../src/kube/objects.js';
import { findTool } from '../../../../src/lib/tools/index.js';
import { patched } from '../../../../src/run/delivery/change.js';
import { GitPlan } from '../../../../src/run/delivery/plan.js';

export const [OLD, NEW] = ['v1.31.0', 'v1.32.0'];
export const yaml = (...documents) => documents.map((each) => dump(each, { noRefs: true })).join('---\n');

const object = (kind, name, spec) => ({ apiVersion: 'x.io/v2', kind, metadata: { name }, spec });
export const template = (name, spec = {}) => object('Template', name, { image: `node:${OLD}`, size: 8, ...spec });
export const group = (kind, name, spec = {}) =>
  object(kind, name, { version: OLD, ref: { kind: 'Template', name }, ...spec });
/** Each group has its template's name, as in the providers' own files. */
export const cluster = (spec = {}, name = 'web') => [
  group('Plane', `${name}-cp`, spec),
  template(`${name}-cp`),
  group('Pool', `${name}-md`, spec),
  template(`${name}-md`),
];
export const NAME_REFERENCES = yaml({
  nameReference: [{ kind: 'Template', fieldSpecs: ['Plane', 'Pool'].map((kind) => ({ kind, path: 'spec/ref/name' })) }],
});

export const flux = (spec = {}, name = 'web') => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace: 'ops' },
  spec: { path: './prod', sourceRef: { kind: 'GitRepository', name: 'fleet' }, ...spec },
});

export const appliedBy = (name, each) =>
  patched(each, {
    metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': name, 'kustomize.toolkit.fluxcd.io/namespace': 'ops' } },
  });

export async function onDisk(files, work) {
  const root = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  try {
    for (const [file, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, file)), { recursive: true });
      writeFileSync(join(root, file), text);
    }
    return await work(root);
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}

/** The whole folder by the real kustomize, with none of pawl's rendering. */
export async function built(files, variables = undefined, folder = 'prod') {
  const program = await findTool('kustomize');
  const args = ['build', '--load-restrictor=LoadRestrictionsNone', folder];
  const text = await onDisk(files, (cwd) => execFileSync(program, args, { cwd, stdio: 'pipe' }).toString());
  const filled = variables ? text.replace(/\$\{(\w+)\}/g, (_, name) => variables[name] ?? '') : text;
  return loadAll(filled);
}

/** A client that has these objects, and whose webhooks change nothing. */
export function clusterOf(objects) {
  const versions = [{ name: 'v1', served: true, storage: true }];
  const byKey = new Map(objects.map((each) => [keyOf(each), each]));
  return {
    get: async (ref) =>
      ref.kind === 'CustomResourceDefinition'
        ? { spec: { group: 'x', names: { kind: ref.name.split('.')[0] }, versions } }
        : byKey.get(keyOf(ref)),
    list: async ({ kind }) => objects.filter((each) => `${each.kind.toLowerCase().replace(/y$/, 'ie')}s` === kind),
    patch: async (ref, _, patch) => patched(byKey.get(keyOf(ref)), patch),
  };
}

/** For each group a new version and a new template, in one commit. `objects` are as they will then be. */
export function hopsOf(live, versions = [NEW]) {
  const objects = new Map(live.map((each) => [keyOf(each), each]));
  const groups = live.filter(({ kind }) => kind === 'Plane' || kind === 'Pool');
  const changes = versions.flatMap((version, hop) =>
    groups.map((first) => {
      const now = objects.get(keyOf(first));
      const model = objects.get(keyOf({ ...now, kind: 'Template', metadata: { ...now.metadata, ...now.spec.ref } }));
      const name = `${first.spec.ref.name}-${hop}abc`;
      const metadata = { name, namespace: model.metadata.namespace, labels: { 'pawl.dev/made-for': 'web' } };
      const copy = { ...model, metadata, spec: { ...model.spec, image: `node:${version}` } };
      const patch = { spec: { version, ref: { name } } };
      objects.set(keyOf(copy), copy).set(keyOf(now), patched(now, patch));
      return { key: name, title: name, updates: [{ live: now, patch }], copies: [{ model, copy }] };
    }),
  );
  return changes;
}

/** `work` gets a context whose cluster follows a repository of these files. */
export function inRepository(files, kube, config, work) {
  return onDisk(files, (url) => {
    const git = (...args) => execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@b', ...args], { cwd: url });
    git('init', '--quiet', '--initial-branch=main', '--template=');
    git('add', '--all', '--force');
    git('commit', '--quiet', '--message=Begin');
    const settings = { git: gitSchema.parse({ url, path: '.', ...config }) };
    const session = { settings, clusters: { env: {}, repositories: () => [] } };
    return work({ session, kube, uid: '1', signal: new AbortController().signal, progress() {} });
  });
}

/** Plans the changes. `states` has all files after each change that was accepted. `expected` are announced, list by list. */
export function planned(files, kube, changes, config = {}, expected = []) {
  return inRepository(files, kube, config, async (context) => {
    const plan = await GitPlan.open(context);
    const first = plan.revision.manifests;
    const states = [];
    for (const batch of expected) plan.expect(batch);
    for (const change of changes) {
      plan.take(...change.updates.map(({ live }) => live));
      await plan.rehearse(change);
      if (plan.summary.length > states.length)
        states.push({ ...files, ...Object.fromEntries(plan.revision.manifests.changedSince(first)) });
    }
    const pin = await plan.pin('web');
    const findings = plan.checks.filter(({ level }) => level !== 'pass');
    const edited = [...plan.revision.manifests.changedSince(first).keys()].sort();
    return { findings, codes: findings.map(({ code }) => code), states, files: states.at(-1), edited, pin, plan };
  });
}
