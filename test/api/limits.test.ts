import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { WORKFLOW_INPUTS } from '../../scripts/schemas.js';
import { durationMs } from '../../src/api/duration.js';
import { parseInput } from '../../src/api/parse.js';
import { workerConfigSchema } from '../../src/config/worker-config.js';
import { parseFleet } from '../../src/fleet/input.js';
import { fleetOf, QUEUE, startStandIns, UPGRADE } from '../fleet/stand-ins.js';

/** The paths of the texts, lists and maps that may be of any length. */
function unlimited(schema, path) {
  if (typeof schema !== 'object') return [];
  const { type, pattern = '', properties = {}, items, additionalProperties, propertyNames, anyOf, oneOf } = schema;
  const isClosed = /^\^.*\$$/.test(pattern) && !/(?<!\\)[*+]|,\}/.test(pattern.replace(/\[.*?\]/g, 'x'));
  const isLimited = {
    string: schema.maxLength ?? schema.enum ?? schema.const ?? schema.format ?? isClosed,
    array: schema.maxItems,
    object: additionalProperties === false || schema.maxProperties,
  };
  return [
    ...(type in isLimited && !isLimited[type] ? [path] : []),
    ...Object.entries(properties).flatMap(([key, field]) => unlimited(field, `${path}.${key}`)),
    ...[items, additionalProperties, propertyNames].flatMap((inner) => unlimited(inner, `${path}[]`)),
    ...(anyOf ?? oneOf ?? []).flatMap((form) => unlimited(form, path)),
  ];
}

test.each(Object.entries(WORKFLOW_INPUTS))(
  'every text, list and map in the input of %s has a limit',
  (name, schema) => {
    expect([...new Set(unlimited(z.toJSONSchema(schema, { io: 'input' }), name))]).toEqual([]);
  },
);

test.each([
  [{ soak: '999999999d' }, /"soak": expected at most "10000d"/],
  [{ timeouts: { approval: '9999d9999d' } }, /at most "10000d"/],
  [{ upgrade: { ...UPGRADE, timeouts: { lease: '2h' } } }, /lease": expected at most "1h"/],
  [{ upgrade: { ...UPGRADE, waive: Array(400).fill('x'.repeat(400)) } }, /has 158 KiB, and the limit is 64 KiB/],
])('a fleet over a limit is refused %#', (more, message) => {
  expect(() => parseFleet({ waves: [['a']], upgrade: UPGRADE, ...more }, 'the file')).toThrow(message);
});

test("a worker's configuration still opens with any duration, and none is longer than a timer can be", () => {
  const notifications = { url: 'http://127.0.0.1/', remindEvery: '999999999d' };
  const gates = { slow: { http: { url: 'http://127.0.0.1/' }, timeout: '999999999d' } };
  const config = parseInput(workerConfigSchema, { version: 1, notifications, gates }, 'the file');
  expect(durationMs(config.notifications.remindEvery)).toBe(durationMs('36500d'));
});

describe('on Temporal', () => {
  let rig;
  beforeAll(async () => {
    rig = await startStandIns();
  });
  afterAll(() => rig?.stop());

  const begin = async ({ id }, type, input) =>
    fleetOf(await rig.client.workflow.start(type, { taskQueue: QUEUE, workflowId: `${id}/own`, args: [input] }));
  const waive = ['x'.repeat(1_500_000)];

  test.each([
    ['ensureCertManager', { cluster: 'a', waive }],
    ['upgradeFleet', { waves: [['a']], upgrade: { ...UPGRADE, waive } }],
  ])('%s refuses an input of 1.5 MB before any activity', async (type, input) => {
    const run = await begin(rig.open(['a']).world, type, input);
    expect(await run.result()).toMatchObject({ outcome: 'refused', causes: [{ check: 'limit' }] });
    const { events } = await run.handle.fetchHistory();
    expect(events.filter((event) => event.activityTaskScheduledEventAttributes)).toEqual([]);
  });

  test('a message over its limit is refused or dropped, and the run goes on', async () => {
    const { world } = rig.open(['a']);
    world.faults.set('a', 'blocks');
    const run = await begin(world, 'ensureCertManager', { cluster: 'a', certManagerVersion: 'v1.1.0' });
    await run.until('blocked');
    await expect(run.send('resume', { by: 'x'.repeat(201) })).rejects.toThrow('at most 200 characters');
    await expect(run.send('abort', { statement: waive[0] })).rejects.toThrow('the limit is 256 KiB');
    await run.handle.signal('follow', waive[0]);
    world.faults.clear();
    await run.send('resume', { by: 'kim' });
    expect((await run.result()).outcome).toBe('done');
  });

  test('the longest soak is waited for, and can be aborted', async () => {
    const fleet = await rig.open(['a', 'b']).start({ waves: [['a'], ['b']], soak: '10000d' });
    await fleet.until(({ waiting }) => /soak|healthy/.test(waiting?.on));
    await fleet.send('abort');
    expect((await fleet.result()).outcome).toBe('aborted');
  });
});
