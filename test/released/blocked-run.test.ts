import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PROVIDER, snapshot } from '../../lab/golden.js';
import { startLab } from '../../lab/lab.js';
import { wipe } from '../../lab/wipe.js';
import { conditionOf } from '../../src/kube/objects.js';
import { CONFIG_MAP } from '../../src/kube/types.js';
import { readLockTable } from '../../src/run/lock/table.js';
import { UPGRADE } from '../../src/run/record/crd.js';
import { expectExit, jsonOf } from '../cli/support.js';
import { runCli } from '../support/cli.js';
import { CORE, cluster, managerOf } from '../support/samples.js';
import { restore, versionsWith } from './stored-run.js';

let lab;
beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab?.stop());

/** Runs the command that the release printed when the run blocked. No repository is configured. */
function follow(advice: string[], verb: string, home: string) {
  const words = advice.join('\n').match(new RegExp(`pawl (${verb} \\S+)$`, 'm'))[1];
  return runCli([...words.split(' '), '-o', 'json'], { env: { KUBECONFIG: lab.kubeconfig, PAWL_HOME: home } });
}

async function expectEnded(run: string, reason: string) {
  expect((await readLockTable(lab.kube)).locks).toEqual([]);
  expect(conditionOf(await lab.kube.get({ ...UPGRADE, name: run }), 'Ready').reason).toBe(reason);
  expect((await lab.kube.get(CORE)).status.availableReplicas).toBe(1);
  const clusters = await lab.kube.list(cluster(''));
  expect(clusters.filter(({ spec }) => spec.paused).map(({ metadata }) => metadata.name)).toEqual(['parked']);
}

describe.each(versionsWith('blocked-run'))('a run that pawl %s left blocked, with its controllers down', (version) => {
  test('is resumed from its own Temporal history', async () => {
    await wipe(lab);
    const home = join(lab.dir, `home-${version}`);
    const { run, next } = await restore(version, lab, home);
    lab.clearFaults();
    await lab.waitUntilWorking([await lab.kube.get(CORE)]);

    const resumed = await follow(next, 'resume', home);
    expect(jsonOf(resumed)).toMatchObject({ run, outcome: 'done' });
    expect(resumed.text).toContain('Going on with: Verify.');
    const inventory = (await lab.kube.list(PROVIDER)).map(({ metadata, version }) => `${metadata.name} ${version}`);
    expect(inventory).toEqual(['cluster-api v1.10.1', 'infrastructure-sample v0.1.1']);
    expect(managerOf(await lab.kube.get(CORE)).image).toMatch(/:v1\.10\.1$/);
    await expectEnded(run, 'Checked');
  });

  test('is rolled back from the cluster alone', async () => {
    await wipe(lab);
    const { run, next, before } = await restore(version, lab);
    const rolledBack = await follow(next, 'rollback', join(lab.dir, `empty-${version}`));
    expect(expectExit(rolledBack, 0).text).toContain('taking it over from the cluster');
    expect(await snapshot(lab)).toEqual(before);
    await expectEnded(run, 'RolledBack');
  });
});

test.each(versionsWith('retreat'))(
  'a run whose providers pawl %s brought up again repeats its steps',
  async (version) => {
    await wipe(lab);
    lab.clearFaults();
    const home = join(lab.dir, `retreat-${version}`);
    const { run, next } = await restore(version, lab, home, 'retreat');
    const note = { ...CONFIG_MAP, namespace: 'pawl-system', name: 'pawl-retreat' };
    expect((await lab.kube.get(note)).data.phase).toBe('repeating');
    await lab.waitUntilWorking([await lab.kube.get(CORE)]);
    expect(managerOf(await lab.kube.get(CORE)).image).toMatch(/:v1\.10\.0$/);

    expect(jsonOf(await follow(next, 'resume', home))).toMatchObject({ run, outcome: 'done' });
    expect(managerOf(await lab.kube.get(CORE)).image).toMatch(/:v1\.10\.1$/);
    expect(await lab.kube.get(note)).toBeUndefined();
    await expectEnded(run, 'Checked');
  },
);
