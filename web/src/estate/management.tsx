import type { ClusterReport, ComponentReport } from '../../../src/api/report.js';
import { supportLines, v1beta1Entries } from '../../../src/cli/render/inventory-versions.js';
import { Section } from '../parts/page.js';
import { State } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { columnsOf } from './cells.js';
import type { Estate } from './reports.js';
import { distanceOfComponent, type Row } from './rows.js';
import { Summary } from './summary.js';

const COMPONENTS: Column<ComponentReport>[] = [
  { name: 'Name', cell: ({ name, external }) => (external ? `${name} (not upgraded by pawl)` : name) },
  { name: 'Release', cell: ({ version = 'unknown' }) => version },
  { name: 'State', cell: (component) => <State is={distanceOfComponent(component)} /> },
  { name: 'Newest patch', cell: ({ newestPatch }) => newestPatch },
  { name: 'Newest', cell: ({ newest }) => newest },
  { name: 'Contract', cell: ({ contract }) => contract },
];

export function Management({ estate, row, report }: { estate: Estate; row: Row; report: ClusterReport }) {
  const { components, workloads, v1beta1, state } = report;
  const none = state === 'complete' ? 'None.' : 'None in the part that could be read.';
  const end = v1beta1?.endsWith ? `, which ends with Cluster API ${v1beta1.endsWith}` : '';
  const findings = [
    ...components.flatMap((each) => supportLines(report, each)),
    ...(row.usesV1beta1 ? [`It still uses v1beta1${end}.`] : []),
    ...v1beta1Entries(report).map(({ text }) => text),
  ];
  const machines = workloads.reduce((sum, each) => sum + each.machines.total, 0);
  return (
    <>
      <Summary
        row={row}
        facts={workloads.length > 0 ? { 'Workload clusters': workloads.length, 'Their Machines': `${machines}` } : {}}
        findings={findings}
        none={none}
      />
      <Section title="Providers and cert-manager">
        <PagedTable
          id="providers"
          label="Providers"
          columns={COMPONENTS}
          rows={components}
          keyOf={({ name }) => name}
          empty={none}
        />
      </Section>
      <Section title="Workload clusters">
        <PagedTable
          label="Its workload clusters"
          columns={columnsOf(estate)}
          rows={estate.rows.filter(({ workload }) => workload)}
          keyOf={({ key }) => key}
          empty={none}
          pageSize={10}
        />
      </Section>
    </>
  );
}
