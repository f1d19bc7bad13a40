import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { createSecureContext, TLSSocket } from 'node:tls';
import { issueCertificate, type KeyPair } from '../pki.js';
import { Services } from '../services.js';
import { webhookCaOf } from './cert-manager.js';
import {
  type AdmissionRequest,
  type Admit,
  admissionResponse,
  admitAsCertManager,
  type ConversionRequest,
  type Convert,
  conversionResponse,
} from './reviews.js';
import { watchedSet } from './switches.js';
import { keyPairOf, type Pod, type World } from './world.js';

interface Connection {
  /** `clusterIP:port`. */
  address: string;
  service: string;
  wrongCertificate: boolean;
}

type Review = { apiVersion: string } & (
  | { kind: 'AdmissionReview'; request: AdmissionRequest }
  | { kind: 'ConversionReview'; request: ConversionRequest }
);

/** Stands in for the webhook server behind every Service. The API server reaches it through its egress selector. */
export class Webhooks {
  admit: Admit | undefined;
  convert: Convert | undefined;
  /** Services, as `namespace/name`, that serve a certificate from a CA that nobody trusts. */
  readonly wrongCertificate = watchedSet<string>(() => this.dropOutdatedConnections());
  private readonly services: Services;
  private readonly connections = new Map<Duplex, Connection>();
  private readonly tunnels = createServer();
  private readonly server = createServer((request, response) => {
    this.answer(request, response).catch((error) => response.writeHead(500).end(String(error)));
  });

  constructor(private readonly world: World) {
    this.services = new Services(world);
    // Closing an idle connection could race with a call on it, and fail a write for no reason.
    this.server.keepAliveTimeout = 0;
    this.tunnels.on('connect', (request, socket) => {
      socket.on('error', () => {});
      this.connect(request.url ?? '', socket).catch(() => socket.destroy());
    });
  }

  async listen(socketPath: string): Promise<void> {
    await once(this.tunnels.listen(socketPath), 'listening');
  }

  stop(): void {
    this.tunnels.close();
    for (const socket of this.connections.keys()) socket.destroy();
  }

  private async connect(address: string, socket: Duplex): Promise<void> {
    const backend = this.services.backendOf(address);
    if (!backend) return void socket.end('HTTP/1.1 503 connection refused\r\n\r\n');
    const { name, namespace } = backend.service.metadata;
    const service = `${namespace}/${name}`;
    const hosts = [`${name}.${namespace}.svc`];
    const wrongCertificate = this.wrongCertificate.has(service);
    const pair = wrongCertificate ? await issueCertificate(hosts) : await this.certificateOf(backend.pod, hosts);
    if (!pair) return void socket.end('HTTP/1.1 503 connection refused, as the pod has no certificate\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const secure = new TLSSocket(socket, { isServer: true, secureContext: createSecureContext(pair) });
    this.connections.set(secure, { address, service, wrongCertificate });
    secure.on('error', () => secure.destroy()).on('close', () => this.connections.delete(secure));
    this.server.emit('connection', secure);
  }

  private async certificateOf(pod: Pod, hosts: string[]): Promise<KeyPair | undefined> {
    const caSecret = webhookCaOf(pod);
    if (caSecret) {
      const ca = keyPairOf(await this.world.readSecret(caSecret.name, caSecret.namespace));
      return ca && issueCertificate(hosts, ca);
    }
    for (const { secret } of pod.spec.volumes ?? []) {
      const pair = secret && keyPairOf(await this.world.readSecret(secret.secretName, pod.metadata.namespace));
      if (pair) return pair;
    }
    return undefined;
  }

  private dropOutdatedConnections(): void {
    for (const [socket, { service, wrongCertificate }] of this.connections) {
      if (wrongCertificate !== this.wrongCertificate.has(service)) socket.destroy();
    }
  }

  private async answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const connection = this.connections.get(incoming.socket);
    if (!connection || !this.services.backendOf(connection.address)) return void incoming.socket.destroy();
    const call = { service: connection.service, path: incoming.url?.split('?')[0] ?? '' };
    const review = (await json(incoming)) as Review;
    const response =
      review.kind === 'ConversionReview'
        ? await conversionResponse(review.request, call, this.convert)
        : await this.admission({ ...review.request, ...call });
    outgoing.writeHead(200, { 'content-type': 'application/json' });
    outgoing.end(JSON.stringify({ apiVersion: review.apiVersion, kind: review.kind, response }));
  }

  private async admission(request: AdmissionRequest) {
    return admissionResponse(request.uid, (await this.admit?.(request)) ?? admitAsCertManager(request));
  }
}
