import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { parseListen, whyNotListening } from './listen.js';

const DEFAULT = { host: '127.0.0.1', port: 9464 };

export interface Probes {
  /** Why the worker cannot take work, where it cannot. */
  unready(): Promise<string | undefined>;
  metrics(): Promise<string>;
}

/** Serves `/healthz`, `/readyz` and `/metrics`. With no `listen` it stays on loopback. */
export async function serveEndpoints(listen: string | undefined, probes: Probes) {
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request.url?.split('?')[0], probes).catch((error) => [500, messageOf(error)]);
    response.writeHead(Number(status), { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(body);
  });
  await (listen ? listenAsConfigured(server, listen) : listenByDefault(server));
  const { address, family, port } = server.address() as AddressInfo;
  return {
    address: `${family === 'IPv6' ? `[${address}]` : address}:${port}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(path: string | undefined, probes: Probes): Promise<[number, string]> {
  // Liveness leaves Temporal out: restarting the worker would not bring it back.
  if (path === '/healthz') return [200, 'ok\n'];
  if (path === '/metrics') return [200, await probes.metrics()];
  if (path !== '/readyz') return [404, 'The paths are /healthz, /readyz and /metrics.\n'];
  const reason = await probes.unready();
  return reason ? [503, `${reason}\n`] : [200, 'ok\n'];
}

/** A second worker on one machine takes any free port, rather than fail over one that nobody asked for. */
async function listenByDefault(server: Server): Promise<void> {
  await once(server.listen(DEFAULT), 'listening').catch(() =>
    once(server.listen({ ...DEFAULT, port: 0 }), 'listening'),
  );
}

async function listenAsConfigured(server: Server, listen: string): Promise<void> {
  const remedy = 'Give a free host:port of this machine in --listen, PAWL_LISTEN or metrics.listen.';
  const cannot = say`Health and metrics cannot be served on "${{ listen }}"`;
  const address = parseListen(listen);
  if (!address) throw refusal('listen/bad-address', say`${cannot}: expected host:port.`, remedy);
  await once(server.listen(address), 'listening').catch((error) => {
    throw refusal('listen/failed', say`${cannot}: ${whyNotListening(error)}.`, remedy);
  });
}
