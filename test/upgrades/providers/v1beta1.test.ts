import { describe, expect, test } from 'vitest';
import { openCrd } from '../../../lab/samples/parts.js';
import { Redactor } from '../../../src/api/redactor.js';
import { inventoryLines } from '../../../src/cli/render/inventory.js';
import { csvLines } from '../../../src/cli/render/inventory-csv.js';
import { gitSchema } from '../../../src/config/git.js';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { tablesOf } from '../../../src/config/tables.js';
import { gaugesOf } from '../../../src/fleet/report/gauges.js';
import { isCompatible } from '../../../src/releases/support.js';
import { typesIn } from '../../../src/upgrades/providers/api-versions/files.js';
import { endsWithV1beta1, findV1beta1Users } from '../../../src/upgrades/providers/api-versions/v1beta1.js';
import { writersOf } from '../../../src/upgrades/providers/api-versions/writers.js';
import { latestOf } from '../../../src/upgrades/providers/plan/contracts.js';
import { plansFor } from '../../../src/upgrades/providers/plan/reach.js';
import { localRepository } from './local-repository.js';

const [OLD, NEW] = ['v1beta1', 'v1beta2'];
const CORE = 'cluster.x-k8s.io';

test.each([
  ['v1.15.9', undefined, true],
  ['v1.16.0-rc.0', undefined, false],
  ['v1.16.0', [OLD, NEW], true],
  ['v1.15.0', [NEW], false],
])('the core provider %s, which serves %j, takes v1beta1: %s', (version, served, works) => {
  expect(isCompatible(SHIPPED, { version, contract: NEW, served }, OLD)).toBe(works);
});

describe('the plans of `upgrade plan`, for a provider on v1beta1', () => {
  const VERSIONS = ['v1.14.0', 'v1.15.0', 'v1.15.3', 'v1.16.0', 'v1.17.0'];

  /** `lastServing` is the last core release with v1beta1. Without it, no manifest can be fetched. */
  async function latest(installed, infrastructure, lastServing?, tables = SHIPPED) {
    const rendered = [];
    const contractOf = (label, minor) => (label === 'core' ? (minor > 10 ? NEW : OLD) : minor > 1 ? NEW : OLD);
    const releases = {
      warnings: [],
      sourceOf: () => '',
      versions: async ({ label }) => (label === 'core' ? VERSIONS : infrastructure),
      releaseSeries: async ({ label }) =>
        Array.from({ length: 20 }, (_, minor) => ({ major: 1, minor, contract: contractOf(label, minor) })),
      async objectsWith(_text, _provider, version) {
        rendered.push(version);
        if (!lastServing) throw new Error('unreachable');
        const versions = version <= lastServing ? [OLD, NEW] : [NEW];
        return [openCrd({ group: CORE, kind: 'Cluster', versions })];
      },
    };
    const inventory = [
      { label: 'core', version: installed },
      { label: 'cloud', version: 'v1.0.0' },
    ];
    const { contracts } = await plansFor(tables, releases as never, inventory as never, undefined);
    const next = latestOf(contracts).providers.map((each) => each.next);
    return { next, contracts, rendered, warnings: releases.warnings.map(({ message }) => message) };
  }

  test.each([
    ['stops at the last release that serves it', 'v1.14.0', 'v1.15.3', ['v1.15.3', 'v1.1.0']],
    ['goes further where the end came later', 'v1.14.0', 'v1.16.0', ['v1.16.0', 'v1.1.0']],
    ['stays where it came earlier', 'v1.14.0', 'v1.14.0', [undefined, 'v1.1.0']],
    ['goes by the table where no manifest can be read', 'v1.14.0', undefined, ['v1.15.3', 'v1.1.0']],
    ['offers no such release under a core provider that is past it', 'v1.16.0', 'v1.15.3', ['v1.17.0', undefined]],
    ['also where that stays', 'v1.17.0', 'v1.15.3', [undefined, undefined]],
  ])('%s', async (_, installed, lastServing, next) => {
    expect((await latest(installed, ['v1.1.0'], lastServing)).next).toEqual(next);
  });

  test('says why, and believes the configuration', async () => {
    const { warnings } = await latest('v1.14.0', [], undefined, tablesOf({ contractEnds: { v1beta1: 'v1.17' } }));
    expect(warnings).toEqual([
      'core goes no further than v1.16.0: v1.17.0 does not serve the contract v1beta1, and cloud has no release for v1beta2.',
    ]);
  });

  test('is blocked where no release serves both', async () => {
    const { contracts } = await latest('v1.10.0', [], 'v1.13.0');
    expect(contracts[1].obstacle).toMatch(
      /^No release of cloud \(v1beta1\) works with core v1.17.0, which serves only/,
    );
  });

  test('reads no manifest where the provider can come along', async () => {
    const found = await latest('v1.14.0', ['v1.1.0', 'v1.2.0'], 'v1.15.3');
    expect(found).toMatchObject({ next: ['v1.17.0', 'v1.2.0'], rendered: [], warnings: [] });
  });
});

test.each([
  [`apiVersion: ${CORE}/v1beta1\nkind: Cluster`, ['Cluster']],
  [`# apiVersion: ${CORE}/v1beta1\napiVersion: ${CORE}/v1beta2\nkind: Cluster`, []],
  [`metadata: { labels: { ${CORE}/v1beta1: v1beta1 } }`, []],
  [`apiVersion: infrastructure.${CORE}/v1beta1\nkind: AzureCluster`, []],
  [`apiVersion: controlplane.${CORE}/v1beta1\nkind: RKE2ControlPlane`, []],
  [
    `a: [{ selector: { kind: KubeadmConfigTemplate, apiVersion: bootstrap.${CORE}/v1beta1 } }]`,
    ['KubeadmConfigTemplate'],
  ],
  [`patches: [{ target: { group: ${CORE}, version: v1beta1, kind: MachinePool } }]`, ['MachinePool']],
  [`patch: |\n  apiVersion: ${CORE}/v1beta1\n  kind: Machine\n`, ['Machine']],
  [
    `{{- if .Values.a }}\napiVersion: "controlplane.${CORE}/v1beta1"\nkind: KubeadmControlPlane\n{{- end }}`,
    ['KubeadmControlPlane'],
  ],
  [`kind: CustomResourceDefinition\nexample: { apiVersion: ${CORE}/v1beta1, kind: Cluster }`, []],
])('the file %j uses v1beta1 for %j', (text, kinds) => {
  expect(
    typesIn(text, 'a.yaml')
      .filter(endsWithV1beta1)
      .map(({ kind }) => kind),
  ).toEqual(kinds);
});

test('a writer counts once for an object, unless it has moved on or is a controller of Cluster API', async () => {
  const entry = (manager, version, time, operation = 'Update') => ({
    manager,
    apiVersion: `${CORE}/${version}`,
    time,
    operation,
  });
  const managedFields = [
    ...[
      entry('argocd-controller', OLD, '1'),
      entry('argocd-controller', OLD, '2'),
      entry('kubectl', OLD, '1', 'Apply'),
    ],
    ...[entry('moved', OLD, '1'), entry('moved', NEW, '2'), entry('back', NEW, '1'), entry('back', OLD, '2')],
    ...[entry('manager', OLD, '1'), entry('capi-topology', OLD, '1', 'Apply')],
  ];
  const kube = { each: () => [{ kind: 'Cluster', metadata: { name: 'web', managedFields } }] };
  const { writers } = await writersOf(
    kube as never,
    [{ apiVersion: `${CORE}/${NEW}`, kind: 'Cluster' }],
    endsWithV1beta1,
  );
  expect(writers.map(({ manager, count, syncs }) => `${manager} ${count} ${syncs}`)).toEqual([
    'argocd-controller 1 true',
    'back 1 false',
    'kubectl 1 false',
  ]);
});

test("the report is bounded, leaves out a neighbour's files, and says what it could not read, in every format", async () => {
  const text = `apiVersion: ${CORE}/v1beta1\nkind: Cluster\n`;
  const paths = ['base/a.yaml', 'dev/a.yaml', 'README.md', ...Array.from({ length: 60 }, (_, n) => `prod/${n}.yaml`)];
  const git = gitSchema.parse(localRepository(Object.fromEntries(paths.map((path) => [path, text]))).config);
  const clusters = { env: {}, repositories: () => [['dev', { ...git, path: 'dev' }]] };
  const session = { settings: { git, tables: SHIPPED }, clusters, redactor: new Redactor() };
  const kube = { versionsOf: async () => [], list: () => Promise.reject(new Error('Forbidden.')) };
  const context = { kube, session, signal: new AbortController().signal };
  const v1beta1 = await findV1beta1Users(context as never, [{ name: 'cloud', version: 'v1.0.0', contract: OLD }]);
  expect([v1beta1.counts.file, v1beta1.users.length]).toEqual([61, 51]);

  const components = [
    { name: 'cert-manager', version: 'v1.16.3', kubernetes: { ...SHIPPED.certManager['v1.16'], supported: false } },
  ];
  const reports = [
    { cluster: 'prod', version: 'v1.34.1', state: 'complete' as const, faults: [], components, workloads: [], v1beta1 },
  ];
  const sentences = [
    'cert-manager v1.16.3 supports Kubernetes v1.25 to v1.32, and not v1.34.1.',
    'The provider cloud v1.0.0 follows that contract.',
    `The file base/a.yaml in Git has Cluster ${CORE}/v1beta1.`,
    'And 11 more files.',
    'The CRDs could not be read. Forbidden.',
  ];
  for (const lines of [inventoryLines(reports), csvLines(reports)])
    for (const sentence of sentences) expect(lines.join('\n')).toContain(sentence);
  expect((await gaugesOf(reports, new Date())).split('\n')).toEqual(
    expect.arrayContaining([
      'pawl_report_v1beta1_users{cluster="prod",kind="file"} 61',
      'pawl_report_v1beta1_complete{cluster="prod"} 0',
      'pawl_report_component_supported{cluster="prod",component="cert-manager"} 0',
    ]),
  );
});
