/** Turns reports into a row for each cluster, and orders those by urgency. Pure. */
import {
  type ClusterReport,
  type ComponentReport,
  isBehind,
  keyOfWorkload,
  type Lifetime,
  type OpenRun,
  type WorkloadReport,
} from '../../../src/api/report.js';
import { skewText, supportLines } from '../../../src/cli/render/inventory-versions.js';
import { sameMinor } from '../../../src/lib/kubernetes-versions.js';

/** An end that is nearer than this belongs in this quarter's plans. */
export const SOON_DAYS = 90;
const DAY_MS = 86_400_000;

/** From the least urgent. */
export const DISTANCES = ['upToDate', 'unknown', 'patchBehind', 'minorBehind'] as const;
export type Distance = (typeof DISTANCES)[number];
export type Support = 'pastEndOfLife' | 'nearEndOfLife' | 'supported' | 'undated';

export interface Row extends Lifetime {
  /** `CLUSTER`, or `CLUSTER/NAMESPACE/NAME`. */
  key: string;
  kind: 'management' | 'workload';
  /** The management cluster. */
  cluster: string;
  /** `NAMESPACE/NAME`. */
  workload?: string;
  /** Its own: a workload cluster does not get those of its management cluster. */
  labels: Record<string, string>;
  isUnreachable?: boolean;
  support: Support;
  distance: Distance;
  /** What there is to upgrade to, a line each. */
  available: string[];
  components: ComponentReport[];
  machines?: WorkloadReport['machines'];
  /** Only where that is soon, or past. */
  certificatesEnd?: string;
  usesV1beta1?: boolean;
  findings: string[];
  /** The run that had its lock when the report was read. */
  lock?: OpenRun;
}

const isSoon = (date: string, now: number) => Date.parse(date) < now + SOON_DAYS * DAY_MS;

function lifetimeOf({ version, endOfLife, pastEndOfLife }: Lifetime, now: number): Lifetime & Pick<Row, 'support'> {
  const support = !endOfLife ? 'undated' : isSoon(endOfLife, now) ? 'nearEndOfLife' : 'supported';
  return { version, endOfLife, support: pastEndOfLife ? 'pastEndOfLife' : support };
}

function distanceOf(steps: { from?: string; to?: string }[], isKnown: boolean): Distance {
  if (steps.length === 0) return isKnown ? 'upToDate' : 'unknown';
  return steps.some(({ from, to }) => !sameMinor(from, to)) ? 'minorBehind' : 'patchBehind';
}

export function distanceOfComponent(component: ComponentReport): Distance {
  const behind = isBehind(component);
  return distanceOf(behind ? [{ from: component.version, to: component.newest }] : [], behind !== undefined);
}

export function rowsOf(report: ClusterReport, labels: Row['labels'], now: number): Row[] {
  const { cluster, components, faults, run, state, v1beta1 } = report;
  const steps = components.filter(isBehind).map(({ name, version: from, newest: to }) => ({ name, from, to }));
  const isKnown = state === 'complete' && components.every((each) => each.external || isBehind(each) !== undefined);
  const unsupported = components.filter(({ kubernetes }) => kubernetes?.supported === false);
  const own: Row = {
    key: cluster,
    kind: 'management',
    cluster,
    labels,
    isUnreachable: state === 'unreachable',
    ...lifetimeOf(report, now),
    distance: distanceOf(steps, isKnown),
    available: steps.map(({ name, from, to }) => `${name} ${from} → ${to}`),
    components,
    usesV1beta1: Object.values(v1beta1?.counts ?? {}).some(Boolean),
    findings: [...faults, ...(v1beta1?.unread ?? []), ...unsupported.flatMap((each) => supportLines(report, each))],
    lock: run,
  };
  return [own, ...report.workloads.map((workload) => rowOf(cluster, workload, now))];
}

function rowOf(cluster: string, report: WorkloadReport, now: number): Row {
  const { version, labels = {}, machines, next, skew, obstacles, warnings = [], addons = [], run } = report;
  const { certificatesExpireAt: certificatesEnd } = report;
  const targets = [next.patch ?? [], next.minor ?? []].flat();
  const workload = keyOfWorkload(report);
  return {
    key: `${cluster}/${workload}`,
    kind: 'workload',
    cluster,
    workload,
    labels,
    ...lifetimeOf(report, now),
    distance: distanceOf(
      targets.map((to) => ({ from: version, to })),
      report.endOfLife !== undefined,
    ),
    available: targets,
    components: [],
    machines,
    certificatesEnd: certificatesEnd && isSoon(certificatesEnd, now) ? certificatesEnd : undefined,
    findings: [
      // A run is shown as a run, in the state that it has now.
      ...[...obstacles, ...warnings].flatMap(({ code, message }) => (code === 'claim/held' ? [] : message)),
      ...(skew ? [`Its oldest kubelet is ${skewText(skew)}.`] : []),
      ...addons.flatMap((each) => (each.skew ? `The add-on ${each.chart} is ${skewText(each.skew)}.` : [])),
    ],
    lock: run,
  };
}

const timeOf = (date: string | false | undefined) => (date ? Date.parse(date) : Number.MAX_SAFE_INTEGER);

/** The lower comes first, and a tie is left to the next. */
const URGENCY: ((row: Row) => number)[] = [
  ({ isUnreachable }) => Number(!isUnreachable),
  ({ support, endOfLife }) => timeOf(support === 'pastEndOfLife' && endOfLife),
  ({ certificatesEnd }) => timeOf(certificatesEnd),
  ({ support, endOfLife }) => timeOf(support === 'nearEndOfLife' && endOfLife),
  ({ usesV1beta1 }) => Number(!usesV1beta1),
  ({ findings }) => -findings.length,
  ({ distance }) => -DISTANCES.indexOf(distance),
];

/** Equally urgent ones keep their order. */
export function byUrgency(rows: Row[]): Row[] {
  return rows
    .map((row) => ({ row, ranks: URGENCY.map((rankOf) => rankOf(row)) }))
    .sort((a, b) => a.ranks.map((rank, at) => rank - (b.ranks[at] ?? 0)).find(Boolean) ?? 0)
    .map(({ row }) => row);
}
