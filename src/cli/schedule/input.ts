/** What the flags of a schedule do to its input. Whatever is malformed in it is left for the schema to refuse. Pure. */
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { didYouMean } from '../../api/suggest.js';
import { dig, isJsonObject, type JsonObject } from '../../kube/objects.js';
import { leavesOf, type Path, withValueAt } from '../../kube/paths.js';
import { given } from '../../terminal/flags.js';
import type { WindowFlags } from '../../terminal/window-flags.js';

export interface Scheduled {
  type: string;
  input: JsonObject;
}

type Flags = WindowFlags & { onFailure?: string };

export function runWithFlags(run: JsonObject, flags: Flags): JsonObject {
  const { window = flags.window || flags.blackout ? {} : undefined } = run;
  return {
    ...run,
    ...given({ window: isJsonObject(window) ? windowWithFlags(window, flags) : undefined, onFailure: flags.onFailure }),
  };
}

export function fleetWithFlags(fleet: JsonObject, { onFailure, ...flags }: Flags): JsonObject {
  const parts = partsOf(fleet).map((path) => ({ path, part: dig(fleet, ...path) }));
  const failing = parts
    .filter(({ part }) => onFailure && isJsonObject(dig(part, 'upgrade')))
    .reduce((result, { path }) => withValueAt(result, [...path, 'upgrade', 'onFailure'], onFailure), fleet);
  const path = windowPathOf({ type: 'upgradeFleet', input: fleet }).slice(0, -1);
  const holder = dig(failing, ...path);
  if (!isJsonObject(holder)) return fleet;
  // A stage or a wave takes its time zone from the fleet's window, so there has to be one.
  const needsZone = flags.timeZone && parts.some(({ part }) => dig(part, 'window'));
  return withValueAt(failing, path, runWithFlags({ ...(needsZone && { window: {} }), ...holder }, flags));
}

/** The paths of a fleet itself, its stages and their waves. */
function partsOf(fleet: JsonObject, path: Path = []): Path[] {
  const inner = ['stages', 'waves'].flatMap((key) => {
    const list = dig(fleet, ...path, key);
    return Array.isArray(list) ? list.flatMap((_, index) => partsOf(fleet, [...path, key, index])) : [];
  });
  return [path, ...inner];
}

export function windowPathOf({ type, input }: Scheduled): Path {
  return type === 'upgradeFleet' && !input.stages ? ['upgrade', 'window'] : ['window'];
}

/** `--window` replaces the hours, and `--blackout` adds to the blackouts. Hours keep the zone that they came with. */
function windowWithFlags(own: JsonObject, { window: open, blackout, timeZone }: Flags): JsonObject {
  const { blackouts = [] } = own;
  return {
    ...own,
    ...given({
      timeZone: open ? timeZone : (own.timeZone ?? timeZone),
      open,
      blackouts: blackout && Array.isArray(blackouts) ? [...blackouts, ...blackout] : undefined,
    }),
  };
}

/** A schedule with another cluster or target. `target` is what `targetInputOf` gives. */
export function withTarget({ type, input }: Scheduled, cluster: string | undefined, target: JsonObject): Scheduled {
  if (type === 'upgradeFleet' ? cluster || given(target) : type !== 'upgradeProviders' && given(target)) {
    const message = say`The schedule runs ${{ type }}, whose target these flags cannot change.`;
    throw refusal('usage/flags-of-providers', message, 'Give its new input with --file.');
  }
  const merged = (key: string) => target[key] && { ...(input[key] as object), ...(target[key] as object) };
  const changed = {
    ...input,
    ...target,
    ...given({ cluster, policy: merged('policy'), providers: merged('providers') }),
  };
  // A target is a contract or providers, and never both.
  const other = target.contract ? 'providers' : target.providers ? 'contract' : undefined;
  return { type, input: other ? withValueAt(changed, [other], undefined) : changed };
}

/** A new file must not turn a schedule that only plans, asks first or keeps to a window into one that does not. */
export function withGuardsOf(old: Scheduled, file: Scheduled): Scheduled {
  const upgradesOf = ({ type, input }: Scheduled): Path[] =>
    type === 'upgradeFleet'
      ? partsOf(input)
          .map((path) => [...path, 'upgrade'])
          .filter((path) => dig(input, ...path))
      : [[]];
  const onFailure = new Set(upgradesOf(old).map((path) => dig(old.input, ...path, 'onFailure')));
  const guards: [Path, unknown][] = [
    [['planOnly'], old.input.planOnly],
    [['requireApproval'], old.input.requireApproval],
    [windowPathOf(file), dig(old.input, ...windowPathOf(old))],
    // Where the waves differ in it, it was the old file's, and not the flag's.
    ...upgradesOf(file).map((path): [Path, unknown] => [
      [...path, 'onFailure'],
      onFailure.size === 1 ? [...onFailure][0] : undefined,
    ]),
  ];
  const input = guards.reduce((all, [path, value]) => withValueAt(all, path, dig(all, ...path) ?? value), file.input);
  return { ...file, input };
}

/** `keys` have dots between their parts. */
export function without(input: JsonObject, keys: string[]): JsonObject {
  const paths = [...leavesOf(input)].flatMap(({ path, value }) =>
    value === undefined ? [] : path.map((_, index) => path.slice(0, index + 1)),
  );
  const known = new Map(
    paths.filter((path) => path.every((key) => typeof key === 'string')).map((path) => [path.join('.'), path]),
  );
  return keys.reduce((result, key) => {
    const path = known.get(key);
    if (path) return withValueAt(result, path, undefined);
    const remedy = didYouMean(key, [...known.keys()]) ?? '`pawl schedule describe` shows the input.';
    throw refusal('usage/unset-unknown', say`The schedule's input has no "${{ key }}".`, remedy);
  }, input);
}
