import { dumpYaml } from '../../src/lib/text/yaml.js';
import { authority, certificateFor, serve } from '../releases/servers.js';

export const base64 = (text) => Buffer.from(text).toString('base64');

export function kubeconfig(server, user = {}, cluster = {}, name = 'main') {
  return dumpYaml({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(authority.cert), ...cluster } }],
    users: [{ name, user }],
  });
}

/** A stand-in for an API server's TLS and authentication. It serves `state.secret`, and its version on any other path. */
export async function apiServer(hosts = ['127.0.0.1']) {
  const state = { rejected: new Set(), secret: undefined, down: false };
  const server = await serve(
    ({ path, headers }, response) => {
      if (state.down) return response.destroy() && 'handled';
      if (state.rejected.has(headers.authorization)) return { status: 401, body: { message: 'Unauthorized' } };
      if (path === '/api/v1') return { body: { resources: [{ name: 'secrets', kind: 'Secret', namespaced: true }] } };
      if (path.includes('/secrets/')) return state.secret && { body: { data: { value: base64(state.secret) } } };
      return { body: { gitVersion: 'v1.34.0' } };
    },
    { ...(await certificateFor(...hosts)), ca: authority.cert, requestCert: true, rejectUnauthorized: false },
  );
  return {
    ...server,
    state,
    tokens: () => server.requests.map((each) => each.headers.authorization?.replace('Bearer ', '')),
  };
}
