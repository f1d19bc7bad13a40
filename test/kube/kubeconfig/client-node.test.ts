/**
 * Why src/kube/kubeconfig does each of these by hand. Every test pins a way in which client-node departs from kubectl,
 * so one that fails after an upgrade means that the library may now replace the file that its group names.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import { FileAuth } from '@kubernetes/client-node/dist/file_auth.js';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { apiServer, kubeconfig } from '../../config/support.js';
import { folderWith } from '../../lib/text/support.js';

const SERVER = 'https://kubernetes.test';

afterEach(() => vi.unstubAllEnvs());

function loaded(text) {
  const config = new KubeConfig();
  config.loadFromString(text);
  return config;
}

async function optionsOf(config) {
  const options = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return options;
}

function fromList(files, names = Object.keys(files)) {
  const folder = folderWith(files);
  vi.stubEnv('KUBECONFIG', names.map((name) => join(folder, name)).join(delimiter));
  const config = new KubeConfig();
  config.loadFromDefault();
  return config;
}

describe('files.ts: client-node', () => {
  const [a, b] = ['a', 'b'].map((name) => kubeconfig(SERVER, {}, {}, name));

  it('takes the current context of the last file, not the first', () => {
    expect(fromList({ a, b }).currentContext).toBe('b');
  });

  it.each([
    ['a name that two files have', () => fromList({ a, b: a }), /Duplicate/],
    ['a missing file in KUBECONFIG', () => fromList({ a }, ['a', 'absent']), /ENOENT/],
    ['an empty file', () => fromList({ a, b: '' }), TypeError],
    ['UTF-16', () => fromList({ a: Buffer.from(`\uFEFF${a}`, 'utf16le') }), /null byte/],
    ['a broken entry that is not used', () => loaded('clusters: [{name: old, cluster: {}}]'), /server is missing/],
  ])('fails on %s', (_what, load, error) => expect(load).toThrow(error));

  it('quotes a token in a syntax error', () => {
    expect(() => loaded('users: [{user: {token: hunter2}\nkind: Config')).toThrow(/hunter2/);
  });

  it('reads a token of digits as a number, and `yes` as false', () => {
    const config = loaded(`users: [{name: a, user: {token: 0012345678}}]
clusters: [{name: a, cluster: {server: "${SERVER}", insecure-skip-tls-verify: yes}}]`);
    expect([config.users[0].token, config.clusters[0].skipTLSVerify]).toEqual([12345678, false]);
  });
});

describe('context.ts: client-node', () => {
  it('drops tokenFile, and all impersonation but the name', async () => {
    const tokenFile = join(folderWith({ token: 'private' }), 'token');
    const user = { tokenFile, as: 'zoe', 'as-uid': '7', 'as-groups': ['a'], 'as-user-extra': { team: ['x'] } };
    expect((await optionsOf(loaded(kubeconfig(SERVER, user)))).headers).toEqual({ 'Impersonate-User': 'zoe' });
  });

  it('reads a file that a kubeconfig names while it parses', () => {
    const user = { 'token-file': join(folderWith({ token: 'private' }), 'token') };
    expect(loaded(kubeconfig(SERVER, user)).users[0].token).toBe('private');
  });

  it('would send a token in clear text', async () => {
    const text = kubeconfig('http://kubernetes.test', { token: 'static' }, { 'insecure-skip-tls-verify': true });
    expect((await optionsOf(loaded(text))).headers.Authorization).toBe('Bearer static');
  });
});

describe('credentials.ts: client-node', () => {
  it('makes an agent for each request, and ignores HTTPS_PROXY', async () => {
    vi.stubEnv('HTTPS_PROXY', 'http://proxy.test');
    const config = loaded(kubeconfig(SERVER));
    const [first, second] = [(await optionsOf(config)).agent, (await optionsOf(config)).agent];
    expect(first).not.toBe(second);
    expect([first.keepAlive, first.proxy]).toEqual([false, undefined]);
  });

  it("sends a token file's line end as part of the token", async () => {
    const [tokenFile, options] = [join(folderWith({ token: 'private\n' }), 'token'), { headers: {} }];
    await new FileAuth().applyAuthentication({ authProvider: { config: { tokenFile } } }, options);
    expect(options.headers.Authorization).toBe('Bearer private\n');
  });
});

describe('kubeconfig.ts: client-node', () => {
  it('picks plain HTTP for a service account by the port', () => {
    vi.stubEnv('KUBERNETES_SERVICE_HOST', 'kubernetes.test');
    vi.stubEnv('KUBERNETES_SERVICE_PORT', '8080');
    const config = new KubeConfig();
    config.loadFromCluster(folderWith());
    expect(config.clusters[0].server).toBe('http://kubernetes.test:8080');
  });
});

describe('exec-plugin.ts: client-node', () => {
  it('runs a plugin for every request, and does not set KUBERNETES_EXEC_INFO', async () => {
    const log = join(folderWith(), 'log');
    writeFileSync(log, '');
    const script = `echo "run $KUBERNETES_EXEC_INFO" >> "$0"; echo '{"status": {"token": "t"}}'`;
    const config = loaded(kubeconfig(SERVER, { exec: { command: 'sh', args: ['-c', script, log] } }));
    await Promise.all([optionsOf(config), optionsOf(config)]);
    await optionsOf(config);
    expect(readFileSync(log, 'utf8')).toBe('run \n'.repeat(3));
  });

  const userOf = (output) => ({ name: 'admin', exec: { command: 'echo', args: [output] } });

  it("quotes a plugin's output that is not JSON", async () => {
    await expect(new ExecAuth().applyAuthentication(userOf('hunter2'), {})).rejects.toThrow(/hunter2/);
  });

  it('takes an answer with no credential for a success', async () => {
    const options = {};
    await new ExecAuth().applyAuthentication(userOf('{"status": {}}'), options);
    expect(options).toEqual({});
  });
});

describe('oidc.ts: client-node', () => {
  it('fails before it asks the issuer to renew a token', async () => {
    const issuer = await apiServer();
    const expired = `e30.${Buffer.from('{"exp":1}').toString('base64url')}.signature`;
    const config = { 'idp-issuer-url': issuer.url, 'client-id': 'pawl', 'id-token': expired, 'refresh-token': 'r' };
    const renewal = optionsOf(loaded(kubeconfig(SERVER, { 'auth-provider': { name: 'oidc', config } })));
    await expect(renewal).rejects.toThrow(/must be an instance of URL/);
    expect(issuer.sockets).toEqual([]);
  });
});
