import http, { type Agent, type IncomingMessage } from 'node:http';
import https from 'node:https';

export interface Exchange {
  /** Holds the TLS settings and any proxy. */
  agent: Agent;
  method: string;
  headers?: Record<string, string | string[] | undefined>;
  body?: { type: string; text: string } | undefined;
  signal?: AbortSignal | undefined;
  /** The longest silence, 30 s by default. A slow download may take any time. */
  timeoutMs?: number | undefined;
}

/** One request, with no second try and no redirect. The caller reads or drops the answer's body. */
export function exchange(url: URL, { body, timeoutMs = 30_000, ...options }: Exchange): Promise<IncomingMessage> {
  const content = body && { 'content-type': body.type, 'content-length': Buffer.byteLength(body.text) };
  const all = Object.entries({ ...options.headers, ...content, 'user-agent': 'pawl' });
  const headers = Object.fromEntries(all.filter(([, value]) => value !== undefined));
  return new Promise((resolve, reject) => {
    let incoming: IncomingMessage | undefined;
    const client = url.protocol === 'https:' ? https : http;
    const outgoing = client.request(url, { ...options, headers, auth: null, timeout: timeoutMs }, (response) => {
      incoming = response;
      resolve(response);
    });
    outgoing.on('timeout', () => {
      const silence = Object.assign(new Error(`no answer in ${timeoutMs / 1000} s`), { code: 'ETIMEDOUT' });
      (incoming ?? outgoing).destroy(silence);
    });
    // As bytes, because Node would write the headers in the encoding of a text.
    outgoing.on('error', reject).end(body && Buffer.from(body.text));
  });
}
