import { afterEach, describe, expect, test } from 'vitest';
import { byKey, readGolden, sharedDir, snapshot, writeSharedConfig } from '../../lab/golden.js';
import { differences } from '../../src/kube/compare.js';
import { describePath } from '../../src/kube/fields.js';
import { startHarness } from '../support/harness.js';

let harness;
afterEach(() => harness?.stop());

async function startFrom(state, config) {
  harness = await startHarness();
  await harness.lab.load(readGolden(state));
  await harness.startWorker({ clusterctlConfig: writeSharedConfig(harness.lab.dir, config) });
  return harness;
}

async function differencesFrom(state) {
  const found = [...differences(byKey(readGolden(state)), await snapshot(harness.lab))];
  return found.map(
    ({ path, after }) =>
      `${describePath(path)}: ${after === undefined ? 'absent' : JSON.stringify(after).slice(0, 200)}`,
  );
}

const together = (version) =>
  Object.fromEntries(
    ['cluster-api', 'bootstrap-kubeadm', 'control-plane-kubeadm', 'infrastructure-docker'].map((name) => [
      name,
      version,
    ]),
  );

async function expectSecondRunToWriteNothing(input) {
  const mark = harness.lab.audit.mark();
  expect(await harness.run('upgradeProviders', input)).toMatchObject({ outcome: 'nothingToDo' });
  expect(await harness.lab.audit.writesSince(mark)).toEqual([]);
}

describe.skipIf(!sharedDir)('on the real manifests (skipped where there is no ../shared to read them from)', () => {
  test("v1.10.10 to v1.11.11 ends in clusterctl's state, with the AWS credentials not given again", async () => {
    await startFrom('init-v1.10.10', { certManagerVersion: 'v1.19.1', variables: {} });
    const input = { providers: { ...together('v1.11.11'), 'infrastructure-aws': 'v2.9.3' }, hold: '0s' };
    const result = await harness.run('upgradeProviders', input);
    console.log(
      result.message,
      result.warnings,
      result.plan?.summary,
      JSON.stringify(result.plan).length,
      JSON.stringify(result.plan.checks),
      result.plan.details.hops[0].providers.map((p) => [p.settings, p.highlights]),
    );
    console.log(
      harness.logs
        .filter((l) => !l.includes('"level":20'))
        .map((l) => l.replace(/.*"step"/, '').slice(0, 300))
        .join(''),
    );
    expect(result).toMatchObject({ outcome: 'done' });
    expect(await differencesFrom('upgraded-v1.11.11')).toEqual([]);
    await expectSecondRunToWriteNothing(input);
  });
});
