import { expect, test } from 'vitest';
import { CRD } from '../../../src/kube/types.js';
import { noteWritten, readBack } from '../../../src/upgrades/providers/install/live.js';

const crd = (name, spec, metadata = {}) => ({
  ...CRD,
  metadata: { name, uid: name, generation: 2, ...metadata },
  spec,
});

test('a written CRD is fetched again only if its spec may have changed', async () => {
  const wanted = ['same', 'edited', 'replaced', 'deleted'].map((name) => crd(name, 'written'));
  for (const each of wanted) noteWritten(each, each);
  const live = [
    crd('same', 'written', { labels: { added: 'since' } }),
    crd('edited', 'theirs', { generation: 3 }),
    crd('replaced', 'theirs', { uid: 'new' }),
  ];
  const fetched = [];
  const kube = {
    list: async (_type, { metadataOnly }) => metadataOnly && live.map(({ spec: _, ...rest }) => rest),
    get: async ({ name }) => fetched.push(name) && live.find(({ metadata }) => metadata.name === name),
  };
  expect([...(await readBack(kube, wanted)).values()]).toEqual(live);
  expect(fetched).toEqual(['edited', 'replaced', 'deleted']);
});
