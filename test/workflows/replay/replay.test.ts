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

/** An error, or undefined, for each history. */
async function replay(chosen, bundle = code) {
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: { code: bundle } }, chosen))
    errors.push(error);
  expect(errors).toHaveLength(chosen.length);
  return errors;
}

describe('recorded histories', () => {
  it("replay on today's workflows", async () => {
    const errors = await replay(histories);
    const failures = errors.flatMap((error, index) => (error ? `${histories[index].name}: ${error.message}` : []));
    expect(failures).toEqual([]);
  });

  it('do not replay on workflows that run another step in the place of one', async () => {
    const changed = code.replace(/activity: ["']scaleDown["']/, "activity: 'deleteDropped'");
    expect(changed === code).toBe(false);
    const [error] = await replay([histories.find(({ name }) => name === `${VERSION}/upgrade-done`)], changed);
    expect(error?.name).toBe('DeterminismViolationError');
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
