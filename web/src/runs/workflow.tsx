/** A schedule, and a fleet whose member works, know a run only by its workflow. */
import type { ReactNode } from 'react';
import { Link, Redirect } from 'wouter';
import type { RunPage } from '../../../src/console/api.js';
import { Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { pathOf } from '../paths.js';
import { useApi } from '../reading.js';

/** A workflow that has only just started has no run yet. */
const AGAIN_MS = 3000;

export function WorkflowLink({ workflowId, children }: { workflowId: string; children: ReactNode }) {
  return <Link href={`/runs?${new URLSearchParams({ workflow: workflowId })}`}>{children}</Link>;
}

export function RunOfWorkflow({ workflowId }: { workflowId: string }) {
  const reading = useApi<RunPage>(pathOf('api', 'runs', workflowId), AGAIN_MS);
  return (
    <Page title="Run">
      <Loaded reading={reading}>{({ status }) => <Redirect to={pathOf('runs', status.run)} replace />}</Loaded>
    </Page>
  );
}
