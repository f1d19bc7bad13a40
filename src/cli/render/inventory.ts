/** `pawl report` for people. */
import {
  type AddonReport,
  type ClusterReport,
  type ComponentReport,
  type Finding,
  keyOfWorkload,
  type Lifetime,
  type OpenRun,
  type WorkloadReport,
} from '../../api/report.js';
import { describeWindow } from '../../run/window-text.js';
import { stateText, table } from '../../terminal/output.js';
import { paragraphs, titled } from '../../terminal/plan.js';

import { skewText, supportLines, v1beta1Lines } from './inventory-versions.js';

const NONE = '-';

export function inventoryLines(reports: ClusterReport[]): string[] {
  if (reports.length === 0) return ['No management cluster matches.'];
  const rowsOf = (rows: (report: ClusterReport) => string[][]) =>
    reports.flatMap((report) => rows(report).map((row) => [report.cluster, ...row]));
  const section = (head: string[], rows: string[][]) => (rows.length > 0 ? table([['CLUSTER', ...head], ...rows]) : []);
  const workloads = rowsOf((report) => report.workloads.map(workloadRow));
  return paragraphs(
    section(
      ['VERSION', 'END OF LIFE', 'RUN', 'REPORT'],
      rowsOf((report) => [[...lifetimeCells(report), runCell(report.run), report.state]]),
    ),
    section(
      ['COMPONENT', 'VERSION', 'NEWEST PATCH', 'NEWEST'],
      rowsOf((report) => report.components.map(componentRow)),
    ),
    section(
      ['WORKLOAD', 'VERSION', 'END OF LIFE', 'SKEW', 'MACHINES', 'CERTS END', 'COREDNS', 'NEXT', 'RUN', 'IN THE WAY'],
      workloads,
    ),
    workloads.length === 0 && reports.every(({ state }) => state === 'complete')
      ? ['No workload cluster matches.']
      : [],
    reports.flatMap(detailLines),
  );
}

function lifetimeCells({ version, endOfLife, pastEndOfLife }: Lifetime): string[] {
  return [version ?? NONE, endOfLife ? `${endOfLife}${pastEndOfLife ? ' (past)' : ''}` : NONE];
}

function runCell(open: OpenRun | undefined): string {
  return open ? `${open.run} (${stateText(open.phase)})` : NONE;
}

function componentRow({ name, version, external, newestPatch, newest }: ComponentReport): string[] {
  const offered = [newestPatch, newest].map((each) => (!each ? 'unknown' : each === version ? 'up to date' : each));
  return [external ? `${name} (external)` : name, version ?? 'unknown', ...offered];
}

function workloadRow(workload: WorkloadReport): string[] {
  const { skew, machines, next, run, obstacles } = workload;
  return [
    keyOfWorkload(workload),
    ...lifetimeCells(workload),
    String(skew ?? NONE),
    `${machines.ready}/${machines.total}`,
    workload.certificatesExpireAt?.slice(0, 10) ?? NONE,
    workload.coreDNS ?? NONE,
    [next.patch, next.minor].filter(Boolean).join(', ') || NONE,
    runCell(run),
    [...new Set(obstacles.map(({ check }) => check))].join(', ') || NONE,
  ];
}

function detailLines(report: ClusterReport): string[] {
  const { cluster, faults, components, workloads } = report;
  const unsupported = components.flatMap((each) => supportLines(report, each));
  const ofWorkloads = workloads.flatMap((each) => titled(`${cluster} ${keyOfWorkload(each)}`, findingLines(each)));
  return [...titled(cluster, [...faults, ...unsupported]), ...v1beta1Lines(report), ...ofWorkloads];
}

export function findingLines({ obstacles, warnings = [], addons = [], ownerRules }: WorkloadReport): string[] {
  const { window, freeze } = ownerRules ?? {};
  const isAhead = freeze?.from && !obstacles.some(({ code }) => code === 'freeze/active');
  const described = ({ check, message }: Finding) => `${message} [${check}]`;
  return [
    ...obstacles.map(described),
    ...warnings.map((each) => `Warning: ${described(each)}`),
    ...(isAhead ? [`Frozen from ${freeze.from} until ${freeze.until} (${freeze.reason}).`] : []),
    ...(window ? [`Window: ${describeWindow(window)}.`] : []),
    ...addons.map(addonLine),
  ];
}

function addonLine({ chart, version = 'latest', skew }: AddonReport): string {
  return `Add-on ${chart} ${version}: ${skewText(skew)}.`;
}
