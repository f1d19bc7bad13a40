import type { NativeConnectionOptions } from '@temporalio/worker';
import { messageOf, type Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { dig } from '../../lib/json.js';
import { proxyFor } from '../../lib/net/agent.js';
import type { Environment } from '../../lib/text/environment.js';
import { unescaped } from '../../lib/text/url.js';

/** Where a Temporal server is, and how to be let in. */
export interface TemporalServer {
  namespace: string;
  options: Pick<NativeConnectionOptions, 'tls' | 'apiKey' | 'metadata' | 'proxy'> & { address: string };
}

export function plainServer(address: string): TemporalServer {
  return { namespace: 'default', options: { address } };
}

/** The server that `TEMPORAL_*` or a profile in `temporal.toml` names, with its TLS settings and API key; if any does. */
export async function configuredServer(env: Environment, defaultAddress?: string): Promise<TemporalServer | undefined> {
  const { loadClientConnectConfig } = await import('@temporalio/envconfig');
  const overrideEnvVars = Object.fromEntries(Object.entries(env).filter((each): each is [string, string] => !!each[1]));
  try {
    const { namespace, connectionOptions } = loadClientConnectConfig({ overrideEnvVars });
    const { address = defaultAddress, tls, apiKey, metadata } = connectionOptions;
    if (!address) return undefined;
    const proxy = proxyTo(address, env);
    return { namespace: namespace || 'default', options: { address, tls, apiKey, metadata, proxy } };
  } catch (error) {
    const line = dig(error, 'line');
    const where = typeof line === 'number' ? say` See line ${{ line }} of its TOML file.` : '';
    throw refusal(
      'temporal/bad-configuration',
      // A TOML parser's later lines quote the file, which may hold an API key.
      say`Temporal's client configuration cannot be read: ${messageOf(error).replace(/\.?(\n.*)?$/s, '.')}${where}`,
      'Correct the TEMPORAL_* variables, or the profile in temporal.toml.',
    );
  }
}

/** The SDK can only tunnel through a proxy that speaks plain HTTP, so any other kind is passed over. */
function proxyTo(address: string, env: Environment): TemporalServer['options']['proxy'] {
  // gRPC's own variables come first.
  const HTTPS_PROXY = env.grpc_proxy || env.HTTPS_PROXY || env.https_proxy || env.http_proxy;
  const NO_PROXY = env.no_grpc_proxy || env.NO_PROXY || env.no_proxy;
  const target = `https://${address.replace(/^\w+:\/\//, '')}`;
  const proxy = URL.canParse(target) ? proxyFor(new URL(target), { HTTPS_PROXY, NO_PROXY }) : undefined;
  if (!proxy?.startsWith('http:') || !URL.canParse(proxy)) return undefined;
  const { hostname, port, username, password } = new URL(proxy);
  const basicAuth = username ? { username: unescaped(username), password: unescaped(password) } : undefined;
  return { type: 'http-connect', targetHost: `${hostname}:${port || 80}`, basicAuth };
}

export function unreachable({ options: { address, proxy } }: TemporalServer, error: unknown): Refusal {
  const way = proxy ? ` through the proxy ${proxy.targetHost}` : '';
  const bypass = proxy ? ' To reach it directly, add its host to NO_PROXY.' : '';
  return refusal(
    'temporal/unreachable',
    say`Cannot connect to the Temporal server at ${{ address }}${way}: ${messageOf(error).replace(/\.?\s*$/, '.')}`,
    `Check that it runs, and check TEMPORAL_ADDRESS or the profile, with its TLS settings and API key.${bypass}`,
  );
}
