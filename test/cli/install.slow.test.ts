import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/cli.js';
import { copySources, copyToBuild } from '../support/sources.js';
import { jsonOf, useLab } from './support.js';

const INSTALL_MS = 600_000;

async function exec(cwd: string, program: string, ...args: string[]) {
  return (await promisify(execFile)(program, args, { cwd, maxBuffer: 1 << 26 })).stdout;
}

describe('installed outside the checkout', () => {
  const user = useLab();

  async function installAndUpgrade(source: string, flag: string) {
    user.loseHome();
    const project = `${user.home}-project`;
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{"private":true}');
    await exec(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
    const env = { KUBECONFIG: user.lab.kubeconfig, PAWL_HOME: user.home, PAWL_WORKFLOW_BUNDLE: undefined };
    const args = ['upgrade', 'apply', `--config=${user.config}`, flag, '--hold=0', '-o', 'json'];
    return jsonOf(await runCli(args, { env, cwd: project, program: join(project, 'node_modules/.bin/pawl') }));
  }

  it('upgrades, from `npm pack`', { timeout: INSTALL_MS }, async () => {
    const sources = join(user.lab.dir, 'packed');
    copyToBuild(sources);
    const tarball = (await exec(sources, 'npm', 'pack', '--silent')).trim().split('\n').at(-1) ?? '';
    expect((await installAndUpgrade(join(sources, tarball), '--core=cluster-api:v1.10.1')).outcome).toBe('done');
    expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.1' });
  });

  it('upgrades, from a git URL', { timeout: INSTALL_MS }, async () => {
    const sources = join(user.lab.dir, 'repository');
    copySources(sources);
    const git = (...args: string[]) =>
      exec(sources, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
    await git('init');
    await git('add', '.');
    await git('commit', '--no-gpg-sign', '-m', 'Sources');
    expect((await installAndUpgrade(`git+${pathToFileURL(sources)}`, '--infrastructure=sample:v0.1.1')).outcome).toBe(
      'done',
    );
    expect(await user.versions()).toMatchObject({ 'infrastructure-sample': 'v0.1.1' });
  });
});
