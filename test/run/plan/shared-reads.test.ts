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
  const [first, second, other] = [kube, kube, elsewhere].map((each) => sharingReads(each));
  expect([await first.get(A_CRD), await second.get(A_CRD)]).toEqual([1, 1]);
  expect(await sharingReads(kube).get(A_CRD)).toBe(2);
  await other.get(A_CRD);
  expect(elsewhere.get).toHaveBeenCalledOnce();
});

it("shares what serves many clusters, and none of a cluster's own objects", async () => {
  const kube = client();
  const [first, second] = [kube, kube].map((each) => sharingReads(each));
  const isShared = async (read) => (await read(first)) === (await read(second));
  for (const kind of ['ClusterClass', 'DockerMachineTemplate', 'Cluster', 'Secret'])
    expect(await isShared((each) => each.get(inTeam(kind)))).toBe(!['Cluster', 'Secret'].includes(kind));
  expect(await isShared((each) => each.page(inTeam('Provider')))).toBe(true);
  expect(await isShared((each) => each.page(inTeam('Machine'), { namespace: 'team' }))).toBe(false);
  expect(kube.resourceOf).toHaveBeenCalledOnce();
});

it("asks again after another plan's failure, and for a template that was not there yet", async () => {
  const kube = client();
  const [first, second] = [kube, kube].map((each) => sharingReads(each));
  kube.get.mockRejectedValueOnce(new Error('cancelled')).mockResolvedValueOnce(1).mockResolvedValueOnce(undefined);
  await expect(first.get(A_CRD)).rejects.toThrow('cancelled');
  expect(await second.get(A_CRD)).toBe(1);
  expect(await first.get(inTeam('Template'))).toBeUndefined();
  expect(await second.get(inTeam('Template'))).toBeDefined();
});

it('lets the plans of a round share what was asked for since its first began', async () => {
  const kube = client();
  await sharingReads(kube).get(A_CRD);
  const inRound = (round) => sharingReads(kube, round).get(A_CRD);
  expect([await inRound('one'), await inRound('one'), await inRound('two')]).toEqual([2, 2, 3]);
});
