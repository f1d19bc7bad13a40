import { expect, test } from 'vitest';
import { firstFormat, lockOf } from './model/actors.js';
import { A, B, explore } from './model/explore.js';
import { PAIRS } from './model/scenarios.js';

test.each(Object.entries(PAIRS))(
  'the lock keeps every promise, in any order and after any crash: %s',
  async (_, pair) => {
    const { states, violations } = await explore(pair);
    expect(violations).toEqual({});
    expect(states).toBeGreaterThan(5);
  },
);

const withData = (object, data) => ({ ...object, data: JSON.parse(JSON.stringify({ ...object.data, ...data })) });
const sending = (edit) => ({ request: (sent) => (sent.object ? { ...sent, object: edit(sent.object) } : sent) });
const RACE = PAIRS['providers and a workload cluster'];

test.each([
  ['never marks the root', RACE, sending((object) => withData(object, { wanted: undefined })), 'Two runs never'],
  ['writes without comparing', RACE, { request: (sent) => ({ ...sent, version: undefined }) }, 'Two runs never'],
  [
    'gives way to the mark',
    RACE,
    {
      value: (value, { verb }) =>
        verb === 'get' && value.data.wanted
          ? withData(value, { 'claim.cluster': JSON.stringify(lockOf('mark', 'cluster')) })
          : value,
    },
    'One of the contenders wins',
  ],
  [
    'trusts a lock that is not confirmed',
    RACE,
    sending((object) => JSON.parse(JSON.stringify(object).replace(',\\"unconfirmed\\":true', ''))),
    'Two runs never',
  ],
  [
    'copies the root before it shuts an older pawl out',
    PAIRS['an older pawl while the root is split'],
    sending((object) => (object.data['claim.workload.team.a'] ? withData(object, { format: '1' }) : object)),
    'An older pawl refuses',
  ],
  [
    'forgets which sheets it has copied',
    PAIRS['two that split the root'],
    sending((object) => withData(object, { copiedFrom: undefined })),
    'A run that has ended stays so',
  ],
  [
    'sweeps a sheet that has changed',
    PAIRS['a sweep of the sheet that is being locked'],
    { request: (sent) => (sent.verb === 'delete' ? { ...sent, version: undefined } : sent) },
    'A run that has begun keeps its lock',
  ],
  [
    'does not raise the epoch',
    PAIRS['a takeover and the worker that it displaces'],
    sending((object) => JSON.parse(JSON.stringify(object).replace('epoch\\":2', 'epoch\\":1'))),
    'A displaced worker cannot write',
  ],
])('the exploration finds the fault of a protocol that %s', async (_, scenario, fault, promise) => {
  const { violations } = await explore(scenario, fault);
  expect(Object.keys(violations)).toContainEqual(expect.stringContaining(promise));
});

test("the exploration finds a dead end: a lock in another scope's sheet, which nobody can adopt", async () => {
  const misplaced = { ...firstFormat([lockOf('b', B)]), metadata: { name: `pawl-claims.${A}` } };
  const { violations } = await explore({ actors: [], objects: [firstFormat([]), misplaced] });
  expect(Object.keys(violations)).toContain('A crash leaves no dead end.');
});
