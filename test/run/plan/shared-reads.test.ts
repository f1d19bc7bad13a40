import { expect, it, vi } from 'vitest';
import { CRD } from '../../../src/kube/types.js';
import { sharingReads } from '../../../src/run/plan/shared-reads.js';

const A_CRD = { ...CRD, name: 'a' };
const inTeam = (kind) => ({ apiVersion: 'x.io/v1', kind, namespace: 'team', name: 'a' });

/** Each answer is the number of its request. */
function client() {
  let requests = 0;
  const answer = async () => ++requests;
  return { access: {}, get: vi.fn(answer), page: answer, resourceOf: vi.fn(answer) };
}

it('gives a plan no answer that was asked for before it began, or of another cluster', async () => {
  const [kube, elsewhere] = [client(), client()];
  const [first, second, other] = [kube, kube, elsewhere].map(sharingReads);
  expect([await first.get(A_CRD), await second.get(A_CRD)]).toEqual([1, 1]);
  expect(await sharingReads(kube).get(A_CRD)).toBe(2);
  await other.get(A_CRD);
  expect(elsewhere.get).toHaveBeenCalledOnce();
});

it("shares what serves many clusters, and none of a cluster's own objects", async () => {
  const kube = client();
  const [first, second] = [kube, kube].map(sharingReads);
  const isShared = async (read) => (await read(first)) === (await read(second));
  for (const kind of ['ClusterClass', 'DockerMachineTemplate', 'Cluster', 'Secret'])
    expect(await isShared((each) => each.get(inTeam(kind)))).toBe(!['Cluster', 'Secret'].includes(kind));
  expect(await isShared((each) => each.page(inTeam('Provider')))).toBe(true);
  expect(await isShared((each) => each.page(inTeam('Machine'), { namespace: 'team' }))).toBe(false);
  expect(kube.resourceOf).toHaveBeenCalledOnce();
});

it("asks again after another plan's failure, and for a template that was not there yet", async () => {
  const kube = client();
  const [first, second] = [kube, kube].map(sharingReads);
  kube.get.mockRejectedValueOnce(new Error('cancelled')).mockResolvedValueOnce(1).mockResolvedValueOnce(undefined);
  await expect(first.get(A_CRD)).rejects.toThrow('cancelled');
  expect(await second.get(A_CRD)).toBe(1);
  expect(await first.get(inTeam('Template'))).toBeUndefined();
  expect(await second.get(inTeam('Template'))).toBeDefined();
});

it("joins the lists of a namespace's clusters that come while one is under way, and gives each its own", async () => {
  const kube = { ...client(), list: vi.fn() };
  const machineOf = (cluster) => ({ metadata: { labels: { cluster } } });
  const list = (cluster) => sharingReads(kube).page(inTeam('Machine'), { namespace: 'team', labels: { cluster } });
  let answerFirst;
  kube.list
    .mockReturnValueOnce(new Promise((resolve) => (answerFirst = resolve)))
    .mockResolvedValueOnce(['c', 'b', 'a'].map(machineOf))
    .mockRejectedValueOnce(new Error('cancelled'));
  const first = list('a');
  await vi.waitFor(() => expect(kube.list).toHaveBeenCalledOnce());
  const later = ['a', 'b', 'c'].map(list);
  await new Promise(setImmediate);
  answerFirst([]);
  const pages = await Promise.all([first, ...later]);
  expect(pages.map(({ items }) => items)).toEqual([[], ...['a', 'b', 'c'].map((each) => [machineOf(each)])]);
  expect(kube.list.mock.calls.map(([, { labels }]) => labels)).toEqual(['cluster in (a)', 'cluster in (a,b,c)']);
  // After a failure, and for what is no label's value, it asks by itself.
  expect([await list('d'), await list('e),x in (f')]).toEqual([expect.any(Number), expect.any(Number)]);
  expect(kube.list).toHaveBeenCalledTimes(3);
});
