/** Pure. */
import type { ScheduledWindow } from '../../../src/console/api.js';

const UNTOLD = { laterWaves: 'a later wave may have to wait', owners: "a cluster's owner may have set another window" };

/** What a scheduled run does about its windows, a phrase each. It is "in its window" only where nothing else can hold it up. */
export function describeWindow({ waits, untold }: ScheduledWindow, timeOf: (at: string) => string): string[] {
  if (waits.length === 0)
    return [
      untold.length === 0 ? 'in its window' : `may start, but ${untold.map((each) => UNTOLD[each]).join(', and ')}`,
    ];
  return waits.map(({ wave, opensAt, atEarliest }) => {
    const who = wave && atEarliest ? `wave ${wave} ` : '';
    return opensAt
      ? `${who}waits until ${timeOf(opensAt)}${atEarliest ? ', or later' : ''}`
      : `${who}has no window left`;
  });
}
