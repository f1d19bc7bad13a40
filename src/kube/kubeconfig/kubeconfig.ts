import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Environment } from '../../lib/text/environment.js';
import { type ResolvedContext, resolveContext } from './context.js';
import { type AccessOptions, ContextAccess } from './credentials.js';
import { defaultKubeconfigPaths, type KubeconfigSource, readKubeconfig } from './files.js';

export type { ResolvedContext };

const IN_CLUSTER = 'in-cluster';
const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface ContextSource extends KubeconfigSource {
  /** By default the current context. */
  context?: string | undefined;
}

export async function openKubeconfig(options: ContextSource & AccessOptions): Promise<ContextAccess> {
  return openContext(await loadContext(options), options);
}

/** Makes no request and runs no plugin, but refuses at once where a file that the context names is missing. */
export async function openContext(context: ResolvedContext, options: AccessOptions): Promise<ContextAccess> {
  const access = new ContextAccess(context, options);
  await access.readFiles();
  return access;
}

/** With no kubeconfig at all and no other context asked for, a Pod uses its service account, as in clusterctl. */
export async function loadContext(source: ContextSource): Promise<ResolvedContext> {
  const config = await readKubeconfig(source);
  if (config) return resolveContext(config, source.context);
  if (isInPod(source.env) && (source.context || IN_CLUSTER) === IN_CLUSTER) return inClusterContext(source.env);
  const file = defaultKubeconfigPaths(source.env).join(' or ');
  throw refusal(
    'kubeconfig/missing',
    say`There is no kubeconfig at ${{ file }}.`,
    'Give --kubeconfig, or set KUBECONFIG.',
  );
}

export async function listContexts(source: KubeconfigSource): Promise<string[]> {
  const config = await readKubeconfig(source);
  if (config) return [...config.context.keys()].sort();
  return isInPod(source.env) ? [IN_CLUSTER] : [];
}

export function inClusterContext(env: Environment, folder = SERVICE_ACCOUNT_FOLDER): ResolvedContext {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) {
    throw refusal(
      'kubeconfig/not-in-pod',
      'The worker is set to use its service account, but KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set.',
      'Run the worker in a Pod, or give the cluster a kubeconfig.',
    );
  }
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    name: IN_CLUSTER,
    cluster: { name: IN_CLUSTER, server, caFile: join(folder, 'ca.crt'), skipTLSVerify: false },
    user: { name: IN_CLUSTER, tokenFile: join(folder, 'token') },
  };
}

function isInPod(env: Environment): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(join(SERVICE_ACCOUNT_FOLDER, 'token'));
}
