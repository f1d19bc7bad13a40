/** The rows of what reads. */
import assert from 'node:assert/strict';
import type { History } from '../../src/api/history.js';
import type { ClusterList, ClusterReport } from '../../src/api/report.js';
import { concurrently } from '../../src/kube/concurrently.js';
import type { TemplateReport, VersionReport } from '../../src/upgrades/workload/input.js';
import { CROWDED, type Made } from './clusters.js';
import { HISTORY, withRecords } from './records.js';
import { withReleases } from './releases.js';
import type { Row } from './row.js';
import { RUNS } from './runs.js';
import { CLUSTER, type Site } from './site.js';

type Reports = { clusters: ClusterReport[] };

const A_FEW = { clusters: 12, records: 20 };
/** A browser has so many connections to a server. */
const AT_ONCE = 6;

/** The lab may have other clusters too. */
function assertReported(pages: ClusterReport[], made: Made[]): void {
  assert.deepEqual(
    pages.flatMap(({ faults }) => faults),
    [],
  );
  const rows = new Map(pages.flatMap(({ workloads }) => workloads.map((row) => [row.name, row])));
  for (const { name, version, machines, health } of made) {
    const row = rows.get(name);
    const ready = machines - Number(health === 'sick');
    assert.deepEqual([name, row?.version, row?.machines], [name, version, { ready, total: machines }]);
    assert.equal(
      row?.obstacles.some(({ check }) => check === 'paused'),
      health === 'paused',
      name,
    );
  }
}

function nextMinorOf({ version }: Made): string {
  return `v1.${Number(version.split('.')[1]) + 1}.0`;
}

async function checkVersion(site: Site, { namespace, name }: Made, version: string): Promise<VersionReport[]> {
  const ask = await site.serve();
  const reports = [
    await ask.pawl<VersionReport>(
      ['cluster', 'check', name, '-n', namespace, `--kubernetes-version=${version}`],
      [0, 1],
    ),
    ...(await ask.temporal<VersionReport>('checkWorkloadCluster', { cluster: CLUSTER, namespace, name, version })),
  ];
  for (const { to, checks } of reports) {
    assert.deepEqual([to, checks.filter(({ level }) => level === 'unchecked')], [version, []]);
    assert.ok(checks.some((check) => check.name === 'removed-apis'));
  }
  return reports;
}

async function oneOfTheCrowd(site: Site): Promise<Made> {
  const made = await site.clusters();
  return made.find(
    ({ namespace, topology, health }) => namespace === CROWDED && !topology && health === 'well',
  ) as Made;
}

export const READS: Row[] = [
  {
    name: 'report',
    grows: 'clusters',
    async run(site) {
      const made = await site.clusters();
      const ask = await site.serve();
      assertReported((await ask.pawl<Reports>(['report'])).clusters, made);
      assertReported(await ask.temporal('reportCluster', { cluster: CLUSTER }), made);
      assertReported([await ask.http(`/api/clusters/${CLUSTER}/report`)], made);
    },
  },
  {
    name: 'report of one workload cluster',
    grows: 'nothing',
    async run(site) {
      const one = await oneOfTheCrowd(site);
      const only = { namespace: one.namespace, name: one.name };
      const ask = await site.serve();
      assertReported([await ask.http(`/api/clusters/${CLUSTER}/report?${new URLSearchParams(only)}`)], [one]);
      assertReported(await ask.temporal('reportCluster', { cluster: CLUSTER, ...only }), [one]);
    },
  },
  {
    name: 'report --inspect, of a quarter of them',
    grows: 'clusters',
    async run(site) {
      const made = (await site.clusters()).filter(({ labels }) => labels.env === 'dev');
      const { clusters } = await (await site.serve()).pawl<Reports>(['report', '--inspect', '--selector=env=dev']);
      assertReported(clusters, made);
      const rows = clusters.flatMap(({ workloads }) => workloads);
      assert.equal(rows.length, made.length);
      for (const { warnings } of rows)
        assert.deepEqual(
          warnings?.filter(({ code }) => /\/(timed-out|unreadable)$/.test(code ?? '')),
          [],
        );
    },
  },
  {
    name: 'cluster check: all templates',
    grows: 'clusters',
    async run(site) {
      const made = await site.clusters();
      const ask = await site.serve();
      const reports = [
        await ask.pawl<TemplateReport>(['cluster', 'check']),
        ...(await ask.temporal<TemplateReport>('checkTemplates', { cluster: CLUSTER })),
      ];
      const machines = made.reduce((sum, each) => sum + each.machines, 0);
      for (const report of reports) assert.ok(report.machines >= machines && report.edited.length === 0);
    },
  },
  {
    name: "cluster check: one cluster's templates, which its namespace may share",
    grows: 'clusters',
    async run(site) {
      const { namespace, name, machines } = await oneOfTheCrowd(site);
      const ask = await site.serve();
      const reports = [
        await ask.pawl<TemplateReport>(['cluster', 'check', name, '-n', namespace]),
        ...(await ask.temporal<TemplateReport>('checkTemplates', { cluster: CLUSTER, namespace, name })),
      ];
      for (const report of reports) assert.deepEqual([report.machines, report.edited], [machines, []]);
    },
  },
  {
    name: 'cluster check: a version, beside other clusters',
    grows: 'nothing',
    async run(site) {
      const cluster = await oneOfTheCrowd(site);
      await checkVersion(site, cluster, nextMinorOf(cluster));
    },
  },
  {
    name: 'cluster check: a version, with Helm releases',
    grows: 'releases',
    lab: 'releases',
    async run(site) {
      const [cluster] = await site.clusters(A_FEW.clusters);
      const outdated = await withReleases(site);
      for (const { checks } of await checkVersion(site, cluster as Made, 'v1.31.0')) {
        const found = checks.filter(({ code }) => code === 'removed-apis/gone-from-release');
        assert.deepEqual(found.map(({ subject }) => subject).sort(), outdated.toSorted());
      }
    },
  },
  ...HISTORY,
  ...RUNS,
  {
    name: 'management clusters',
    grows: 'managers',
    lab: 'managers',
    async run(site) {
      const made = await site.clusters(A_FEW.clusters);
      await withRecords(site, A_FEW.records);
      // All are one lab.
      const names = Array.from({ length: site.size.managers }, (_, n) => `${site.random.of(n).word()}-${n}`);
      const clusters = Object.fromEntries(names.map((name) => [name, { kubeconfig: site.lab.kubeconfig }]));
      const ask = await site.serve({ config: { clusters } });
      const checkReports = (reports: ClusterReport[]) => {
        assert.equal(reports.length, names.length);
        for (const report of reports) assertReported([report], made);
      };
      const checkHistory = ({ runs, faults }: History) =>
        assert.deepEqual([runs.length, faults], [names.length * A_FEW.records, []]);
      const listed = await ask.about('clusters').http<ClusterList>('/api/clusters');
      assert.equal(listed.clusters.length, names.length);
      checkReports((await ask.about('report').pawl<Reports>(['report'])).clusters);
      const paths = names.map((name) => `/api/clusters/${name}/report`);
      checkReports(await ask.page((get) => concurrently(paths, (path) => get<ClusterReport>(path), AT_ONCE)));
      checkHistory(await ask.about('history').pawl(['history']));
      checkHistory(await ask.http('/api/history'));
    },
  },
];
