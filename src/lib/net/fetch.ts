import type { CustomFetch } from 'openid-client';
import { type HttpOptions, type HttpResponse, request } from './http.js';

export interface Sent {
  form: Record<string, string> | undefined;
  headers: Record<string, string>;
}

/**
 * A `fetch` for openid-client. Node's own knows neither the proxy nor the certificate authorities. `contentOf` throws
 * for an answer that the library should not read.
 */
export function fetchWith(
  options: Pick<HttpOptions, 'env' | 'authority'>,
  contentOf: (response: HttpResponse, sent: Sent) => Buffer,
): CustomFetch {
  return async (url, { headers, body }) => {
    const form = body instanceof URLSearchParams ? Object.fromEntries(body) : undefined;
    const response = await request(url, { ...options, headers, form });
    return new Response(new Uint8Array(contentOf(response, { form, headers })), {
      status: response.status,
      headers: { 'content-type': response.headers['content-type'] ?? '' },
    });
  };
}
