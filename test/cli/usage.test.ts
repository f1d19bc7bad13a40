import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { freePort } from '../../src/lib/tools/process.js';
import { runCli } from '../support/cli.js';
import { expectExit, jsonOf } from './support.js';

const dir = mkdtempSync(join(tmpdir(), 'pawl-usage-'));
const closed = `127.0.0.1:${await freePort()}`;
const kubeconfig = join(dir, 'kubeconfig');
writeFileSync(
  kubeconfig,
  JSON.stringify({
    'current-context': 'gone',
    clusters: [{ name: 'gone', cluster: { server: `https://${closed}` } }],
    users: [{ name: 'me', user: { token: 'a-token' } }],
    contexts: [{ name: 'gone', context: { cluster: 'gone', user: 'me' } }],
  }),
);
afterAll(() => rmSync(dir, { recursive: true }));

const home = join(dir, 'home');
const local = (...args: string[]) => runCli(args, { env: { KUBECONFIG: kubeconfig, PAWL_HOME: home } });
const remote = (...args: string[]) => runCli(args, { env: { KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: closed } });
const APPLY = ['upgrade', 'apply', '--contract=v1beta2'];

describe.concurrent('the command line', () => {
  it('prints its help', async () => {
    expect(expectExit(await local('upgrade', 'apply', '--help'), 0).stdout).toContain('--wait-provider-timeout');
  });

  it.each([
    [['upgrade', 'aply'], 'Did you mean apply?'],
    [['upgrade', 'apply'], 'Give --contract, or a provider flag'],
    [[...APPLY, '--hold=3'], 'at "hold": expected a duration'],
    [[...APPLY, '--no-wait'], '--no-wait needs a Temporal server'],
  ])('exits 2 for %j', async (args, message) => {
    expect(expectExit(await local(...args), 2)).toMatchObject({ stdout: '', stderr: expect.stringContaining(message) });
  });

  it('gives a usage error as JSON too', async () => {
    expect(jsonOf(await local(...APPLY, '--nonsense', '-o=json'), 2).causes).toMatchObject([{ check: 'usage' }]);
  });

  it('names a wrong context', async () => {
    const { causes } = jsonOf(await local(...APPLY, '--kubeconfig-context=gonne', '-o', 'json'), 1);
    expect(causes).toMatchObject([{ check: 'context', message: expect.stringContaining('gonne') }]);
  });

  it('names an unreachable cluster, and keeps no state for it', async () => {
    const { stderr } = expectExit(
      await local('-v=0', ...APPLY, '--wait-providers=true', '--wait-provider-timeout=0'),
      1,
    );
    expect(stderr.trim().split('\n')).toEqual([expect.stringContaining(closed), expect.stringContaining('"gone"')]);
    expect(existsSync(home)).toBe(false);
  });
});

describe.concurrent('with a Temporal server configured', () => {
  it.each([
    [APPLY, 'Give --cluster NAME'],
    [[...APPLY, '--cluster=prod', `--kubeconfig=${kubeconfig}`], 'would not use your --kubeconfig'],
    [['--config=x.yaml', 'upgrade', 'plan', '--cluster=prod'], 'would not use your --config'],
  ])('refuses %j', async (args, message) => {
    expect(expectExit(await remote(...args), 2).stderr).toContain(message);
  });

  it('uses the own kubeconfig with --embedded', async () => {
    expect(expectExit(await remote(...APPLY, '--embedded'), 1).stderr).toContain('Cannot reach the API server');
  });

  it("takes the server from Temporal's profile, and refuses one that is missing", async () => {
    const file = join(dir, 'temporal.toml');
    writeFileSync(file, `[profile.work]\naddress = "${closed}"\n`);
    const using = (profile: string) =>
      runCli(APPLY, { env: { TEMPORAL_CONFIG_FILE: file, TEMPORAL_PROFILE: profile } });
    expect(expectExit(await using('work'), 2).stderr).toContain('Give --cluster NAME');
    expect(expectExit(await using('wrok'), 1).stderr).toContain("Temporal's client configuration cannot be read");
  });
});
