import { afterEach, expect, it, vi } from 'vitest';
import { Progress } from '../../src/cli/progress.js';

afterEach(() => vi.unstubAllEnvs());

function statusAt(current: number, more = {}) {
  const since = new Date().toISOString();
  const steps = Array.from({ length: 12 }, (_, index) => ({
    id: `s${index}`,
    title: `Step ${index}`,
    state: index < current ? 'done' : index === current ? 'current' : 'todo',
  }));
  return { run: 'r', phase: 'running', mode: 'upgrade', steps, step: { id: `s${current}`, since }, ...more };
}

it('names every step once, also those that were over between two looks', () => {
  const written: string[] = [];
  const progress = new Progress({ write: (text) => written.push(text) });
  const waiting = { on: 'Pod \x1b[2Ja', since: 'noon', progress: { done: 1, total: 3, unit: 'pods' } };
  for (const status of [statusAt(0), statusAt(2, { waiting }), statusAt(2, { waiting })]) progress.show(status);
  expect(written).toEqual([
    '[1/12] Step 0\n',
    '[2/12] Step 1\n',
    '[3/12] Step 2\n',
    '  waiting on: Pod a (1 of 3 pods), since noon\n',
  ]);
});

it('redraws a list that fits the terminal, and leaves the whole list behind', () => {
  vi.stubEnv('TERM', 'xterm');
  let lines: string[] = [];
  const write = (text: string) => {
    const [, up = '0', rest = ''] = /^(?:.\[(\d+)F.\[J)?(.*)$/s.exec(text) ?? [];
    lines = [...lines.slice(0, lines.length - Number(up)), ...rest.split('\n').slice(0, -1)];
  };
  const progress = new Progress({ isTTY: true, rows: 8, columns: 20, write });
  progress.show(statusAt(0));
  progress.note('A note');
  progress.show(statusAt(9, { waiting: { on: 'something\nvery long indeed', since: new Date().toISOString() } }));
  expect(lines).toEqual([
    'A note',
    '✓ Step 7',
    '✓ Step 8',
    expect.stringMatching(/^▸ Step 9 /),
    '  Step 10',
    '    waiting on: som',
  ]);
  progress.end();
  expect(lines).toHaveLength(13);
});

it("counts a rollout by its parts, and writes no line for each change of a Machine's conditions", () => {
  const written: string[] = [];
  const progress = new Progress({ write: (text) => written.push(text) });
  for (const [done, on] of [
    [1, 'm2 has no Node'],
    [1, 'm2 has no Node (booting)'],
    [1, 'm0 is draining'],
    [2, 'm3 has no Node'],
  ]) {
    const parts = [
      { name: 'control plane', done, total: 3 },
      { name: 'workers', done: 0, total: 4 },
    ];
    progress.show(
      statusAt(0, { waiting: { on, since: 'noon', progress: { done, total: 7, unit: 'machines', parts } } }),
    );
  }
  expect(written.slice(1)).toEqual([
    '  control plane 1 of 3, workers 0 of 4; waiting on: m2 has no Node, since noon\n',
    '  control plane 2 of 3, workers 0 of 4; waiting on: m3 has no Node, since noon\n',
  ]);
});
