/** A URL or path as it may be shown: without user, password and query, any of which can hold a credential. */
export function withoutCredentials(url: string | URL): string {
  const text = String(url);
  if (!text.includes('://')) return text;
  // A URL that does not parse may owe that to a slash in its password.
  const login = URL.canParse(text) ? /:\/\/[^/?#]*@/ : /:\/\/.*@/s;
  return text.replace(login, '://').replace(/[?#].*/s, '');
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || /^127(\.\d+){3}$/.test(hostname);
}

/** A URL with path segments added, each escaped. */
export function urlWith(base: string | URL, ...segments: string[]): URL {
  const url = new URL(base);
  url.pathname = [url.pathname.replace(/\/+$/, ''), ...segments.map(encodeURIComponent)].join('/');
  return url;
}

/** Undoes percent-encoding, and leaves text alone that has a stray `%`. */
export function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function basicAuthorization(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** The `authorization` header for the `user:password@` of a URL, if it has one. */
export function loginOf({ username, password }: URL): string | undefined {
  return username ? basicAuthorization(unescaped(username), unescaped(password)) : undefined;
}
