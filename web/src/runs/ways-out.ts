/** What a run's page puts beside the cause of a halt. Pure. */
import { type Advice, advice, control } from '../../../src/api/remedies.js';
import type { Control, RunPage } from '../../../src/console/api.js';
import { fleetSkippedBy, runShownBy } from '../parts/commands.js';

/** For a control that the run takes, and that its advice does not mention. */
const LEADS: Record<Control, string> = {
  approve: 'Let it start',
  pause: 'Stop for now',
  resume: 'Go on',
  rollback: 'Or go back',
  abort: 'Or end the run',
};

/** Each control that is offered is in it once. `skipsBeside`: the clusters in trouble have buttons of their own. */
export function waysOutOf({ status, offers, terminated }: RunPage, skipsBeside = false): Advice[] {
  const { run, next, nextAdvice = next.map((text) => [text]) } = status;
  const isHere = (part: Advice[number]) =>
    typeof part !== 'string' &&
    part.action === 'command' &&
    (runShownBy(part.args) === run || (skipsBeside && fleetSkippedBy(part.args) === run));
  // One that has lost both its workflow and its lock still gives its last advice.
  const own = terminated && offers.length === 0 ? [] : nextAdvice.filter((each) => !each.some(isHere));
  const named = own
    .flat()
    .flatMap((part) => (typeof part !== 'string' && part.action === 'control' && part.run === run ? part.control : []));
  const others = offers.filter((offer) => !named.includes(offer.control));
  return [...own, ...others.map((offer) => advice`${LEADS[offer.control]}: ${control(offer.control, run)}`)];
}
