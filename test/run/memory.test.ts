import { expect, it } from 'vitest';
import { StepMemory, slot } from '../../src/run/memory.js';

it('keeps a slot for one call or for one run, and never for another run', () => {
  const slots = [slot('call', () => ({ polls: 0 })), slot('run', () => ({ polls: 0 }))];
  const poll = (memory: StepMemory) => slots.map((each) => ++memory.get(each).polls);
  const first = new StepMemory('uid/a');
  expect(poll(first)).toEqual([1, 1]);
  expect(poll(first)).toEqual([2, 2]);
  expect(poll(new StepMemory('uid/a'))).toEqual([1, 3]);
  expect(poll(new StepMemory('uid/b'))).toEqual([1, 1]);
});
