import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseFleet } from '../../src/fleet/input.js';
import { fleetFileOf, fleetText } from '../../src/fleet/route/fleet-file.js';
import { keyOfMember } from '../../src/fleet/state.js';
import { resolveWaves } from '../../src/fleet/waves.js';
import { parseYaml } from '../../src/lib/text/yaml.js';
import { fleetOf, LEFT_OUT } from '../../web/src/route/adjustments.js';
import { routeOf } from '../fleet/route/support.js';

const clusters = [{ self: true }, { workers: 9 }, { workers: 2 }, {}, { version: 'v1.31.1' }, { version: 'v1.31.1' }];
const ROUTE = routeOf(
  { core: 'v1.10.12', clusters: clusters.map((each) => ({ version: 'v1.32.1', ...each })) },
  { kubernetesVersion: 'v1.34' },
);
const [, STAGE] = ROUTE.stages;
const resolved = (text) =>
  resolveWaves(parseFleet(parseYaml(text, 'route.yaml'), 'it'), [{ name: 'mgmt', labels: {} }]);

test('left as it is, the fleet is that of the command line', () => {
  expect(resolved(fleetText(fleetOf(ROUTE.stages, {}).input))).toEqual(resolved(fleetFileOf(ROUTE)));
});

test("however the waves are changed, each cluster keeps its upgrade and gets its wave's settings", () => {
  const names = ['canary', 'rest', 'management', 'wave-4'];
  const tick = fc.constantFrom('', 'yes');
  const settings = fc.array(fc.record({ canary: tick, requireApproval: tick }), { minLength: 4, maxLength: 4 });
  const places = fc.array(fc.constantFrom(...names, LEFT_OUT), { minLength: 6, maxLength: 6 });
  fc.assert(
    fc.property(fc.shuffledSubarray(names, { minLength: 4 }), settings, places, (order, values, to) => {
      const moved = Object.fromEntries(STAGE.clusters.map((member, index) => [keyOfMember(member), to[index]]));
      const own = { waves: order.map((name, index) => ({ name, values: values[index] })), moved };
      const { input, faults } = fleetOf(ROUTE.stages, { stages: { [STAGE.name]: own } });
      expect(faults).toEqual([]);
      const waves = resolved(fleetText(input)).waves.filter(({ stage }) => stage === STAGE.name);
      const placeOf = ({ name }) => order.findIndex((each) => name.startsWith(`${STAGE.name}/${each}`));
      expect(waves.map(placeOf)).toEqual(waves.map(placeOf).sort());
      for (const member of STAGE.clusters) {
        const wave = waves.find(({ members }) => members.some(({ name }) => name === member.name));
        const place = order.indexOf(moved[keyOfMember(member)]);
        expect(wave ? placeOf(wave) : -1).toBe(place);
        if (!wave) continue;
        const { canary, requireApproval } = values[place];
        expect(wave).toMatchObject({ upgrade: member.upgrade, canary: !!canary, requireApproval: !!requireApproval });
        if (member.isManagement) expect(wave.members).toHaveLength(1);
      }
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('a cluster is not lost with a wave that a new route lacks', () => {
  const [first] = ROUTE.stages;
  const { input } = fleetOf([first], { stages: { [first.name]: { moved: { mgmt: 'rest' } } } });
  expect(input.stages[0].waves).toMatchObject([{ name: 'canary', clusters: ['mgmt'] }]);
});

test('a setting that cannot be read, and a fleet of nothing, are faults that say where', () => {
  const own = { waves: [{ name: 'rest', values: { 'window.open': 'soon' } }], values: { upgrade: 'repair' } };
  expect(fleetOf(ROUTE.stages, { stages: { [STAGE.name]: own } }).faults).toEqual([
    expect.stringContaining(`Window of ${STAGE.name}/rest: Expected`),
    expect.stringContaining(`Keys of upgrade of ${STAGE.name}: Expected`),
  ]);
  const [first] = ROUTE.stages;
  expect(fleetOf([first], { stages: { [first.name]: { moved: { mgmt: LEFT_OUT } } } }).faults).toEqual([
    'Every cluster is left out.',
  ]);
});
