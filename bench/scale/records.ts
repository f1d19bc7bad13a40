/** A year of records, and the row of `history`. */
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { waitFor } from '../../lab/wait.js';
import type { History, HistoryPage } from '../../src/api/history.js';
import { concurrently } from '../../src/kube/concurrently.js';
import { CRD } from '../../src/kube/types.js';
import { unguarded, workloadScope } from '../../src/run/lock/table.js';
import { installCrd, scopeLabelOf, UPGRADE } from '../../src/run/record/crd.js';
import { DAY, dayOf } from '../../src/run/record/record.js';
import { sign } from '../../src/run/statement.js';
import type { Row } from './row.js';
import { CLUSTER, type Site } from './site.js';

const DAY_MS = 86_400_000;
const KEYS = generateKeyPairSync('ed25519');

interface Recorded {
  run: string;
  daysAgo: number;
  workload: string;
  ticket: string;
  isSigned: boolean;
}

const newTally = (): Recorded[] => [];

export async function withRecords(site: Site, count: number): Promise<Recorded[]> {
  const { kube } = site.lab;
  const all = site.once(newTally);
  if (all.length === count) return all;
  await installCrd(kube, unguarded(kube));
  // Without the subresource, one write stores a record with its status.
  const edit = (op: object) =>
    kube.patch({ ...CRD, name: 'upgrades.pawl.dev' }, 'json', [{ ...op, path: '/spec/versions/0/subresources' }]);
  await edit({ op: 'remove' });
  const trial = { ...UPGRADE, metadata: { name: 'trial' }, status: { phase: 'finished' } };
  await waitFor('a status to be kept', async () => (await kube.create(trial, { dryRun: true })).status);
  all.push(...(await concurrently([...Array(count).keys()].slice(all.length), (n) => createRecord(site, n))));
  await edit({ op: 'add', value: { status: {} } });
  return all;
}

async function createRecord(site: Site, n: number): Promise<Recorded> {
  const random = site.random.of(`record ${n}`);
  const daysAgo = random.between(0, 364) + 0.5;
  const at = new Date(Date.now() - daysAgo * DAY_MS).toISOString();
  const day = dayOf(at);
  const run = `workload-${day}-${random.bytes(4).toString('hex')}`;
  const [ticket, isSigned] = [`ticket-${random.word()}`, random.percent(50)];
  const request = {
    namespace: random.word(),
    name: `${random.word()}-${n}`,
    version: `v1.${random.between(30, 34)}.1`,
  };
  const scope = workloadScope(request.namespace, request.name);
  const planDigest = random.bytes(32).toString('hex');
  const [requestedBy, name] = [`${random.word()}@example.com`, `${random.word()}@example.com`];
  const statement = isSigned
    ? await sign(KEYS.privateKey, { sub: name, name, groups: ['approvers'] }, { act: 'approve', run, plan: planDigest })
    : undefined;
  const summary = Array.from(
    { length: random.percent(1) ? 200 : random.between(2, 6) },
    (_, pool) =>
      `MachineDeployment ${request.namespace}/${random.word()}-${pool}: to ${request.version}, with a new template`,
  );
  const audit = {
    requester: { name: requestedBy, verified: false },
    approvals: [{ name, at, statement }],
    endedAt: at,
  };
  const ready = { type: 'Ready', status: 'True', reason: random.pick(['Checked', 'Checked', 'Aborted', 'RolledBack']) };
  await site.lab.kube.create({
    ...UPGRADE,
    metadata: { name: run, labels: Object.fromEntries([[DAY, day], scopeLabelOf(scope)]) },
    spec: {
      ...{ type: 'upgradeWorkloadCluster', cluster: CLUSTER, scope },
      ...{ request, requestedBy, requestedAt: at, reason: `For ${ticket}`, planDigest, summary },
    },
    status: { phase: 'finished', audit, conditions: [ready] },
  });
  return { run, workload: `${request.namespace}/${request.name}`, daysAgo, ticket, isSigned };
}

function assertHistory(pages: (History | HistoryPage)[], expected: Recorded[]): void {
  const found = pages.flatMap(({ runs }) => runs.map(({ run, approvals }) => `${run} ${approvals[0]?.verified}`));
  assert.deepEqual(found.sort(), expected.map(({ run, isSigned }) => `${run} ${isSigned}`).sort());
}

export const HISTORY: Row[] = [
  {
    name: 'history',
    grows: 'records',
    lab: 'records',
    async run(site) {
      const all = await withRecords(site, site.size.records);
      const publicKeys = [KEYS.publicKey.export({ type: 'spki', format: 'pem' })];
      const ask = await site.serve({ config: { console: { publicKeys } } });
      const search = all[0]?.ticket ?? '';
      for (const [topic, filter, expected] of [
        ['all', {}, all],
        ['search', { search }, all.filter(({ ticket }) => ticket === search)],
        ['a week', { since: '7d' }, all.filter(({ daysAgo }) => daysAgo < 7)],
      ] as const) {
        const flags = Object.entries(filter).map(([key, value]) => `--${key}=${value}`);
        assertHistory([await ask.about(topic).pawl(['history', ...flags])], expected);
        assertHistory(await ask.temporal('readHistory', { cluster: CLUSTER, ...filter }), expected);
        assertHistory(
          [await ask.http(`/api/history?${new URLSearchParams(filter as Record<string, string>)}`)],
          expected,
        );
      }
      ask.about('CSV');
      for (const csv of [await ask.pawlText(['history', '-o', 'csv']), await ask.httpText('/api/history.csv')])
        assert.equal(csv.match(/^workload-/gm)?.length, all.length);
      const { workload } = all[0] as Recorded;
      assertHistory(
        [await ask.about('one workload cluster').http(`/api/history?workload=${workload}`)],
        all.slice(0, 1),
      );
      assertHistory(await ask.temporal('readHistory', { cluster: CLUSTER, workload }), all.slice(0, 1));
    },
  },
];
