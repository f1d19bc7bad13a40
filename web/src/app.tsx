import { useMutation } from '@tanstack/react-query';
import { Button, Container, Nav } from 'react-bootstrap';
import { Link, Redirect, Route, Switch, useLocation } from 'wouter';
import type { Me } from '../../src/console/api.js';
import { ask, useApi } from './api.js';
import { Approvals } from './pages/approvals.js';
import { Clusters } from './pages/clusters.js';
import { History } from './pages/history.js';
import { Login } from './pages/login.js';
import { Planning } from './pages/planning.js';
import { Run } from './pages/run.js';
import { Runs } from './pages/runs.js';
import { Schedules } from './pages/schedules.js';
import { Confirming } from './parts/controls.js';
import { Fault, Loaded } from './parts/loaded.js';
import { Page } from './parts/page.js';

const VIEWS = ['Clusters', 'Runs', 'Approvals', 'Schedules', 'History'];

export function App() {
  const me = useApi<Me>('/api/me');
  const [location] = useLocation();
  const logOut = useMutation({
    mutationFn: () => ask('/auth/logout', {}),
    onSuccess: () => window.location.assign('/'),
  });
  return (
    <>
      <header className="bg-body-tertiary border-bottom mb-3">
        <Container fluid="xxl" className="d-flex flex-wrap align-items-center column-gap-4 py-2">
          <span className="fs-4 fw-bold">pawl</span>
          <Nav as="nav" variant="underline" aria-label="Views" className="me-auto">
            {VIEWS.map((view) => {
              const href = `/${view.toLowerCase()}`;
              const active = location.startsWith(href);
              return (
                <Nav.Link key={view} as={Link} href={href} active={active} aria-current={active ? 'page' : undefined}>
                  {view}
                </Nav.Link>
              );
            })}
          </Nav>
          {me.data && <span>{me.data.verified ? me.data.name : `${me.data.name} (unverified)`}</span>}
          {me.data?.verified && (
            <Button size="sm" variant="secondary" onClick={() => logOut.mutate()}>
              Log out
            </Button>
          )}
        </Container>
      </header>
      <Container as="main" fluid="xxl" className="pb-5">
        <Fault error={logOut.error} />
        {me.data ? (
          <Confirming key={location}>
            <Views me={me.data} />
          </Confirming>
        ) : (
          <Page title="Welcome">
            <Loaded query={me}>{() => null}</Loaded>
          </Page>
        )}
      </Container>
    </>
  );
}

function Views({ me }: { me: Me }) {
  return (
    <Switch>
      <Route path="/">
        <Redirect to="/clusters" replace />
      </Route>
      <Route path="/clusters" component={Clusters} />
      <Route path="/plan" component={Planning} />
      <Route path="/runs" component={Runs} />
      <Route path="/runs/:run">{({ run }) => <Run key={run} run={run} />}</Route>
      <Route path="/approvals" component={Approvals} />
      <Route path="/schedules" component={Schedules} />
      <Route path="/history" component={History} />
      <Route path="/login/:challenge">{({ challenge }) => <Login me={me} challenge={challenge} />}</Route>
      <Route>
        <Page title="No such page">
          Begin at <Link href="/clusters">Clusters</Link>.
        </Page>
      </Route>
    </Switch>
  );
}
