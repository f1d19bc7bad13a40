/** What a report says only of a workload cluster that is asked for by name. Pure. */
import type { PoolReport, WorkloadDetails, WorkloadReport } from '../../../api/report.js';
import { ascending } from '../../../lib/kubernetes-versions.js';
import type { Group, Machine, Observed } from '../cluster/group.js';
import { topologyVersionOf, writtenClassOf } from '../cluster/topology.js';
import { troubleOf } from '../cluster/waits.js';

export function countsOf(machines: Machine[]): WorkloadReport['machines'] {
  return { ready: machines.filter((machine) => !troubleOf(machine)).length, total: machines.length };
}

export function detailsOf({ cluster, groups }: Observed): WorkloadDetails {
  return { clusterClass: topologyVersionOf(cluster) && writtenClassOf(cluster).name, pools: groups.map(poolOf) };
}

function poolOf({ role, object, version, desired, hosted, machines, kubelets = machines }: Group): PoolReport {
  const isCounted = machines.length > 0 || !(hosted || role === 'pool');
  return {
    kind: object.kind,
    name: object.metadata.name,
    version,
    kubelets: ascending([...new Set(kubelets.map(({ kubelet }) => kubelet))]),
    desired: hosted ? undefined : desired,
    machines: isCounted ? countsOf(machines) : undefined,
  };
}
