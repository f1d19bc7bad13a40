import { expect, test } from 'vitest';
import { PAUSED, TOPOLOGY_STEP } from '../../../../src/upgrades/workload/cluster/contract.js';
import { keepHeld } from '../../../../src/upgrades/workload/skip/leave.js';

const at = (minor) => `v1.${minor}.0`;
const NOTED = { [TOPOLOGY_STEP]: at(32) };
const HELD = { ...NOTED, [PAUSED]: 'pawl' };

/** Aborts a chain from v1.31 in its hop to `hop`, and looks again for as long as something is written. */
async function abort({ asked = 34, reached = 32, hop = reached, image = hop, annotations = {}, rebase }) {
  const hops = [32, 33, 34].slice(0, asked - 31).map((minor) => ({
    moves: [{ from: { version: at(minor - 1) }, to: { version: at(minor) } }],
    topology: {
      ...{ from: at(minor === 32 ? 31 : asked), to: at(asked), step: at(minor), class: rebase },
      variables: [{ scope: 'cluster', name: 'image', before: minor - 1, after: minor }],
    },
  }));
  const topology = { version: at(asked), classRef: { name: 'new' }, variables: [{ name: 'image', value: image }] };
  const cluster = { kind: 'Cluster', metadata: { name: 'web', annotations: { ...annotations } }, spec: { topology } };
  const written = [];
  const patch = async (_cluster, { metadata, spec }) => {
    Object.assign(cluster.metadata.annotations, metadata?.annotations);
    Object.assign(topology, spec?.topology);
    written.push(spec ? topology.variables[0].value : metadata.annotations[PAUSED]);
  };
  for (;;) {
    const [count, observed] = [written.length, { cluster, groups: [{ version: at(reached) }] }];
    const { held, pending } = await keepHeld({ writer: { patch }, pinned: { hops } }, observed, hop - 32);
    if (!pending || written.length === count) return [pending?.code ?? held?.message ?? 'free', written];
  }
}

const STAYS = /Its workers can neither.* v1.32.0, the control plane stays as it is/;

test.each([
  ['between two minors', { annotations: NOTED }, STAYS, ['pawl']],
  ['that has not begun', { reached: 31, hop: 32 }, /Its control plane and its workers can neither/, ['pawl', 31]],
  ['whose next hop has not written its variables', { annotations: HELD, hop: 33, image: 32 }, STAYS, []],
  ['whose next hop has written them', { annotations: HELD, hop: 33 }, STAYS, [32]],
  ['whose last hop has lifted the hold too', { annotations: NOTED, asked: 33, hop: 33 }, STAYS, ['pawl', 32]],
  ['whose step is not noted yet', {}, /topology\/not-reconciled/, []],
  ['whose last step but one is not noted yet', { asked: 33 }, /topology\/not-reconciled/, []],
  ['whose last step began as it was held', { annotations: HELD, reached: 34, image: 33 }, /free/, [34, null]],
  ['with one minor left, which has all its variables', { asked: 32, reached: 31, hop: 32 }, /v1.32.0 by itself/, []],
  ['that someone else has paused', { annotations: { [PAUSED]: '' } }, /to v1.34.0 by itself/, []],
  ['whose image someone else has set', { annotations: HELD, hop: 33, image: 7 }, /v1.32.0 with the image and/, []],
  [
    'whose next hop has written its class',
    { annotations: HELD, hop: 33, rebase: { from: { name: 'old' }, to: { name: 'new' } } },
    /v1.32.0 with --class old, and the image/,
    [],
  ],
])('an abort of a chain %s', async (_, state, message, written) => {
  expect(await abort(state)).toEqual([expect.stringMatching(message), written]);
});
