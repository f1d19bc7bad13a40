import { type ReactNode, useEffect, useState } from 'react';
import { ErrorBoundary } from 'react-error-boundary';
import { Link, Route, Switch, useLocation } from 'wouter';
import type { Cause, Me } from '../../src/console/api.js';
import { ApiError } from './api.js';
import { Cluster } from './estate/cluster.js';
import { Clusters } from './estate/clusters.js';
import { Glance } from './estate/glance.js';
import { Login } from './login.js';
import { Confirming } from './parts/confirm.js';
import { Fault, Loaded } from './parts/loaded.js';
import { Navigation } from './parts/navigation.js';
import { Page } from './parts/page.js';
import { Planning } from './planning/page.js';
import { useApi } from './reading.js';
import { RoutePage } from './route/page.js';
import { Approvals } from './runs/approvals.js';
import { History } from './runs/history.js';
import { Run } from './runs/run.js';
import { Runs } from './runs/runs.js';
import { Schedules } from './runs/schedules.js';

/** The server puts an error into the document where it was asked for something that is no view, and failed. */
function faultOfDocument(): ApiError | undefined {
  const encoded = document.querySelector('meta[name=causes]')?.getAttribute('content');
  return encoded ? new ApiError(JSON.parse(decodeURIComponent(encoded)) as Cause[]) : undefined;
}

export function App() {
  const me = useApi<Me>('/api/me');
  const [location] = useLocation();
  const [first] = useState({ location, fault: faultOfDocument() });
  // biome-ignore lint/correctness/useExhaustiveDependencies: each view begins at its top
  useEffect(() => void window.scrollTo(0, 0), [location]);
  return (
    <div className="shell">
      <Navigation me={me.data} />
      <main>
        {first.fault && first.location === location ? (
          <Failed error={first.fault} />
        ) : me.data ? (
          <Confirming>
            <ErrorBoundary key={location} fallbackRender={({ error }) => <Failed error={error as Error} />}>
              <Views me={me.data} />
            </ErrorBoundary>
          </Confirming>
        ) : (
          <Page title="Welcome">
            <Loaded reading={me}>{() => null}</Loaded>
          </Page>
        )}
      </main>
    </div>
  );
}

function Views({ me }: { me: Me }) {
  return (
    <Switch>
      <Route path="/" component={Glance} />
      <Route path="/clusters" component={Clusters} />
      <Route path="/clusters/:cluster" component={Cluster} />
      <Route path="/clusters/:cluster/:namespace/:name" component={Cluster} />

      <Route path="/plan" component={Planning} />
      <Route path="/route" component={RoutePage} />

      <Route path="/runs" component={Runs} />
      <Route path="/runs/:run">{({ run }) => <Run run={run} />}</Route>
      <Route path="/approvals" component={Approvals} />
      <Route path="/schedules" component={Schedules} />
      <Route path="/history" component={History} />

      <Route path="/login/:challenge">{({ challenge }) => <Login me={me} challenge={challenge} />}</Route>
      <Route>
        <DeadEnd title="No such page" />
      </Route>
    </Switch>
  );
}

function Failed({ error }: { error: Error }) {
  return (
    <DeadEnd title="That did not work">
      <Fault error={error} />
    </DeadEnd>
  );
}

function DeadEnd({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <Page title={title}>
      {children}
      <Link href="/">Go to the first page</Link>
    </Page>
  );
}
