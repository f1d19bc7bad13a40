import { dirname, resolve } from 'node:path';
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { Refusal } from '../../api/errors.js';
import { isLoopback } from '../../lib/text/url.js';
import { booleanOf, parseYaml } from '../../lib/text/yaml.js';
import { dig, isJsonObject } from '../objects.js';
import type { ExecPlugin } from './exec-plugin.js';
import { type Entry, kubeconfigRefusal, type MergedKubeconfig } from './files.js';

/** client-node's user, with the fields that it leaves out. */
export interface KubeUser extends Omit<User, 'exec'> {
  exec?: ExecPlugin | undefined;
  tokenFile?: string | undefined;
  /** The kubeconfig that holds this user, where that is a file. */
  file?: string | undefined;
  impersonateUid?: string | undefined;
  impersonateGroups?: string[];
  impersonateExtra?: Record<string, string[]>;
}

/** One context with its cluster and user. Every path in it is absolute. */
export interface ResolvedContext {
  name: string;
  namespace?: string | undefined;
  cluster: Cluster;
  user: KubeUser;
}

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

export function resolveContext(config: MergedKubeconfig, wanted: string | undefined): ResolvedContext {
  const name = wanted || config.currentContext;
  const context = name === undefined ? undefined : config.contexts.get(name);
  if (!context) {
    const names = [...config.contexts.keys()].sort();
    throw new Refusal({
      check: 'context',
      message: name ? `There is no context "${name}" in ${config.source}.` : `${config.source} has no current context.`,
      remedy: names.length > 0 ? `Name one of: ${names.join(', ')}.` : 'It has no contexts; use another kubeconfig.',
    });
  }
  const entryOf = (kind: 'cluster' | 'user'): Entry => {
    const entry = config[`${kind}s`].get(textOf(context, kind) ?? '');
    if (entry) return entry;
    throw kubeconfigRefusal(
      `Context "${name}" names the ${kind} "${textOf(context, kind) ?? ''}", which is not in ${config.source}.`,
    );
  };
  const entry = entryOf('cluster');
  const cluster = clusterOf(entry);
  // kubectl sends no credentials in clear text.
  const isPrivate = /^https:/i.test(cluster.server) || isLoopback(new URL(cluster.server));
  return {
    name: context.name,
    namespace: textOf(context, 'namespace'),
    cluster,
    user: isPrivate && textOf(context, 'user') ? userOf(entryOf('user'), entry) : { name: 'anonymous' },
  };
}

function clusterOf(entry: Entry): Cluster {
  const written = textOf(entry, 'server') ?? '';
  const server = written.includes('://') ? written : `https://${written}`;
  if (!URL.canParse(server) || !/^https?:/i.test(server)) {
    throw kubeconfigRefusal(`Cluster "${entry.name}" in ${entry.file.source} has no valid server URL.`);
  }
  const body = {
    ...textsOf(entry, 'certificate-authority-data', 'tls-server-name', 'proxy-url'),
    server,
    'certificate-authority': pathOf(entry, 'certificate-authority'),
    'insecure-skip-tls-verify': booleanOf(entry.body['insecure-skip-tls-verify']),
  };
  const cluster = newClusters([{ name: entry.name, cluster: body }])[0] as Cluster;
  if (cluster.skipTLSVerify && (cluster.caData || cluster.caFile)) {
    throw kubeconfigRefusal(
      `Cluster "${entry.name}" in ${entry.file.source} has both a certificate authority and insecure-skip-tls-verify.`,
      'Remove one of them.',
    );
  }
  return cluster;
}

function userOf(entry: Entry, cluster: Entry): KubeUser {
  const body = {
    ...textsOf(entry, 'client-certificate-data', 'client-key-data', 'token', 'username', 'password', 'as'),
    // A refreshed token is written into it.
    'auth-provider': structuredClone(entry.body['auth-provider']),
    'client-certificate': pathOf(entry, 'client-certificate'),
    'client-key': pathOf(entry, 'client-key'),
  };
  const extra = entry.body['as-user-extra'];
  return {
    ...(newUsers([{ name: entry.name, user: body }])[0] as User),
    exec: execOf(entry, cluster),
    file: entry.file.path,
    tokenFile: pathOf(entry, 'tokenFile'),
    impersonateUid: textOf(entry, 'as-uid'),
    impersonateGroups: listOf(entry, 'as-groups').map(String),
    impersonateExtra: Object.fromEntries(
      Object.entries(isJsonObject(extra) ? extra : {}).map(([key, values]) => [key, [values].flat().map(String)]),
    ),
  };
}

function execOf(user: Entry, cluster: Entry): ExecPlugin | undefined {
  if (!isJsonObject(user.body.exec)) return undefined;
  const exec = { ...user, body: user.body.exec };
  const { command, apiVersion, installHint } = textsOf(exec, 'command', 'apiVersion', 'installHint');
  if (!command || !apiVersion) {
    throw kubeconfigRefusal(
      `The exec plugin of user "${user.name}" in ${user.file.source} needs command and apiVersion.`,
    );
  }
  const provideClusterInfo = booleanOf(exec.body.provideClusterInfo) ?? false;
  return {
    apiVersion,
    command: /[\\/]/.test(command) ? (pathOf(exec, 'command') ?? command) : command,
    args: listOf(exec, 'args').map((arg) => String(arg ?? '')),
    env: listOf(exec, 'env').map((each) => ({
      name: String(dig(each, 'name')),
      value: String(dig(each, 'value') ?? ''),
    })),
    installHint,
    provideClusterInfo,
    clusterConfig: provideClusterInfo ? execExtensionOf(cluster) : undefined,
  };
}

/** The plugin gets this as JSON, so it is read again with its numbers and booleans. */
function execExtensionOf({ name, file }: Entry): unknown {
  const named = (list: unknown, wanted: string) =>
    Array.isArray(list) ? list.find((each) => String(dig(each, 'name')) === wanted) : undefined;
  const cluster = named(dig(parseYaml(file.text, file.source), 'clusters'), name);
  return dig(named(dig(cluster, 'cluster', 'extensions'), EXEC_EXTENSION), 'extension');
}

function textOf({ name, body, file }: Entry, key: string): string | undefined {
  const value = body[key] ?? '';
  if (typeof value !== 'string') throw kubeconfigRefusal(`In ${file.source}, "${key}" of "${name}" is not text.`);
  return value || undefined;
}

function textsOf(entry: Entry, ...keys: string[]): Record<string, string | undefined> {
  return Object.fromEntries(keys.map((key) => [key, textOf(entry, key)]));
}

function listOf({ name, body, file }: Entry, key: string): unknown[] {
  const value = body[key] ?? [];
  if (!Array.isArray(value)) throw kubeconfigRefusal(`In ${file.source}, "${key}" of "${name}" is not a list.`);
  return value;
}

function pathOf(entry: Entry, key: string): string | undefined {
  const path = textOf(entry, key);
  return path && resolve(dirname(entry.file.path ?? ''), path);
}
