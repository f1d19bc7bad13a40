import { commandLineOf, joined, type Remedy } from '../../../src/api/remedies.js';
import type { Action } from '../../../src/console/api.js';
import { fieldsOf } from '../targets.js';
import { CommandAction, ControlAction } from './actions.js';

/** A remedy with its actions. `type` is the kind of upgrade, whose form names the options. */
export function Advice({ of, type }: { of: Remedy | undefined; type?: string }) {
  const parts = joined([of]);
  return parts.map((part, index) => {
    // Code quotes around an action are for a terminal.
    if (typeof part === 'string') return parts.length > 1 ? part.replace(/^`(?=\W|$)|(?<=\s)`$/g, '') : part;
    const key = `${index} ${commandLineOf(part)}`;
    if (part.action === 'control') return <ControlAction key={key} action={part} />;
    return part.action === 'option' ? (
      <OptionAction key={key} action={part} type={type} />
    ) : (
      <CommandAction key={key} action={part} />
    );
  });
}

function OptionAction({ action, type }: { action: Extract<Action, { action: 'option' }>; type?: string }) {
  const field = fieldsOf(type)[action.key];
  const value = action.args.slice(1).join(', ');
  if (!field)
    return (
      <>
        <code>{commandLineOf(action)}</code> (on the command line)
      </>
    );
  return (
    <>
      {value && <code>{value}</code>}
      {value && ' in '}the plan's field “{field.label}”
    </>
  );
}
