import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { proxyFor } from '../../../src/lib/net/agent.js';
import { download, SourceError } from '../../../src/lib/net/http.js';
import { withoutCredentials } from '../../../src/lib/text/url.js';
import { authority, certificateFor, proxyTo, serve } from '../../releases/servers.js';
import { errorOf, folderWith, refusalOf } from '../text/support.js';

const trusting = () => ({ SSL_CERT_FILE: join(folderWith({ ca: authority.cert }), 'ca') });

describe('downloads', () => {
  it('trusts a private authority only where the environment names it', async () => {
    const { url } = await serve(() => ({ body: 'ok' }), await certificateFor('127.0.0.1'));
    const folder = folderWith({ 'ca.pem': authority.cert });
    for (const env of [
      trusting(),
      { SSL_CERT_DIR: `${folder}/absent:${folder}` },
      { NODE_EXTRA_CA_CERTS: `${folder}/ca.pem` },
    ]) {
      expect(String(await download(url, { env }))).toBe('ok');
    }
    expect(await refusalOf(download(url, { env: {} }), 'source')).toContain('SSL_CERT_FILE');
  });

  it('goes through HTTPS_PROXY with its login, on one connection', async () => {
    const server = await serve(() => ({ body: 'ok' }), await certificateFor('releases.test'));
    const proxy = await proxyTo(server.port);
    const env = { ...trusting(), HTTPS_PROXY: proxy.url.replace('http://', 'me:p%40ss@') };
    for (const file of 'ab') expect(String(await download(`https://releases.test/${file}`, { env }))).toBe('ok');
    expect(proxy.tunnels).toEqual([{ host: 'releases.test:443', authorization: `Basic ${btoa('me:p@ss')}` }]);
  });

  it.each([
    ['a.corp.test', 'corp.test', false],
    ['corp.test', 'x.test, CORP.test', false],
    ['notcorp.test', 'corp.test', true],
    ['corp.test', '.corp.test', true],
    ['a.corp.test', '*.corp.test', false],
    ['corp.test', 'corp.test:443', false],
    ['corp.test:6443', 'corp.test:443', true],
    ['192.0.2.7:6443', '192.0.2.0/24', false],
    ['192.0.2.7', '192.0.2.70,198.51.100.0/24,192.0.2.0/99,::1', true],
    ['[2001:db8::1]', '2001:db8::/32', false],
    ['corp.test', '*', false],
    ['127.0.0.1', '', false],
  ])('decides for %s with NO_PROXY=%s: proxied %s', (host, no_proxy, proxied) => {
    expect(proxyFor(new URL(`https://${host}`), { https_proxy: 'http://proxy.test', no_proxy }) !== undefined).toBe(
      proxied,
    );
  });

  it('tries again after a 5xx and a body that is cut short', async () => {
    const server = await serve((_request, response) => {
      if (server.requests.length !== 2) return server.requests.length === 1 ? { status: 502 } : { body: 'whole' };
      response.writeHead(200, { 'content-length': 5 }).write('wh', () => response.destroy());
      return 'handled';
    });
    expect(String(await download(server.url, { env: {} }))).toBe('whole');
  });

  it.each([
    ['seconds', () => '120'],
    ['a date', () => new Date(Date.now() + 120_000).toUTCString()],
  ])('does not try again before a Retry-After in %s', async (_form, wait) => {
    const server = await serve(() => ({ status: 503, headers: { 'retry-after': wait() } }));
    const { retryAfterMs } = await errorOf(download(server.url, { env: {} }));
    expect(Math.round(retryAfterMs / 60_000)).toBe(2);
    expect(server.requests).toHaveLength(1);
  });

  it('names a silent source, without its credentials', async () => {
    const { url } = await serve(() => 'handled');
    const error = await errorOf(
      download(`${url.replace('//', '//me:hunter2@')}/file?token=hunter2`, { env: {}, timeoutMs: 50 }),
    );
    expect(error).toBeInstanceOf(SourceError);
    expect(error.message).toBe(`Cannot fetch ${url}/file: no answer in 0.05 s.`);
  });

  it('gives up on a body that stalls', async () => {
    const { url } = await serve((_request, response) => {
      response.writeHead(200, { 'content-length': 5 }).write('wh');
      return 'handled';
    });
    expect((await errorOf(download(url, { env: {}, timeoutMs: 200 }))).message).toContain('no answer in 0.2 s');
  });

  it.each([
    ['https://me:p@ss@host.test/a@b?token=x', 'https://host.test/a@b'],
    ['https://me:pa/ss@host.test/a', 'https://host.test/a'],
    ['file:///home/me@corp/a', 'file:///home/me@corp/a'],
    ['oci://me:pass@host.test/a@sha256:00', 'oci://host.test/a@sha256:00'],
  ])('shows %s as %s', (url, shown) => {
    expect(withoutCredentials(url)).toBe(shown);
  });

  it('refuses too large a file, endless redirects, and a redirect out of HTTPS', async () => {
    const plain = await serve(({ path }) =>
      path === '/loop' ? { status: 302, headers: { location: '/loop' } } : { body: 'x'.repeat(2000) },
    );
    const secure = await serve(
      () => ({ status: 302, headers: { location: plain.url } }),
      await certificateFor('127.0.0.1'),
    );
    expect(await refusalOf(download(secure.url, { env: trusting() }), 'source')).toContain('not HTTPS');
    expect(plain.requests).toEqual([]);
    await refusalOf(download(plain.url, { env: {}, maxBytes: 1000 }), 'limit');
    expect(await refusalOf(download(`${plain.url}/loop`, { env: {} }), 'source')).toContain('more than 10 times');
  });
});
