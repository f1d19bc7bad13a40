import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/cli.js';

test("the README's demo kills a worker while the controllers are down, and another finishes the run", async () => {
  // The demo builds pawl, and other tests run this checkout's build meanwhile.
  const copy = mkdtempSync(join(tmpdir(), 'pawl-demo-'));
  onTestFinished(() => rmSync(copy, { recursive: true, force: true }));
  for (const path of ['src', 'scripts', 'lab', 'package.json', 'tsconfig.json', 'tsconfig.build.json'])
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));

  const { stdout } = await promisify(execFile)('npm', ['run', 'demo'], { cwd: copy }).catch((error) =>
    expect.fail(error.stdout + error.stderr),
  );

  expect(stdout).toMatch(/capi-controller-manager +0\/0.*capi-controller-manager +1\/1/s);
  expect(stdout).toContain('One run, two workers');
}, 480_000);
