/** What a person has changed of a route's usual waves. It is kept apart from the route, and so outlasts a new one. Pure. */
import type { Stage } from '../../../src/api/route.js';
import { fleetStageOf, usualWaves } from '../../../src/fleet/route/waves.js';
import { keyOfMember } from '../../../src/fleet/state.js';
import { grouped } from '../../../src/lib/grouped.js';
import { isJsonObject } from '../../../src/lib/json.js';
import {
  count,
  type Fields,
  folded,
  list,
  OPEN_HOURS,
  read,
  text,
  tick,
  type Values,
  WINDOW,
  yaml,
} from '../planning/fields.js';

const GATES = list('Gates after each wave', "Names of gates in the worker's configuration.");

export const FLEET_FIELDS: Fields = {
  concurrency: count('Clusters at once', 'In a wave. Default: 1.'),
  soak: text('Soak', 'How long a wave must stay healthy, such as 1h.'),
  failureBudget: count('Failure budget', 'Clusters that may be in trouble, such as 2 or 5%. Default: 0.'),
  ...folded('Window, gates and name', {
    ...WINDOW,
    gatesAfterWave: GATES,
    name: text("Fleet's name", 'One fleet of a name is open at a time. Default: route.'),
  }),
};

export const WAVE_FIELDS: Fields = {
  canary: tick('Canary', 'Any failure in it halts the fleet.'),
  requireApproval: tick('Needs an approval', 'Before this wave begins.'),
  concurrency: count('Clusters at once', "Default: the fleet's."),
  soak: text('Soak', "Default: the fleet's."),
  'window.open': { ...OPEN_HOURS, hint: "Such as sat 09:00-16:00. Default: the fleet's." },
  gatesAfterWave: { ...GATES, label: 'Gates after it' },
};

const KEYS = yaml('Keys of upgrade', 'For each cluster of this stage. For upgrade.repair, write {repair: true}.');

export const STAGE_FIELDS: Fields = {
  upgrade: {
    ...KEYS,
    fold: 'More for its upgrade',
    read(given) {
      const keys = KEYS.read(given);
      if (!isJsonObject(keys)) throw new Error('Expected keys with values, such as {repair: true}.');
      return keys;
    },
  },
};

/** In place of a wave's name. */
export const LEFT_OUT = '';

export interface OwnWave {
  name: string;
  values: Values;
}

export interface StageAdjustments {
  /** In order. */
  waves?: OwnWave[];
  /** The wave of each cluster that was moved, by the cluster's key. */
  moved?: Values;
  values?: Values;
}

export interface Adjustments {
  values?: Values;
  /** By the stage's name. */
  stages?: Record<string, StageAdjustments>;
}

/** New ones go before the management clusters, which roll last. */
export function withWaves(waves: OwnWave[], added: OwnWave[]): OwnWave[] {
  return waves.toSpliced(waves.at(-1)?.name === 'management' ? -1 : waves.length, 0, ...added);
}

export function wavesOf(stage: Stage, { waves: own = [], moved = {} }: StageAdjustments = {}) {
  const usual = usualWaves(stage);
  // A new route may need a wave that the last one did not have.
  const added = usual.filter(({ name }) => !own.some((each) => each.name === name));
  const isFirst = (name: string) => name === usual[0]?.name;
  const listed = withWaves(
    own,
    added.map(({ name }) => ({ name, values: { canary: isFirst(name) ? 'yes' : '' } })),
  );
  const names = [LEFT_OUT, ...listed.map(({ name }) => name)];
  const places = usual.flatMap(({ name, members }) =>
    members.map((member) => {
      const key = keyOfMember(member);
      return { member, key, wave: names.find((each) => each === moved[key]) ?? name };
    }),
  );
  const byWave = grouped(places, ({ wave }) => wave);
  const waves = listed.map((wave) => ({ ...wave, members: byWave.get(wave.name)?.map(({ member }) => member) ?? [] }));
  return { waves, places, leftOut: byWave.get(LEFT_OUT)?.length ?? 0 };
}

/** The fleet's input. It is not to be used while there are `faults`, which say where each is. */
export function fleetOf(stages: Stage[], adjustments: Adjustments) {
  const faults: string[] = [];
  const inputOf = (where: string, fields: Fields, values: Values = {}) => {
    const given = read(fields, values);
    for (const [key, fault] of Object.entries(given.faults)) faults.push(`${fields[key]?.label} of ${where}: ${fault}`);
    return given.input;
  };
  const settings = inputOf('the fleet', FLEET_FIELDS, adjustments.values);
  const all = stages.flatMap((stage) => {
    const own = adjustments.stages?.[stage.name];
    const waves = wavesOf(stage, own)
      .waves.filter(({ members }) => members.length > 0)
      .map(({ name, members, values }, index) => {
        const given = inputOf(`${stage.name}/${name}`, WAVE_FIELDS, values);
        // A fleet takes the first wave for a canary, unless it is told not to.
        return { name, members, settings: { ...(index === 0 && { canary: false }), ...given } };
      });
    const { upgrade } = inputOf(stage.name, STAGE_FIELDS, own?.values);
    return waves.length > 0 ? [fleetStageOf(stage, waves, upgrade as object | undefined)] : [];
  });
  if (all.length === 0) faults.push('Every cluster is left out.');
  return { input: { name: 'route', ...settings, stages: all }, faults };
}
