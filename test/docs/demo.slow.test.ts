import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { copyToBuild } from '../support/sources.js';

test("the README's demo kills a worker while the controllers are down, and another finishes the run", async () => {
  const copy = mkdtempSync(join(tmpdir(), 'pawl-demo-'));
  onTestFinished(() => rmSync(copy, { recursive: true, force: true }));
  copyToBuild(copy);

  const { stdout } = await promisify(execFile)('npm', ['run', 'demo'], { cwd: copy }).catch((error) =>
    expect.fail(error.stdout + error.stderr),
  );

  expect(stdout).toMatch(/capi-controller-manager +0\/0.*capi-controller-manager +1\/1/s);
  expect(stdout).toContain('One run, two workers');
}, 480_000);
