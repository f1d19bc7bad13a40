import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { parseInput } from '../../../src/api/parse.js';
import { Redactor } from '../../../src/api/redactor.js';
import { Clusters } from '../../../src/config/clusters.js';
import { workerConfigSchema } from '../../../src/config/worker-config.js';

/** A team's own service on loopback. It answers 200, unless `answers` has something for the path or its start. */
export async function startService() {
  const calls = [];
  const answers = new Map();
  const server = createServer(async (request, response) => {
    const call = { url: request.url, method: request.method, headers: request.headers, body: await text(request) };
    calls.push(call);
    const answer = [...answers].find(([start]) => request.url.startsWith(start))?.[1] ?? [200];
    const [status, body = '', headers = {}] = typeof answer === 'function' ? await answer(call) : answer;
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  return { url: `http://127.0.0.1:${server.address().port}`, calls, answers, stop };
}

export const configOf = (gates) => parseInput(workerConfigSchema, { version: 1, gates }, 'the configuration');

/** What a step gives the gate `check`, with a cursor that lasts from one call to the next. */
export function contextOf(check, { env = {}, subject = {} } = {}) {
  const context = {
    clusters: new Clusters(configOf({ check }), env),
    subject: { gate: 'check', point: 'before', run: 'run-1', cluster: 'prod', ...subject },
    redactor: new Redactor(),
    signal: new AbortController().signal,
    cursor: undefined,
    save(cursor) {
      context.cursor = cursor;
    },
  };
  return context;
}
