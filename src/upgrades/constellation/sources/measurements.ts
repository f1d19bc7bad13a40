import { refusal } from '../../../api/errors.js';
import { say, type Text } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import { isJsonObject } from '../../../kube/objects.js';
import type { Era } from '../input.js';

export interface Measurement {
  /** Lower-case hex. */
  expected: string;
  warnOnly: boolean;
}

/** By register index, in decimal. */
export type Measurements = Record<string, Measurement>;

const LARGEST_INDEX = 2 ** 32 - 1;
const LENGTHS: Record<Era, number[]> = { early: [32], later: [32, 48] };

/** Takes every form that the join service of that era takes. `what` starts the message of a refusal. */
export function parseMeasurements(
  value: unknown,
  era: Era,
  what: Text,
  refusalOf = (text: Text) => refusal('constellation/measurements-malformed', text, 'Correct them.'),
): Measurements {
  const malformed = (why: string) => refusalOf(say`${what} are malformed: ${{ why }}.`);
  if (!isJsonObject(value)) throw malformed('they are not a map from register index to value');
  const measurements: Measurements = {};
  for (const [key, entry] of Object.entries(value)) {
    if (!/^\d+$/.test(key) || Number(key) > LARGEST_INDEX) throw malformed(`"${key}" is not a register index`);
    const index = String(Number(key));
    if (index in measurements) throw malformed(`register ${index} is there twice`);
    const { expected, warnOnly = false } = isJsonObject(entry) ? entry : { expected: entry };
    if (typeof warnOnly !== 'boolean') throw malformed(`warnOnly of register ${index} is not true or false`);
    const bytes = typeof expected === 'string' ? decode(expected, era) : undefined;
    if (!bytes || !LENGTHS[era].includes(bytes.length)) {
      const encoding = era === 'early' ? 'hex or base64' : 'hex';
      throw malformed(`register ${index} is not ${LENGTHS[era].join(' or ')} bytes in ${encoding}`);
    }
    measurements[index] = { expected: bytes.toString('hex'), warnOnly };
  }
  const lengths = new Set(Object.values(measurements).map(({ expected }) => expected.length));
  if (lengths.size === 0) throw malformed('there are none, so any node could join');
  if (lengths.size > 1) throw malformed('their lengths differ');
  return measurements;
}

function decode(text: string, era: Era): Buffer | undefined {
  if (/^([0-9a-f]{2})+$/i.test(text)) return Buffer.from(text, 'hex');
  const bytes = Buffer.from(text, 'base64');
  return era === 'early' && bytes.toString('base64') === text ? bytes : undefined;
}

/** A generated configuration has these until someone fetches the real ones. */
export function assertNoPlaceholder(measurements: Measurements): void {
  const indices = Object.keys(measurements).filter((index) => /^(1234)+$/.test(measurements[index]?.expected ?? ''));
  if (indices.length === 0) return;
  throw refusal(
    'constellation/measurements-placeholder',
    say`The measurements are malformed: register ${{ registers: indices }} holds the placeholder 1234….`,
    advice`Give the image's own, or use ${option('fetchMeasurements', true)}.`,
  );
}

/** What would change, a line for each register. */
export function differences(live: Measurements, wanted: Measurements): string[] {
  const show = (each: Measurement | undefined) =>
    each ? `${each.expected} (${each.warnOnly ? 'warn-only' : 'enforced'})` : 'absent';
  return Object.keys({ ...live, ...wanted })
    .filter((index) => show(live[index]) !== show(wanted[index]))
    .map((index) => `register ${index}: ${show(live[index])} to ${show(wanted[index])}`);
}

export function sameMeasurements(a: Measurements, b: Measurements): boolean {
  return differences(a, b).length === 0;
}

/** Each enforced register that would no longer be. Only listed registers are verified, so dropping one counts. */
export function weakenings(live: Measurements, wanted: Measurements): string[] {
  return Object.entries(live)
    .filter(([index, { warnOnly }]) => !warnOnly && wanted[index]?.warnOnly !== false)
    .map(([index]) => `register ${index} would ${wanted[index] ? 'become warn-only' : 'be dropped'}`);
}
