import type { Agent } from 'node:http';
import { createSecureContext } from 'node:tls';
import { exportCluster, exportUser } from '@kubernetes/client-node/dist/config_types.js';
import pMemoize from 'p-memoize';
import { messageOf } from '../../api/errors.js';
import type { Redactor } from '../../api/redactor.js';
import { createAgent, proxyFor, retireAgent } from '../../lib/net/agent.js';
import { authoritiesOf } from '../../lib/net/authorities.js';
import { readTextFile } from '../../lib/text/decode.js';
import type { Environment } from '../../lib/text/environment.js';
import { basicAuthorization, unescaped, withoutCredentials } from '../../lib/text/url.js';
import { dumpYaml } from '../../lib/text/yaml.js';
import type { ClusterAccess, Credentials } from '../access.js';
import { dig, type JsonObject } from '../objects.js';
import { EXEC_EXTENSION, type ResolvedContext } from './context.js';
import { type Identity, runExecPlugin } from './exec-plugin.js';
import { kubeconfigRefusal } from './files.js';

export interface KubeconfigAccess extends ClusterAccess {
  readonly context: string;
  /** A kubeconfig with this context alone and its certificates inline, for programs such as helm. It holds credentials. */
  standaloneKubeconfig(): Promise<string>;
}

export interface AccessOptions {
  env: Environment;
  redactor: Redactor;
  /** How long an exec plugin may take; 60 s by default. */
  execTimeoutMs?: number;
}

/** As in client-go. It is how a rotated token or certificate is found before the old one fails. */
const REREAD_FILES_MS = 60_000;
const EXPIRY_MARGIN_MS = 10_000;

export class ContextAccess implements KubeconfigAccess {
  readonly server: string;
  readonly context: string;
  private readonly proxy: string | undefined;
  private cached: { credentials: Credentials; until: number } | undefined;
  private readonly sharedRefresh = pMemoize(() => this.refresh(), { cache: false });
  private pluginIdentity: Identity | undefined;
  private connection: { agent: Agent; tls: string } | undefined;

  constructor(
    private readonly resolved: ResolvedContext,
    private readonly options: AccessOptions,
  ) {
    const { cluster, user } = resolved;
    this.server = withoutCredentials(cluster.server);
    this.context = resolved.name;
    this.proxy = cluster.proxyUrl ?? proxyFor(new URL(cluster.server), options.env);
    const provider = ['id-token', 'refresh-token', 'access-token', 'client-secret'].map((key) =>
      dig(user.authProvider, 'config', key),
    );
    const pluginSecrets = user.exec?.env.filter(({ name }) => /secret|token|passw|key/i.test(name)) ?? [];
    const proxyPassword = this.proxy && URL.canParse(this.proxy) && unescaped(new URL(this.proxy).password);
    this.hide(user.token, user.password, user.keyData, proxyPassword, ...provider);
    this.hide(...pluginSecrets.map(({ value }) => value));
  }

  async credentials(signal?: AbortSignal): Promise<Credentials> {
    if (this.cached && Date.now() < this.cached.until) return this.cached.credentials;
    signal?.throwIfAborted();
    return signal ? unlessAborted(this.sharedRefresh(), signal) : this.sharedRefresh();
  }

  invalidate(): void {
    this.cached = undefined;
    this.pluginIdentity = undefined;
  }

  close(): void {
    if (this.connection) retireAgent(this.connection.agent);
    this.connection = undefined;
    this.cached = undefined;
  }

  async standaloneKubeconfig(): Promise<string> {
    const { name, namespace, user } = this.resolved;
    const { ca, cert, key, token } = await this.readFiles();
    const { clusterConfig, ...exec } = user.exec ?? {};
    const extensions = clusterConfig ? [{ name: EXEC_EXTENSION, extension: clusterConfig }] : undefined;
    const body = {
      ...exportUser({ ...user, certFile: undefined, keyFile: undefined, certData: base64(cert), keyData: base64(key) })
        .user,
      token,
      // The file and the plugin stay, so that a program that runs for long can renew its token.
      tokenFile: user.tokenFile,
      exec: user.exec && { ...exec, interactiveMode: 'Never' },
      'as-uid': user.impersonateUid,
      'as-groups': user.impersonateGroups,
      'as-user-extra': user.impersonateExtra,
    };
    return dumpYaml({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
      clusters: [{ name, cluster: { ...this.describeCluster(ca), extensions } }],
      users: [{ name, user: body }],
    });
  }

  private describeCluster(ca: string | undefined): JsonObject {
    return exportCluster({ ...this.resolved.cluster, caFile: undefined, caData: base64(ca), proxyUrl: this.proxy })
      .cluster;
  }

  private async refresh(): Promise<Credentials> {
    const { ca, ...own } = await this.readFiles();
    // As in client-go, a credential in the kubeconfig itself makes the plugin unnecessary.
    const fromPlugin = own.token || own.cert || this.resolved.user.username ? undefined : await this.runPlugin(ca);
    const identity: Identity = fromPlugin ?? { ...own, token: own.token ?? (await this.providerToken()) };
    this.hide(identity.token, identity.key);
    const credentials = { agent: await this.agentFor(ca, identity), headers: this.headersFor(identity.token) };
    this.cached = {
      credentials,
      until: Math.min(Date.now() + REREAD_FILES_MS, identity.expiresAt ?? Number.MAX_VALUE),
    };
    return credentials;
  }

  /** Reads what the kubeconfig holds or names, and runs nothing. */
  async readFiles(): Promise<Identity & { ca: string | undefined }> {
    const { cluster, user } = this.resolved;
    const pem = async (data: string | undefined, file: string | undefined, what: string) => {
      const text = data ? Buffer.from(data, 'base64').toString() : file && (await readTextFile(file, `the ${what}`));
      if (text === undefined || text.includes('-----BEGIN ')) return text;
      throw kubeconfigRefusal(`The ${what} of context "${this.context}" is not ${data ? 'base64 of ' : ''}PEM.`);
    };
    const found = {
      ca: await pem(cluster.caData, cluster.caFile, 'certificate authority'),
      cert: await pem(user.certData, user.certFile, 'client certificate'),
      key: await pem(user.keyData, user.keyFile, 'client key'),
      token: ((user.tokenFile && (await readTextFile(user.tokenFile, 'the token file'))) || user.token)?.trim(),
    };
    this.hide(found.key, found.token);
    if (Boolean(found.cert) !== Boolean(found.key)) {
      throw kubeconfigRefusal(`The user of context "${this.context}" needs both a client certificate and its key.`);
    }
    return found;
  }

  private async runPlugin(ca: string | undefined): Promise<Identity | undefined> {
    const { exec } = this.resolved.user;
    if (!exec) return undefined;
    const known = this.pluginIdentity;
    if (known && Date.now() < (known.expiresAt ?? Number.MAX_VALUE)) return known;
    const { env, execTimeoutMs = 60_000 } = this.options;
    const fresh = await runExecPlugin(exec, this.describeCluster(ca), env, execTimeoutMs);
    const margin = Math.min(EXPIRY_MARGIN_MS, Math.max(0, (fresh.expiresAt ?? 0) - Date.now()) / 4);
    this.pluginIdentity = { ...fresh, expiresAt: fresh.expiresAt && fresh.expiresAt - margin };
    return this.pluginIdentity;
  }

  /** Only an `auth-provider` needs client-node's `KubeConfig`, whose module brings in every generated API class. */
  private async providerToken(): Promise<string | undefined> {
    const { cluster, user } = this.resolved;
    if (!user.authProvider) return undefined;
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
    const config = new KubeConfig();
    config.loadFromClusterAndUser(
      { name: cluster.name, server: 'https://unused.invalid', skipTLSVerify: false },
      { name: user.name, authProvider: user.authProvider },
    );
    const request = { headers: {} };
    await config.applyToHTTPSOptions(request);
    this.hide(dig(user.authProvider, 'config', 'refresh-token'));
    const header = dig(request.headers, 'Authorization');
    if (typeof header === 'string') return header.replace(/^Bearer /, '');
    throw kubeconfigRefusal(
      `The auth-provider of context "${this.context}" gave no token.`,
      'Log in again, or move to an exec plugin.',
    );
  }

  private async agentFor(ca: string | undefined, { cert, key }: Identity): Promise<Agent> {
    const { cluster } = this.resolved;
    const tls = JSON.stringify([ca, cert, key]);
    if (this.connection?.tls === tls) return this.connection.agent;
    const needsSystem =
      (!ca && !cluster.skipTLSVerify && this.server.startsWith('https:')) || this.proxy?.startsWith('https:');
    const system = needsSystem ? await authoritiesOf(this.options.env) : undefined;
    let secureContext: ReturnType<typeof createSecureContext>;
    try {
      secureContext = createSecureContext({ ca: ca ?? system, cert, key });
    } catch (error) {
      throw kubeconfigRefusal(`The certificates of context "${this.context}" cannot be used: ${messageOf(error)}.`);
    }
    const servername = cluster.tlsServerName && { servername: cluster.tlsServerName };
    const options = { secureContext, rejectUnauthorized: !cluster.skipTLSVerify, ...servername };
    const agent = await createAgent(new URL(this.server), options, this.proxy, system);
    if (this.connection) retireAgent(this.connection.agent);
    this.connection = { agent, tls };
    return agent;
  }

  private headersFor(token: string | undefined): Credentials['headers'] {
    const { username, password = '', ...user } = this.resolved.user;
    const headers: Credentials['headers'] = {};
    if (token) headers.authorization = `Bearer ${token}`;
    else if (username) headers.authorization = basicAuthorization(username, password);
    if (token && /[^\x20-\x7e]/.test(token)) {
      throw kubeconfigRefusal(
        `The token of context "${this.context}" holds a line break or another invalid character.`,
      );
    }
    // Node writes a header's characters as single bytes, and the API server reads UTF-8.
    const bytes = (text: string) => Buffer.from(text).toString('latin1');
    if (user.impersonateUser) headers['impersonate-user'] = bytes(user.impersonateUser);
    if (user.impersonateUid) headers['impersonate-uid'] = bytes(user.impersonateUid);
    if (user.impersonateGroups?.length) headers['impersonate-group'] = user.impersonateGroups.map(bytes);
    for (const [key, values] of Object.entries(user.impersonateExtra ?? {})) {
      headers[`impersonate-extra-${encodeURIComponent(key)}`] = values.map(bytes);
    }
    return headers;
  }

  private hide(...secrets: unknown[]): void {
    for (const secret of secrets) if (typeof secret === 'string') this.options.redactor.add(secret);
  }
}

function base64(text: string | undefined): string | undefined {
  return text && Buffer.from(text).toString('base64');
}

/** Stops waiting for shared work without ending it for the other callers. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
