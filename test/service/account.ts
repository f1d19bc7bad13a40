import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Lab } from '../../lab/lab.js';
import { labProgram } from '../../lab/programs.js';
import { ROOT } from '../support/cli.js';

export async function kubectl(lab: Lab, ...args: string[]) {
  const flags = [`--kubeconfig=${lab.adminKubeconfig}`, `--cache-dir=${join(lab.dir, 'kubectl')}`];
  return (await promisify(execFile)(await labProgram('kubectl'), [...flags, ...args])).stdout.trim();
}

/** Applies deploy/ as the docs say, and gives a kubeconfig of its service account. */
export async function deploy(lab: Lab): Promise<string> {
  await kubectl(lab, 'apply', '--warnings-as-errors', '-k', join(ROOT, 'deploy'));
  return lab.writeKubeconfig({ token: await kubectl(lab, 'create', 'token', 'pawl', '--namespace=pawl') });
}

/** The requests since the mark that the roles did not allow. */
export async function forbiddenSince(lab: Lab, mark: number): Promise<string[]> {
  const requests = await lab.audit.since(mark);
  return [...new Set(requests.filter(({ code }) => code === 403).map(({ verb, path }) => `${verb} ${path}`))];
}
