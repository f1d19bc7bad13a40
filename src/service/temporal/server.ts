import type { NativeConnectionOptions } from '@temporalio/worker';
import { messageOf, Refusal } from '../../api/errors.js';
import type { Environment } from '../../lib/text/environment.js';

/** Where a Temporal server is, and how to be let in. */
export interface TemporalServer {
  namespace: string;
  options: Pick<NativeConnectionOptions, 'tls' | 'apiKey' | 'metadata'> & { address: string };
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
    return address ? { namespace: namespace || 'default', options: { address, tls, apiKey, metadata } } : undefined;
  } catch (error) {
    throw new Refusal({
      check: 'temporal',
      // A TOML parser's later lines quote the file, which may hold an API key.
      message: `Temporal's client configuration cannot be read: ${messageOf(error).split('\n')[0]?.replace(/\.?$/, '.')}`,
      remedy: 'Correct the TEMPORAL_* variables, or the profile in temporal.toml.',
    });
  }
}

export function unreachable({ options }: TemporalServer, error: unknown): Refusal {
  return new Refusal({
    check: 'temporal',
    message: `Cannot connect to the Temporal server at ${options.address}: ${messageOf(error).replace(/\.?\s*$/, '.')}`,
    remedy: 'Check that it runs, and check TEMPORAL_ADDRESS or the profile, with its TLS settings and API key.',
  });
}
