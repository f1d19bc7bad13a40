/** What a schedule's run would wait for, as far as its input tells. Pure. */
import { type MaintenanceWindow, windowSchema } from '../api/window.js';
import { upgradeFleetSchema } from '../fleet/input.js';
import { askedWavesOf } from '../fleet/waves.js';
import { dig } from '../lib/json.js';
import { windowAt } from '../run/window.js';
import { kindOf } from '../upgrades/index.js';
import type { Schedule, ScheduledWindow } from './api.js';

const MOST_WAITS = 3;

/** A single run, or a wave. */
interface Part {
  wave?: string;
  type: string;
  window?: MaintenanceWindow;
}

function partsOf(type: string, input: unknown): Part[] {
  if (type !== 'upgradeFleet') return [{ type, window: windowSchema.safeParse(dig(input, 'window')).data }];
  const { data: fleet } = upgradeFleetSchema.safeParse(input);
  return (fleet ? askedWavesOf(fleet) : []).map(({ name, upgrade }) => ({
    wave: name,
    type: upgrade.type,
    window: upgrade.window as Part['window'],
  }));
}

/** One for each of its next times. Undefined where its input sets no window, or it only plans. */
export function windowsOf({ type, input, next }: Pick<Schedule, 'type' | 'input' | 'next'>) {
  const parts = dig(input, 'planOnly') ? [] : partsOf(type, input);
  return parts.some(({ window }) => window) ? next.map((time) => windowFrom(parts, Date.parse(time))) : undefined;
}

/** Each wave is taken to begin as early as it could: when the one before it may. */
function windowFrom(parts: Part[], start: number): ScheduledWindow {
  const waits: ScheduledWindow['waits'] = [];
  let at = start;
  for (const [index, { wave, window }] of parts.entries()) {
    const state = window && windowAt(window, at);
    if (!state || state.open) continue;
    waits.push({ wave, opensAt: state.opensAt, ...(index > 0 && { atEarliest: true }) });
    if (!state.opensAt || waits.length === MOST_WAITS) break;
    at = Date.parse(state.opensAt);
  }
  const untold = [
    ...(parts.slice(1).some(({ window }) => window) ? (['laterWaves'] as const) : []),
    ...(parts.some(({ type }) => kindOf(type)?.perWorkloadCluster) ? (['owners'] as const) : []),
  ];
  return { ...(waits[0] ? { open: false, opensAt: waits[0].opensAt } : { open: true }), waits, untold };
}
