import { expect, it } from 'vitest';
import { StepMemory, slot } from '../../src/run/memory.js';

it('keeps a slot for one call or for one run, and never for another run or worker', () => {
  const slots = [slot('call', () => ({ polls: 0 })), slot('run', () => ({ polls: 0 }))];
  const poll = (memory: StepMemory) => slots.map((each) => ++memory.get(each).polls);
  const session = {};
  const first = new StepMemory('uid/a', session);
  expect(poll(first)).toEqual([1, 1]);
  expect(poll(first)).toEqual([2, 2]);
  expect(poll(new StepMemory('uid/a', session))).toEqual([1, 3]);
  expect(poll(new StepMemory('uid/b', session))).toEqual([1, 1]);
  expect(poll(new StepMemory('uid/a', {}))).toEqual([1, 1]);
});
