import { Client, Connection, type ConnectionOptions } from '@temporalio/client';
import { type TemporalServer, unreachable } from './server.js';

const SEARCH_ATTRIBUTES = ['PawlCluster', 'PawlPhase'];
const DEFAULT_PORT = 7233;
const KEYWORD = 2;
const ANSWER_MS = 5000;

/** Close it with `client.connection.close()`. */
export async function connectClient(server: TemporalServer): Promise<Client> {
  const connection = await Connection.connect({ ...grpcOptionsOf(server), connectTimeout: ANSWER_MS }).catch(
    (error) => {
      throw unreachable(server, error);
    },
  );
  return new Client({ connection, namespace: server.namespace });
}

/** Left alone, grpc-js picks a proxy by rules of its own: it would take another way than the worker, even to loopback. */
function grpcOptionsOf({ options: { proxy, ...options } }: TemporalServer): ConnectionOptions {
  const direct = { 'grpc.enable_http_proxy': 0 };
  if (!proxy) return { ...options, channelArgs: direct };
  const { targetHost, basicAuth } = proxy;
  const target = /:\d+$/.test(options.address) ? options.address : `${options.address}:${DEFAULT_PORT}`;
  const tunnel = {
    'grpc.http_connect_target': `dns:${target}`,
    'grpc.default_authority': target,
    ...(basicAuth && { 'grpc.http_connect_creds': `${basicAuth.username}:${basicAuth.password}` }),
  };
  return { ...options, address: targetHost, channelArgs: { ...direct, ...tunnel } };
}

/** Those of pawl's search attributes that the namespace has. None where this user may not ask, as on Temporal Cloud. */
export async function registeredSearchAttributes(connection: Connection, namespace: string): Promise<string[]> {
  const listing = connection.withDeadline(Date.now() + ANSWER_MS, () =>
    connection.operatorService.listSearchAttributes({ namespace }),
  );
  const known = await listing.then(({ customAttributes }) => customAttributes).catch(() => undefined);
  return SEARCH_ATTRIBUTES.filter((name) => known?.[name] === KEYWORD);
}
