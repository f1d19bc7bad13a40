import { messageOf } from '../api/errors.js';

/** Undefined for what is not `host:port`. With no host, it means every address. */
export function parseListen(listen: string): { host: string | undefined; port: number } | undefined {
  const [, ipv6, name, port] = /^(?:\[([\da-f:]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(listen) ?? [];
  return port === undefined || Number(port) > 65_535
    ? undefined
    : { host: ipv6 || name || undefined, port: Number(port) };
}

export function whyNotListening(error: unknown): string {
  return (error as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'the port is in use' : messageOf(error);
}
