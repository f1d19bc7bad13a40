import type { Refused } from '../../api/activities.js';
import type { OneShot } from '../../upgrades/kind.js';
import { slowActivities } from './calls.js';

const ATTEMPTS = 4;

type Calls<OneShots> = {
  [Name in keyof OneShots]: OneShots[Name] extends OneShot<infer Input, infer Answer>
    ? (input: Input) => Promise<Answer | Refused>
    : never;
};

/** The activities that a kind's `oneShots` become. */
export function oneShotsOf<OneShots>(summary: string): Calls<OneShots> {
  return slowActivities(summary, ATTEMPTS) as Calls<OneShots>;
}
