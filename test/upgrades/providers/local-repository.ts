import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A Git repository in a folder, for what only reads one. */
export function localRepository(files: Record<string, string>) {
  const url = mkdtempSync(join(tmpdir(), 'pawl-repository-'));
  onTestFinished(() => rmSync(url, { recursive: true }));
  const git = (...args) =>
    execFileSync('git', ['-C', url, '-c', 'user.name=a', '-c', 'user.email=a@localhost', ...args]);
  const commit = (changed: Record<string, string>) => {
    for (const [path, text] of Object.entries(changed)) {
      mkdirSync(dirname(join(url, path)), { recursive: true });
      writeFileSync(join(url, path), text);
    }
    git('add', '.');
    git('commit', '--quiet', '--no-gpg-sign', '--message=files');
  };
  git('init', '--quiet', '--initial-branch=main');
  commit(files);
  return { config: { url, path: 'prod' }, commit };
}
