/** Paths of pages and of requests, with every name escaped. Pure. */

export function pathOf(...segments: string[]): string {
  return `/${segments.map(encodeURIComponent).join('/')}`;
}

/** Empty values are left out. */
export function withQuery(path: string, values: Record<string, string | null | undefined>): string {
  const given = Object.entries(values).flatMap(([key, value]): [string, string][] => (value ? [[key, value]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
