import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Refusal } from '../../../src/api/errors.js';
import { Template } from '../../../src/lib/text/substitute.js';
import { refusalOf } from './support.js';

const VALUES = {
  V: 'a.b.c',
  W: 'word',
  UP: 'ÉCOLE',
  E: '',
  ARN: 'arn:aws:iam::1:role/x',
  P: 'a/b\\c',
  größe: 'L',
  D: '${W} $$ $&',
};
const render = (text, values = VALUES) => new Template(text, 'x.yaml').render((name) => values[name]);
const required = (text) => new Template(text, 'x').variables().flatMap((each) => (each.required ? [each.name] : []));

describe("clusterctl's substitution", () => {
  it.each([
    ['${W} ${ W } ${ W} ${W } ${größe}', 'word word word word L'],
    ['${U=d} ${U:=d} ${U:-d} ${U:?d} ${U:+d}', 'd d d d d'],
    ['${E=d} ${E:=d} ${W:=d} ${W:+d}', 'd d word word'],
    ['${U:=d}${U}', 'd'],
    ['${U:=""} ${U:={a}b}', '"" {ab}'],
    ['${U:=x-${W}-${U2:=y}}', 'x-word-y'],
    ['${U:=$$ \\/}', '$$ \\/'],
    ['${#W} ${#UP} ${#U}', '4 6 0'],
    ['${W^} ${W^^} ${UP,} ${UP,,}', 'Word WORD éCOLE école'],
    ['${W:1} ${W:1:2} ${W:9} ${W:1:99} ${W:x} ${W:1:x}', 'ord or  ord word word'],
    ['${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V#x}', 'b.c c a.b a a.b.c'],
    ['${W#[u-x]?} ${W#[^w]} ${W%\\d} ${P##*/}', 'rd word wor b\\c'],
    ['${V/./-} ${V//./-} ${V/#a/x} ${V/%c/x} ${V/#b/x}', 'a-b.c a-b-c x.b.c a.b.x a.b.c'],
    ['${V/./} ${V//./} ${V/#a/} ${V/%c/}', 'ab.c abc a.b.c a.b.c'],
    ['${P/\\//-} ${P/\\\\/-} ${W/o/$&} ${W/o/${V}}', 'a-b\\c a/b-c w$&rd wa.b.crd'],
    ['${ARN/#arn/eks.amazonaws.com/role-arn: arn}', 'eks.amazonaws.com/role-arn: arn:aws:iam::1:role/x'],
    ['$$ $${W} $$${W} $$$', '$ ${W} $word $$'],
    ['$W $(W) \\n \\\\ \\/ ^a$ }', '$W $(W) \\n \\\\ \\/ ^a$ }'],
    ['${D}', '${W} $$ $&'],
  ])('%s gives %s', (text, expected) => {
    expect(render(text)).toBe(expected);
  });

  it.each([
    '${V-d}',
    '${V+d}',
    '${a.b}',
    '${}',
    '${',
    '${V',
    '${V:=d',
    '${ V:=d}',
    '${V/a}',
    '${V:}',
    '${V#}',
    '${#V:=1}',
    '${V:='.repeat(9999),
  ])('refuses bad form %#, with its line', async (text) => {
    expect(await refusalOf(() => render(`a\nb: ${text}`), 'substitution')).toContain('x.yaml, line 2');
  });

  it('requires a variable whose first use has no argument', () => {
    expect(required('${B} ${A:=} ${C:=""} ${D/a/b} ${E:=1} ${E} ${F} ${F:=1} ${G:=${H}} ${I^^} # ${J}')).toEqual([
      ...'ABFIJ',
    ]);
  });

  it('stops output that multiplies', async () => {
    const big = { X: 'x'.repeat(100_000) };
    await refusalOf(() => render('${X//x/${X}}', big), 'limit');
    await refusalOf(() => render('${X}'.repeat(1000), big), 'limit');
  });
});

describe('properties', () => {
  const check = (property) => fc.assert(property, { seed: 7, numRuns: 500 });
  const from = (units, maxLength = 12) => fc.string({ unit: fc.constantFrom(...units), maxLength });
  const syntax = from(['${', '${V', '}', '$', ...'{:=-/#%^,\\*[] \nVé1'], 20);

  it('any text comes through once its dollars are doubled', () => {
    check(fc.property(syntax, (text) => render(text.split('$').join('$$')) === text));
  });

  it('a value is inserted as it is, and never scanned again', () => {
    check(fc.property(syntax, (V) => render('<${V}|${U:=${V}}>', { V }) === `<${V}|${V}>`));
  });

  it('any text renders or is refused, and asks only for the variables that it lists', () => {
    check(
      fc.property(syntax, (text) => {
        let template;
        try {
          template = new Template(text, 'x');
        } catch (error) {
          return error instanceof Refusal;
        }
        const asked = new Set();
        template.render((name) => asked.add(name) && 'v/1');
        expect([...asked].sort()).toEqual(template.variables().map((each) => each.name));
        return true;
      }),
    );
  });

  it('trimming agrees with a regular expression', () => {
    check(
      fc.property(from('ab'), from('ab*?', 5).filter(Boolean), (V, glob) => {
        const pattern = new RegExp(`^${glob.replaceAll('?', '.').replaceAll('*', '.*')}$`);
        const sizes = [...V].map((_, index) => index + 1);
        const heads = sizes.filter((size) => pattern.test(V.slice(0, size)));
        const tails = sizes.filter((size) => pattern.test(V.slice(-size)));
        const expected = [V.slice(heads[0] ?? 0), V.slice(heads.at(-1) ?? 0)];
        expected.push(V.slice(0, V.length - (tails[0] ?? 0)), V.slice(0, V.length - (tails.at(-1) ?? 0)));
        expect(['#', '##', '%', '%%'].map((operator) => render(`\${V${operator}${glob}}`, { V }))).toEqual(expected);
      }),
    );
  });
});
