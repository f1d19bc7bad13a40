/** What a plan's commits cost, in runs of kustomize and in looks at documents. */
import { expect, it, vi } from 'vitest';
import { groupOf } from '../../../../src/kube/objects.js';
import { inBatches } from '../../../../src/lib/grouped.js';
import { kustomize } from '../../../../src/lib/tools/kustomize.js';
import { patched } from '../../../../src/run/delivery/change.js';
import { GitPlan } from '../../../../src/run/delivery/plan.js';
import {
  appliedBy,
  built,
  cluster,
  clusterOf,
  flux,
  group,
  hopsOf,
  inRepository,
  NEW,
  OLD,
  planned,
  template,
  yaml,
} from './support.js';

vi.mock('../../../../src/lib/tools/kustomize.js', { spy: true });
vi.mock('../../../../src/kube/objects.js', { spy: true });

const NAMES = Array.from({ length: 8 }, (_, n) => `pool${n}`);
const POOLS = NAMES.flatMap((name) => [group('Pool', name), template(name)]);

const liveOf = (objects) => objects.map((each) => appliedBy('web', patched(each, { metadata: { namespace: 'team' } })));

function plan(files, objects, versions) {
  const live = liveOf(objects);
  const changes = hopsOf(live, versions);
  const kube = clusterOf([flux({ targetNamespace: 'team' }), ...live]);
  return planned(files, kube, changes, {}, inBatches(changes, changes.length / versions.length));
}

/** Each pool has its version from a patch of its own. */
function overlay(more = []) {
  const patches = NAMES.map((name) => [`prod/${name}.yaml`, yaml({ ...group('Pool', name), spec: { version: OLD } })]);
  return {
    ...Object.fromEntries(patches),
    'prod/web.yaml': yaml(...POOLS.map((each) => patched(each, { spec: { version: null } }))),
    'prod/kustomization.yaml': yaml({
      resources: ['web.yaml'],
      patches: [...NAMES.map((name) => ({ path: `${name}.yaml` })), ...more],
    }),
  };
}

it('runs kustomize for many pools at once, and still makes a commit for each', async () => {
  const { codes, states } = await plan(overlay(), POOLS, [NEW, 'v1.33.0']);
  expect([codes, states.length]).toEqual([[], 16]);
  // Before and after the first pool, before and after the others, and after the second hop.
  expect(kustomize).toHaveBeenCalledTimes(5);
  const pools = (await built(states[10])).filter(({ kind }) => kind === 'Pool');
  expect(pools.map(({ spec }) => spec.version)).toEqual(NAMES.map((_, n) => (n < 3 ? 'v1.33.0' : NEW)));
});

it('finds the one pool whose patch spoils its commit, though others were rendered with it, or the same text before', async () => {
  const patch = yaml([{ op: 'add', path: '/spec/image', value: `node:${OLD}` }]);
  const files = overlay([{ target: { kind: 'Template', name: 'pool5.*' }, patch }]);
  const { findings, states } = await plan(files, POOLS, [NEW]);
  expect(findings).toMatchObject([{ code: 'git/other-copy', message: expect.stringContaining('pool5') }]);
  expect(states).toHaveLength(7);
});

it("looks at other clusters' documents once, however many commits there are", async () => {
  const others = Array.from({ length: 50 }, (_, n) => [`prod/others/${n}.yaml`, yaml(...cluster({}, `other${n}`))]);
  const looks = async (versions, files) => {
    groupOf.mockClear();
    const { states } = await plan({ 'prod/web.yaml': yaml(...POOLS), ...Object.fromEntries(files) }, POOLS, versions);
    expect(states).toHaveLength(8 * versions.length);
    return groupOf.mock.calls.length;
  };
  const forOthers = async (versions) => (await looks(versions, others)) - (await looks(versions, []));
  expect([await forOthers([NEW]), await forOthers([NEW, 'v1.33.0'])]).toEqual([200, 200]);
});

it('lists only so many commits, and exports all under names that sort in their order', async () => {
  const git = {
    commit: async (revision, manifests) => ({ ...revision, manifests }),
    repository: { patchOf: () => '' },
  };
  const editor = { apply: async () => ({ manifests, views: [], warnings: [] }) };
  const manifests = { filesChangedSince: () => ['a.yaml'] };
  const exported = new Map();
  const many = new GitPlan({ exported }, git, { editor, manifests });
  for (let n = 0; n < 1000; n++) await many.rehearse({ key: 'a', title: 'a', updates: [] });
  await many.pin('web');
  expect(many.summary.slice(119)).toEqual(['commit: a (a.yaml)', 'and 880 more commits']);
  expect([exported.size, [...exported.keys()]]).toEqual([1000, [...exported.keys()].sort()]);
});

it('looks at them once for all plans of one commit, and no plan sees the edits of another', async () => {
  const names = Array.from({ length: 100 }, (_, n) => `web${n}`);
  const files = Object.fromEntries(names.map((name) => [`prod/${name}.yaml`, yaml(...cluster({}, name))]));
  await inRepository(files, clusterOf([flux({ targetNamespace: 'team' })]), {}, async (context) => {
    const looks = [];
    for (const name of ['web1', 'web2', 'web1']) {
      groupOf.mockClear();
      const git = await GitPlan.open(context);
      await git.rehearse(hopsOf(liveOf(cluster({}, name)))[0]);
      expect([git.checks, git.summary]).toEqual([[], [`commit: ${name}-cp-0abc (prod/${name}.yaml)`]]);
      looks.push(groupOf.mock.calls.length);
    }
    expect(looks.map((count) => count > 4 * names.length)).toEqual([true, false, false]);
  });
});
