import { option } from '../../../src/api/remedies.js';
import type { PoolReport, WorkloadDetails, WorkloadReport } from '../../../src/api/report.js';
import { awaitsOperator, type RunView } from '../../../src/api/run.js';
import { skewText } from '../../../src/cli/render/inventory-versions.js';
import { describeWindow } from '../../../src/run/window-text.js';
import { AboutCluster } from '../parts/options.js';
import { Section } from '../parts/page.js';
import { State } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Day, Time } from '../parts/time.js';
import { CertificatesEnd, readyText } from './cells.js';
import type { Row } from './rows.js';
import { Summary } from './summary.js';

const POOLS: Column<PoolReport>[] = [
  { name: 'Name', cell: ({ name }) => name },
  { name: 'Kind', cell: ({ kind }) => kind },
  { name: 'Version', cell: ({ version }) => version },
  { name: 'Kubelets', cell: ({ kubelets }) => kubelets.join(', ') },
  { name: 'Replicas', cell: ({ desired }) => desired },
  { name: 'Machines', cell: ({ machines }) => readyText(machines) },
];

const CHARTS: Column<NonNullable<WorkloadDetails['charts']>[number]>[] = [
  { name: 'Chart', cell: ({ chart }) => chart },
  { name: 'Version', cell: ({ version = 'latest' }) => version },
  { name: 'Release', cell: ({ release }) => release },
  { name: 'Skew', cell: ({ program, skew }) => program && <State is={skew ? 'warn' : 'none'}>{skewText(skew)}</State> },
];

/** A run that has stopped with the lock can be replaced. All else that refuses a plan has its way out in that plan. */
function remediesOf({ obstacles }: WorkloadReport) {
  const held = obstacles.filter(
    ({ code, facts }) => code === 'claim/held' && awaitsOperator(facts as Pick<RunView, 'phase'>),
  );
  return new Map(held.map(({ message, facts }) => [message, option('supersede', facts.run)]));
}

export function Workload({ row, report }: { row: Row; report: WorkloadReport }) {
  const { details, certificatesExpireAt: expiry, coreDNS, ownerRules: { window, freeze } = {} } = report;
  const remedies = remediesOf(report);
  const facts = {
    Available: row.available.join(', ') || <State is={row.distance} />,
    Machines: readyText(row.machines),
    Certificates:
      expiry &&
      (row.certificatesEnd ? (
        <CertificatesEnd at={expiry} />
      ) : (
        <>
          end <Day at={expiry} />
        </>
      )),
    CoreDNS: coreDNS,
    ClusterClass: details?.clusterClass,
    Window: window && describeWindow(window),
    Freeze: freeze && (
      <>
        {freeze.from && (
          <>
            from <Time at={freeze.from} />{' '}
          </>
        )}
        until <Time at={freeze.until} /> ({freeze.reason})
      </>
    ),
  };
  return (
    <>
      <AboutCluster place={{ cluster: row.cluster, namespace: report.namespace, name: report.name }}>
        <Summary
          remedies={remedies}
          row={row}
          facts={facts}
          findings={[...remedies.keys(), ...row.findings]}
          none="None here. A plan also looks inside the cluster."
        />
      </AboutCluster>
      <Section title="Control plane and pools">
        <PagedTable
          id="pools"
          label="Pools"
          columns={POOLS}
          rows={details?.pools ?? []}
          keyOf={({ kind, name }) => `${kind} ${name}`}
          empty="None could be read."
        />
      </Section>
      <Section title="Add-ons" about="Those that Cluster API's add-on provider for Helm installs.">
        <PagedTable
          id="charts"
          label="Charts"
          columns={CHARTS}
          rows={details?.charts ?? []}
          keyOf={({ release }) => release}
          empty={details?.charts ? 'None.' : 'The worker may not list HelmReleaseProxies.'}
        />
      </Section>
    </>
  );
}
