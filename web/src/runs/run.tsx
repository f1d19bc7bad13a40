import './runs.css';
import { Link } from 'wouter';
import { subjectOf } from '../../../src/api/run.js';
import type { RunPage, RunStatus } from '../../../src/console/api.js';
import { isFleet } from '../../../src/fleet/state.js';
import { useAddress } from '../parts/address.js';
import { Controls } from '../parts/controls.js';
import { Loaded } from '../parts/loaded.js';
import { AboutRun } from '../parts/options.js';
import { Page, Section } from '../parts/page.js';
import { PlanView, Warnings } from '../parts/plan.js';
import { inWords, State, stateOfRun } from '../parts/state.js';
import { useRun } from '../reading.js';
import { Approval } from './approvals.js';
import { Pipeline } from './fleet.js';
import { Machines } from './machines.js';
import { Members } from './members.js';
import { People } from './people.js';
import { Progress } from './progress.js';
import { Timeline } from './timeline.js';
import { Ending, needsSomeone, Trouble } from './trouble.js';

const awaitsApproval = ({ status, terminated }: RunPage) => status.phase === 'awaitingApproval' && !terminated;

export function Run({ run }: { run: string }) {
  const [address] = useAddress();
  const reading = useRun(run, address.get('cluster'));
  const { data: page } = reading;
  return (
    <Page
      title={page ? subjectOf(page.status, '') : `Run ${run}`}
      about={page && <Summary page={page} isOld={Boolean(reading.error || page.unserved)} />}
      beside={page && !needsSomeone(page) && !awaitsApproval(page) && <Controls page={page} />}
    >
      <Loaded reading={reading}>
        {(read) => (
          <AboutRun run={read.status}>
            <Whole page={read} />
          </AboutRun>
        )}
      </Loaded>
    </Page>
  );
}

function Summary({ page: { status, terminated }, isOld }: { page: RunPage; isOld: boolean }) {
  const { outcome, phase, type, run, mode, pending } = status;
  return (
    <span role="status">
      <State is={stateOfRun({ outcome, phase, terminated })} /> {isOld && 'when last seen; '}
      {inWords(type)}
      {mode !== 'upgrade' && !outcome && `; ${mode} under way`}
      {pending && `; ${pending} at the next safe point`}
      <span className="d-none d-md-inline"> · {run}</span>
    </span>
  );
}

function Whole({ page }: { page: RunPage }) {
  const { status, terminated, unserved } = page;
  // A fleet's are about its clusters, which its page shows anyway.
  const warnings = isFleet(status) ? [] : status.warnings;
  return (
    <>
      {status.result ? <Ending page={page} /> : <Trouble page={page} />}
      {awaitsApproval(page) && <Approval page={page} title="Awaiting approval" controls={!needsSomeone(page)} />}
      {!terminated && !unserved && <Progress page={page} />}
      {isFleet(status) ? (
        status.clusters.length > 0 && (
          <>
            <Pipeline status={status} />
            <Members page={page} status={status} />
          </>
        )
      ) : (
        <div className="panels">
          {status.steps.length > 0 && <Timeline page={page} status={status} />}
          <Machines status={status} />
        </div>
      )}
      <div className="panels">
        {!isFleet(status) && status.plan && (
          <Section title="Plan">
            <PlanView plan={status.plan} changes={page.changes} />
          </Section>
        )}
        <Section title="Request" about={status.run} beside={<Links page={page} />}>
          {!awaitsApproval(page) && <People status={status} />}
          <Warnings warnings={warnings} />
          {!isFleet(status) && <WayBack status={status} />}
        </Section>
      </div>
    </>
  );
}

function Links({ page: { status, temporalUrl } }: { page: RunPage }) {
  return (
    <>
      <Link href={`/history?${new URLSearchParams({ search: status.run })}`}>Record</Link>
      {temporalUrl && <a href={temporalUrl}>History in Temporal</a>}
    </>
  );
}

function WayBack({ status: { type, outcome, cluster } }: { status: RunStatus }) {
  if (type !== 'upgradeProviders' || outcome !== 'done') return null;
  const plan = new URLSearchParams({ management: cluster, type: 'rollbackUpgrade' });
  return <Link href={`/plan?${plan}`}>Plan a rollback of this cluster's last provider upgrade</Link>;
}
