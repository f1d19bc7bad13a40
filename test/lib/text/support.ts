import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { Refusal } from '../../../src/api/errors.js';

/** A folder that lasts for the current test. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

const utf16 = (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le');

/** The ways in which editors and shells save the same text. */
export const SAVED_FORMS = [
  ['as it is', (text) => Buffer.from(text)],
  ['with CRLF', (text) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  ['with a BOM', (text) => Buffer.from(`\uFEFF${text}`)],
  ['in UTF-16LE', utf16],
  ['in UTF-16BE', (text) => utf16(text).swap16()],
  ['with no last line end', (text) => Buffer.from(text.trimEnd())],
];

export const YAML_FORMS = [
  ...SAVED_FORMS,
  ['with comments and markers', (text) => Buffer.from(`# née\n---\n${text}\n# end\n...\n---\n`)],
];

export async function errorOf(work) {
  try {
    await (typeof work === 'function' ? work() : work);
  } catch (error) {
    return error;
  }
  throw new Error('It did not fail.');
}

/** The message of the Refusal with which the work must end. */
export async function refusalOf(work, check) {
  const error = await errorOf(work);
  expect(error, error.stack).toBeInstanceOf(Refusal);
  expect(error.causes[0].check, error.message).toBe(check);
  return error.message;
}
