/** What the flags of `schedule create` add to an input. Whatever is malformed in it is left for the schema to refuse. */
import { isJsonObject, type JsonObject } from '../kube/objects.js';
import { given } from '../terminal/flags.js';
import type { WindowFlags } from '../terminal/window-flags.js';

type Flags = WindowFlags & { onFailure?: string };

export function runWithFlags(run: JsonObject, flags: Flags): JsonObject {
  const { window = flags.window || flags.blackout ? {} : undefined } = run;
  return {
    ...run,
    ...given({ window: isJsonObject(window) ? windowWithFlags(window, flags) : undefined, onFailure: flags.onFailure }),
  };
}

export function fleetWithFlags(fleet: JsonObject, flags: Flags): JsonObject {
  const { upgrade, waves } = fleet;
  if (!isJsonObject(upgrade) || !Array.isArray(waves)) return fleet;
  // A wave takes its time zone from the fleet's window, so there has to be one.
  const needsZone = flags.timeZone && waves.some((wave) => isJsonObject(wave) && wave.window);
  return {
    ...fleet,
    upgrade: runWithFlags({ ...(needsZone && { window: {} }), ...upgrade }, flags),
    waves: waves.map((wave) =>
      isJsonObject(wave) && isJsonObject(wave.upgrade)
        ? { ...wave, upgrade: runWithFlags(wave.upgrade, { onFailure: flags.onFailure }) }
        : wave,
    ),
  };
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
