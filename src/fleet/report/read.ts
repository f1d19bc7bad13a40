import { Redactor } from '../../api/redactor.js';
import {
  type ClusterList,
  type ClusterReport,
  keyOfWorkload,
  type ListClustersInput,
  type ReportClusterInput,
  unreachableCluster,
} from '../../api/report.js';
import { matcherOf } from '../../api/selector.js';
import type { Clusters } from '../../config/clusters.js';
import { withDeadline } from '../../lib/deadline.js';
import { dateOf, isSupportDataStale } from '../../releases/support.js';
import { clusterUid } from '../../run/home.js';
import { readLockTable, WHOLE_CLUSTER, workloadScope } from '../../run/lock/table.js';
import type { PlanContext } from '../../run/operation.js';
import { faultText, lifetimeOf, openRunOf, type ReportPart } from '../../run/reporting.js';
import { LARGEST_RESULT_BYTES } from '../../run/results.js';
import { REPORTERS } from '../../upgrades/loaded.js';

const FIRST_ANSWER = { ms: 15_000, late: 'Its API server did not answer in 15 s.' };
const EACH_PART = { ms: 600_000, late: 'A part of its report could not be read in 10 minutes.' };

type Reading = Partial<Pick<PlanContext, 'signal' | 'progress'>>;

export async function selectClusters(clusters: Clusters, input: ListClustersInput): Promise<ClusterList> {
  const named = (await clusters.list()).filter(({ name }) => name === (input.cluster ?? name));
  // Opening an unknown name only refuses it, with the names that there are.
  if (input.cluster && named.length === 0) await clusters.open(input.cluster);
  const matches = matcherOf(input.clusterSelector);
  const selected = named.filter(({ labels }) => matches(labels)).sort((a, b) => (a.name < b.name ? -1 : 1));
  return { clusters: selected };
}

/** Reads only. What cannot be read is part of the report, so this throws only once `signal` has fired. */
export async function reportOn(
  clusters: Clusters,
  input: ReportClusterInput,
  { signal, progress = () => {} }: Reading = {},
): Promise<ClusterReport> {
  const { cluster, namespace, name } = input;
  const scope = namespace && name ? workloadScope(namespace, name) : WHOLE_CLUSTER;
  let redactor = new Redactor();
  const faultOf = (error: unknown) => {
    signal?.throwIfAborted();
    return faultText(error);
  };
  try {
    const { session, uid, version, table } = await withDeadline({ ...FIRST_ANSWER, signal }, async (limited) => {
      const session = await clusters.open(cluster);
      redactor = session.redactor;
      const kube = session.kube.withSignal(limited);
      const [uid, version, table] = await Promise.all([
        clusterUid(kube),
        kube.serverVersion(),
        readLockTable(kube, scope),
      ]);
      return { session, uid, version, table };
    });
    const now = new Date();
    const { tables } = session.settings;
    const run = openRunOf(table.locks.find(({ scope }) => scope === WHOLE_CLUSTER));
    const parts: ReportPart[] = [];
    const all = <Each>(pick: (part: ReportPart) => Each[] | undefined) => parts.flatMap((part) => pick(part) ?? []);
    const common = {
      session,
      uid,
      table,
      now,
      kubernetes: version,
      progress: (text: string) => progress(redactor.text(text)),
    };
    for (const reporter of REPORTERS) {
      const components = all((part) => part.components);
      const reading = withDeadline({ ...EACH_PART, signal }, (limited) =>
        reporter({ ...common, components, kube: session.kube.withSignal(limited), signal: limited }, input),
      );
      parts.push(await reading.catch((error: unknown) => ({ faults: [faultOf(error)] })));
    }
    const faults = all((part) => part.faults);
    const report: ClusterReport = {
      cluster,
      state: faults.length > 0 ? 'partial' : 'complete',
      faults,
      ...lifetimeOf(tables, version, now),
      tables: { date: dateOf(tables), stale: isSupportDataStale(tables, now) },
      run,
      components: all((part) => part.components),
      v1beta1: parts.find((part) => part.v1beta1)?.v1beta1,
      workloads: all((part) => part.workloads),
      more: parts.find((part) => part.more)?.more,
    };
    return fitted(redactor.deep(report));
  } catch (error) {
    return unreachableCluster(cluster, redactor.text(faultOf(error)));
  }
}

/** Leaves the workload clusters that do not fit to the next result. */
export function fitted(report: ClusterReport): ClusterReport {
  let bytes = 0;
  const workloads = report.workloads.filter((each, index) => {
    bytes += Buffer.byteLength(JSON.stringify(each));
    return index === 0 || bytes <= LARGEST_RESULT_BYTES;
  });
  const last = workloads.at(-1);
  return last && last !== report.workloads.at(-1) ? { ...report, workloads, more: keyOfWorkload(last) } : report;
}
