import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import type { ClusterAccess } from '../../../kube/access.js';
import { isStarting } from '../../../kube/transport.js';
import { isStale, isTransient } from '../../../lib/net/status.js';
import { REVISION_MANAGER } from './history.js';

const NEVER_DELETED = /^\/(api\/v1\/namespaces|apis\/apiextensions\.k8s\.io\/[^/]+\/customresourcedefinitions)\/[^/]+$/;
const PASSED_HEADERS = ['accept', 'accept-encoding', 'content-type', 'content-length', 'user-agent'];

/**
 * Helm's only way to the API server: a relay on loopback, behind a random path, that lives as long as one command.
 * So each of Helm's writes passes the run's guard, a frozen worker freezes its Helm, no credential is written to disk,
 * and no Namespace or CRD is deleted, not even by Helm's own rollback.
 */
export class HelmRelay {
  /** The API server failed in a way that may pass, so a failure of Helm's need not be the chart's. */
  transient = false;
  /** What Helm wanted to delete, as `namespaces/NAME`. */
  readonly kept = new Set<string>();
  private readonly prefix = `/${randomUUID()}`;
  private readonly closing = new AbortController();
  private readonly server = http.createServer((request, response) => {
    this.relay(request, response).catch(() => response.destroy());
  });

  /** `beforeWrite` throws to stop a write. */
  constructor(
    private readonly access: ClusterAccess,
    private readonly beforeWrite: () => Promise<void>,
    private readonly marksRevisions = false,
  ) {}

  /** Returns the address, which is as good as a credential until `close`. */
  async open(): Promise<string> {
    // Closing an idle connection could cross with Helm's next write.
    this.server.keepAliveTimeout = 0;
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}${this.prefix}`;
  }

  close(): void {
    this.closing.abort();
    this.server.close().closeAllConnections();
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '' } = request;
    if (!url.startsWith(`${this.prefix}/`)) return answer(response, 403, 'Forbidden');
    const target = url.slice(this.prefix.length);
    const [path = '', query] = target.split('?');
    if (method === 'DELETE' && NEVER_DELETED.test(path)) {
      this.kept.add(path.split('/').slice(-2).join('/'));
      // The one answer after which Helm goes on with the rest of its work.
      return answer(response, 404, 'NotFound');
    }
    if (method !== 'GET' && !new URLSearchParams(query).has('dryRun')) await this.beforeWrite();
    // Only Helm's storage makes a Secret without naming a manager.
    const marks =
      this.marksRevisions && method === 'POST' && path.endsWith('/secrets') && !query?.includes('fieldManager=');
    const marked = marks ? `${path}?${query ? `${query}&` : ''}fieldManager=${REVISION_MANAGER}` : target;
    const upstream = await this.forward(request, response, marked).catch((error: unknown) => {
      this.transient ||= !response.destroyed;
      throw error;
    });
    const { statusCode: status = 502, headers } = upstream;
    if (status === 401) this.access.invalidate();
    // Discovery of an aggregated API that is down fails on every run, and Helm does not mind.
    const isDiscovery = /^\/apis\/[^/]+\/[^/]+$/.test(path);
    this.transient ||= !isDiscovery && (isTransient(status) || isStale(status));
    if (status === 403 && (await isStarting(this.access, this.closing.signal).catch(() => true))) this.transient = true;
    response.writeHead(status, headers).flushHeaders();
    await pipeline(upstream, response);
  }

  private async forward(request: IncomingMessage, response: ServerResponse, target: string): Promise<IncomingMessage> {
    const { signal } = this.closing;
    const { agent, headers } = await this.access.credentials(signal);
    const server = new URL(this.access.server);
    const passed = Object.entries(request.headers).filter(([name]) => PASSED_HEADERS.includes(name));
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const outgoing = (server.protocol === 'https:' ? https : http).request(server, {
        method: request.method,
        path: server.pathname.replace(/\/+$/, '') + target,
        agent,
        headers: { ...Object.fromEntries(passed), ...headers },
      });
      response.on('close', () => response.writableFinished || outgoing.destroy());
      request.pipe(outgoing.on('response', resolve).on('error', reject));
    });
  }
}

function answer(response: ServerResponse, code: number, reason: string): void {
  const status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason, message: `pawl: ${reason}` };
  response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(status));
}
