import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { referencePages } from '../../scripts/schemas.js';
import { commandsInPage, faultOf } from './commands.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const CODE_BLOCK = /^```.*?^```/gms;

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));
const PAGES = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...pagesIn('docs'), ...pagesIn('examples')];

function linksOf(page) {
  const prose = read(page).replace(CODE_BLOCK, '');
  const targets = [...prose.matchAll(/\]\(([^)\s]+)\)/g)].map(([, target]) => target);
  return targets
    .filter((target) => !URL.canParse(target))
    .map((target) => {
      const [path, anchor] = target.split('#');
      return { target, anchor, path: path ? join(dirname(page), path) : page };
    });
}

/** As GitHub makes them. */
function anchorsOf(page) {
  const prose = read(page).replace(CODE_BLOCK, '');
  return [...prose.matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe.each(PAGES)('%s', (page) => {
  test('has no broken link or anchor', () => {
    const resolves = ({ path, anchor }) =>
      existsSync(join(ROOT, path)) && (!anchor || anchorsOf(path).includes(anchor));
    expect(linksOf(page).filter((link) => !resolves(link))).toEqual([]);
  });

  test('shows only commands and flags that pawl has', () => {
    expect(commandsInPage(read(page)).flatMap((line) => (faultOf(line) ? `${line}: ${faultOf(line)}` : []))).toEqual(
      [],
    );
  });
});

test('the README leads to the index, and the index to every page of the manual', () => {
  const index = 'docs/README.md';
  const linked = [...linksOf('README.md').filter(({ path }) => path === index), ...linksOf(index)].map(
    ({ path }) => path,
  );
  expect(pagesIn('docs').filter((page) => !linked.includes(page))).toEqual([]);
});

describe.each(Object.entries(referencePages()))('the generated docs/reference/%s', (name, text) => {
  test('is current (if not, run: npm run schemas)', () => {
    expect(read(`docs/reference/${name}`)).toBe(text);
  });

  test('says what every flag and field means', () => {
    expect(text.split('\n').filter((line) => line.includes('|  '))).toEqual([]);
  });
});
