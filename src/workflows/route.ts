import type { Preview, PreviewUpgradesInput, ReadEstateInput } from '../api/route.js';
import type { ROUTE_READS } from '../fleet/route/read.js';
import type { Estate } from '../run/estate.js';
import { answerOf, oneShotsOf } from './shell/calls.js';

type Reads = typeof ROUTE_READS;

/** What a route through one management cluster depends on. Reads only. */
export function readEstate(input: ReadEstateInput): Promise<Estate> {
  return answerOf(oneShotsOf<Reads>('Read the providers and the workload clusters').readWholeEstate(input));
}

/** What would refuse each of several upgrades today. Reads only. */
export function previewUpgrades(input: PreviewUpgradesInput): Promise<Preview[]> {
  return answerOf(oneShotsOf<Reads>('Plan the upgrades of a route').previewEachUpgrade(input));
}
