/** Turns reports into the rows of the table of clusters. Pure. */
import {
  type ClusterReport,
  isBehind,
  type Lifetime,
  type OpenRun,
  type WorkloadReport,
} from '../../src/api/report.js';
import { sameMinor } from '../../src/lib/kubernetes-versions.js';

export interface Row {
  /** `CLUSTER`, or `CLUSTER/NAMESPACE/NAME`. */
  key: string;
  kind: 'management' | 'workload';
  cluster: string;
  labels: string[];
  version?: string;
  machines?: string;
  /** What there is to upgrade to, a line each. */
  behind: string[];
  /** An index of `DISTANCES`. */
  distance: number;
  findings: string[];
  run?: OpenRun;
}

export const DISTANCES = ['unknown', 'upToDate', 'patchBehind', 'minorBehind', 'pastEndOfLife'];

function distanceOf({ pastEndOfLife }: Lifetime, steps: { from?: string; to?: string }[], isKnown: boolean): number {
  if (pastEndOfLife) return 4;
  if (steps.length === 0) return isKnown ? 1 : 0;
  return steps.some(({ from, to }) => !sameMinor(from, to)) ? 3 : 2;
}

export function rowsOf(report: ClusterReport, labelled: Record<string, string>): Row[] {
  const { cluster, version, components, faults, run, state } = report;
  const labels = Object.entries(labelled).map(([key, value]) => `${key}=${value}`);
  const steps = components.filter(isBehind).map(({ name, version: from, newest: to }) => ({ name, from, to }));
  const isKnown = state === 'complete' && components.every((each) => each.external || isBehind(each) !== undefined);
  const own: Row = {
    key: cluster,
    kind: 'management',
    cluster,
    labels,
    version,
    behind: steps.map(({ name, from, to }) => `${name} ${from} → ${to}`),
    distance: distanceOf(report, steps, isKnown),
    findings: faults,
    run,
  };
  return [own, ...report.workloads.map((workload) => ({ ...rowOf(cluster, workload), labels }))];
}

function rowOf(cluster: string, workload: WorkloadReport): Omit<Row, 'labels'> {
  const { namespace, name, version, machines, next, skew, obstacles, warnings = [], run } = workload;
  const steps = [next.patch, next.minor].flatMap((to) => (to ? { from: version, to } : []));
  return {
    key: `${cluster}/${namespace}/${name}`,
    kind: 'workload',
    cluster,
    version,
    machines: `${machines.ready} of ${machines.total} ready`,
    behind: steps.map(({ to }) => `Kubernetes → ${to}`),
    distance: distanceOf(workload, steps, workload.endOfLife !== undefined),
    findings: [
      ...[...obstacles, ...warnings].map(({ message }) => message),
      ...(skew ? [`Minors by which its oldest kubelet is behind: ${skew}.`] : []),
    ],
    run,
  };
}
