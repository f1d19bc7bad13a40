import { Client, type ClientOptions, Connection, type ConnectionOptions } from '@temporalio/client';
import { defaultFailureConverter, defaultPayloadConverter, type PayloadConverter } from '@temporalio/common';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { type TemporalServer, unreachable } from './server.js';

const DEFAULT_PORT = 7233;
const ANSWER_MS = 5000;
/** Controls are updates, which earlier servers have switched off. */
const OLDEST_SERVER = { major: 1, minor: 25 };

/** A list decodes the memo of everything in it, and what another team has encrypted must not break it. */
const lenient: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload(payload) {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return undefined as never;
    }
  },
};

/** Close it with `client.connection.close()`. */
export async function connectClient(server: TemporalServer, options: ClientOptions = {}): Promise<Client> {
  const connection = await Connection.connect({ ...grpcOptionsOf(server), connectTimeout: ANSWER_MS }).catch(
    (error) => {
      throw unreachable(server, error);
    },
  );
  await refuseOldServer(connection, server);
  const dataConverter = { payloadConverter: lenient, failureConverter: defaultFailureConverter, payloadCodecs: [] };
  return new Client({ dataConverter, ...options, connection, namespace: server.namespace });
}

/** A server that does not tell its version is let through. */
async function refuseOldServer(connection: Connection, { options }: TemporalServer): Promise<void> {
  const asking = connection.withDeadline(Date.now() + ANSWER_MS, () => connection.workflowService.getSystemInfo({}));
  const version = await asking.then(({ serverVersion }) => serverVersion).catch(() => '');
  const [, major, minor] = /^v?(\d+)\.(\d+)\./.exec(version) ?? [];
  if (Number(major) !== OLDEST_SERVER.major || Number(minor) >= OLDEST_SERVER.minor) return;
  await connection.close();
  throw refusal(
    'temporal/too-old',
    say`The Temporal server at ${{ address: options.address }} is version ${{ version }}, and pawl needs ${OLDEST_SERVER.major}.${OLDEST_SERVER.minor} or later.`,
    'Upgrade it. In embedded mode, upgrade the `temporal` on PATH, or take it off so that pawl installs its own.',
  );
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
