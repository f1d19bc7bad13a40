import { describe, expect, it } from 'vitest';
import { minorsBetween } from '../../../../src/lib/kubernetes-versions.js';
import { poolStops } from '../../../../src/releases/kubernetes/skew.js';
import { checkSkew } from '../../../../src/upgrades/workload/checks/versions.js';
import { topologyPatch } from '../../../../src/upgrades/workload/cluster/writes.js';
import { reversed } from '../../../../src/upgrades/workload/plan/rollback.js';
import { resolveRoute, startOf } from '../../../../src/upgrades/workload/plan/route.js';
import { countsOf } from '../../../../src/upgrades/workload/skip/report.js';
import { whyNoSkipping } from '../../../../src/upgrades/workload/skip/stops.js';
import { classObjects, patch, plan as planWithClass } from '../class/support.js';
import { following, groupOf, planOf as planWithout } from '../model/support.js';

const at = (minor) => `v1.${minor}.3`;
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
/** From v1.32. */
const upTo = (minor, more = {}) => ({
  version: at(minor),
  via: range(33, minor - 1).map((each) => ({ version: at(each) })),
  workersSkipMinors: true,
  ...more,
});
const stopsOf = (hops, index) =>
  hops.flatMap(({ moves }) => (moves[index].from.version === moves[index].to.version ? [] : moves[index].to.version));

/** Every way past v1.34 gets a warning of etcd's new minor. */
const apartFromEtcd = (verdicts) => verdicts.filter((each) => each !== 'warn etcd/new-minor');
function planOf(groups, input) {
  const planned = planWithout(groups, input);
  return { ...planned, verdicts: apartFromEtcd(planned.verdicts) };
}
async function plan(cluster, input) {
  const planned = await planWithClass(cluster, input);
  return { ...planned, found: apartFromEtcd(planned.found) };
}

describe("a pool's stops", () => {
  it('keep within the skew, and no fewer would', () => {
    const fewest = (pool, target) =>
      pool === target
        ? 0
        : 1 +
          Math.min(
            ...range(pool + 1, Math.min(target, pool + (pool < 25 ? 2 : 3))).map((next) => fewest(next, target)),
          );
    for (const controlPlane of range(24, 32))
      for (const pool of range(controlPlane - 2, controlPlane))
        for (const target of range(controlPlane, controlPlane + 8)) {
          const stops = poolStops(at(pool), at(controlPlane), at(target), true);
          expect(stops).toHaveLength(fewest(pool, target));
          expect(stops.every((stop) => minorsBetween(at(controlPlane), stop) >= 0)).toBe(true);
        }
  });

  it.each([
    [31, 31, 35, true, ['v1.34', 'v1.35']],
    [31, 31, 33, false, ['v1.32', 'v1.33']],
    [29, 31, 33, false, ['v1.32', 'v1.33']],
    [28, 31, 33, true, ['v1.31', 'v1.33']],
    [28, 31, 31, false, ['v1.31']],
    [28, 31, 33, false, undefined],
    [27, 31, 33, true, undefined],
  ])('of %i under %i, on the way to %i with skipping %s', (pool, controlPlane, target, skips, stops) => {
    expect(poolStops(at(pool), at(controlPlane), at(target), skips)).toEqual(stops);
  });

  it('can be skipped under a class only where Cluster API chains its list', () => {
    const listing = { kubernetesVersions: [at(32)] };
    const extended = { ...listing, upgrade: { external: { generateUpgradePlanExtension: 'plan' } } };
    expect([whyNoSkipping(undefined), whyNoSkipping(listing), whyNoSkipping({}), whyNoSkipping(extended)]).toEqual([
      undefined,
      undefined,
      'no-versions',
      'extension',
    ]);
  });
});

describe('a cluster without a class', () => {
  const pinned = (version, name = 'node') => ({ version, machine: { customImage: `${name}:${version}` } });
  const groups = (pool = {}) => [
    groupOf('controlPlane', pinned(at(32))),
    groupOf('deployment', { ...pinned(at(32)), ...pool }),
  ];
  const image = 'node:{version}';

  it('gives both counts, with the option and without', () => {
    const [skipping, rolling] = [true, false].map((workersSkipMinors) =>
      planOf(groups(), upTo(35, { image, workersSkipMinors })),
    );
    expect([skipping.verdicts, skipping.machines, skipping.counts]).toEqual([
      [],
      [3, 3, 5],
      { used: true, with: 11, without: 15 },
    ]);
    expect([rolling.machines, rolling.counts]).toEqual([[5, 5, 5], { used: false, with: 11, without: 15 }]);
    expect(planOf(groups(), upTo(33, { image })).counts).toBeUndefined();
  });

  it('stops each pool where the route expects it, and the check of the skew agrees', async () => {
    const context = { session: { settings: { workloads: {} }, clusters: { env: {} } } };
    for (const pool of range(29, 32))
      for (const target of range(32, 39)) {
        const all = [groupOf('controlPlane'), groupOf('deployment', { version: at(pool) }), groupOf('pool')];
        const observed = { cluster: { metadata: {} }, groups: all.map(({ group }) => group), strays: [] };
        const { route } = await resolveRoute(context, upTo(target), startOf(observed));
        const { hops } = planOf(all, upTo(target, { via: route.slice(0, -1).map(({ version }) => ({ version })) }));
        const expected = [pool, 32].map((own) =>
          poolStops(at(own), at(32), at(target), true).map((each) => `${each}.3`),
        );
        expect([stopsOf(hops, 1), stopsOf(hops, 2), checkSkew(observed, hops)]).toEqual([...expected, []]);
      }
  });

  it('needs no image for the minors that a pool skips, and does not give it the one for all', () => {
    const images = [{ pool: 'deployment', image: 'gpu:v1.35.3' }];
    const own = planOf(groups(pinned(at(32), 'gpu')), upTo(35, { image, images }));
    expect([own.verdicts, own.after('infrastructure').map(({ customImage }) => customImage)]).toEqual([
      [],
      ['node:v1.33.3', 'node:v1.34.3', 'node:v1.35.3', 'gpu:v1.35.3'],
    ]);
    expect(planOf(groups(pinned(at(32), 'gpu')), upTo(35, { image })).verdicts).toEqual([
      'fail mixed-images/one-for-all',
    ]);
  });

  it('finds what a skipped minor removes, and repairs it in the one rollout', () => {
    const kubeletExtraArgs = [{ name: 'cloud-config', value: '/etc/cloud' }];
    const boot = {
      preKubeadmCommands: ['install 1.32.3'],
      joinConfiguration: { nodeRegistration: { kubeletExtraArgs } },
    };
    const { findings } = planOf(groups({ boot }), upTo(35, { image }));
    expect(findings.find(({ code }) => code === 'kubeadm/removed').facts.since).toBe('v1.34');
    const repaired = planOf(groups({ boot }), upTo(35, { image, repair: true }));
    expect([repaired.verdicts, repaired.after('bootstrap').at(-1)]).toEqual([
      [],
      { preKubeadmCommands: ['install 1.35.3'] },
    ]);
  });

  it('keeps a setting of a skipped hop for the next rollout', () => {
    const set = [{ target: 'deployment', at: at(33), path: 'diskSize', value: 80 }];
    const { machines, after } = planOf(groups(), upTo(35, { image, set }));
    expect([machines, after('infrastructure').at(-1).diskSize]).toEqual([[3, 3, 5], 80]);
  });
});

describe('a cluster with a class', () => {
  const kubernetesVersions = range(32, 37).map(at);
  const imageOf = (variable) => ({
    own: {
      kubernetesVersions,
      patches: [
        patch('/template', { template: `node-{{ .builtin.${variable}.version }}` }, { pools: [] }),
        patch('/template', { template: 'node-{{ .builtin.machineDeployment.version }}' }, { controlPlane: false }),
      ],
    },
    live: { machine: { template: 'node-v1.32.3' } },
  });
  const chained = imageOf('controlPlane');
  const writesOf = ({ hops }) =>
    hops.map(({ topology: { from, to, step = '-' } }) => `${from} ${to} ${step}`.replaceAll(/v1\.|\.3\b/g, ''));

  it('writes the version once for three minors, and again for the rest', async () => {
    const planned = await plan(chained, { version: at(36), workersSkipMinors: true });
    expect([planned.found, writesOf(planned)]).toEqual([[], ['32 35 33', '35 35 34', '35 35 35', '35 36 -']]);
    expect(stopsOf(planned.hops, 1)).toEqual([at(35), at(36)]);
    expect(countsOf(planned, planned.skippable)).toEqual({ used: true, with: 20, without: 28 });
    const rolling = await plan(chained, { version: at(36) });
    expect(countsOf(rolling, rolling.skippable)).toEqual({ used: false, with: 20, without: 28 });
  });

  it("refuses an image that follows the Cluster's version, which is ahead of the control plane's", async () => {
    const { found } = await plan(imageOf('cluster.topology'), upTo(35));
    expect(found.slice(0, 2)).toEqual([
      'fail skip/class-reads-last-version',
      'fail pinned-image/named-for-other-version',
    ]);
    const rolling = await plan(imageOf('cluster.topology'), upTo(35, { workersSkipMinors: false }));
    expect([rolling.found, countsOf(rolling, rolling.skippable)]).toEqual([[], undefined]);
  });

  it.each([
    ['skip/class-lists-no-versions', { kubernetesVersions: undefined }],
    ['skip/extension-decides', { upgrade: { external: { generateUpgradePlanExtension: 'plan' } } }],
  ])('refuses with %s, and gives no hint', async (code, own) => {
    const cluster = { ...chained, own: { ...chained.own, ...own } };
    expect((await plan(cluster, upTo(35))).found).toEqual([`fail ${code}`]);
    expect((await plan(cluster, upTo(33))).found).toEqual([]);
    const rolling = await plan(cluster, upTo(35, { workersSkipMinors: false }));
    expect([rolling.found, countsOf(rolling, rolling.skippable)]).toEqual([[], undefined]);
  });

  it('refuses a hop that Cluster API would not take, and names the one that it would', async () => {
    const cluster = { ...chained, own: { ...chained.own, kubernetesVersions: [at(32), at(33), 'v1.33.9', at(34)] } };
    const { found, checks } = await plan(cluster, upTo(34));
    expect(found).toEqual(['fail skip/other-way']);
    const followed = await plan(cluster, upTo(34, following(checks[0])));
    expect([followed.found, stopsOf(followed.hops, 0)]).toEqual([[], ['v1.33.9', at(34)]]);
  });

  it('says that the workers stop for a class that comes late, and not once it comes first', async () => {
    const more = classObjects('next', chained.own);
    more[0].status = { observedGeneration: 1 };
    const cluster = { ...chained, more, own: { ...chained.own, kubernetesVersions: [at(32), at(33)] } };
    const late = await plan(cluster, upTo(34, { class: 'next' }));
    expect([late.found, stopsOf(late.hops, 1)]).toEqual([['warn skip/stop-for-class'], [at(33), at(34)]]);
    const early = await plan(cluster, upTo(34, { class: 'next', ...following(late.checks[0]) }));
    expect([early.found, stopsOf(early.hops, 1)]).toEqual([[], [at(34)]]);
  });

  describe('that an abort has left in a chain', () => {
    const live = { machine: { template: 'node-v1.33.3' }, gpu: chained.live.machine };
    const left = { ...chained, live, chain: { asked: at(35), reached: at(33) } };

    it('goes on from the control plane, and cannot be rolled back', async () => {
      const planned = await plan(left, { version: at(36) });
      expect([planned.found, writesOf(planned)]).toEqual([[], ['35 35 34', '35 35 35', '35 36 -']]);
      expect(reversed(planned.hops[1]).topology.to).toBe(at(34));
    });

    it('can end where it is, with the check of the version off for that write', async () => {
      const { found, hops, cluster } = await plan(left, { version: at(33) });
      expect([found, stopsOf(hops, 0), stopsOf(hops, 1)]).toEqual([['warn skip/ends-early'], [], [at(33)]]);
      expect(topologyPatch(cluster, hops[0])).toMatchObject({
        metadata: { annotations: { 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check': 'pawl' } },
        spec: { topology: { version: at(33) } },
      });
    });

    it("does not end there with the next minor's image, and names the one that it has", async () => {
      const own = {
        kubernetesVersions,
        variables: { image: {} },
        patches: [patch('/template', { variable: 'image' })],
      };
      const machines = { machine: { template: 'ami-now' }, gpu: { template: 'ami-old' } };
      const cluster = { ...left, own, live: machines, values: { image: 'ami-next' } };
      const refusalOf = async (input) =>
        (await plan(cluster, { version: at(33), ...input })).checks.find(
          ({ code }) => code === 'skip/image-of-later-hop',
        );
      const way = following(await refusalOf({}));
      expect(way).toEqual({ image: 'ami-now' });
      for (const input of [way, { image: 'ami-next' }, { set: [{ path: 'image', value: 'ami-mended' }] }])
        expect(await refusalOf(input)).toBeUndefined();
    });

    it('refuses a change that Cluster API would not hand on', async () => {
      const cluster = { ...left, own: { ...left.own, variables: { size: {} } } };
      const set = [{ path: 'size', value: 'large' }];
      expect((await plan(cluster, { set })).found).toContain('fail skip/unfinished');
      const early = upTo(35, { set: [{ ...set[0], at: at(33) }] });
      expect((await plan(cluster, early)).found).toEqual(['fail skip/change-on-the-way']);
    });
  });
});
