import { Card } from 'react-bootstrap';
import { subjectOf } from '../../../src/api/run.js';
import type { RunPage, Waiting } from '../../../src/console/api.js';
import { Loaded } from '../parts/loaded.js';
import { Page, Section } from '../parts/page.js';
import { People } from '../parts/people.js';
import { Warnings } from '../parts/plan.js';
import { inWords, RunLink } from '../parts/state.js';
import { useApi } from '../reading.js';

const isMine = ({ offers }: RunPage) => offers.some(({ control, obstacle }) => control === 'approve' && !obstacle);

/** A run is approved on its own page, where its plan is in view. */
export function Approvals() {
  const reading = useApi<Waiting>('/api/approvals', 5000);
  return (
    <Page title="Approvals">
      <Loaded reading={reading}>
        {({ runs, faults }) => (
          <>
            <Warnings warnings={faults} />
            <Queue title="Waiting for you" pages={runs.filter(isMine)} />
            <Queue title="Waiting for others" pages={runs.filter((page) => !isMine(page))} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Queue({ title, pages }: { title: string; pages: RunPage[] }) {
  return (
    <Section title={title}>
      {pages.length === 0 && <p>None. A run appears here once it has been planned and needs an approval.</p>}
      {pages.map(({ status }) => (
        <Card key={status.run} body className="mb-2">
          <h3 className="h6">
            {inWords(status.type)} on {subjectOf(status)}
          </h3>
          <People status={status} />
          Review its plan: <RunLink run={status.run} />
        </Card>
      ))}
    </Section>
  );
}
