import { Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { payloadOf } from '../../src/activities/webhook.js';
import { historiesOf, QUEUE, startStandIns, statesOf, UPGRADE } from './stand-ins.js';

let rig;
beforeAll(async () => {
  rig = await startStandIns();
});
afterAll(() => rig?.stop());

const WAVES = [['canary'], ['a', 'b']];
const NAMES = WAVES.flat();
const eventsOf = (world) => world.notices.filter(({ type }) => type === 'upgradeFleet').map(({ event }) => event);

const activitiesOf = async ({ handle }) =>
  (await handle.fetchHistory()).events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);

const stageTo = (name, certManagerVersion, more = {}) => ({
  ...{ name, upgrade: { ...UPGRADE, certManagerVersion }, waves: WAVES },
  ...more,
});
const STAGES = [stageTo('one', 'v1.1.0'), stageTo('two', 'v1.2.0')];
const rowsOf = ({ clusters }) => clusters.map(({ stage, cluster, state }) => `${stage} ${cluster} ${state}`);
const rowsIn = (stage, ...states) => NAMES.map((name, index) => `${stage} ${name} ${states[index] ?? states[0]}`);

describe.concurrent('a fleet with stages', () => {
  test('plans each stage when it begins, and goes on from where the clusters stand', async () => {
    const { world, start } = rig.open(NAMES);
    const stages = [STAGES[0], { ...STAGES[1], requireApproval: true }];
    const plan = await (await start({ stages, planOnly: true })).result();
    expect(rowsOf(plan)).toEqual([...rowsIn('one', 'pending'), ...rowsIn('two', 'unplanned')]);
    expect(plan.message).toMatch(
      /Versions: one: cert-manager v1.1.0; two: cert-manager v1.2.0. .*may still be refused/,
    );

    const first = await start({ stages });
    const asking = await first.until('awaitingApproval');
    expect(asking.clusters[3]).toMatchObject({ wave: 'two/wave-1', changes: ['v1.1.0 -> v1.2.0'] });
    expect(asking.plans).toEqual([`${world.digestOf('canary')}-marked`]);
    await first.send('approve');
    await first.until(({ phase, step }) => phase === 'awaitingApproval' && step.id === 'two/wave-2');
    await expect(first.send('skip', { clusters: ['canary'] })).rejects.toThrow('Already done: canary.');
    await first.send('skip', { clusters: ['a'] });
    await first.send('abort');
    expect(rowsOf(await first.result())).toEqual([
      ...rowsIn('one', 'done'),
      ...rowsIn('two', 'done', 'skipped', 'pending'),
    ]);
    expect(world.records.get('a').summary[3]).toBe('Wave two/wave-2 (ensureCertManager): 1 skipped, 1 pending');

    const again = await (await start({ stages: STAGES })).result();
    expect(rowsOf(again)).toEqual([...rowsIn('one', 'upToDate'), ...rowsIn('two', 'upToDate', 'done', 'done')]);
    expect(world.started).toEqual([...NAMES, ...NAMES]);
  });

  test('is held to a digest that covers every stage, and plans the later ones when they begin', async () => {
    const { world, start } = rig.open(['a']);
    const stagesTo = (last) => [stageTo('one', 'v1.1.0', { waves: [['a']] }), stageTo('two', last, { waves: [['a']] })];
    const { digest: planDigest } = await (await start({ stages: stagesTo('v1.2.0'), planOnly: true })).result();
    const other = await (await start({ stages: stagesTo('v1.3.0'), planDigest })).result();
    expect([other.causes[0].code, world.started]).toEqual(['plan-digest/differs', []]);
    const held = await (await start({ stages: stagesTo('v1.2.0'), planDigest })).result();
    expect([rowsOf(held), world.versionOf('a')]).toEqual([['one a done', 'two a done'], 'v1.2.0']);
    // No plan is made from what an earlier one of the same cluster has read.
    const rounds = world.rounds.get('a');
    expect([rounds.length, new Set(rounds).size]).toEqual([7, 7]);
  });

  test('leaves out a cluster that has failed an earlier stage, until a retry brings it along', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('a', 'refuses');
    const stages = [STAGES[0], stageTo('two', 'v1.2.0', { waves: [['a'], { clusters: ['canary', 'b'] }] })];
    const last = stageTo('three', 'v1.3.0', { waves: [{ clusters: NAMES, requireApproval: true }] });
    const fleet = await start({ stages: [...stages, last], failureBudget: 1 });
    const waiting = await fleet.until('awaitingApproval');
    expect(waiting.clusters.filter(({ cluster }) => cluster === 'a').map(({ code }) => code)).toEqual([
      'test/failed',
      'member/left-behind',
      'member/left-behind',
    ]);
    expect(world.versionOf('a')).toBe('v1.0.0');

    world.faults.clear();
    await fleet.send('resume');
    await fleet.until(({ phase, plans }) => phase === 'awaitingApproval' && plans.length === 3);
    await fleet.send('approve');
    expect((await fleet.result()).counts).toEqual({ done: 9 });
    await Worker.runReplayHistory(
      { workflowBundle: { codePath: process.env.PAWL_WORKFLOW_BUNDLE } },
      await fleet.handle.fetchHistory(),
      fleet.handle.workflowId,
    );
  });

  test('halts before a stage that is refused when it begins, and plans it again on resume', async () => {
    const { world, start } = rig.open(NAMES);
    const stages = [stageTo('one', 'v1.1.0', { waves: [['canary']], requireApproval: true }), STAGES[1]];
    const fleet = await start({ stages });
    await fleet.until('awaitingApproval');
    world.faults.set('b', 'unreachable');
    await fleet.send('approve');
    expect(rowsOf(await fleet.until('blocked')).slice(1)).toEqual(rowsIn('two', 'pending', 'pending', 'refused'));
    world.faults.clear();
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 4 });
  });

  test('counts a cluster as done that someone has taken past the target, or whose run they have finished', async () => {
    const { world, start } = rig.open(NAMES);
    const fleet = await start({ stages: [stageTo('one', 'v1.1.0', { waves: [NAMES] })] });
    world.faults.set('canary', 'hangs').set('b', 'taken');
    await fleet.until(({ counts }) => counts.running === 1);
    world.versions.set('a', 'v1.5.0');
    world.faults.delete('canary');
    // Whoever took it over has rolled it back, which the fleet must not overrule.
    const { clusters } = await fleet.until('blocked');
    expect(clusters.map(({ state, code }) => code ?? state)).toEqual(['done', 'upToDate', 'run/superseded']);

    world.faults.set('b', 'hangs');
    await fleet.send('resume');
    await waitFor('its second run', () => world.started.filter((name) => name === 'b').length === 2);
    world.versions.set('b', 'v1.1.0');
    world.faults.set('b', 'taken');
    expect(rowsOf(await fleet.result())).toEqual(rowsIn('one', 'done', 'upToDate', 'done'));
  });
});

describe.concurrent('a fleet', () => {
  test('that is held to a digest starts no run in place of an open one that it was to finish', async () => {
    const { world, start } = rig.open(['canary', 'a']);
    const input = { waves: [['canary'], ['a']] };
    // As for a cluster whose run is open already.
    world.risks = { digest: undefined };
    const { digest } = await (await start({ ...input, planOnly: true })).result();
    world.faults.set('canary', 'hangs');
    const fleet = await start({ ...input, planDigest: digest });
    await waitFor("the canary's run", () => world.started.length > 0);
    world.risks = {};
    world.faults.clear();
    expect((await fleet.until('blocked')).clusters[1].code).toBe('plan-digest/member-differs');
    expect(world.started).toEqual(['canary']);
  });

  test("starts no run if it is paused while it reads an owner's annotations", async () => {
    const { world, start } = rig.open(['a']);
    world.risks = { owner: {} };
    let answer;
    world.readingOwner = () => new Promise((resolve) => (answer = resolve));
    const fleet = await start({ waves: [['a']] });
    await waitFor('the look at the annotations', () => answer !== undefined);
    await fleet.send('pause');
    world.readingOwner = undefined;
    answer();
    expect([statesOf(await fleet.until('paused')), world.started]).toEqual([{ a: 'pending' }, []]);
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 1 });
  });

  test('goes wave by wave within its concurrency, and the last wave gets what the canary got', async () => {
    const rest = ['a', 'b', 'c', 'd'];
    const { world, start } = rig.open(['canary', ...rest]);
    const fleet = await start({ waves: [['canary'], { labels: {}, concurrency: 2, requireApproval: true }] });
    const waiting = await fleet.until('awaitingApproval');
    expect(world.started).toEqual(['canary']);
    expect(waiting.next).toContain(`Start the wave: pawl approve ${waiting.run}`);
    expect((await fleet.handle.describe()).memo.pawl).toMatchObject({ run: waiting.run, phase: 'awaitingApproval' });

    world.latest = 'v1.2.0';
    world.faults.set('a', 'hangs');
    await expect(fleet.send('approve', { planDigest: 'abc' })).rejects.toThrow('no one digest');
    await fleet.send('approve', { by: 'ada' });
    await fleet.until(({ counts }) => counts.done === 4);
    world.faults.clear();
    expect(await fleet.result()).toMatchObject({ outcome: 'done', counts: { done: 5 } });
    expect(rest.map((name) => world.versionOf(name))).toEqual(rest.map(() => 'v1.1.0'));
    expect(world.mostAtOnce).toBe(2);
    await waitFor('the last notice', () => eventsOf(world).length > 1);
    expect(eventsOf(world)).toEqual(['approvalNeeded', 'done']);
  });

  test('starts no run where it only plans, or has nothing to do', async () => {
    const { world, start } = rig.open(NAMES);
    world.versions.set('b', 'v1.1.0');
    const planned = await (await start({ waves: WAVES, planOnly: true })).result();
    expect(planned).toMatchObject({ outcome: 'planned', versions: [{ name: 'cert-manager', version: 'v1.1.0' }] });
    expect(planned.clusters[1]).toEqual({
      cluster: 'a',
      wave: 'wave-2',
      state: 'pending',
      installed: 'cert-manager v1.0.0',
      change: 'v1.0.0 -> v1.1.0',
      changes: ['v1.0.0 -> v1.1.0'],
    });
    expect((await (await start({ waves: [['b']] })).result()).outcome).toBe('nothingToDo');
    expect(world.started).toEqual([]);
    expect(world.notices).toEqual([]);
  });

  test('tells of a plan or a typing mistake where a schedule started it', async () => {
    const { world } = rig.open(NAMES);
    for (const [index, input] of [{ waves: WAVES, planOnly: true }, { waves: [['canry']] }].entries()) {
      const scheduleId = `${world.id}/${index}`;
      const args = [{ upgrade: UPGRADE, ...input }];
      const action = {
        type: 'startWorkflow',
        workflowType: 'upgradeFleet',
        taskQueue: QUEUE,
        workflowId: scheduleId,
        args,
      };
      await rig.client.schedule.create({ scheduleId, spec: {}, action, state: { triggerImmediately: true } });
    }
    await waitFor('both notices', () => world.notices.length === 2);
    expect(eventsOf(world).toSorted()).toEqual(['planned', 'refused']);
  });

  test('is refused before any run for a bad input, or a plan beyond the budget', async () => {
    const { world, start } = rig.open(NAMES);
    const messageOf = async (input) => (await (await start(input)).result()).message;
    expect(await messageOf({ waves: [['canry']] })).toContain('Did you mean "canary"?');
    expect(await messageOf({ waves: WAVES, upgrade: { ...UPGRADE, waive: ['nope'] } })).toContain('"nope" is not');
    expect(await messageOf({})).toContain('lacks "waves"');
    world.faults.set('b', 'unreachable');
    const result = await (await start({ waves: WAVES })).result();
    expect(result.outcome).toBe('refused');
    expect(result.message).toContain('b (refused): b is down.');
    await waitFor('the notice', () => world.notices.length > 0);
    expect(world.notices).toMatchObject([{ event: 'refused', run: result.run }]);
    expect(world.started).toEqual([]);
  });

  test('halts beyond its budget, and resumes with only what has not finished', async () => {
    const names = ['a', 'b', 'c', 'd'];
    const { world, start } = rig.open(names, { remindEvery: '1s' });
    world.faults.set('b', 'refuses').set('c', 'blocks');
    const fleet = await start({ waves: [names], failureBudget: 1 });
    const halted = await fleet.until('blocked');
    expect(statesOf(halted)).toEqual({ a: 'done', b: 'failed', c: 'blocked', d: 'pending' });
    expect(halted.blocked.cause).toBe('2 clusters are in trouble, and the failure budget is 1: b, c.');
    expect(halted.clusters[2].reason).toContain('An image cannot be pulled.');
    await waitFor('a reminder', () => eventsOf(world).filter((event) => event === 'blocked').length > 1);

    // Unmended, they fail again, and nothing else starts.
    await fleet.send('resume');
    await fleet.until(({ phase, since }) => phase === 'blocked' && since !== halted.since);
    expect(world.started).not.toContain('d');

    world.faults.clear();
    world.latest = 'v1.2.0';
    await fleet.handle.signal('resume');
    expect(await fleet.result()).toMatchObject({ outcome: 'done', counts: { done: 4 } });
    expect(world.started.toSorted()).toEqual(['a', 'b', 'b', 'b', 'c', 'd']);
    expect(world.versionOf('b')).toBe('v1.1.0');
  });

  test('ends with a blocked run left open, where the budget allows it', async () => {
    const { world, start, childOf } = rig.open(NAMES);
    world.faults.set('a', 'blocks');
    const result = await (await start({ waves: WAVES, failureBudget: '50%' })).result();
    expect(statesOf(result)).toEqual({ canary: 'done', a: 'blocked', b: 'done' });
    expect(result.message).toContain('Within the failure budget, but not done: a.');
    expect((await childOf('a').query('status')).phase).toBe('blocked');
  });

  test('halts for a canary whatever the budget, and goes on once that is skipped', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('canary', 'refuses');
    const fleet = await start({ waves: WAVES, failureBudget: 3 });
    expect((await fleet.until('blocked')).blocked.cause).toBe('A canary is in trouble: canary.');
    await expect(fleet.send('skip', { clusters: ['canry'] })).rejects.toThrow('Did you mean "canary"?');
    await expect(fleet.send('skip', null)).rejects.toThrow('Name the clusters');
    await expect(fleet.send('rollback')).rejects.toThrow('not rolled back as a whole');
    await fleet.send('skip', { clusters: ['canary'], by: 'ada' });
    await fleet.send('resume');
    expect(statesOf(await fleet.result())).toEqual({ canary: 'skipped', a: 'done', b: 'done' });
  });

  test('tries a version that no canary gets on one cluster first, and halts for that whatever the budget', async () => {
    const { world, start } = rig.open([...NAMES, 'c']);
    world.patch = '5';
    world.versions.set('b', 'v1.1.0').set('c', 'v1.1.0');
    world.faults.set('b', 'refuses');
    const fleet = await start({ waves: [['canary'], ['a', 'b', 'c']], concurrency: 3, failureBudget: 3 });
    expect((await fleet.until('blocked')).blocked.cause).toBe('A canary is in trouble: b.');
    expect(world.started).toEqual(['canary', 'b']);
    world.faults.clear();
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 4 });
  });

  test.each(['up to date', 'skipped'])(
    'tries such a version on the next cluster where the first is %s',
    async (how) => {
      const rest = ['a', 'b', 'c', 'd'];
      const { world, start } = rig.open(['canary', ...rest]);
      world.patch = '5';
      for (const name of ['b', 'c', 'd']) world.versions.set(name, 'v1.1.0');
      if (how === 'up to date') world.versions.set('b', 'v1.1.5');
      world.faults.set('c', 'refuses');
      const waves = [['canary'], { clusters: rest, requireApproval: true }];
      const fleet = await start({ waves, concurrency: 4, failureBudget: 4 });
      await fleet.until('awaitingApproval');
      if (how === 'skipped') await fleet.send('skip', { clusters: ['b'] });
      await fleet.send('approve');
      expect((await fleet.until('blocked')).blocked.cause).toBe('A canary is in trouble: c.');
      expect(world.started).toEqual(['canary', 'c']);
      await fleet.send('abort');
    },
  );

  test('passes on only as much of a resume signal as it keeps', async () => {
    const { world, start, childOf } = rig.open(['a']);
    world.faults.set('a', 'blocks');
    const fleet = await start({ waves: [['a']] });
    await fleet.until('blocked');
    world.faults.clear();
    await fleet.handle.signal('resume', { by: 'x'.repeat(100_000), statement: 'y'.repeat(100_000) });
    await fleet.result();
    const { events } = await childOf('a').fetchHistory();
    const sent = events.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.input.payloads ?? []);
    expect(sent.map(({ data }) => JSON.parse(Buffer.from(data).toString()))).toEqual([{ by: 'x'.repeat(200) }]);
  });

  test('has a record, and names the run to undo, while its first run is only working', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('canary', 'hangs');
    const fleet = await start({ waves: WAVES });
    await waitFor('the canary', () => world.started.length > 0);
    await expect(fleet.send('rollback')).rejects.toThrow(`pawl rollback ${world.childIdOf('canary')}`);
    await waitFor('the record', () => world.records.has('canary'));
    await fleet.send('abort');
    await fleet.result();
    world.faults.clear();
    expect([...world.records.keys()]).toEqual(['canary']);
    expect(world.records.get('canary').view.outcome).toBe('aborted');
  });

  test('writes its record a few calls at a time, and to an earlier wave only at the end', async () => {
    const names = Array.from({ length: 9 }, (_, index) => `edge-${index}`);
    const queues = Object.fromEntries(names.map((name) => [name, { taskQueue: name }]));
    const { world, start } = rig.open({ ...queues, last: {} });
    await Promise.all(names.map(rig.serve));
    world.faults.set('last', 'blocks');
    const fleet = await start({ waves: [names, ['last']], concurrency: 9 });
    await waitFor('the record', () => world.records.get('last')?.view.phase === 'blocked');
    expect(names.filter((name) => world.records.get(name).view.phase === 'blocked')).toEqual([]);
    await fleet.send('abort');
    const { message } = await fleet.result();
    expect([...world.records.values()].map(({ ending }) => ending)).toEqual(Array(10).fill(message));
    const tasks = (await fleet.handle.fetchHistory()).events
      .map((event) => event.activityTaskScheduledEventAttributes)
      .filter((call) => call?.activityType.name === 'recordFleet')
      .map((call) => String(call.workflowTaskCompletedEventId));
    expect(Math.max(...tasks.map((task) => tasks.filter((each) => each === task).length))).toBe(8);
  });

  test('halts when an upgrade makes Machines roll (cluster-api#6093)', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('a', 'rolls');
    const fleet = await start({ waves: WAVES, failureBudget: 3 });
    expect((await fleet.until('blocked')).blocked.cause).toMatch(
      /^On a: Machines began to roll.*: 1 in default\/web\.$/,
    );
    expect(world.started).toEqual(['canary', 'a']);
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 3 });
  });

  test('soaks a wave, and halts where it turns unhealthy', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('canary', 'unhealthy');
    const fleet = await start({ waves: [{ clusters: ['canary'], soak: '2s' }, ['a', 'b']] });
    expect(statesOf(await fleet.until('blocked'))).toEqual({ canary: 'unhealthy', a: 'pending', b: 'pending' });

    world.faults.clear();
    world.healthChecks.length = 0;
    const resumedAt = Date.now();
    await fleet.send('resume');
    await waitFor('the next wave', () => world.started.includes('a'));
    expect(Date.now() - resumedAt).toBeGreaterThanOrEqual(2000);
    expect(world.healthChecks.length).toBeGreaterThanOrEqual(2);
    expect((await fleet.result()).counts).toEqual({ done: 3 });
    expect(world.started).toEqual(NAMES);
  });

  test('pauses between clusters', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('canary', 'hangs');
    const fleet = await start({ waves: WAVES });
    await waitFor('the canary', () => world.started.length > 0);
    await expect(fleet.send('resume')).rejects.toThrow('nothing to resume');
    await fleet.send('pause');
    expect(await fleet.status()).toMatchObject({ phase: 'running', pending: 'pause' });
    world.faults.clear();
    expect(statesOf(await fleet.until('paused'))).toEqual({ canary: 'done', a: 'pending', b: 'pending' });
    await fleet.send('resume');
    expect((await fleet.result()).outcome).toBe('done');
  });

  test.each(['abort', 'cancel', 'terminate'])('leaves a run to finish after %s', async (how) => {
    const { world, start, childOf } = rig.open(NAMES);
    world.faults.set('canary', 'hangs');
    const fleet = await start({ waves: WAVES });
    await waitFor('the canary', () => world.started.length > 0);
    await (how === 'abort' ? fleet.send('abort') : fleet.handle[how]());
    if (how !== 'terminate') {
      const { outcome, message } = await fleet.result();
      expect(outcome).toBe('aborted');
      expect(message).toContain('These runs go on by themselves: canary.');
    }
    world.faults.clear();
    expect((await childOf('canary').result()).outcome).toBe('done');
    expect(world.started).toEqual(['canary']);
  });

  test('says on an abort that a blocked run stays blocked, and its command ends that', async () => {
    const { world, start, childOf } = rig.open(['a', 'b']);
    world.faults.set('a', 'blocks').set('b', 'hangs');
    const fleet = await start({ waves: [['a', 'b']], concurrency: 2 });
    const { run } = (await fleet.until('blocked')).clusters[0];
    expect(await fleet.send('abort')).not.toContain('go on by themselves');
    const { message } = await fleet.result();
    expect(message).toContain('These runs go on by themselves: b.');
    expect(message).toContain(`a stays blocked: pawl resume ${run}`);
    world.faults.clear();
    await childOf('a').executeUpdate('resume');
    expect(await childOf('a').result()).toMatchObject({ run, outcome: 'done' });
  });

  test('names only the clusters that are still in trouble as the cause of its halt', async () => {
    const { world, start, childOf } = rig.open(['a', 'b']);
    world.faults.set('a', 'blocks').set('b', 'blocks');
    const fleet = await start({ waves: [['a', 'b']], concurrency: 2 });
    await fleet.until(
      ({ blocked }) => blocked?.cause === '2 clusters are in trouble, and the failure budget is 0: a, b.',
    );
    world.faults.delete('a');
    await childOf('a').signal('resume');
    expect((await fleet.until(({ counts }) => counts.done === 1)).blocked.cause).toMatch(/^1 cluster is .*: b\.$/);
    await fleet.send('skip', { clusters: ['b'] });
    const { blocked, next, run } = await fleet.status();
    expect(blocked.cause).toBe('The clusters for which it halted have been fixed or skipped.');
    expect(next).toContain(`Go on: pawl resume ${run}`);
    await fleet.send('resume');
    expect((await fleet.result()).outcome).toBe('done');
  });

  test('is refused while another of its name is open, but for a plan', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('canary', 'refuses');
    const name = world.id;
    const first = await start({ name, waves: WAVES });
    const { run } = await first.until('blocked');
    const listed = `WorkflowId = '${first.handle.workflowId}'`;
    await waitFor('the list', async () => {
      for await (const { memo } of rig.client.workflow.list({ query: listed })) return memo.pawl;
    });
    const edited = { name, waves: [['a', 'b']] };
    const second = await (await start(edited)).result();
    expect(second).toMatchObject({ outcome: 'refused', message: expect.stringContaining(`pawl abort ${run}`) });
    expect((await (await start({ ...edited, planOnly: true })).result()).outcome).toBe('planned');
    expect(world.started).toEqual(['canary']);
    await first.send('abort');
    await first.result();
    expect((await (await start(edited)).result()).counts).toEqual({ done: 2 });
  });

  test('joins the run that an earlier fleet run left, and counts one that is terminated', async () => {
    const { world, start, childOf } = rig.open(NAMES);
    world.faults.set('canary', 'hangs').set('a', 'hangs');
    const first = await start({ waves: WAVES });
    await waitFor('the canary', () => world.started.length > 0);
    await first.handle.terminate();
    const second = await start({ waves: WAVES });
    await waitFor('the watch', async () => {
      const { pendingActivities } = (await second.handle.describe()).raw;
      return pendingActivities.some(({ activityType }) => activityType.name === 'watchRun');
    });
    world.faults.delete('canary');
    await waitFor('the next wave', () => world.started.includes('a'));
    expect(world.started).toEqual(['canary', 'a']);
    await childOf('a').terminate();
    const halted = await second.until('blocked');
    expect(statesOf(halted)).toEqual({ canary: 'done', a: 'failed', b: 'pending' });
    expect(halted.clusters[1].reason).toContain('ended without a result');
  });

  test('hears of a block, of a resume by hand and of the end without polling its child', async () => {
    const { world, start, childOf } = rig.open(['a']);
    world.faults.set('a', 'blocks');
    const fleet = await start({ waves: [['a']] });
    expect((await fleet.until('blocked')).clusters[0].reason).toContain('An image cannot be pulled.');
    world.faults.set('a', 'hangs');
    await childOf('a').signal('resume');
    await fleet.until(({ counts }) => counts.running === 1);
    world.faults.clear();
    await fleet.until(({ counts }) => counts.done === 1);
    await fleet.send('resume');
    expect((await fleet.result()).outcome).toBe('done');
    expect(await activitiesOf(fleet)).not.toContain('watchRun');
  });

  test('watches, and hears from, the run of a cluster that release 0.1.0 planned', async () => {
    const { world, start } = rig.open(['a']);
    world.signals = undefined;
    world.faults.set('a', 'blocks');
    const fleet = await start({ waves: [['a']] });
    await fleet.until('blocked');
    world.faults.clear();
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 1 });
    expect(await activitiesOf(fleet)).toContain('watchRun');
  });

  test('plans a cluster again, once, where another run came first since its plan', async () => {
    const { world, start } = rig.open(['a']);
    world.faults.set('a', 'locked');
    const fleet = await start({ waves: [['a']] });
    expect(statesOf(await fleet.until('blocked'))).toEqual({ a: 'failed' });
    expect(world.started).toEqual(['a', 'a']);
    world.faults.clear();
    await fleet.send('resume');
    expect((await fleet.result()).counts).toEqual({ done: 1 });
  });

  test("uses a cluster's own task queue, and counts one that no worker serves", async () => {
    const { world, start } = rig.open({ a: {}, edge: { taskQueue: 'edge' }, dark: { taskQueue: 'dark' } });
    await rig.serve('edge');
    expect((await (await start({ waves: [['a', 'edge']] })).result()).outcome).toBe('done');
    expect(Object.fromEntries(world.queues)).toEqual({ a: QUEUE, edge: 'edge' });
    const result = await (await start({ waves: [['dark']], timeouts: { worker: '1s' } })).result();
    expect(result.clusters[0].reason).toBe('No worker took work from the task queue "dark" in 1s.');
  });

  test('starts no run outside the window, and gives up on an approval that never comes', async () => {
    const { world, start } = rig.open(NAMES);
    const window = { blackouts: [{ from: '2020-01-01', to: '2099-12-31' }] };
    const fleet = await start({ waves: WAVES, upgrade: { ...UPGRADE, window } });
    expect((await fleet.until('waitingForWindow')).waiting.on).toContain('opens at 2100-01-01T00:00:00.000Z');
    await fleet.send('abort');
    const unapproved = await start({ waves: WAVES, requireApproval: true, timeouts: { approval: '1s' } });
    expect((await unapproved.result()).message).toContain('Nobody approved wave wave-1 within 1s.');
    expect(world.started).toEqual([]);
  });

  test('upgrades no cluster that was made again since its plan', async () => {
    const { world, start } = rig.open(NAMES);
    const fleet = await start({ waves: [NAMES], requireApproval: true, failureBudget: 1 });
    await fleet.until('awaitingApproval');
    world.uids.set('a', 'another');
    await fleet.send('approve');
    const result = await fleet.result();
    expect(statesOf(result)).toEqual({ canary: 'done', a: 'refused', b: 'done' });
    expect(result.clusters[1].reason).toContain('made again');
    expect(world.started).toEqual(['canary', 'b']);
  });

  test("shows a wave's approver fresh plans, and asks again where one changes afterwards", async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('canary', 'hangs');
    const fleet = await start({ waves: [['canary'], { clusters: ['a', 'b'], requireApproval: true }] });
    await waitFor('the canary', () => world.started.length > 0);
    world.versions.set('a', 'v1.0.1');
    world.faults.clear();
    expect((await fleet.until('awaitingApproval')).clusters[1].change).toBe('v1.0.1 -> v1.1.0');
    world.versions.set('b', 'v1.0.2');
    await fleet.send('approve', { by: 'ada' });
    const again = await fleet.until(({ phase, counts }) => phase === 'awaitingApproval' && counts.done === 2);
    expect(again).toMatchObject({ approvals: [], clusters: [{}, {}, { change: 'v1.0.2 -> v1.1.0' }] });
    expect(again.approvedBy).toBeUndefined();
    expect(world.started).toEqual(['canary', 'a']);
    await fleet.send('approve', { by: 'ben' });
    expect((await fleet.result()).counts).toEqual({ done: 3 });
  });

  test('cuts neither the point of no return nor the waivers, in its status or its notice', async () => {
    const { world, start } = rig.open(NAMES);
    const [pointOfNoReturn, waivers] = [`the ${'long '.repeat(600)}write`, ['skew', 'budget:shop/web']];
    world.risks = { pointOfNoReturn, waivers, note: 'A warning. '.repeat(300) };
    const fleet = await start({ waves: [NAMES], requireApproval: true });
    const { clusters } = await fleet.until('awaitingApproval');
    expect(clusters).toMatchObject(NAMES.map(() => ({ pointOfNoReturn, waivers })));
    const { text, ...fields } = payloadOf(await waitFor('the notice', () => world.notices[0]));
    expect(fields).toMatchObject({ pointsOfNoReturn: [pointOfNoReturn], waivers });
    expect(text).toContain(`Point of no return: ${pointOfNoReturn}\nWaived: skew, budget:shop/web`);
    await fleet.send('abort');
  });

  test('counts an approval that is being verified when its history has grown long', async ({ onTestFinished }) => {
    const { world, start } = rig.open(['a']);
    const fleet = await start({ waves: [['a']], requireApproval: true });
    await fleet.until('awaitingApproval');
    const waiting = [];
    onTestFinished(() => Promise.all(waiting.map((release) => release())));
    world.verifying = () => new Promise((resolve) => waiting.push(resolve));
    const approving = fleet.send('approve', { statement: 'first' });
    await waitFor('the first approval', () => waiting.length === 1);
    for (let index = 0; index < 6; index++) await fleet.handle.signal('runChanged', { filler: 'x'.repeat(400_000) });
    await fleet.status();
    // Any control wakes the fleet.
    const late = fleet.send('approve', { statement: 'second' }).catch(({ message }) => message);
    await Promise.race([approving, waitFor('the second approval', () => waiting.length === 2)]);
    waiting[0]();
    expect(await approving).toBe('Approved wave wave-1.');
    waiting[1]();
    expect(await late).toMatch(/not awaiting approval|has ended/);
    expect((await fleet.result()).counts).toEqual({ done: 1 });
    expect(await historiesOf(rig.client, fleet.handle)).toHaveLength(2);
  });

  test('keeps its record where it has had a run, also while it is halted, and says where its end is missing', async () => {
    const { world, start } = rig.open(NAMES);
    world.faults.set('a', 'blocks');
    const fleet = await start({ waves: WAVES });
    await fleet.until('blocked');
    await waitFor('the record', () => world.records.get('a')?.view.phase === 'blocked');
    world.faults.set('canary', 'unreachable');
    await fleet.send('abort', { by: 'ada' });
    expect((await fleet.result()).message).toContain(
      'This result could not be recorded in canary: It does not answer.',
    );
    expect([...world.records.keys()]).toEqual(['canary', 'a']);
    expect(world.records.get('a')).toMatchObject({
      view: { outcome: 'aborted' },
      controls: [{ control: 'abort', by: 'ada' }],
    });
  });

  test('continues as new under large plans, keeps following a blocked run, and replays', async () => {
    const names = Array.from({ length: 14 }, (_, index) => `c${index}`);
    const { world, start, childOf } = rig.open(names);
    world.planBytes = 250_000;
    world.faults.set('c0', 'blocks');
    const waves = [
      { clusters: names.slice(0, -1), canary: false },
      { clusters: names.slice(-1), requireApproval: true },
    ];
    const fleet = await start({ waves, concurrency: 3, failureBudget: 1 });
    await fleet.until('awaitingApproval');
    world.faults.clear();
    await childOf('c0').signal('resume');
    await fleet.until(({ counts }) => counts.done === 13);
    await fleet.send('approve');
    expect((await fleet.result()).counts).toEqual({ done: 14 });
    expect(world.started.toSorted()).toEqual(names.toSorted());

    const chain = await historiesOf(rig.client, fleet.handle);
    expect(chain.map(({ open }) => open)).toEqual([1, 0]);
    const workflowBundle = { codePath: process.env.PAWL_WORKFLOW_BUNDLE };
    for (const { history } of chain)
      await Worker.runReplayHistory({ workflowBundle }, history, fleet.handle.workflowId);
  });
});
