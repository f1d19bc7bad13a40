/** One context of a kubeconfig. client-node maps the fields that it knows, and the rest are added here. */
import { dirname, resolve } from 'node:path';
// Not from the package's index, which loads every generated API class and takes half a second.
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { z } from 'zod';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, command } from '../../api/remedies.js';
import { dig } from '../../lib/json.js';
import { Lines } from '../../lib/text/lines.js';
import { isLoopback } from '../../lib/text/url.js';
import { booleanOf, parseYaml } from '../../lib/text/yaml.js';
import { atEntry, CORRECT_IT, type KubeconfigEntry, type MergedKubeconfig } from './files.js';

/** Every path in it is absolute. */
export interface ResolvedContext {
  name: string;
  namespace?: string | undefined;
  cluster: Cluster;
  user: KubeUser;
}

export interface KubeUser extends Omit<User, 'exec'> {
  exec?: ExecPlugin | undefined;
  tokenFile?: string | undefined;
  /** The kubeconfig that holds this user, where that is a file. */
  file?: string | undefined;
  /** The values of each `Impersonate-*` header, by the rest of its name. */
  impersonate?: Record<string, string[]>;
}

export type ExecPlugin = z.output<typeof execSchema> & { clusterConfig: unknown };

// The file is read as text, and an empty value is no value.
const text = z
  .string('text')
  .nullish()
  .transform((each) => each || undefined);
const orEmpty = text.transform((each) => each ?? '').default('');
const flag = z.unknown().optional().transform(booleanOf);
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((each) => each ?? [], z.array(item, 'a list')).default([]);
const fields = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape, 'a mapping');

const contextSchema = fields({ cluster: text, user: text, namespace: text });
const clusterSchema = fields({
  server: orEmpty,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
});
const execSchema = fields({
  apiVersion: orEmpty,
  command: orEmpty,
  args: listOf(orEmpty),
  env: listOf(fields({ name: orEmpty, value: orEmpty })),
  installHint: text,
  provideClusterInfo: flag,
});
/** Drops other keys, such as `token-file`, for which client-node would read a file that a Secret names. */
const userSchema = fields({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': listOf(orEmpty),
  'as-user-extra': z.record(z.string(), listOf(orEmpty), 'a mapping').nullish(),
  'auth-provider': fields({ name: text, config: z.record(z.string(), text, 'a mapping').nullish() }).nullish(),
  exec: execSchema.nullish(),
});

const REPLACEMENTS = new Map([
  [
    'gcp',
    advice`Install the exec plugin gke-gcloud-auth-plugin, and run ${command`gcloud container clusters get-credentials CLUSTER`}.`,
  ],
  ['azure', advice`Install the exec plugin kubelogin, and run ${command`kubelogin convert-kubeconfig`}.`],
]);

export function resolveContext(config: MergedKubeconfig, wanted: string | undefined): ResolvedContext {
  const [name, file] = [wanted || config.currentContext, config.source];
  const entry = name === undefined ? undefined : config.context.get(name);
  if (!entry) {
    const names = [...config.context.keys()].sort().join(', ');
    const remedy = names ? `Name one of: ${names}.` : 'It has no contexts; use another kubeconfig.';
    const unknown = say`There is no context "${{ context: name }}" in ${{ file }}.`;
    const current = wanted ? undefined : config.currentFrom;
    const placed = current && new Lines(current.source, current.text).at('current-context', unknown);
    throw name
      ? refusal('context/unknown', placed ?? unknown, remedy)
      : refusal('context/no-current', say`${{ file }} has no current context.`, remedy);
  }
  const context = bodyOf(entry, contextSchema);
  const entryOf = (kind: 'cluster' | 'user') => {
    const found = config[kind].get(context[kind] ?? '');
    if (found) return found;
    const fault = say`Context "${{ context: name }}" names the ${{ kind }} "${{ name: context[kind] ?? '' }}", which is not in ${{ file }}.`;
    throw refusal('kubeconfig/missing-entry', atEntry(entry, fault, kind), CORRECT_IT);
  };
  const cluster = clusterOf(entryOf('cluster'));
  // kubectl sends no credentials in clear text.
  const isPrivate = /^https:/i.test(cluster.server) || isLoopback(new URL(cluster.server));
  const user = isPrivate && context.user ? userOf(entryOf('user'), entryOf('cluster')) : { name: 'anonymous' };
  return { name: entry.name, namespace: context.namespace, cluster, user };
}

function clusterOf(entry: KubeconfigEntry): Cluster {
  const body = bodyOf(entry, clusterSchema);
  const subject = say`Cluster "${{ name: entry.name }}" in ${{ file: entry.file.source }}`;
  const server = body.server.includes('://') ? body.server : `https://${body.server}`;
  if (!URL.canParse(server) || !/^https?:/i.test(server))
    throw refusal(
      'kubeconfig/bad-server',
      atEntry(entry, say`${subject} has no valid server URL.`, 'server'),
      CORRECT_IT,
    );
  const [cluster] = newClusters([{ name: entry.name, cluster: { ...body, server } }]) as [Cluster];
  if (cluster.skipTLSVerify && (cluster.caData || cluster.caFile)) {
    const fault = say`${subject} has both a certificate authority and insecure-skip-tls-verify.`;
    throw refusal(
      'kubeconfig/conflicting-tls',
      atEntry(entry, fault, 'insecure-skip-tls-verify'),
      'Remove one of them.',
    );
  }
  return { ...cluster, caFile: pathIn(entry, cluster.caFile) };
}

function userOf(entry: KubeconfigEntry, cluster: KubeconfigEntry): KubeUser {
  const { exec, tokenFile, ...body } = bodyOf(entry, userSchema);
  const [user] = newUsers([{ name: entry.name, user: body }]) as [User];
  const subject = say`User "${{ name: entry.name }}" in ${{ file: entry.file.source }}`;
  const provider = body['auth-provider']?.name;
  if (provider && provider !== 'oidc' && !(exec || tokenFile || user.token)) {
    const fault = say`${subject} has the auth-provider "${{ provider }}". Like kubectl since 1.26, pawl supports only oidc.`;
    throw refusal(
      'kubeconfig/auth-provider',
      atEntry(entry, fault, 'auth-provider'),
      REPLACEMENTS.get(provider) ?? 'Use an exec plugin.',
    );
  }
  if (exec && !(exec.command && exec.apiVersion))
    throw refusal(
      'kubeconfig/incomplete-exec',
      atEntry(entry, say`${subject}: its exec plugin needs command and apiVersion.`, 'exec'),
      CORRECT_IT,
    );
  if (exec && /[\\/]/.test(exec.command)) exec.command = pathIn(entry, exec.command) ?? '';
  const extra = Object.entries(body['as-user-extra'] ?? {});
  return {
    ...user,
    certFile: pathIn(entry, user.certFile),
    keyFile: pathIn(entry, user.keyFile),
    tokenFile: pathIn(entry, tokenFile),
    file: entry.file.path,
    exec: exec ? { ...exec, clusterConfig: exec.provideClusterInfo && execExtensionOf(cluster) } : undefined,
    impersonate: {
      user: [user.impersonateUser ?? []].flat(),
      uid: [body['as-uid'] ?? []].flat(),
      group: body['as-groups'],
      ...Object.fromEntries(extra.map(([key, values]) => [`extra-${encodeURIComponent(key)}`, values])),
    },
  };
}

/** The plugin gets this as JSON, so it is read again with its numbers and booleans. */
function execExtensionOf({ name, file }: KubeconfigEntry): unknown {
  const named = (list: unknown, wanted: string) =>
    Array.isArray(list) ? list.find((each) => String(dig(each, 'name')) === wanted) : undefined;
  const cluster = named(dig(parseYaml(file.text, file.source), 'clusters'), name);
  return dig(named(dig(cluster, 'cluster', 'extensions'), 'client.authentication.k8s.io/exec'), 'extension');
}

function bodyOf<Body>(entry: KubeconfigEntry, schema: z.ZodType<Body>): Body {
  const { name, body, file } = entry;
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const { path = [], message = '' } = error.issues[0] ?? {};
  const field = path.length > 0 ? say`"${{ field: path.join('.') }}" of ` : '';
  const fault = say`In ${{ file: file.source }}, ${field}"${{ name }}" is not ${message}.`;
  throw refusal('kubeconfig/wrong-type', atEntry(entry, fault, ...path), CORRECT_IT);
}

function pathIn({ file }: KubeconfigEntry, path: string | undefined): string | undefined {
  return path && resolve(dirname(file.path ?? ''), path);
}
