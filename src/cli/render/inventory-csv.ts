/** `pawl report` for a spreadsheet: one table, with a row for each cluster, component, user of v1beta1 and workload cluster. */
import type { ClusterReport, Lifetime, OpenRun } from '../../api/report.js';
import { type Cell, csvOf } from '../../terminal/csv.js';
import { findingLines } from './inventory.js';
import { supportLines, v1beta1Entries } from './inventory-versions.js';

const COLUMNS = [
  ...(['kind', 'cluster', 'namespace', 'name', 'state', 'version', 'end_of_life', 'next_patch', 'next'] as const),
  ...(['skew', 'machines_ready', 'machines', 'run', 'run_phase', 'obstacles', 'details'] as const),
  ...(['certificates_expire', 'coredns'] as const),
];

type Row = Partial<Record<(typeof COLUMNS)[number], Cell>>;

export function csvLines(reports: ClusterReport[]): string[] {
  return csvOf(
    COLUMNS,
    reports.flatMap(rowsOf).map((row) => COLUMNS.map((column) => row[column])),
  );
}

function rowsOf(report: ClusterReport): Row[] {
  const { cluster, state, faults } = report;
  const common = ({ version, endOfLife, run }: Lifetime & { run?: OpenRun }): Row => ({
    cluster,
    version,
    end_of_life: endOfLife && new Date(endOfLife),
    run: run?.run,
    run_phase: run?.phase,
  });
  return [
    { kind: 'cluster', ...common(report), state, details: faults.join(' ') },
    ...report.components.map((component): Row => {
      const { name, version, external, newestPatch, newest } = component;
      const details = [...(external ? ['external'] : []), ...supportLines(report, component)].join(' ');
      const [next_patch, next] = [newestPatch, newest].map((each) => (each === version ? undefined : each));
      const state = !newest ? 'unknown' : next ? 'behind' : 'current';
      return { kind: 'component', cluster, name, state, version, next_patch, next, details };
    }),
    ...v1beta1Entries(report).map(
      ({ kind, name, text }): Row => ({ kind: 'v1beta1', cluster, name, state: kind, details: text }),
    ),
    ...report.workloads.map(
      (each): Row => ({
        kind: 'workload',
        ...common(each),
        namespace: each.namespace,
        name: each.name,
        next_patch: each.next.patch,
        next: each.next.minor,
        skew: each.skew,
        machines_ready: each.machines.ready,
        machines: each.machines.total,
        obstacles: [...new Set(each.obstacles.map(({ check }) => check))].join(' '),
        details: findingLines(each).join(' '),
        certificates_expire: each.certificatesExpireAt && new Date(each.certificatesExpireAt),
        coredns: each.coreDNS,
      }),
    ),
  ];
}
