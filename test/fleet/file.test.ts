import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readInputFile } from '../../src/cli/input-file.js';
import { parseFleet } from '../../src/fleet/input.js';
import { errorOf, folderWith, refusalOf } from '../lib/text/support.js';

const UPGRADE = 'upgrade: {type: upgradeProviders, contract: current}\n';

async function read(text) {
  return parseFleet(await readInputFile(join(folderWith({ fleet: UPGRADE + text }), 'fleet')), 'the fleet');
}

it('reads a quoted number or boolean as one, and leaves names and labels as text', async () => {
  const fleet = await read(`concurrency: "5"
failureBudget: '2'
requireApproval: "true"
reason: "5"
waves:
- {name: "1", labels: {tier: "1", old: no}, limit: "3", canary: "false"}
- ["007"]
`);
  expect(fleet).toMatchObject({
    concurrency: 5,
    failureBudget: 2,
    requireApproval: true,
    reason: '5',
    waves: [{ name: '1', labels: { tier: '1', old: 'no' }, limit: 3, canary: false }, ['007']],
  });
});

it('reads the waves of stages in the same way', async () => {
  const text = `stages:\n- {name: 1.30, ${UPGRADE}  , concurrency: "2", waves: [[007], {labels: {old: no}}]}`;
  expect((await readInputFile(join(folderWith({ fleet: text }), 'fleet'))).stages).toMatchObject([
    { name: '1.30', concurrency: 2, waves: [['007'], { labels: { old: 'no' } }] },
  ]);
});

it.each(['five', '', '5.5', '0'])('refuses the concurrency "%s"', async (text) => {
  expect(await refusalOf(read(`waves: [[a]]\nconcurrency: "${text}"`), 'input')).toContain('at "concurrency"');
});

it('shows the first 20 of 2 MiB of unknown keys, and their count', async () => {
  const keys = Array.from({ length: 200_000 }, (_, index) => `k${index}: 1\n`).join('');
  const { causes } = await errorOf(read(`waves: [[a]]\n${keys}`));
  expect(causes.map(({ message }) => message)).toEqual([
    ...Array.from({ length: 20 }, (_, index) => `The fleet has an unknown key "k${index}".`),
    'The fleet has 200000 faults, of which these are the first 20.',
  ]);
});

it('refuses a list too long to check', async () => {
  expect(await refusalOf(read(`waves: [[${'{},'.repeat(100_000)}]]`), 'limit')).toContain('100000 list items');
});
