/** The plan of a cluster that Flux applies, from one folder that also has the files of many others. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { concurrently } from '../../src/kube/concurrently.js';
import { dig, type KubeObject } from '../../src/kube/objects.js';
import { dumpYaml } from '../../src/lib/text/yaml.js';
import { findTool } from '../../src/lib/tools/index.js';
import { patched } from '../../src/run/delivery/change.js';
import { assertPlanned, OWN_LAB, planEachWay, SERVING, withPools } from './pools.js';
import { type Row, SIZES } from './row.js';
import type { Site } from './site.js';

const KINDS = ['KubeadmControlPlane', 'MachineDeployment', 'DockerMachineTemplate', 'KubeadmConfigTemplate'];
const FLUX = 'kustomize.toolkit.fluxcd.io';
const SYNC = {
  apiVersion: `${FLUX}/v1`,
  kind: 'Kustomization',
  metadata: { name: 'clusters', namespace: 'flux-system' },
  spec: { path: './clusters', sourceRef: { kind: 'GitRepository', name: 'fleet' } },
};

const yaml = (documents: unknown[]) => documents.map(dumpYaml).join('---\n');

/** A file for each pool. With `patches`, its version and image are in a patch of its own. */
function filesOf(objects: KubeObject[], namespace: string, patches: boolean): [string, string][] {
  const files = new Map<string, unknown[]>();
  const add = (file: string, document: unknown) => files.set(file, [...(files.get(file) ?? []), document]);
  for (const { apiVersion, kind, metadata, spec } of objects) {
    const { name, labels = {} } = metadata;
    const own = Object.fromEntries(Object.entries(labels).filter(([key]) => !key.startsWith(FLUX)));
    const document = { apiVersion, kind, metadata: { name, ...(!patches && { namespace }), labels: own }, spec };
    const field = kind === 'MachineDeployment' ? 'version' : 'customImage';
    const value = patches ? dig(spec, 'template', 'spec', field) : undefined;
    const setting = (to: unknown) => ({ spec: { template: { spec: { [field]: to } } } });
    add(`${name}.yaml`, value ? patched(document, setting(null)) : document);
    if (value) add(`patches/${name}.yaml`, { apiVersion, kind, metadata: { name }, ...setting(value) });
  }
  const [resources, paths] = [false, true].map((is) => [...files.keys()].filter((file) => file.includes('/') === is));
  if (patches) add('kustomization.yaml', { namespace, resources, patches: paths?.map((path) => ({ path })) });
  return [...files].map(([file, documents]) => [`clusters/${namespace}/${file}`, yaml(documents)]);
}

function repositoryOf(site: Site, objects: KubeObject[], patches: boolean): string {
  const random = site.random.of('git');
  const files = [...filesOf(objects, objects[0]?.metadata.namespace ?? '', patches), ['flux/sync.yaml', yaml([SYNC])]];
  const pools = objects.filter(({ kind }) => kind === 'MachineDeployment').map(({ metadata }) => metadata.name);
  for (let n = 0; files.length < site.size.files; n++) {
    const chosen = Array.from({ length: random.between(1, 5) }, () => random.pick(pools));
    const some = objects.filter(({ metadata: { name } }) => chosen.includes(name) || !pools.includes(name));
    files.push(...filesOf(some, `${random.word()}-${n}`, patches));
  }
  const cwd = mkdtempSync(join(site.lab.dir, 'git-'));
  for (const [file = '', text = ''] of files) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), text);
  }
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@b', ...args], { cwd });
  git('init', '--quiet', '--initial-branch=main', '--template=');
  git('add', '--all');
  git('commit', '--quiet', '--message=Begin');
  git('repack', '--quiet', '-d');
  return cwd;
}

async function run(site: Site, patches: boolean): Promise<void> {
  await findTool('kustomize', { log: console.error });
  const cluster = await withPools(site, { pools: SIZES.usual.pools, purpose: 'git' });
  const { workload, pools } = cluster;
  const objects = (await concurrently(KINDS, (kind) => workload.list(kind))).flat();
  const labels = { [`${FLUX}/name`]: SYNC.metadata.name, [`${FLUX}/namespace`]: SYNC.metadata.namespace };
  await concurrently(objects, ({ kind, metadata }) => workload.patch(kind, metadata.name, { metadata: { labels } }));
  const git = { url: repositoryOf(site, objects, patches), path: 'clusters' };
  for (const plan of await planEachWay(() => site.serve({ ...SERVING, cluster: { git } }), cluster)) {
    assertPlanned(plan, cluster);
    const commits = plan.summary.filter((line) => line.startsWith('commit: '));
    assert.equal(commits.length, 2 * (pools + 1));
    assert.equal(commits.filter((line) => line.includes('/patches/')).length, patches ? commits.length : 0);
    assert.ok(plan.checks.some(({ code }) => code === 'render/ok'));
  }
}

export const GIT_PLANS: Row[] = [
  { name: 'plan: through Git, plain files', grows: 'files', lab: OWN_LAB, run: (site) => run(site, false) },
  { name: 'plan: through Git, kustomize with patches', grows: 'files', lab: OWN_LAB, run: (site) => run(site, true) },
];
