/** What every request must pass, and every answer carries. */
import type { FastifyInstance } from 'fastify';
import { refusal } from '../api/errors.js';
import { isLoopback } from '../lib/text/url.js';

export const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    // The style sheet has its few icons inline.
    "img-src 'self' data:",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

/** `url` is where people reach the console; with none, it answers to the names of loopback. */
export function addGuard(app: FastifyInstance, url: string | undefined): void {
  app.addHook('onRequest', async (request, reply) => {
    reply.headers(HEADERS);
    // A kubelet asks by the pod's address.
    if (request.routeOptions.url === '/healthz') return;
    const { host = '', origin, 'sec-fetch-site': site } = request.headers;
    // A page on another site can make its own name lead here.
    const asked = URL.canParse(`http://${host}`) ? new URL(`http://${host}`) : undefined;
    const isOwn = asked && (url ? host.toLowerCase() === new URL(url).host : isLoopback(asked));
    if (!isOwn) throw refusal('host/foreign', 'The console does not answer to this host name.', 'Use its own URL.');

    const isPage = ['GET', 'HEAD'].includes(request.method) && !request.routeOptions.url?.startsWith('/api/');
    const isForeign =
      (site && !['same-origin', 'none'].includes(String(site))) || (origin && origin !== new URL(url ?? asked).origin);
    if (isForeign && !isPage)
      throw refusal('origin/foreign', 'The request comes from another site.', "Use the console's own pages.");
    // No form can send JSON, and no script on another site can without being allowed to first.
    if (request.method === 'POST' && !request.headers['content-type']?.startsWith('application/json'))
      throw refusal('input/not-json', 'The body is not JSON.', 'Send it with Content-Type: application/json.');
  });
}
