import { afterAll, describe, expect, it } from 'vitest';
import { refOf } from '../../src/kube/objects.js';
import { LEASE } from '../../src/kube/types.js';
import { HOME } from '../../src/run/home.js';
import { describeCase, WRITE_FAULTS } from './faults.js';
import { Lane } from './lane.js';
import { loadScenarios } from './scenario.js';
import { casesOf, isInShard, pack, sampleOf } from './schedule.js';

const SEED = 1;

const scenarios = (await loadScenarios()).filter(({ name }) => name === 'upgrade' || name === 'rollback');

describe('a sample of the fault matrix', () => {
  const lane = new Lane();
  afterAll(() => lane.stop());

  for (const [number, scenario] of scenarios.entries()) {
    it(`ends "${scenario.name}" as an undisturbed run does`, { timeout: 400_000 }, async () => {
      const baseline = await lane.baseline(scenario);
      const { problems, hit } = await lane.disturb(scenario, baseline, sampleOf(baseline.writes, SEED + number));
      expect(problems, hit.map(describeCase).join('; ')).toEqual([]);
      expect(new Set(hit.map(({ fault }) => fault))).toEqual(new Set(WRITE_FAULTS));
      if (scenario.name === 'rollback') await expectDamageToShow(baseline);
    });
  }

  async function expectDamageToShow(baseline) {
    const { kube } = lane.harness.lab;
    const cluster = (name) => ({ apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Cluster', namespace: 'team-a', name });
    const { metadata, ...parked } = await kube.get(cluster('parked'));
    await kube.delete(cluster('parked'));
    await kube.create({ ...parked, metadata: { name: metadata.name, namespace: metadata.namespace } });
    await kube.patch(cluster('web'), 'merge', { spec: { paused: true } });
    await kube.delete(
      refOf({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'notes', namespace: 'capi-system' } }),
    );
    await kube.create({ ...LEASE, metadata: { name: 'pawl-cluster', namespace: HOME } });

    const found = (await lane.compare(baseline, 0)).join('\n');
    expect(found).toMatch(/parked > identity: expected "same uid", found "replaced"/);
    expect(found).toMatch(/web > spec > paused: expected nothing, found true/);
    expect(found).toMatch(/notes: expected .* found nothing/);
    expect(found).toMatch(/leftovers > 0: expected nothing, found .*pawl-cluster/);
  }
});

describe("the matrix's schedule", () => {
  const writes = Array.from({ length: 23 }, (_, index) => `write ${index}`);
  const cases = casesOf(writes, { faults: [...WRITE_FAULTS, 'freeze'], seed: SEED, places: 3 });

  it('tries each fault at each write exactly once, and keeps the faults of a run apart', () => {
    const runs = pack(cases, writes, 5);
    const planned = runs.flat().map(({ fault, write }) => `${fault} ${write}`);
    const wanted = WRITE_FAULTS.flatMap((fault) => writes.map((write) => `${fault} ${write}`));
    expect(planned.filter((each) => !each.startsWith('freeze')).sort()).toEqual(wanted.sort());
    expect(planned).toHaveLength(wanted.length + 3);
    const places = runs.map((run) => run.map(({ write }) => writes.indexOf(write)));
    expect(Math.min(...places.flatMap((run) => run.slice(1).map((place, index) => place - run[index])))).toBe(5);
  });

  it('sends each control at each step but the last, in a run of its own', () => {
    const locks = ['- claiming #1', 'pull running #1', 'pull waiting #1', 'scale running #1', 'release running #1'];
    const all = locks.map((each) => `PUT pawl-system/configmaps/pawl-claims ${each}`);
    const runs = pack(casesOf(all, { faults: ['abort+outage'], seed: SEED, places: 3 }), all, 1);
    expect(runs.map((run) => run.map(({ write }) => write))).toEqual([[all[1]], [all[3]]]);
  });

  it('sends several pauses in one run', () => {
    const all = ['pull', 'scale'].map((step) => `PUT pawl-system/configmaps/pawl-claims ${step} running #1`);
    expect(pack(casesOf(all, { faults: ['pause'], seed: SEED, places: 3 }), all, 1)).toHaveLength(1);
  });

  it('puts each case into exactly one shard', () => {
    const shards = [1, 2, 3].map((shard) => cases.filter((each) => isInShard(each, [shard, 3])));
    expect(shards.flat().map(describeCase).sort()).toEqual(cases.map(describeCase).sort());
    expect(Math.max(...shards.map(({ length }) => length))).toBeLessThan(cases.length / 2);
  });

  it('can give each case a run of its own', () => {
    expect(pack(cases, writes, Number.POSITIVE_INFINITY)).toHaveLength(cases.length);
  });
});
