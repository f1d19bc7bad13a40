import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { sharedDir } from '../lab/golden.js';
import { claims } from './claims.js';
import { otherCommands } from './commands.js';
import { compare } from './comparison.js';
import { fleets } from './fleet.js';
import { largeClusters, migration } from './growth.js';
import { resume } from './resume.js';
import { rolling } from './rolling.js';
import { SCALE_OPTIONS, scale } from './scale/index.js';
import { machinesReplaced } from './skip.js';
import { waiting } from './waiting.js';

const { values, positionals } = parseArgs({
  options: {
    runs: { type: 'string', default: '5' },
    fleets: { type: 'string', default: '100,1000' },
    ...SCALE_OPTIONS,
  },
  allowPositionals: true,
});
const runs = Number(values.runs);
const sizes = values.fleets.split(',').map(Number);

/** In a process of its own, which needs a network namespace, and says so if it has to skip. */
async function onRealControllers(work: string): Promise<void> {
  execFileSync('tsx', ['lab/real/isolated.ts', 'tsx', 'bench/real.ts', work, String(runs)], { stdio: 'inherit' });
}

const ON_REAL_RELEASES: Record<string, () => Promise<void>> = {
  real: () => onRealControllers('minor'),
  'real-patch': () => onRealControllers('patch'),
  'real-auto': () => onRealControllers('auto'),
  near: () => compare(runs, 0),
  far: () => compare(runs, 25),
  commands: () => otherCommands(runs),
  large: largeClusters,
  rolling,
};
const PARTS: typeof ON_REAL_RELEASES = {
  ...ON_REAL_RELEASES,
  migration,
  resume,
  waiting,
  skip: machinesReplaced,
  scale: () => scale(values),
  fleet: () => fleets(sizes),
  claims: () => claims([...sizes, 5 * Math.max(...sizes)]),
};

if (![runs, ...sizes].every((each) => each >= 1) || positionals.some((name) => !Object.hasOwn(PARTS, name))) {
  console.error(
    `Usage: npm run bench -- [--runs N] [--fleets N,N] [--seed TEXT] [--rows NAME,NAME] [--size usual|large] [${Object.keys(PARTS).join('] [')}]`,
  );
  process.exit(2);
}

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  if (name in ON_REAL_RELEASES && !sharedDir)
    console.log(`\nSkipped "${name}": there is no ../shared with the real releases.`);
  else await PARTS[name]?.();
}
