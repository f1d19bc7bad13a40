import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { issueCertificate } from '../../lab/pki.js';

export const API_KEY = 'key-of-the-test';
export const WEBHOOK_TOKEN = 'token-in-the-path';
const SERVER_NAME = 'temporal.example.com';

/** Takes notifications as Slack does. `answer` is a status, or `never`. */
export async function startWebhook() {
  const webhook = { answer: 200, notices: [], url: '', close: () => server.close().closeAllConnections() };
  const server = createServer(async (request, response) => {
    webhook.notices.push(await json(request));
    if (webhook.answer !== 'never') response.writeHead(webhook.answer).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  webhook.url = `http://127.0.0.1:${server.address().port}/services/${WEBHOOK_TOKEN}`;
  return webhook;
}

/** The development server has no TLS, so this stands in front of it and wants a client certificate and an API key. */
export async function startGateway(temporalAddress, dir) {
  const ca = await issueCertificate([]);
  const [serving, client] = await Promise.all([issueCertificate([SERVER_NAME], ca), issueCertificate(['pawl'], ca)]);
  const upstream = connect(`http://${temporalAddress}`).on('error', () => {});
  const sessions = new Set();
  const server = createSecureServer({ ...serving, ca: ca.cert, requestCert: true, rejectUnauthorized: true });
  server.on('session', (session) => sessions.add(session));
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const refusal = gateway.down ? 14 : headers.authorization !== `Bearer ${API_KEY}` && 16;
    if (!refusal) return forward(stream, upstream.request(headers));
    const answer = { 'content-type': 'application/grpc', 'grpc-status': refusal, 'grpc-message': 'Turned away' };
    stream.respond(answer, { endStream: true });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const saved = (name, pem) => {
    writeFileSync(join(dir, name), pem);
    return join(dir, name);
  };
  const gateway = {
    down: false,
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
      TEMPORAL_API_KEY: API_KEY,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: saved('gateway-ca.pem', ca.cert),
      TEMPORAL_TLS_CLIENT_CERT_PATH: saved('gateway-client.pem', client.cert),
      TEMPORAL_TLS_CLIENT_KEY_PATH: saved('gateway-client.key', client.key),
    },
    close() {
      server.close();
      for (const session of [upstream, ...sessions]) session.destroy();
    },
  };
  return gateway;
}

function forward(stream, call) {
  let trailers = {};
  call.on('error', () => stream.destroy());
  call.on('trailers', (received) => {
    trailers = received;
  });
  call.on('response', (headers) => {
    if (stream.destroyed) return;
    // A gRPC error may come as headers alone.
    if ('grpc-status' in headers) return stream.respond(headers, { endStream: true });
    stream.respond(headers, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    call.pipe(stream);
  });
  stream.on('close', () => call.destroy()).pipe(call);
}
