import { type ReactNode, Suspense, useState } from 'react';
import { Button } from 'react-bootstrap';
import { Section } from './page.js';

interface Props {
  title: string;
  about?: ReactNode;
  /** The same facts as the picture. */
  table: ReactNode;
  /** The picture. One that is drawn by the chart library is loaded with `lazy`, since that is large. */
  children: ReactNode;
}

/** A panel with a picture, and its table behind it. */
export function Figure({ title, about, table, children }: Props) {
  const [isTable, setTable] = useState(false);
  const [other, verb] = [isTable ? 'picture' : 'table', 'Show as a'];
  const toggle = (
    <Button size="sm" variant="plain" aria-label={`${verb} ${other}: ${title}`} onClick={() => setTable(!isTable)}>
      {verb} {other}
    </Button>
  );
  return (
    <Section title={title} about={about} beside={toggle}>
      {isTable ? table : <Suspense>{children}</Suspense>}
    </Section>
  );
}
