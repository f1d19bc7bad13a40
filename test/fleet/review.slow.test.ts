/** What owners and reviewers hold a fleet of workload clusters to. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { expectExit } from '../cli/support.js';
import { runCli } from '../support/cli.js';
import { startBench } from '../upgrades/workload/support.js';
import { startFleet } from './stand-ins.js';

const PATCH = { type: 'upgradeWorkloadCluster', version: 'v1.31.9', image: 'node:{version}' };
const UNTIL = '2999-01-15T00:00:00.000Z';
const FROZEN = { 'pawl.dev/freeze': `${UNTIL} Winter sale` };
const THAWED = { 'pawl.dev/freeze': null };

let bench;
beforeAll(async () => {
  bench = await startBench('v1beta2');
});
afterAll(() => bench?.stop());

const clusters = (count) => Promise.all(Array.from({ length: count }, () => bench.cluster()));
const annotate = (web, annotations) => web.patch('Cluster', 'web', { metadata: { annotations } });
const memberOf = ({ namespace, name }) => ({ cluster: 'lab', namespace, name });
const keyOf = ({ namespace }) => `lab/${namespace}/web`;
const fleetOf = (...waves) => ({ waves: waves.map((wave) => wave.map(memberOf)), upgrade: PATCH });
const statesOf = ({ clusters: rows }) => rows.map(({ state }) => state);
const resultOf = async (input) => (await startFleet(bench, input)).result();

describe.concurrent('a fleet', () => {
  test('leaves what is frozen before its plan, after it or during a run, and picks that up when started again', async () => {
    const [during, after, before, free] = await clusters(4);
    await annotate(before, FROZEN);
    during.setFaults({ undrainable: ['web-control-plane'] });
    const input = fleetOf([during, after, before, free]);
    const fleet = await startFleet(bench, input);
    await waitFor('the first cluster to roll', () => during.made.length > 0);
    await Promise.all([annotate(during, FROZEN), annotate(after, FROZEN)]);
    during.setFaults({});

    const result = await fleet.result();
    expect([result.outcome, statesOf(result)]).toEqual(['done', ['skipped', 'skipped', 'skipped', 'done']]);
    for (const row of result.clusters.slice(0, 3))
      expect(row).toMatchObject({
        code: 'freeze/active',
        until: UNTIL,
        reason: expect.stringContaining('Winter sale'),
      });
    expect(result.message).toContain(`${keyOf(before)} (until ${UNTIL})`);
    expect([during.made.length, await after.writes(), await before.writes()]).toEqual([1, [], []]);

    await Promise.all([during, after].map((web) => annotate(web, THAWED)));
    const again = statesOf(await resultOf({ ...input, concurrency: 2 }));
    expect(again).toEqual([expect.stringMatching(/done|upToDate/), 'done', 'skipped', 'upToDate']);
    expect(during.made).toHaveLength(2);
  });

  test('waits for a frozen canary, and for a window that opens soon without holding a place', async () => {
    const [canary, nightly, free] = await clusters(3);
    const hour = (ahead) => `${new Date(Date.now() + ahead * 3_600_000).toISOString().slice(11, 13)}:00`;
    await Promise.all([annotate(canary, FROZEN), annotate(nightly, { 'pawl.dev/window': `${hour(5)}-${hour(6)}` })]);
    const fleet = await startFleet(bench, fleetOf([canary], [nightly, free]));
    const waitsOn = (code) => fleet.until(({ waiting }) => waiting?.code === code);
    expect(statesOf(await waitsOn('fleet/canaries-frozen'))).toEqual(['pending', 'pending', 'pending']);

    await annotate(canary, THAWED);
    expect(statesOf(await waitsOn('fleet/owners-windows'))).toEqual(['done', 'pending', 'done']);
    await annotate(nightly, { 'pawl.dev/window': null });
    expect((await fleet.result()).counts).toEqual({ done: 3 });
  });

  test('shows equal clusters once, is held to its digest, and goes on under a new one', async () => {
    const [first, second] = await clusters(2);
    const input = fleetOf([first], [second]);
    const file = join(bench.lab.dir, 'reviewed.json');
    writeFileSync(file, JSON.stringify(input));
    const env = { TEMPORAL_ADDRESS: bench.temporal.address, PAWL_TASK_QUEUE: bench.taskQueue };
    const pawl = (...args) => runCli(['fleet', ...args, '-f', file], { env });
    const { stdout } = expectExit(await pawl('plan', '--diff'), 0);
    expect(stdout).toContain('Change 1, for 2 clusters');
    expect(stdout.match(/customImage: .*node:v1\.31\.9/g)).toHaveLength(1);
    const [, planDigest] = /^Plan digest: (\w{64})$/m.exec(stdout);

    const other = await resultOf({ ...input, upgrade: { ...PATCH, version: 'v1.31.10' }, planDigest });
    expect([other.causes[0].code, await first.writes()]).toEqual(['plan-digest/differs', []]);

    first.setFaults({ undrainable: ['workers'] });
    const upgrading = pawl('upgrade', '--plan-digest', planDigest.slice(0, 12), '-o', 'json');
    await waitFor('the canary to roll', () => first.made.length > 0);
    expect(expectExit(await pawl('upgrade', '--plan-digest', '0'.repeat(12)), 1).stderr).toContain('is not held to');
    await second.patch('DockerMachineTemplate', 'web', { spec: { template: { spec: { diskSize: 7 } } } });
    first.setFaults({});
    const halted = JSON.parse(expectExit(await upgrading, 3).stdout);
    expect(halted.clusters.map(({ code }) => code)).toEqual([undefined, 'plan-digest/member-differs']);
    expect(await second.writes()).toEqual([]);

    await bench.client.workflow.getHandle(halted.workflowId).executeUpdate('abort');
    const { digest } = await resultOf({ ...input, planOnly: true });
    expect(statesOf(await resultOf({ ...input, planDigest: digest }))).toEqual(['upToDate', 'done']);
  });
});
