import { expect, test } from 'vitest';
import { fleetResultLines } from '../../src/cli/render/fleet.js';
import { diffOf, requestDigestOf, shapeOf } from '../../src/fleet/review.js';

const ROOM = { known: [], room: 250_000 };

function planOf(
  { namespace, name },
  { suffix = '0123456789', image = 'ami-0123456789', objects = 1, to = 'v1.34.0' } = {},
) {
  const object = `AWSMachineTemplate ${namespace}/${name}-md-${suffix}`;
  const fields = [`spec.ami.id: "ami-old" → "${image}"`, 'spec.tags.team: "payments"'];
  return {
    type: 'upgradeWorkloadCluster',
    summary: [`create ${object}`, `roll ${name}-md-x7k2q: v1.33.0 → ${to}`],
    pointOfNoReturn: `the first Machine of ${name}-control-plane`,
    details: { hops: [{}], diff: Array.from({ length: objects }, () => ({ hop: 1, object, fields })) },
  };
}

const shape = (namespace, name, options) => shapeOf(planOf({ namespace, name }, options), { namespace, name });

test('plans are equal but for names, namespaces and generated endings', () => {
  const others = [
    shape('team-b', 'shop.eu', { suffix: 'abcdef0123' }),
    shape('api', 'api'),
    shape('a', 'a-1', { suffix: 'b2c4d' }),
  ];
  expect(others).toEqual(others.map(() => shape('team-a', 'web')));
});

test('a value that only looks generated tells plans apart', () => {
  expect(shape('a', 'web', { image: 'ami-abcdef0123' })).not.toBe(shape('a', 'web'));
});

test.each([
  ['large', 'small', (name) => ({ image: `m5.${name}` })],
  ['web', 'shop', (name) => ({ image: name })],
  ['7', '8', (name) => ({ to: `v1.34.${name}` })],
  ['eks', 'gke', (name) => ({ to: `v1.34.0-${name}.1` })],
])('a value that has the name of the cluster %s or %s in it tells their plans apart', (one, other, optionsOf) => {
  expect(shape('a', one, optionsOf(one))).not.toBe(shape('a', other, optionsOf(other)));
});

test('a diff is sent once, and says how much of it had no room', () => {
  const plan = planOf({ namespace: 'a', name: 'web' }, { objects: 100 });
  expect(diffOf(plan, 'x', { ...ROOM, known: ['x'] })).toBeUndefined();
  expect(diffOf(plan, 'x', { ...ROOM, room: 0 })).toBeUndefined();
  expect(diffOf(plan, 'x', ROOM).objects).toHaveLength(100);
  const cut = diffOf(plan, 'x', { ...ROOM, room: 2000 });
  expect([cut.objects.length + cut.omitted, JSON.stringify(cut).length < 2100]).toEqual([100, true]);
});

test("the digest covers the file's request, and not who asks or how it is shown", () => {
  const file = { waves: [['a']], upgrade: { type: 'ensureCertManager' } };
  const asked = {
    planOnly: true,
    diff: true,
    planDigest: 'x',
    requestedBy: 'anna',
    reason: 'why',
    requireApproval: true,
  };
  expect(requestDigestOf({ ...file, ...asked })).toBe(requestDigestOf(file));
  expect(requestDigestOf({ ...file, failureBudget: 5 })).not.toBe(requestDigestOf(file));
});

test('200 equal clusters show once, and each is still named', () => {
  const row = (cluster, diff) => ({ cluster, wave: 'prod', state: 'pending', changes: ['its own summary'], diff });
  const clusters = [...Array.from({ length: 200 }, (_, index) => row(`eu/t${index}/web`, 'x')), row('eu/odd/web', 'y')];
  const diffs = [{ id: 'x', of: 'eu/t0/web', ...diffOf(planOf({ namespace: 't0', name: 'web' }), 'x', ROOM) }];
  const lines = fleetResultLines({ outcome: 'planned', message: '', causes: [], clusters, diffs, digest: 'abc' });
  const text = lines.join('\n');
  expect(text.match(/spec\.ami\.id/g)).toHaveLength(1);
  expect(text).toMatch(
    /eu\/t0\/web and 199 more.*Change 1, for 200 clusters.*Change 2, for eu\/odd\/web:\n {2}its own summary\n.*no room.*Plan digest: abc/s,
  );
  expect(clusters.filter(({ cluster }) => !text.includes(cluster))).toEqual([]);
  expect(lines.length).toBeLessThan(60);
});
