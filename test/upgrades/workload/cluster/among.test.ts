import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startLab } from '../../../../lab/lab.js';
import { Workloads } from '../../../../lab/workload/index.js';
import { KubeClient } from '../../../../src/kube/client.js';
import { Kinds } from '../../../../src/upgrades/workload/cluster/kinds.js';
import { observeOrRefuse } from '../../../../src/upgrades/workload/plan/find.js';

const [namespace, NAMES] = ['team', ['a', 'b', 'c']];
let lab;
let kinds;
let webs;

beforeAll(async () => {
  lab = await startLab();
  const workloads = new Workloads(lab, 'v1beta2');
  await workloads.installCrds();
  webs = [];
  for (const name of NAMES) webs.push(await workloads.create({ namespace, name, deployments: { [`${name}-md`]: 1 } }));
  workloads.stop();
  kinds = await Kinds.open(lab.kube);
});
afterAll(() => lab?.stop());

const read = (name, round?, through = kinds) => observeOrRefuse(through, { namespace, name }, round);
const newRound = (names = NAMES) => ({ id: randomUUID(), names });
const scale = (replicas) => webs[1].patch('MachineDeployment', 'b-md', { spec: { replicas } });

/** The selectors of the lists of Machines. `fails` says which of them get no answer. */
function listing(fails = (_labels) => false) {
  const selectors = [];
  function page(type, options) {
    if (type.kind === 'Machine') selectors.push(options.labels['cluster.x-k8s.io/cluster-name'] ?? options.labels);
    return fails(options.labels)
      ? Promise.reject(new Error('cut'))
      : KubeClient.prototype.page.call(this, type, options);
  }
  return { selectors, through: kinds.withClient(Object.assign(Object.create(lab.kube), { page })) };
}

test('the clusters of a round are each seen as they are alone, with one list of each kind', async () => {
  const [round, { selectors, through }] = [newRound([...NAMES, 'gone']), listing()];
  const together = await Promise.all(NAMES.map((name) => read(name, round, through)));
  expect(together).toEqual(await Promise.all(NAMES.map((name) => read(name))));
  expect(together[1].groups[1].machines[0].parts.infrastructure.spec).toBeDefined();
  expect(selectors).toEqual(['cluster.x-k8s.io/cluster-name in (a,b,c)']);
  await expect(read('gone', round)).rejects.toThrow('There is no Cluster team/gone.');
});

test('a change is seen by the next round and by a run, and what one plan adds is seen by no other', async () => {
  const round = newRound();
  (await read('b', round)).groups.length = 0;
  await scale(2);
  const desiredIn = async (which?) => (await read('b', which)).groups[1].desired;
  expect([await desiredIn(round), await desiredIn(newRound()), await desiredIn()]).toEqual([1, 2, 2]);
});

test('clusters with too many Machines between them are read in turn', async () => {
  await scale(5000);
  const [round, { selectors, through }] = [newRound(), listing()];
  const all = await Promise.all(NAMES.map((name) => read(name, round, through)));
  expect(all.map(({ cluster }) => cluster.metadata.name)).toEqual(NAMES);
  expect(selectors).toEqual(NAMES);
  await scale(1);
});

test('a worker that joins a round late spends its room on the clusters that are still to come', async () => {
  await webs[0].patch('MachineDeployment', 'a-md', { spec: { replicas: 1497 } });
  const [round, { selectors, through }] = [newRound(), listing()];
  for (const name of ['b', 'c']) await read(name, round, through);
  expect(selectors).toEqual(['cluster.x-k8s.io/cluster-name in (b,c)']);
});

test('where they cannot be read together, each is read by itself', async () => {
  const [round, { selectors, through }] = [newRound(), listing((labels) => typeof labels === 'string')];
  for (const name of NAMES) expect(await read(name, round, through)).toEqual(await read(name));
  expect(selectors).toEqual(NAMES);
});
