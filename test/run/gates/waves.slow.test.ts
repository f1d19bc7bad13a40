/** Gates after a wave, on a real Temporal server. `runs.slow.test.ts` has one that is a Job. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fleetWorkflowIdOf } from '../../../src/fleet/input.js';
import { startStandIns, UPGRADE } from '../../fleet/stand-ins.js';
import { startService } from './support.js';

let rig, service;
beforeAll(async () => {
  [rig, service] = await Promise.all([startStandIns(), startService()]);
});
afterAll(() => Promise.all([rig?.stop(), service?.stop()]));

const WAVES = [['canary'], ['a']];

function open(path) {
  const gate = (name) => ({ http: { url: `${service.url}/${path}/${name}/{{wave}}`, interval: '1s' } });
  const gates = {
    one: gate('one'),
    two: gate('two'),
    named: { http: { url: `${service.url}/{{cluster}}` } },
    nowhere: { job: { manifest: '/no/such/job.yaml' } },
  };
  return {
    ...rig.open(WAVES.flat(), { gates }),
    answer: (start, answer) => service.answers.set(`/${path}/${start}`, answer),
    asked: () => service.calls.flatMap(({ url }) => url.split(`/${path}/`)[1] ?? []),
  };
}

describe.concurrent("a wave's gates", () => {
  test('halt the fleet with their output, and a resume goes on from the one that failed', async () => {
    const { world, start, answer, asked } = open('resume');
    answer('two', [412, 'errors are up']);
    const waves = [WAVES[0], { clusters: WAVES[1], gatesAfterWave: ['two'] }];
    const fleet = await start({ waves, gatesAfterWave: ['one', 'two'], failureBudget: 2 });
    const { run, blocked, next } = await fleet.until('blocked');
    expect(blocked.cause).toMatch(/^After wave wave-1: The gate "two" failed: .* HTTP 412: errors are up$/);
    expect([world.started, next[1]]).toEqual([['canary'], `Ask the gate again, and go on: pawl resume ${run}`]);

    answer('two', [200]);
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 2 });
    expect(asked()).toEqual(['one/wave-1', 'two/wave-1', 'two/wave-1', 'two/wave-2']);
  });

  test('are not got round by starting again, but are in the way that the message names', async () => {
    const { world, start, answer } = open('without');
    answer('one', [412]);
    for (let round = 0; round < 2; round++) {
      const fleet = await start({ waves: WAVES, gatesAfterWave: ['one'] });
      const { run, next } = await fleet.until('blocked');
      expect(next[2]).toContain(`without this gate: pawl abort ${run}, take it out`);
      await fleet.send('abort');
      expect([(await fleet.result()).outcome, world.started]).toEqual(['aborted', ['canary']]);
    }
    expect((await (await start({ waves: WAVES })).result()).counts).toEqual({ upToDate: 1, done: 1 });
  });

  test('say on what they wait, and do not keep a fleet from an abort', async () => {
    const { start, answer } = open('waits');
    answer('one', [503, 'warming up']);
    const fleet = await start({ waves: WAVES, gatesAfterWave: ['one'] });
    await fleet.until(({ waiting }) => /gate "one".*warming up/.test(waiting?.on));
    await fleet.send('abort');
    expect((await fleet.result()).outcome).toBe('aborted');
  });

  test('are all asked again once a cluster of the wave has changed', async () => {
    const { world, start, answer, asked } = open('again');
    world.faults.set('a', 'blocks');
    answer('two', [412]);
    const fleet = await start({ waves: [WAVES.flat()], gatesAfterWave: ['one', 'two'], failureBudget: 1 });
    await fleet.until('blocked');
    world.faults.clear();
    answer('two', [200]);
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 2 });
    expect(asked()).toEqual(['one/wave-1', 'two/wave-1', 'one/wave-1', 'two/wave-1']);
  });

  test('refuse the fleet before any run where they cannot be asked, and a plan asks none', async () => {
    const { world, start, asked } = open('refused');
    const { causes } = await (await start({ waves: WAVES, gatesAfterWave: ['oen', 'named', 'nowhere'] })).result();
    expect(causes.map(({ message }) => message)).toEqual([
      expect.stringContaining('defines no gate "oen"'),
      expect.stringContaining('uses {{cluster}}, which has no value at afterWave'),
      expect.stringContaining('Cannot read the Job of the gate "nowhere"'),
    ]);
    const plan = await (await start({ waves: WAVES, gatesAfterWave: ['one'], planOnly: true })).result();
    expect([plan.outcome, world.started, asked()]).toEqual(['planned', [], []]);
  });
});

test('a fleet with a gate does not join an open one without', () => {
  const input = { waves: WAVES, upgrade: UPGRADE };
  expect(fleetWorkflowIdOf({ ...input, gatesAfterWave: ['one'] })).not.toBe(fleetWorkflowIdOf(input));
});
