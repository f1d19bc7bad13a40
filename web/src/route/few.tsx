import { type ReactNode, useState } from 'react';
import { Button } from 'react-bootstrap';

const STEP = 50;

interface Props<Item> {
  of: Item[];
  most?: number;
  children(item: Item): ReactNode;
}

/** The first few, and a button for more. */
export function Few<Item>({ of, most = 5, children }: Props<Item>) {
  const [shown, setShown] = useState(most);
  return (
    <>
      {of.slice(0, shown).map((item) => children(item))}
      {of.length > shown && (
        <Button size="sm" variant="link" className="p-0 align-baseline" onClick={() => setShown(shown + STEP)}>
          and {of.length - shown} more
        </Button>
      )}
    </>
  );
}

export function Names({ of }: { of: string[] }) {
  return (
    <div className="names small text-body-secondary">
      <Few of={of} most={3}>
        {(name) => <span key={name}>{name}</span>}
      </Few>
    </div>
  );
}
