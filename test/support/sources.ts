import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './cli.js';

/** Copies what a commit of the working tree would hold. */
export function copySources(dir: string) {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const files = execFileSync('git', args, { cwd: ROOT, encoding: 'utf8' });
  for (const file of files.split('\0').filter((each) => each && existsSync(join(ROOT, each))))
    cpSync(join(ROOT, file), join(dir, file));
}

/** A copy with this checkout's packages, so that a build never rewrites the `dist` that other tests run. */
export function copyToBuild(dir: string) {
  copySources(dir);
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
}
