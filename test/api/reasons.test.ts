import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cause } from '../../src/api/errors.js';
import { say } from '../../src/api/reasons.js';
import { Redactor } from '../../src/api/redactor.js';
import { advice, command, control, joined, option, textOf } from '../../src/api/remedies.js';

test('a sentence keeps its facts, also those of a sentence inside it', () => {
  const pools = [...'abcdefgh'];
  expect(say`${{ pools, count: 8 }} lag${''} behind ${say`version ${{ version: 'v1.33.4' }}`}.`).toEqual({
    message: 'a, b, c, d, e, f and 2 more lag behind version v1.33.4.',
    facts: { pools, count: 8, version: 'v1.33.4' },
  });
});

test('a cause has its text, and its actions as data', () => {
  const remedy = advice`Add ${option('imageVariable', 'ami')}, or go back: ${control('rollback', 'r-1')}`;
  expect(cause('image/no-variable', say`${{ class: 'quick' }} has no image.`, remedy)).toEqual({
    check: 'image',
    code: 'image/no-variable',
    message: 'quick has no image.',
    facts: { class: 'quick' },
    remedy: 'Add --image-variable ami, or go back: pawl rollback r-1',
    advice: [
      'Add ',
      { action: 'option', key: 'imageVariable', value: 'ami', args: ['--image-variable', 'ami'] },
      ', or go back: ',
      { action: 'control', control: 'rollback', run: 'r-1' },
    ],
  });
  expect(cause('image/none', 'No image.', joined(['Build one.', undefined, '', 'Then name it.']))).toEqual({
    check: 'image',
    code: 'image/none',
    message: 'No image.',
    facts: {},
    remedy: 'Build one. Then name it.',
  });
});

test('a shell reads the values in a command back as they were', () => {
  const values = fc.sample(fc.string({ minLength: 1 }), { seed: 1, numRuns: 200 });
  const line = textOf(command`printf %s\\0 --name=${'a b'} ${values}`);
  expect(execFileSync('sh', ['-c', line]).toString().split('\0')).toEqual(['--name=a b', ...values, '']);
});

test('a fact is redacted whatever its name, and before it is cut', () => {
  const redactor = new Redactor();
  redactor.add('hunter2-hunter2');
  const [kind, cluster, answer] = ['hunter2-hunter2', ['hunter2-hunter2'], `${'x'.repeat(490)}hunter2-hunter2 and on`];
  expect(redactor.deep(say`${{ kind }} ${{ cluster }} ${{ answer }}`).facts).toEqual({
    kind: '[redacted]',
    cluster: ['[redacted]'],
    answer: `${'x'.repeat(490)}[redacted]`,
  });
});
