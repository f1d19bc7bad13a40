import { Agent } from 'node:https';
import type { ClusterAccess } from '../src/kube/access.js';

export interface Login {
  server: string;
  /** PEM. */
  ca: string;
  token: string;
}

export function accessOf({ server, ca, token }: Login): ClusterAccess {
  const credentials = { agent: new Agent({ keepAlive: true, ca }), headers: { authorization: `Bearer ${token}` } };
  return {
    server,
    credentials: async () => credentials,
    invalidate: () => {},
    close: () => credentials.agent.destroy(),
  };
}

/** A kubeconfig file's text, in JSON, which every YAML reader takes. */
export function kubeconfigOf({ server, ca, token }: Login, context = 'lab'): string {
  const cluster = { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': context,
    clusters: [{ name: context, cluster }],
    users: [{ name: context, user: { token } }],
    contexts: [{ name: context, context: { cluster: context, user: context } }],
  };
  return `${JSON.stringify(config, null, 2)}\n`;
}
