import { Gauge, Registry } from 'prom-client';
import { type ClusterReport, isBehind, type Lifetime } from '../../api/report.js';

const DAY_SECONDS = 86_400;

/** Support ends when its last day does, in UTC. */
function endOf({ endOfLife }: Lifetime): number | undefined {
  return endOfLife === undefined ? undefined : Date.parse(endOfLife) / 1000 + DAY_SECONDS;
}

/** In Prometheus's text format. A value that is not known has no series. */
export function gaugesOf(reports: ClusterReport[], readAt: Date): Promise<string> {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]) => {
    const made = new Gauge({ name: `pawl_report_${name}`, help, labelNames, registers: [registry] });
    return (labels: Record<string, string>, value: number | boolean | undefined) =>
      value === undefined ? undefined : made.set(labels, Number(value));
  };
  const OF_COMPONENT = ['cluster', 'component'];
  // Prometheus gives a pod's metrics a `namespace` of its own.
  const OF_WORKLOAD = ['cluster', 'workload_namespace', 'workload'];
  const END = "When upstream's support for its Kubernetes minor ends.";

  gauge('timestamp_seconds', 'When the report was read.')({}, readAt.getTime() / 1000);
  const up = gauge('cluster_up', '1 where the cluster answered.', 'cluster');
  const complete = gauge('cluster_complete', '1 where every part of its report could be read.', 'cluster');
  const clusterEnd = gauge('cluster_end_of_life_timestamp_seconds', END, 'cluster');
  const component = gauge('component_info', 'Always 1.', ...OF_COMPONENT, 'version', 'newest_patch', 'newest');
  const behind = gauge('component_behind', '1 where there is a newer release.', ...OF_COMPONENT);
  const supported = gauge('component_supported', "1 where it supports its cluster's Kubernetes.", ...OF_COMPONENT);
  const users = gauge('v1beta1_users', "How many of this kind still use Cluster API's v1beta1.", 'cluster', 'kind');
  const searched = gauge('v1beta1_complete', '1 where all that may use it could be read.', 'cluster');
  const workload = gauge('workload_info', 'Always 1.', ...OF_WORKLOAD, 'version', 'next_patch', 'next_minor');
  const end = gauge('workload_end_of_life_timestamp_seconds', END, ...OF_WORKLOAD);
  const skew = gauge('workload_skew_minors', 'How far the oldest kubelet is behind.', ...OF_WORKLOAD);
  const machines = gauge('workload_machines', 'Its Machines.', ...OF_WORKLOAD);
  const ready = gauge('workload_machines_ready', 'Those with a Node that is ready.', ...OF_WORKLOAD);
  const certificates = gauge(
    'workload_certificates_expiry_timestamp_seconds',
    "When its control plane's first certificates expire.",
    ...OF_WORKLOAD,
  );
  const coreDNS = gauge('workload_coredns_info', 'Always 1.', ...OF_WORKLOAD, 'version');
  const open = gauge('workload_run_open', '1 while a run has locked it.', ...OF_WORKLOAD);
  const obstacles = gauge('workload_obstacles', 'Things in the way of its next upgrade.', ...OF_WORKLOAD);

  for (const report of reports) {
    const { cluster, state } = report;
    up({ cluster }, state !== 'unreachable');
    complete({ cluster }, state === 'complete');
    clusterEnd({ cluster }, endOf(report));
    for (const each of report.components) {
      const { name, version = '', newestPatch = '', newest = '' } = each;
      component({ cluster, component: name, version, newest_patch: newestPatch, newest }, 1);
      behind({ cluster, component: name }, isBehind(each));
      supported({ cluster, component: name }, each.kubernetes?.supported);
    }
    searched({ cluster }, report.v1beta1 && report.v1beta1.unread.length === 0);
    for (const [kind, count] of Object.entries(report.v1beta1?.counts ?? {})) users({ cluster, kind }, count);
    for (const each of report.workloads) {
      const { namespace, name, version = '', next } = each;
      const labels = { cluster, workload_namespace: namespace, workload: name };
      workload({ ...labels, version, next_patch: next.patch ?? '', next_minor: next.minor ?? '' }, 1);
      end(labels, endOf(each));
      skew(labels, each.skew);
      machines(labels, each.machines.total);
      ready(labels, each.machines.ready);
      if (each.certificatesExpireAt) certificates(labels, Date.parse(each.certificatesExpireAt) / 1000);
      if (each.coreDNS) coreDNS({ ...labels, version: each.coreDNS }, 1);
      open(labels, each.run !== undefined);
      obstacles(labels, each.obstacles.length);
    }
  }
  return registry.metrics();
}
