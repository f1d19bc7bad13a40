import { readdir, readFile } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP } from 'node:net';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import pMemoize from 'p-memoize';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { readTextFile } from '../text/decode.js';
import type { Environment } from '../text/environment.js';
import { isLoopback } from '../text/url.js';

const CONNECT_TIMEOUT_MS = 30_000;

const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** The proxy that the environment asks for, by Go's rules, which kubectl and clusterctl follow. */
export function proxyFor(url: URL, env: Environment): string | undefined {
  const proxy = url.protocol === 'https:' ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy || isLoopback(url)) return undefined;
  const exceptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(/[\s,]+/);
  if (exceptions.some((each) => each && isExcepted(url, each))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function isExcepted(url: URL, exception: string): boolean {
  if (exception === '*') return true;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const [, name = exception, port] = /^\[(.+)\](?::(\d+))?$/.exec(exception) ?? /^([^:]+):(\d+)$/.exec(exception) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  if (isIP(host)) return isInRange(host, name);
  const suffix = name.replace(/^\*\./, '.');
  return suffix.startsWith('.') ? host.endsWith(suffix) : host === suffix || host.endsWith(`.${suffix}`);
}

function isInRange(address: string, range: string): boolean {
  const [network = '', bits] = range.split('/');
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (isIP(network) !== isIP(address) || !/^\d+$/.test(bits ?? '0') || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits ?? width), family);
  return list.check(address, family);
}

/** The agent, shared by the whole process, that has the environment's proxy and certificate authorities for a URL. */
export const agentFor = pMemoize(
  async (url: URL, env: Environment, authority?: string) => {
    const proxy = proxyFor(url, env);
    if (url.protocol === 'http:' && !proxy?.startsWith('https:')) return createAgent(url, {}, proxy);
    const ca = await authoritiesOf(env);
    return createAgent(url, { secureContext: trusting(authority ?? ca) }, proxy, ca);
  },
  {
    cacheKey: ([url, env, authority]) =>
      JSON.stringify([
        url.protocol,
        authority,
        proxyFor(url, env),
        env.SSL_CERT_FILE,
        env.SSL_CERT_DIR,
        env.NODE_EXTRA_CA_CERTS,
      ]),
  },
);

/** A keep-alive agent for one kind of URL. `proxyCa` is what an HTTPS proxy's own certificate is checked against. */
export async function createAgent(
  url: URL,
  tls: https.AgentOptions,
  proxy: string | undefined,
  proxyCa?: string[],
): Promise<http.Agent> {
  const secure = url.protocol === 'https:';
  const options = { keepAlive: true, timeout: CONNECT_TIMEOUT_MS, ...(secure && tls) };
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  if (!URL.canParse(proxy) || !/^(https?|socks5h?):/.test(proxy)) {
    const text = say`The proxy for ${{ origin: url.origin }} is not an http, https or socks5 URL.`;
    throw refusal('proxy/bad-url', text, 'Correct HTTPS_PROXY, HTTP_PROXY or the proxy-url of the kubeconfig.');
  }
  if (proxy.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // Go lets the proxy resolve the name, whichever scheme is written.
    const agent = new SocksProxyAgent(proxy.replace('socks5:', 'socks5h:'), { keepAlive: true });
    return Object.assign(agent, { options: { ...agent.options, ...options } });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  const proxied = { ...options, proxy, proxyRequestOptions: { ca: proxyCa } };
  return secure ? new HttpsProxyAgent(proxied) : new HttpProxyAgent(proxied);
}

/** Closes idle connections now, and the others when their requests end. */
export function retireAgent(agent: http.Agent): void {
  agent.maxFreeSockets = 0;
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

/** Node's own authorities, the system's (where company ones are installed, and Go looks), and those named. */
export async function authoritiesOf(env: Environment): Promise<string[]> {
  const files = [...SYSTEM_BUNDLES, env.NODE_EXTRA_CA_CERTS ?? ''];
  for (const folder of (env.SSL_CERT_DIR ?? '').split(delimiter).filter(Boolean)) {
    files.push(...(await readdir(folder).catch(() => [])).map((name) => join(folder, name)));
  }
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  if (env.SSL_CERT_FILE) texts.push(await readTextFile(env.SSL_CERT_FILE, 'SSL_CERT_FILE'));
  const found = [...rootCertificates, ...texts]
    .join('\n')
    .match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  return [...new Map(found?.map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}

/** As in Go, a chain may end at any of the authorities. OpenSSL alone would want one that signs itself. */
export function trusting(
  ca: string | string[] | undefined,
  client: { cert?: string; key?: string } = {},
): SecureContext {
  return createSecureContext({ ca, ...client, allowPartialTrustChain: true });
}
