/** How each request's cost grows, from a usual size to ten times that. */
import { randomBytes } from 'node:crypto';
import { grouped } from '../../src/lib/grouped.js';
import { printTable } from '../measure.js';
import type { Figures } from './interfaces.js';
import { PLANS } from './plans.js';
import { Random } from './random.js';
import { READS } from './reads.js';
import { type Row, SIZES } from './row.js';
import { Site } from './site.js';

const ROWS: Row[] = [...READS, ...PLANS];

const COLUMNS = {
  wallS: 'Wall time (s)',
  cpuS: 'CPU time (s)',
  requests: 'Requests',
  workerReadMb: 'Read by the worker (MB)',
  askerMb: 'Peak memory: command or console (MB)',
  workerMb: 'Worker (MB)',
} as const;

export const SCALE_OPTIONS = { seed: { type: 'string' }, rows: { type: 'string' }, size: { type: 'string' } } as const;

export async function scale(options: { seed?: string; rows?: string; size?: string }): Promise<void> {
  const { seed = randomBytes(4).toString('hex'), rows: names = '' } = options;
  const rows = ROWS.filter(({ name }) => names.split(',').some((each) => name.startsWith(each)));
  const sizes = Object.entries(SIZES).filter(([name]) => name === (options.size ?? name));
  if (rows.length === 0) throw new Error(`--rows takes some of: ${ROWS.map(({ name }) => name).join(', ')}`);
  if (sizes.length === 0) throw new Error(`--size is ${Object.keys(SIZES).join(' or ')}.`);
  console.error(`The seed is ${seed}.`);

  const results = new Map(rows.map((row) => [row, [] as Figures[][]]));
  for (const sharing of grouped(rows, ({ lab }) => lab).values()) {
    const site = await Site.start(new Random(seed));
    try {
      for (const [sizeName, size] of sizes) {
        site.size = size;
        for (const row of sharing) results.get(row)?.push(await figuresOf(row, site, sizeName));
      }
    } finally {
      await site.stop();
    }
  }
  const head = ['', 'Grows with', 'Through', ...Object.values(COLUMNS)];
  const title = `Scale, from the seed ${seed}: ${sizes.map(([name]) => name).join('; ')}`;
  printTable(title, [head, ...[...results].flatMap(([row, bySize]) => linesOf(row, bySize))]);
}

/** A wrong answer has no figure, and the other rows still get theirs. */
async function figuresOf(row: Row, site: Site, sizeName: string): Promise<Figures[]> {
  const began = performance.now();
  const isRight = await row.run(site).then(
    () => true,
    (error: unknown) => void console.error(error),
  );
  const figures = site.takeFigures();
  console.error(
    `${row.name}, ${sizeName}: ${isRight ? 'right' : 'FAILED'} after ${cell((performance.now() - began) / 1000)} s`,
  );
  for (const each of figures)
    console.error(
      `  ${each.via} ${keys()
        .map((key) => `${key}=${cell(each[key])}`)
        .join(' ')}`,
    );
  if (!isRight) process.exitCode = 1;
  return isRight ? figures : [];
}

function linesOf({ name, grows }: Row, bySize: Figures[][]): string[][] {
  if (bySize.some((each) => each.length === 0)) return [[name, grows, 'FAILED', ...keys().map(() => '')]];
  return (bySize[0] ?? []).map(({ via }, index) => [
    ...(index === 0 ? [name, grows] : ['', '']),
    via,
    ...keys().map((key) => {
      const values = bySize.map((each) => each[index]?.[key] ?? Number.NaN);
      const [usual, large] = values;
      return values.map(cell).join('; ') + (usual && large ? ` (×${(large / usual).toFixed(1)})` : '');
    }),
  ]);
}

function keys() {
  return Object.keys(COLUMNS) as (keyof typeof COLUMNS)[];
}

function cell(value: number): string {
  return value.toFixed(value >= 10 || Number.isInteger(value) ? 0 : value < 1 ? 2 : 1);
}
