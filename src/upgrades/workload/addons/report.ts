import { type AddonReport, keyOfWorkload, type WorkloadReport } from '../../../api/report.js';
import type { KubeClient } from '../../../kube/client.js';
import { unlessRejected } from '../../../kube/errors.js';
import { grouped } from '../../../lib/grouped.js';
import { isVersion, parse } from '../../../lib/kubernetes-versions.js';
import { CLUSTER_NAME } from '../cluster/contract.js';
import { type ListScope, REPORT_PAGE_SIZE } from '../cluster/observe.js';
import { minorOfRelease, releaseOfProxy } from './installed.js';
import { RELEASE_PROXY, type ReleaseProxy } from './proxies.js';

/** Gives each row the add-ons that have a skew, and its details all of them, with one list. */
export async function addAddons(kube: KubeClient, rows: WorkloadReport[], scope: ListScope): Promise<void> {
  if (rows.length === 0) return;
  const proxies = await unlessRejected(kube.list<ReleaseProxy>(RELEASE_PROXY, { ...scope, limit: REPORT_PAGE_SIZE }));
  const byCluster = grouped(proxies ?? [], ({ metadata }) =>
    keyOfWorkload({ namespace: metadata.namespace, name: metadata.labels?.[CLUSTER_NAME] ?? '' }),
  );
  for (const row of rows) {
    const charts = (byCluster.get(keyOfWorkload(row)) ?? []).map(releaseOfProxy).map((release) => {
      const [{ id, chart, version, program }, minor] = [release, minorOfRelease(release)];
      const skew = minor !== undefined && isVersion(row.version) ? parse(row.version).minor - minor : undefined;
      return { release: id, chart, version, program, skew };
    });
    const addons = charts.flatMap(({ release, program, ...rest }): AddonReport[] =>
      program ? [{ ...rest, program }] : [],
    );
    if (addons.length > 0) row.addons = addons;
    if (row.details && proxies) row.details.charts = charts;
  }
}
