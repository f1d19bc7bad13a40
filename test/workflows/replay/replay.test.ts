import { readFileSync } from 'node:fs';
import { Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { describe, expect, it } from 'vitest';
import { installRuntime } from '../../../src/service/temporal/runtime.js';
import { loadScenarios } from '../../chaos/scenario.js';
import { textsIn } from './decoded.js';
import { readHistories, VERSION } from './histories.js';

installRuntime(pino({ level: 'silent' }));
const histories = readHistories();
const code = readFileSync(process.env.PAWL_WORKFLOW_BUNDLE, 'utf8');

/** These do not replay. Had they been open, a worker would take their runs over: see test/released/takeover.test.ts. */
const BY_TAKEOVER = [
  // 0.1.0 asked the cluster about every abort, and took an outage for a denial.
  '0.1.0/adopted-and-aborted',
  ...[4, 7, 101, 102, 104, 106, 107, 108, 109, 111, 113].map((number) => `0.1.0-controls/controls-${number}`),
  // A control and an activity's answer arrived in one workflow task, and 0.2.0 answered them in another order.
  ...[5, 8, 22].map((number) => `0.2.0-controls/controls-${number}`),
];

/** Each argument of an activity passes through `JSON.stringify`. */
const REFUSE_CALLS_WITHOUT_LOCK = `{
  const stringify = JSON.stringify;
  JSON.stringify = (value, ...rest) => {
    if (value?.turn && !value.lockRef) throw new Error('A call names no lock.');
    return stringify(value, ...rest);
  };
}`;
// The first line must stay the SDK's annotation.
const strict = code.replace('\n', `\n${REFUSE_CALLS_WITHOUT_LOCK}`);

/** An error, or undefined, for each history. */
async function replay(chosen, bundle = code) {
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: { code: bundle } }, chosen))
    errors.push(error);
  expect(errors).toHaveLength(chosen.length);
  return errors;
}

describe('recorded histories', () => {
  it("replay on today's workflows, but for those that finish by takeover", async () => {
    const errors = await replay(histories);
    const failed = histories.map(({ name }, index) => ({ name, error: errors[index] })).filter(({ error }) => error);
    const unexpected = failed.filter(({ name }) => !BY_TAKEOVER.includes(name));
    expect(unexpected.map(({ name, error }) => `${name}: ${error.message}`)).toEqual([]);
    expect(Object.fromEntries(failed.map(({ name, error }) => [name, error.name]))).toEqual(
      Object.fromEntries(BY_TAKEOVER.map((name) => [name, 'DeterminismViolationError'])),
    );
  });

  it.each(BY_TAKEOVER)('that a worker takes over have a lock, and a memo by which it finds them: %s', (wanted) => {
    const { events } = histories.find(({ name }) => name === wanted).history;
    const activities = events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);
    expect(activities.some((name) => name === 'claimRun' || name === 'takeOverRun')).toBe(true);
    const memos = events.flatMap((event) => event.workflowPropertiesModifiedEventAttributes?.upsertedMemo.fields ?? []);
    const { run, format } = JSON.parse(Buffer.from(memos.at(-1).pawl.data).toString());
    expect([run, format]).toEqual([expect.stringMatching(/^providers-/), undefined]);
  });

  it('do not replay on workflows that run another step in the place of one', async () => {
    const changed = code.replace(/activity: ["']scaleDown["']/, "activity: 'deleteDropped'");
    expect(changed === code).toBe(false);
    const [error] = await replay([histories.find(({ name }) => name === `${VERSION}/upgrade-done`)], changed);
    expect(error?.name).toBe('DeterminismViolationError');
  });

  it.each(['0.1.0/upgrade-done', '0.2.0/upgrade-done', '0.2.0/adopted-and-aborted', '0.2.0/continued-as-new-last'])(
    "go on with the lock that they stored, although a replay compares no activity's arguments: %s",
    async (wanted) => {
      const chosen = histories.filter(({ name }) => name === wanted);
      expect(await replay(chosen, strict)).toEqual([undefined]);
    },
  );

  it("fail that check on workflows that do not know the lock's old name", async () => {
    const chosen = histories.filter(({ name }) => name === '0.2.0/upgrade-done');
    expect(await replay(chosen, strict.replace(/["']ticket["']/, "'unknown'"))).toEqual([expect.any(Error)]);
  });

  it('cover every workflow type that has a scenario, open runs and a continued one', async () => {
    const current = histories.filter(({ name }) => name.startsWith(`${VERSION}/`)).map(({ history }) => history.events);
    const types = current.map(([first]) => first.workflowExecutionStartedEventAttributes.workflowType.name);
    const wanted = [...(await loadScenarios()).map(({ type }) => type), 'upgradeFleet'];
    const missing = wanted.filter((type) => !types.includes(type));
    expect(missing, 'run: npx tsx scripts/record-histories.ts').toEqual([]);
    const endingOf = (last) =>
      ['Completed', 'Failed', 'ContinuedAsNew'].find((name) => last[`workflowExecution${name}EventAttributes`]);
    const endings = current.map((events) => endingOf(events.at(-1)));
    expect(endings).toEqual(expect.arrayContaining(['Completed', 'Failed', 'ContinuedAsNew', undefined]));
  });

  it('name no host and no path of the machine that recorded them', () => {
    const text = histories.flatMap(({ history }) => textsIn(history)).join('\n');
    expect(text).toContain('@host');
    expect(text.match(/\b\d+@(?!host\b)[\w.-]+|(?<![\w.-])\/(tmp|home|Users|root|var|work)\/\S*/g)).toBeNull();
  });
});
