/** A remedy's control is a button, and its command a link where the console can do the same. */
import { Link } from 'wouter';
import { commandLineOf } from '../../../src/api/remedies.js';
import type { Action } from '../../../src/console/api.js';
import { useRun } from '../reading.js';
import { destinationOf } from './commands.js';
import { OfferButton } from './controls.js';
import { useAboutCluster } from './options.js';
import { RunLink } from './state.js';

/** The run's own page says whether it takes the control now, and whether this person may send it. */
export function ControlAction({ action }: { action: Extract<Action, { action: 'control' }> }) {
  const { data: page } = useRun(action.run, useAboutCluster());
  if (!page) return <RunLink run={action.run} />;
  const offer = page.offers.find(({ control }) => control === action.control);
  if (offer)
    return (
      <>
        <OfferButton page={page} offer={offer} className="my-1" />
        {offer.obstacle && <span className="small"> {offer.obstacle}</span>}
      </>
    );
  // The command also undoes a run that has ended.
  if (action.control === 'rollback' && page.status.outcome === 'done') return <code>{commandLineOf(action)}</code>;
  return (
    <>
      <RunLink run={page.status.run} /> (it takes no {action.control} now)
    </>
  );
}

export function CommandAction({ action }: { action: Extract<Action, { action: 'command' }> }) {
  const destination = destinationOf(action.args, useAboutCluster());
  if (!destination) return <code>{commandLineOf(action)}</code>;
  const { href, label } = destination;
  // Only the browser's own link scrolls to a part of a page.
  return href.includes('#') ? <a href={href}>{label}</a> : <Link href={href}>{label}</Link>;
}
