import { expect, test } from 'vitest';
import { advice, command, control, option } from '../../src/api/remedies.js';
import { fleetResultLines } from '../../src/cli/render/fleet.js';
import { statusLines } from '../../src/cli/render/run.js';

const STYLE = { diff: false, reach: ' --cluster prod' };
const STATUS = {
  run: 'r',
  type: 'x',
  cluster: 'prod',
  phase: 'paused',
  mode: 'upgrade',
  since: '2027-01-01T00:00:00Z',
};

test("what comes next gets the command's flags from its actions, and never from its words", () => {
  const nextAdvice = [
    advice`Use ${control('resume', 'r')} later.`,
    advice`Look: ${command`pawl status r`}`,
    advice`From here: ${command`pawl resume r --embedded`}`,
    advice`Or ask again with ${option('supersede', 'r')}`,
    advice`The pod said: pawl is here`,
  ];
  expect(statusLines({ ...STATUS, next: [], nextAdvice }, STYLE).slice(-5)).toEqual([
    '  Use pawl resume r --cluster prod later.',
    '  Look: pawl status r --cluster prod',
    '  From here: pawl resume r --embedded',
    '  Or ask again with --supersede r',
    '  The pod said: pawl is here',
  ]);
});

test("a cluster's changes get a line each, whatever they contain", () => {
  const clusters = [{ cluster: 'a', wave: 'one', state: 'pending', changes: ['first; and more', 'second'] }];
  const lines = fleetResultLines({ outcome: 'planned', message: 'Planned.', causes: [], clusters });
  expect(lines.slice(2, 4)).toEqual(['    first; and more', '    second']);
});
