import { X509Certificate } from 'node:crypto';
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { issueCertificate } from '../../../lab/pki.js';
import { Redactor } from '../../../src/api/redactor.js';
import { KubeClient } from '../../../src/kube/client.js';
import {
  inClusterContext,
  listContexts,
  loadContext,
  openContext,
  openKubeconfig,
} from '../../../src/kube/kubeconfig/kubeconfig.js';
import { apiServer, base64, kubeconfig } from '../../config/support.js';
import { errorOf, folderWith, refusalOf, SAVED_FORMS, YAML_FORMS } from '../../lib/text/support.js';
import {
  authority,
  certificateFor,
  intermediateAuthority,
  proxyTo,
  serve,
  socksProxyTo,
} from '../../releases/servers.js';

async function open({ text, ...options }) {
  const redactor = new Redactor();
  const access = await openKubeconfig({
    env: {},
    redactor,
    inline: text && { text, source: 'the kubeconfig' },
    ...options,
  });
  onTestFinished(() => access.close());
  return { access, redactor, call: (signal) => new KubeClient(access, signal).serverVersion() };
}

function advanceClock(ms) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => vi.useRealTimers());
}

describe('kubeconfig files', () => {
  it.each(YAML_FORMS)('are read when saved %s', async (_form, save) => {
    const server = await apiServer();
    const text = `current-context: &n 1.10
contexts: [{name: *n, context: {cluster: *n, user: *n}}]
clusters: [{name: *n, cluster: {server: "${server.url}/prefix/", insecure-skip-tls-verify: yes}}]
users: [{name: *n, user: {token: 0012345678}}]
`;
    const { call, access } = await open({ paths: [join(folderWith({ config: save(text) }), 'config')] });
    await call();
    expect([access.context, server.requests[0].path, ...server.tokens()]).toEqual([
      '1.10',
      '/prefix/version',
      '0012345678',
    ]);
  });

  it("are merged by kubectl's rules, with paths relative to each file", async () => {
    const server = await apiServer();
    const HOME = folderWith({
      empty: '',
      'a/config': 'current-context: main\nusers: [{name: main, user: {tokenFile: token}}]\nclusters: null',
      'a/token': 'from-a\n',
      'b/config': kubeconfig(
        server.url,
        { token: 'from-b', as: 'b' },
        { 'certificate-authority-data': undefined, 'certificate-authority': '../ca' },
      ),
      ca: authority.cert,
      '.kube/config': kubeconfig(server.url, {}, {}, 'home'),
    });
    const env = {
      HOME,
      KUBECONFIG: ['absent', 'empty', 'a/config', 'b/config', '.kube/config']
        .map((each) => join(HOME, each))
        .join('::'),
    };
    await (await open({ env })).call();
    expect(server.tokens()).toEqual(['from-a']);
    expect(server.requests[0].headers['impersonate-user']).toBeUndefined();
    expect(await listContexts({ env })).toEqual(['home', 'main']);
    expect([(await loadContext({ env })).name, (await loadContext({ env: { HOME } })).name]).toEqual(['main', 'home']);
    expect(await refusalOf(open({ env, context: 'mian' }), 'context')).toMatch(/no context "mian".*one of: home, main/);
  });

  it('are never replaced by a default address', async () => {
    const HOME = folderWith({ empty: '' });
    expect(await refusalOf(open({ env: { HOME } }), 'kubeconfig')).toContain(`no kubeconfig at ${HOME}/.kube/config`);
    expect(await refusalOf(open({ paths: [join(HOME, 'empty')] }), 'context')).toContain('no current context');
    await refusalOf(open({ paths: [join(HOME, 'absent')] }), 'file');
  });

  it.each([
    [(url) => kubeconfig(url).replace('cluster: main', 'cluster: gone'), 'names the cluster "gone"'],
    [(url) => kubeconfig(url).replace('user: main', 'user: gone'), 'names the user "gone"'],
    [(url) => kubeconfig(url, {}, { 'insecure-skip-tls-verify': true }), 'both a certificate authority'],
    [() => kubeconfig(''), 'no valid server'],
    [(url) => kubeconfig(url, {}, { 'certificate-authority-data': 'DATA+OMITTED' }), 'not base64 of PEM'],
    [(url) => kubeconfig(url, { 'client-certificate-data': base64(authority.cert) }), 'and its key'],
    [(url) => kubeconfig(url, { token: 'two\nlines' }), 'line break'],
    [(url) => kubeconfig(url, { token: ['a'] }), '"token" of "main" is not text'],
    [(url) => kubeconfig(url, { exec: { command: 'x' } }), 'needs command and apiVersion'],
    [(url) => base64(kubeconfig(url)), 'is not a kubeconfig'],
    [() => 'users: [{name: a}, {name: a}]', 'two users named "a"'],
  ])('refuses broken one %# before any request', async (write, fault) => {
    const server = await apiServer();
    expect(await refusalOf(async () => (await open({ text: write(server.url) })).call(), 'kubeconfig')).toContain(
      fault,
    );
    expect(server.sockets).toEqual([]);
  });
});

describe('credentials', () => {
  it('keeps one connection, impersonates, and hides the token', async () => {
    const server = await apiServer();
    const user = {
      token: 'static-token',
      as: 'zoë',
      'as-uid': '7',
      'as-groups': ['a', 'b'],
      'as-user-extra': { 'acme.test/team': ['x'] },
    };
    const { call, redactor } = await open({ text: kubeconfig(server.url, user) });
    expect(redactor.text('static-token')).toBe('[redacted]');
    for (let count = 0; count < 5; count++) await call();
    expect(server.sockets).toHaveLength(1);
    expect(server.requests[0].headersDistinct).toMatchObject({
      'impersonate-user': [Buffer.from('zoë').toString('latin1')],
      'impersonate-uid': ['7'],
      'impersonate-group': ['a', 'b'],
      'impersonate-extra-acme.test%2fteam': ['x'],
    });
  });

  it('presents a client certificate, and its successor once the files change', async () => {
    const server = await apiServer();
    const pairs = [await certificateFor(), await certificateFor()];
    const folder = folderWith({
      ...pairs[0],
      config: kubeconfig(server.url, { 'client-certificate': 'cert', 'client-key': 'key' }),
    });
    const { call, redactor } = await open({ paths: [join(folder, 'config')] });
    for (const pair of pairs) {
      for (const [name, pem] of Object.entries(pair)) writeFileSync(join(folder, name), pem);
      advanceClock(61_000);
      await call();
      expect(server.requests.at(-1).socket.getPeerCertificate().fingerprint).toBe(
        new X509Certificate(pair.cert).fingerprint,
      );
      expect(redactor.text(pair.key).trim()).toBe('[redacted]');
    }
  });

  it.each(SAVED_FORMS)('reads a token file saved %s again after a 401, and each minute', async (_form, save) => {
    const server = await apiServer();
    const folder = folderWith({ token: save('token-1\n'), 'ca.crt': save(authority.cert) });
    const redactor = new Redactor();
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(server.port) };
    const kube = new KubeClient(await openContext(inClusterContext(env, folder), { env, redactor }));
    await kube.serverVersion();
    writeFileSync(join(folder, 'token'), save('token-2\n'));
    server.state.rejected.add('Bearer token-1');
    await kube.serverVersion();
    writeFileSync(join(folder, 'token'), save('token-3\n'));
    advanceClock(61_000);
    await kube.serverVersion();
    expect(server.tokens()).toEqual(['token-1', 'token-1', 'token-2', 'token-3']);
    expect(redactor.text('token-3')).toBe('[redacted]');
  });

  it("trusts the machine's authorities where the kubeconfig names none", async () => {
    const text = kubeconfig((await apiServer()).url, {}, { 'certificate-authority-data': undefined });
    const env = { SSL_CERT_FILE: join(folderWith({ ca: authority.cert }), 'ca') };
    expect((await errorOf((await open({ text })).call())).message).toContain('certificate');
    expect(await (await open({ text, env })).call()).toBe('v1.34.0');
  });

  it('sends no token in clear text beyond loopback', async () => {
    const server = await serve(() => ({ body: {} }));
    const cluster = { 'proxy-url': (await proxyTo(server.port)).url };
    await (await open({ text: kubeconfig('http://kubernetes.test', { token: 'static-token' }, cluster) })).call();
    expect(server.requests.map((each) => each.headers.authorization)).toEqual([undefined]);
  });

  it('checks the server against tls-server-name', async () => {
    const server = await apiServer(['kubernetes.test']);
    expect((await errorOf((await open({ text: kubeconfig(server.url) })).call())).message).toContain('does not match');
    expect(
      await (await open({ text: kubeconfig(server.url, {}, { 'tls-server-name': 'kubernetes.test' }) })).call(),
    ).toBe('v1.34.0');
  });

  it.each([
    ['proxy-url', proxyTo, (url) => [{ 'proxy-url': url }, {}]],
    ['a SOCKS proxy-url', socksProxyTo, (url) => [{ 'proxy-url': url }, {}]],
    ['HTTPS_PROXY', proxyTo, (url) => [{}, { HTTPS_PROXY: url }]],
  ])('goes through %s, with its own certificates', async (_way, start, settings) => {
    const server = await apiServer(['kubernetes.test']);
    const proxy = await start(server.port);
    const [cluster, env] = settings(proxy.url);
    const { cert, key } = await certificateFor();
    const user = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
    const { call } = await open({ text: kubeconfig('https://kubernetes.test:6443', user, cluster), env });
    await call();
    await call();
    expect(proxy.tunnels).toHaveLength(1);
    expect(server.requests[0].socket.authorized).toBe(true);
  });

  it('takes the token of an OIDC auth-provider', async () => {
    const server = await apiServer();
    const token = `e30.${Buffer.from(JSON.stringify({ exp: Date.now() / 1000 + 3600 })).toString('base64url')}.signature`;
    await (
      await open({ text: kubeconfig(server.url, { 'auth-provider': { name: 'oidc', config: { 'id-token': token } } }) })
    ).call();
    expect(server.tokens()).toEqual([token]);
  });

  it.each([
    ['gcp', 'gke-gcloud-auth-plugin'],
    ['azure', 'kubelogin convert-kubeconfig'],
    ['constructor', 'Use an exec plugin'],
  ])('refuses the auth-provider %s, and says what replaces it', async (name, replacement) => {
    const user = { 'auth-provider': { name, config: { 'access-token': 'old-token' } } };
    const { causes } = await errorOf(open({ text: kubeconfig((await apiServer()).url, user) }));
    expect(causes).toMatchObject([
      { code: 'kubeconfig/auth-provider', facts: { provider: name }, remedy: expect.stringContaining(replacement) },
    ]);
  });

  it('ignores token-file, which is no key of kubectl', async () => {
    const server = await apiServer();
    const user = { 'token-file': join(folderWith({ token: 'private' }), 'token') };
    await (await open({ text: kubeconfig(server.url, user) })).call();
    expect(server.tokens()).toEqual([undefined]);
  });

  it('trusts an authority that is an intermediate certificate, and no other under its root', async () => {
    const intermediate = await intermediateAuthority();
    const server = await serve(
      () => ({ body: { gitVersion: 'v1.34.0' } }),
      await issueCertificate(['127.0.0.1'], intermediate),
    );
    const trusting = (url) =>
      open({ text: kubeconfig(url, {}, { 'certificate-authority-data': base64(intermediate.cert) }) });
    expect(await (await trusting(server.url)).call()).toBe('v1.34.0');
    expect((await errorOf((await trusting((await apiServer()).url)).call())).message).toContain('certificate');
  });
});

describe('an expired OIDC token', () => {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const jwt = (seconds, iss) =>
    `${part({ alg: 'RS256' })}.${part({ iss, aud: 'pawl', sub: 'me', iat: 1, exp: Date.now() / 1000 + seconds })}.signature`;

  /** An issuer whose refresh tokens work once, and which wants the client's login in the form. */
  async function withIssuer(refreshToken, secret = 'secret') {
    const state = { valid: 'refresh-1' };
    const headers = { 'content-type': 'application/json' };
    const issuer = await serve(
      ({ path, body, headers: sent }) => {
        if (state.fault) return state.fault;
        if (path === '/dex/.well-known/openid-configuration')
          return { headers, body: { issuer: `${issuer.url}/dex`, token_endpoint: `${issuer.url}/token` } };
        const form = new URLSearchParams(body);
        const login = state.takesHeader && sent.authorization ? secret : form.get('client_secret');
        if (login !== secret || form.get('refresh_token') !== state.valid)
          return { status: 400, headers, body: { error: 'invalid_grant' } };
        state.valid = 'refresh-2';
        const tokens = { id_token: state.idToken, refresh_token: state.valid, access_token: 'a', token_type: 'bearer' };
        return { headers, body: tokens };
      },
      await certificateFor('127.0.0.1'),
    );
    state.idToken = jwt(3600, `${issuer.url}/dex`);
    const config = {
      'idp-issuer-url': `${issuer.url}/dex`,
      'idp-certificate-authority-data': base64(authority.cert),
      'client-id': 'pawl',
      'client-secret': secret,
      'id-token': jwt(-60),
      'refresh-token': refreshToken,
    };
    const server = await apiServer();
    const text = `# mine\n${kubeconfig(server.url, { 'auth-provider': { name: 'oidc', config } })}`;
    const path = join(folderWith({ config: text }), 'config');
    chmodSync(path, 0o600);
    return { state, server, config, text, path };
  }

  it('is renewed once for all who share it, and written back with nothing else changed', async () => {
    const { state, server, config, text, path } = await withIssuer('refresh-1');
    const both = [await open({ paths: [path] }), await open({ paths: [path] })];
    for (const { call } of both) await call();
    expect(server.tokens()).toEqual([state.idToken, state.idToken]);
    expect(readFileSync(path, 'utf8')).toBe(
      text.replace(config['id-token'], `"${state.idToken}"`).replace('refresh-1', '"refresh-2"'),
    );
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(both[0].redactor.text(`refresh-2 ${state.idToken}`)).toBe('[redacted] [redacted]');
  });

  it('is renewed for a client that has no secret', async () => {
    const { state, server, path } = await withIssuer('refresh-1', null);
    await (await open({ paths: [path] })).call();
    expect(server.tokens()).toEqual([state.idToken]);
  });

  it.each([
    ['is down', { status: 503 }],
    ['is behind a login page', { headers: { 'content-type': 'text/html' }, body: '<html>' }],
  ])('is left to a later try while the issuer %s', async (_how, fault) => {
    const { state, server, path } = await withIssuer('refresh-1');
    const { call } = await open({ paths: [path] });
    state.fault = fault;
    expect((await errorOf(call())).name).toBe('SourceError');
    state.fault = undefined;
    await call();
    expect(server.tokens()).toEqual([state.idToken]);
  });

  it('does not send a spent refresh token again where the new ID token is for another issuer', async () => {
    const { state, path } = await withIssuer('refresh-1');
    Object.assign(state, { takesHeader: true, idToken: jwt(3600, 'https://other.test') });
    // A second request would be answered with invalid_grant.
    expect(await refusalOf((await open({ paths: [path] })).call(), 'kubeconfig')).toContain('unexpected JWT claim');
  });

  it('is refused where the issuer turns the refresh token down', async () => {
    const { text, path } = await withIssuer('revoked');
    expect(await refusalOf((await open({ paths: [path] })).call(), 'kubeconfig')).toContain('Log in again');
    expect(readFileSync(path, 'utf8')).toBe(text);
  });
});

describe('exec plugins', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const answer = (status) => `console.log(JSON.stringify({ kind: 'ExecCredential', status: ${status} }))`;

  async function withPlugin(body, exec = {}, options = {}) {
    const server = await apiServer();
    const script = `const fs = require('fs');
      fs.appendFileSync(process.env.LOG, process.env.KUBERNETES_EXEC_INFO + '\\n');
      const token = 'token-' + fs.readFileSync(process.env.LOG, 'utf8').trim().split('\\n').length;
      ${body}`;
    const folder = folderWith({ 'plugin.cjs': script, log: '' });
    const env = [{ name: 'LOG', value: join(folder, 'log') }];
    const user = { exec: { apiVersion, command: process.execPath, args: [join(folder, 'plugin.cjs')], env, ...exec } };
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { port: 1 } }];
    writeFileSync(join(folder, 'config'), kubeconfig(server.url, user, { extensions }));
    const runs = () =>
      readFileSync(join(folder, 'log'), 'utf8')
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    return { ...(await open({ paths: [join(folder, 'config')], ...options })), server, runs, folder };
  }

  it('run once for concurrent callers, are told of the cluster, and run again after a 401', async () => {
    const { call, server, runs, redactor } = await withPlugin(answer('{ token }'), {
      provideClusterInfo: true,
    });
    await Promise.all([call(), call(), call(), call()]);
    advanceClock(3_600_000);
    await call();
    expect(runs()).toMatchObject([
      {
        apiVersion,
        kind: 'ExecCredential',
        spec: { interactive: false, cluster: { server: server.url, config: { port: 1 } } },
      },
    ]);
    server.state.rejected.add('Bearer token-1');
    await call();
    expect(server.tokens().slice(-2)).toEqual(['token-1', 'token-2']);
    expect(redactor.text('token-1 token-2')).toBe('[redacted] [redacted]');
  });

  it('run again before a token expires in mid-run', async () => {
    const { call, server } = await withPlugin(answer('{ token, expirationTimestamp: new Date(Date.now() + 900_000) }'));
    await call();
    for (const seconds of [600, 295]) {
      advanceClock(seconds * 1000);
      await call();
    }
    expect(server.tokens()).toEqual(['token-1', 'token-1', 'token-2']);
  });

  it('may give a client certificate', async () => {
    const { cert, key } = await certificateFor();
    const { call, server } = await withPlugin(
      answer(JSON.stringify({ clientCertificateData: cert, clientKeyData: key })),
    );
    await call();
    expect(server.requests[0].socket.authorized).toBe(true);
  });

  it('go on for other callers when one gives up, and are tried again after a failure', async () => {
    const { call, runs } = await withPlugin(
      `if (token === 'token-1') { console.error('please log in'); process.exit(3); } ${answer('{ token }')}`,
    );
    expect((await errorOf(call())).message).toContain('ended with status 3: please log in');
    const controller = new AbortController();
    const [first, second] = [errorOf(call(controller.signal)), call()];
    controller.abort();
    expect([(await first).name, await second]).toEqual(['AbortError', 'v1.34.0']);
    expect(runs()).toHaveLength(2);
  });

  it('are stopped when they hang', async () => {
    const { call } = await withPlugin('setInterval(() => {}, 1000)', {}, { execTimeoutMs: 200 });
    expect((await errorOf(call())).message).toContain('gave no answer in 0.2 s');
  });

  it('are given up on although a child of theirs keeps their output open', async () => {
    // The child ends only when the test's folder is removed.
    const exec = { command: 'sh', args: ['-c', '(while [ -e "$LOG" ]; do sleep 0.1; done); true'] };
    const { call } = await withPlugin('', exec, { execTimeoutMs: 200 });
    expect((await errorOf(call())).message).toContain('gave no answer in 0.2 s');
  });

  it('are refused when missing or when they print something else', async () => {
    const missing = await withPlugin('', { command: './bin/login', installHint: 'Run make login.' });
    expect(await refusalOf(missing.call(), 'credentials')).toContain(
      `${missing.folder}/bin/login is not installed. Run make login.`,
    );
    expect(await refusalOf((await withPlugin('console.log(token)')).call(), 'credentials')).not.toContain('token-1');
  });
});
