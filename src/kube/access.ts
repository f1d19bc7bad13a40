import type { Agent } from 'node:http';

export interface Credentials {
  /** Keeps connections alive, and holds the TLS settings and any proxy. */
  agent: Agent;
  headers: Record<string, string | string[]>;
}

/** How to reach one API server as one user. */
export interface ClusterAccess {
  /** The API server's URL, which may have a path prefix. */
  readonly server: string;
  /** Cheap once cached; called for every request. */
  credentials(signal?: AbortSignal): Promise<Credentials>;
  /** Drops cached credentials after a 401, so that the next call gets fresh ones. */
  invalidate(): void;
  /** Closes idle connections. */
  close(): void;
}
