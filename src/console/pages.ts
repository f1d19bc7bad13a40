/** Serves the built pages. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import staticFiles from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { type Cause, refusal } from '../api/errors.js';

/** The pages hold no data, so they need no login. Every view has a URL, and all get the same document. */
export async function servePages(app: FastifyInstance, root: string): Promise<void> {
  await app.register(staticFiles, {
    root: join(root, 'assets'),
    prefix: '/assets/',
    immutable: true,
    maxAge: '1y',
    index: false,
  });
  app.setNotFoundHandler((request, reply) => {
    if (request.method === 'GET' && !/^\/(api|auth|assets)\//.test(request.url))
      return reply.sendFile('index.html', root, { cacheControl: false });
    throw refusal('route/unknown', 'There is no such route.', 'See the reference of the console.');
  });
}

/** The document, which then shows these in place of a view. Encoded, they hold nothing that HTML reads. */
export async function pageOfFault(root: string, causes: Cause[]): Promise<string> {
  const meta = `<meta name="causes" content="${encodeURIComponent(JSON.stringify(causes))}">`;
  return (await readFile(join(root, 'index.html'), 'utf8')).replace('<title>', () => `${meta}<title>`);
}
