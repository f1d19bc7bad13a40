import type { ReactNode } from 'react';
import { subjectOf } from '../../../src/api/run.js';
import type { RunPage, Waiting } from '../../../src/console/api.js';
import { ToApprove } from '../parts/approval.js';
import { Controls } from '../parts/controls.js';
import { Loaded } from '../parts/loaded.js';
import { Page, Section } from '../parts/page.js';
import { Warnings } from '../parts/plan.js';
import { inWords, RunLink } from '../parts/state.js';
import { useApi } from '../reading.js';
import { People } from './people.js';

const isMine = ({ offers }: RunPage) => offers.some(({ control, obstacle }) => control === 'approve' && !obstacle);

export function Approvals() {
  const reading = useApi<Waiting>('/api/approvals', 5000);
  return (
    <Page title="Approvals" about="A run appears here once it has been planned and needs an approval.">
      <Loaded reading={reading}>
        {({ runs, faults }) => (
          <>
            <Warnings warnings={faults} />
            {runs.length + faults.length === 0 && <p className="empty">Nothing awaits approval.</p>}
            <Queue title="Waiting for you" pages={runs.filter(isMine)} />
            <Queue title="Waiting for others" pages={runs.filter((page) => !isMine(page))} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Queue({ title, pages }: { title: string; pages: RunPage[] }) {
  if (pages.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2 className="queue">{title}</h2>
      {pages.map((page) => {
        const { run, type } = page.status;
        const about = (
          <>
            {inWords(type)}. Review its plan: <RunLink run={run} />
          </>
        );
        return <Approval key={run} page={page} title={subjectOf(page.status, '')} about={about} controls />;
      })}
    </section>
  );
}

export function Approval(props: { page: RunPage; title: string; about?: ReactNode; controls: boolean }) {
  const { page, title, about, controls } = props;
  return (
    <Section title={title} about={about}>
      <div className="approval">
        <div>
          <ToApprove status={page.status} />
          {controls && <Controls page={page} />}
        </div>
        <People status={page.status} />
      </div>
    </Section>
  );
}
