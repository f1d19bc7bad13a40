import { expect, test } from 'vitest';
import { actionFor } from '../../src/service/temporal/old-workflows.js';

const accepted = (name) => ({
  workflowExecutionUpdateAcceptedEventAttributes: { acceptedRequest: { meta: { updateId: name }, input: { name } } },
});
const denied = (name) => ({
  workflowExecutionUpdateCompletedEventAttributes: { meta: { updateId: name }, outcome: { failure: {} } },
});
const cancelled = { workflowExecutionCancelRequestedEventAttributes: {} };
const signalled = (signalName) => ({ workflowExecutionSignaledEventAttributes: { signalName } });

test.each([
  ['running', {}, [], 'resume'],
  ['blocked', {}, [], 'pause'],
  ['blocked', { onFailure: 'rollback' }, [], 'resume'],
  ['paused', { onFailure: 'rollback' }, [], 'pause'],
  ['running', {}, [accepted('pause')], 'pause'],
  ['running', {}, [accepted('pause'), signalled('resume')], 'resume'],
  ['running', {}, [accepted('rollback'), accepted('pause')], 'rollback'],
  ['running', {}, [accepted('rollback'), denied('rollback')], 'resume'],
  ['blocked', {}, [cancelled], 'abort'],
  ['running', { adopt: { action: 'abort' } }, [], 'abort'],
])('the takeover of a run that is %s, with %j, keeps what it was asked (%#)', (phase, input, events, action) =>
  expect(actionFor({ phase }, input, { events })).toBe(action),
);
