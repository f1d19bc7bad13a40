import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decodeText, MAX_TEXT_BYTES, readTextFile } from '../../../src/lib/text/decode.js';
import { dumpYaml, parseYaml, parseYamlDocuments } from '../../../src/lib/text/yaml.js';
import { folderWith, refusalOf, SAVED_FORMS } from './support.js';

describe('text files', () => {
  it.each(SAVED_FORMS)('reads one saved %s', async (_form, save) => {
    const folder = folderWith({ file: save('a: é😀\nb: 2\n') });
    expect((await readTextFile(join(folder, 'file'), 'the file')).trimEnd()).toBe('a: é😀\nb: 2');
  });

  it.each([Buffer.from('pass: né', 'latin1'), Buffer.from('a: 1', 'utf16le')])(
    'does not guess an encoding',
    async (bytes) => {
      expect(await refusalOf(() => decodeText(bytes, 'x.yaml'), 'file')).toContain('x.yaml is neither UTF-8');
    },
  );

  it('keeps a replacement character that the file itself holds', () => {
    expect(decodeText(Buffer.from('a: \uFFFD'))).toBe('a: \uFFFD');
  });

  it('names a missing file, a folder and a file beyond the limit', async () => {
    const folder = folderWith({ big: '' });
    truncateSync(join(folder, 'big'), MAX_TEXT_BYTES + 1);
    expect(await refusalOf(readTextFile(join(folder, 'no'), 'the plan'), 'file')).toMatch(
      /the plan .*no: it does not exist/,
    );
    expect(await refusalOf(readTextFile(folder, 'the plan'), 'file')).toContain('it is a folder');
    expect(await refusalOf(readTextFile(join(folder, 'big'), 'the plan'), 'limit')).toContain('32 MiB');
  });
});

describe('YAML as kubectl reads it', () => {
  it.each([
    ['yes', true],
    ['off', false],
    ['n', false],
    ['0644', 420],
    ['0o644', 420],
    ['0x1F', 31],
    ['0X1f', 31],
    ['._5', '._5'],
    ['1_000', 1000],
    ['1_0.5', 10.5],
    ['1.10', 1.1],
    ['1e3', 1000],
    ['7e870', '7e870'],
    ['-0x1F', -31],
    ['089', 89],
    ['2024-01-02', '2024-01-02'],
    ['1:30', '1:30'],
    ['=', '='],
    ['.', '.'],
    ['e5', 'e5'],
    ['_1', '_1'],
    ['~', null],
    ['!!str 12', '12'],
    ['!!binary aGk=', 'hi'],
    ['[\n  1,\n2\n]', [1, 2]],
    ['{\n\t"b": 1\n}', { b: 1 }],
    ['"one\ntwo"', 'one two'],
    ['|\n  ---\n  x', '---\nx\n'],
  ])('%j is %j', (text, value) => {
    expect(parseYaml(`a: ${text}\n`, 'x')).toEqual({ a: value });
  });

  it('merges anchors, and lets the last of two keys win unless asked not to', async () => {
    expect(parseYaml('a: &a {x: 1, z: 1}\nb: {<<: *a, z: 2}\nc: 1\nc: 2', 'x')).toMatchObject({
      b: { x: 1, z: 2 },
      c: 2,
    });
    expect(await refusalOf(() => parseYaml('c: 1\nc: 2', 'x', { uniqueKeys: true }), 'yaml')).toContain('line 2');
  });

  it('leaves out empty documents, and accepts directives', async () => {
    const text =
      '# only a comment\n%YAML 1.1\n---\na: 1\n---\n# nothing\n--- # b\nb: 2\n...\n%YAML 1.1\n---\nc: 3\n---';
    expect(parseYamlDocuments(text, 'x')).toEqual([{ a: 1 }, { b: 2 }, { c: 3 }]);
    expect(parseYaml('', 'x')).toBeUndefined();
    expect(await refusalOf(() => parseYaml(text, 'x'), 'yaml')).toContain('3 YAML documents');
  });

  it('keeps scalars as written when asked to', () => {
    const text = 'v: 1.10\nhex: 0012345678901234567890123\nexp: 12e3\nno: no\nnothing:';
    const written = { v: '1.10', hex: '0012345678901234567890123', exp: '12e3', no: 'no', nothing: null };
    expect(parseYaml(text, 'x', { asWritten: true })).toEqual(written);
  });

  it.each(['*hunter2', '!hunter2 x', '!hunter2!x y', 'hunter2: x: y', '"hunter2\\q"', '!!int hunter2', '@hunter2'])(
    'gives the line of %s without quoting it',
    async (value) => {
      const message = await refusalOf(() => parseYamlDocuments(`a: 1\n---\nb: 2\nc: ${value}\n`, 'x.yaml'), 'yaml');
      expect(message).toContain('x.yaml, line 4');
      expect(message).not.toContain('hunter2');
    },
  );

  it.each([
    ['a key', 'a:\n\u00a0\u00a0b: 1\n'],
    ['a key, after a plain space', 'a:\n \u00a0b: 1\n'],
    ['a list item', 'a:\n\u00a0\u00a0- b\n'],
    ['a second key', '  a: 1\n \u202f\u00a0 b: 2\n'],
    ['the first value', '# a\nb:\u00a01\n\n# c\nd: 2\n'],
    ['a value', 'a: 1\nb:\u00a02'],
  ])('names a no-break space before %s', async (_place, text) => {
    expect(await refusalOf(() => parseYaml(text, 'x'), 'yaml')).toContain('x, line 2: there is a no-break');
  });

  it('keeps a no-break space that is part of a text', () => {
    expect(parseYaml('a: b\u00a0c\nd: |\n  \u00a0e\n', 'x')).toEqual({ a: 'b\u00a0c', d: '\u00a0e\n' });
  });

  it('reads back whatever it writes', () => {
    const tricky = fc.oneof(
      fc.constantFrom('yes', 'n', 'on', '0644', '0o7', '1_0.5', '1e3', '1_e3', '<<', '~', '---', 'a\n---\nb'),
      fc.string({ unit: fc.constantFrom(...'01_.e-+x:o') }),
    );
    fc.assert(
      fc.property(fc.dictionary(tricky, fc.oneof(tricky, fc.jsonValue())), (value) => {
        expect(JSON.stringify(parseYaml(dumpYaml(value), 'x'))).toBe(JSON.stringify(value));
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe('limits', () => {
  const multiplying = (levels) =>
    [
      'a0: &a0 [word]',
      ...Array.from({ length: levels }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(10)}]`),
    ].join('\n');
  const chain = ['a0: &a0 []', ...Array.from({ length: 300 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}]`)].join('\n');

  it.each([
    ['aliases that multiply', multiplying(12)],
    ['aliases that multiply a little in many documents', `${multiplying(5)}\n---\n`.repeat(50)],
    ['many aliases of long text', `a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(100)}]`],
    ['an alias that contains itself', 'a: &a [*a]'],
    ['nesting through aliases', chain],
    ['deep nesting', '['.repeat(100_000)],
    ['a list of 30 MiB', '- a\n'.repeat(30 * 2 ** 18)],
    ['4 MiB of document markers', '---\n'.repeat(2 ** 20)],
    ['too many nodes', `[${'a,'.repeat(1_000_001)}]`],
    ['a text of too many escapes', `a: "${'\\n'.repeat(2_000_001)}"`],
    ['too much text', ' '.repeat(MAX_TEXT_BYTES + 1)],
  ])('refuses %s', async (_name, text) => {
    expect(await refusalOf(() => parseYamlDocuments(text, 'x.yaml'), 'limit')).toContain('x.yaml');
  });

  it('accepts ordinary use', () => {
    expect(parseYaml(multiplying(4), 'x').a4.flat(5)).toHaveLength(10_000);
    expect(parseYaml(`${'['.repeat(150)}1${']'.repeat(150)}`, 'x').flat(150)).toEqual([1]);
  });
});
