import { useState } from 'react';
import { parseJson } from '../../../src/lib/json.js';
import { useAddress } from '../parts/address.js';
import { type Fields, type Values, valuesIn } from './fields.js';

/** A browser may forbid storage, or be out of it. What is typed then lasts as long as its view. */
function withStorage<Answer>(use: (storage: Storage) => Answer): Answer | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

/** State that outlasts a reload and a login, in this tab. */
export function useKept<Value>(key: string): [Value | undefined, (value: Value | undefined) => void] {
  const stored = () => ({ key, value: withStorage((all) => parseJson(all.getItem(key) ?? '')) as Value | undefined });
  const [state, setState] = useState(stored);
  if (state.key !== key) setState(stored());
  const set = (value: Value | undefined) => {
    withStorage((all) => (value ? all.setItem(key, JSON.stringify(value)) : all.removeItem(key)));
    setState({ key, value });
  };
  return [state.key === key ? state.value : undefined, set];
}

export interface Draft {
  /** What the URL has, and so what was last asked. */
  asked: Values;
  /** That, with what has been typed since. */
  values: Values;
  change(changes: Values): void;
  /** Makes `values`, with these changes, what is asked. */
  submit(changes?: Values): void;
}

/** `subject` tells this form from the same one for other clusters. */
export function useDraft(subject: string, fields: Fields): Draft {
  const [address, setAddress] = useAddress();
  const asked = valuesIn(fields, address);
  const keyOf = (each: Values) => JSON.stringify([subject, Object.entries(each).filter(([, is]) => is)]);
  const [edits, setEdits] = useKept<Values>(keyOf(asked));
  const values = { ...asked, ...edits };
  return {
    asked,
    values,
    change: (changes) => setEdits({ ...edits, ...changes }),
    submit(changes) {
      const next = { ...values, ...changes };
      setEdits(undefined);
      // What was typed over the same request on an earlier visit must not replace what has just been asked.
      withStorage((all) => all.removeItem(keyOf(valuesIn(fields, new URLSearchParams(next)))));
      setAddress({ ...next, focus: '' });
    },
  };
}
