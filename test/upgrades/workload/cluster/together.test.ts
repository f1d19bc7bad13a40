import { expect, it, vi } from 'vitest';
import { KubeError } from '../../../../src/kube/errors.js';
import { readingTogether } from '../../../../src/upgrades/workload/cluster/together.js';

const TYPE = { apiVersion: 'x.io/v1', kind: 'Template' };
const refsOf = (count) => Array.from({ length: count }, (_, n) => ({ ...TYPE, namespace: 'team', name: `t${n}` }));

/** Gets each of `refs` twice, from a namespace of these names. */
async function read(refs, names, listFails = false) {
  const objects = names.map((name) => ({ ...TYPE, metadata: { name } }));
  const get = vi.fn(async ({ name }) => objects.find(({ metadata }) => metadata.name === name));
  const page = vi.fn(async (_, { limit }) => {
    if (listFails) throw new KubeError('forbidden', 403, 'the list');
    return { items: objects.slice(0, limit), continue: objects.length > limit ? 'more' : undefined };
  });
  const kube = readingTogether({ get, page }, refs);
  await Promise.all(refs.map((ref) => kube.get(ref)));
  const found = (await Promise.all(refs.map((ref) => kube.get(ref)))).flatMap((each) => each?.metadata.name ?? []);
  return { found, gets: get.mock.calls.length, lists: page.mock.calls.length };
}

it('gets a few templates once each, and many with one list', async () => {
  expect(await read(refsOf(3), ['t1'])).toEqual({ found: ['t1'], gets: 3, lists: 0 });
  expect(await read(refsOf(500), ['t1', 't499'])).toEqual({ found: ['t1', 't499'], gets: 0, lists: 1 });
});

it('takes none for absent that a list may have left out', async () => {
  const crowd = Array.from({ length: 1000 }, (_, n) => `other${n}`);
  expect(await read(refsOf(10), ['t0', ...crowd, 't9'])).toEqual({ found: ['t0', 't9'], gets: 9, lists: 1 });
  expect(await read(refsOf(10), ['t9'], true)).toEqual({ found: ['t9'], gets: 10, lists: 1 });
});
