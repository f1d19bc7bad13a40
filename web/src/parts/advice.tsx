import { commandLineOf, joined, type Remedy } from '../../../src/api/remedies.js';
import { CommandAction, ControlAction } from './actions.js';
import { OptionAction } from './options.js';

/** A remedy with its actions. */
export function Advice({ of }: { of: Remedy | undefined }) {
  const parts = joined([of]);
  return parts.map((part, index) => {
    // Code quotes around an action are for a terminal.
    if (typeof part === 'string') return parts.length > 1 ? part.replace(/^`(?=\W|$)|(?<=\s)`$/g, '') : part;
    const key = `${index} ${commandLineOf(part)}`;
    if (part.action === 'control') return <ControlAction key={key} action={part} />;
    return part.action === 'option' ? (
      <OptionAction key={key} action={part} />
    ) : (
      <CommandAction key={key} action={part} />
    );
  });
}
