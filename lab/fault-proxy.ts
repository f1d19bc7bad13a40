import { once } from 'node:events';
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import { Agent, createServer, request as httpsRequest } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { isReview } from './audit.js';
import type { LabCluster } from './cluster.js';

export interface SeenRequest {
  method: string;
  /** With the query. */
  path: string;
  /** Mutating, and neither a dry run nor an access review. */
  isWrite: boolean;
  /** What the API server or an injected failure answered, once known. */
  status?: number;
  /** Of its body and, so far, of the API server's answer, which may be compressed. */
  bytes: number;
}

export interface ProxiedRequest extends SeenRequest {
  /** As text; empty if there is none. */
  body: string;
}

export type Fault =
  /** Answers in the API server's place, which never sees the request. `retryAfter` is in seconds. */
  | { fail: number; retryAfter?: number; message?: string }
  /** Answers with this JSON in the API server's place. */
  | { answer: unknown }
  /** Cuts the connection, before the API server sees the request or after it has answered. */
  | { drop: 'before' | 'after' }
  /** Runs once the API server has answered, and before the client hears of it. */
  | { after: () => unknown };

export interface FaultProxy {
  server: string;
  /** For the product's user, through the proxy. */
  kubeconfig: string;
  /** In order of arrival. */
  requests: SeenRequest[];
  /** Added to every request. */
  latencyMs: number;
  /** May take its time: a request that it holds back still lands, even if its sender has gone. */
  intercept: ((request: ProxiedRequest) => Fault | undefined | Promise<Fault | undefined>) | undefined;
  stop(): Promise<void>;
}

const REASONS: Record<number, string> = { 422: 'Invalid', 500: 'InternalError', 504: 'Timeout' };

/** An HTTPS proxy in front of the lab's API server that fails, delays or loses the requests that a test picks. */
export async function startFaultProxy(lab: LabCluster): Promise<FaultProxy> {
  const agent = new Agent({ keepAlive: true, ca: lab.ca });
  const { hostname, port } = new URL(lab.server);

  function forward(incoming: IncomingMessage, body: Buffer): Promise<IncomingMessage> {
    const headers = { ...endToEnd(incoming), 'content-length': body.length };
    const options = { agent, hostname, port, method: incoming.method, path: incoming.url, headers };
    return new Promise((resolve, reject) => httpsRequest(options, resolve).on('error', reject).end(body));
  }

  async function handle(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const body = await buffer(incoming);
    const { method = '', url: path = '' } = incoming;
    const seen: SeenRequest = { method, path, isWrite: isWrite(method, path), bytes: body.length };
    proxy.requests.push(seen);
    if (proxy.latencyMs > 0) await sleep(proxy.latencyMs);
    const fault = await loudly(() => proxy.intercept?.({ ...seen, body: body.toString() }));
    if (fault && 'fail' in fault) {
      seen.status = fault.fail;
      return refuse(outgoing, fault);
    }
    if (fault && 'answer' in fault) {
      seen.status = 200;
      return void outgoing.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(fault.answer));
    }
    const drop = fault && 'drop' in fault ? fault.drop : undefined;
    if (drop === 'before') return void outgoing.destroy();
    const answer = await forward(incoming, body);
    seen.status = answer.statusCode ?? 502;
    try {
      if (fault && 'after' in fault) await loudly(fault.after);
      if (drop === 'after' || outgoing.destroyed) return void outgoing.destroy();
      outgoing.writeHead(seen.status, endToEnd(answer));
      // A watch may send nothing for a long time, and its client waits for the headers.
      if (!answer.headers['content-length']) outgoing.flushHeaders();
      const sent = pipeline(answer, outgoing);
      answer.on('data', (chunk: Buffer) => {
        seen.bytes += chunk.length;
      });
      await sent;
    } finally {
      answer.destroy();
    }
  }

  const listener = createServer(lab.servingCertificate, (incoming, outgoing) => {
    handle(incoming, outgoing).catch(() => outgoing.destroy());
  });
  listener.keepAliveTimeout = 0;
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const server = `https://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  const proxy: FaultProxy = {
    server,
    kubeconfig: lab.writeKubeconfig({ server }),
    requests: [],
    latencyMs: 0,
    intercept: undefined,
    async stop() {
      const closed = new Promise((resolve) => listener.close(resolve));
      listener.closeAllConnections();
      agent.destroy();
      await closed;
    },
  };
  return proxy;
}

function isWrite(method: string, path: string): boolean {
  const [pathname = '', query] = path.split('?');
  if (!['POST', 'PUT', 'PATCH', 'DELETE'].includes(method) || new URLSearchParams(query).has('dryRun')) return false;
  return !(method === 'POST' && isReview(pathname.slice(pathname.lastIndexOf('/') + 1)));
}

function endToEnd({ headers }: IncomingMessage) {
  const { host: _host, connection: _connection, 'transfer-encoding': _encoding, ...rest } = headers;
  return rest;
}

/** A fault in a test's own callback would otherwise look like one more dropped connection. */
async function loudly<T>(callback: () => T | Promise<T>): Promise<T> {
  try {
    return await callback();
  } catch (error) {
    console.error('fault proxy:', error);
    throw error;
  }
}

function refuse(outgoing: ServerResponse, fault: Extract<Fault, { fail: number }>): void {
  const { fail: code, retryAfter, message = 'injected fault' } = fault;
  const reason = REASONS[code] ?? STATUS_CODES[code]?.replaceAll(' ', '');
  outgoing.writeHead(code, {
    'content-type': 'application/json',
    ...(retryAfter !== undefined && { 'retry-after': String(retryAfter) }),
  });
  outgoing.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message }));
}
