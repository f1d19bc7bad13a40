import type { Agent } from 'node:http';
import type { SecureContext } from 'node:tls';
import { exportCluster } from '@kubernetes/client-node/dist/config_types.js';
import pMemoize from 'p-memoize';
import { messageOf } from '../../api/errors.js';
import type { Redactor } from '../../api/redactor.js';
import { createAgent, proxyFor, retireAgent } from '../../lib/net/agent.js';
import { authoritiesOf, trusting } from '../../lib/net/authorities.js';
import { readTextFile } from '../../lib/text/decode.js';
import type { Environment } from '../../lib/text/environment.js';
import { basicAuthorization, unescaped, withoutCredentials } from '../../lib/text/url.js';
import type { ClusterAccess, Credentials } from '../access.js';
import { dig } from '../objects.js';
import type { ResolvedContext } from './context.js';
import { type Identity, runExecPlugin } from './exec-plugin.js';
import { kubeconfigRefusal } from './files.js';
import { oidcToken } from './oidc.js';

export interface AccessOptions {
  env: Environment;
  redactor: Redactor;
  /** How long an exec plugin may take; 60 s by default. */
  execTimeoutMs?: number;
}

/** As in client-go. It is how a rotated token or certificate is found before the old one fails. */
const REREAD_FILES_MS = 60_000;
const EXPIRY_MARGIN_MS = 10_000;

export class ContextAccess implements ClusterAccess {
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
    const caData = ca && Buffer.from(ca).toString('base64');
    const { cluster } = exportCluster({ ...this.resolved.cluster, caFile: undefined, caData, proxyUrl: this.proxy });
    const fresh = await runExecPlugin(exec, cluster, env, execTimeoutMs);
    const margin = Math.min(EXPIRY_MARGIN_MS, Math.max(0, (fresh.expiresAt ?? 0) - Date.now()) / 4);
    this.pluginIdentity = { ...fresh, expiresAt: fresh.expiresAt && fresh.expiresAt - margin };
    return this.pluginIdentity;
  }

  /** Only the `gcp` and `azure` providers need client-node's `KubeConfig`, whose module brings in every generated API class. */
  private async providerToken(): Promise<string | undefined> {
    const { cluster, user } = this.resolved;
    if (!user.authProvider) return undefined;
    if (user.authProvider.name === 'oidc' && user.authProvider.config) {
      const token = await oidcToken(user.authProvider.config, user.file, this.options.env);
      this.hide(user.authProvider.config['refresh-token']);
      return token;
    }
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
    const config = new KubeConfig();
    config.loadFromClusterAndUser(
      { name: cluster.name, server: 'https://unused.invalid', skipTLSVerify: false },
      { name: user.name, authProvider: user.authProvider },
    );
    const request = { headers: {} };
    await config.applyToHTTPSOptions(request);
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
    let secureContext: SecureContext;
    try {
      secureContext = trusting(ca ?? system, { cert, key });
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

/** Stops waiting for shared work without ending it for the other callers. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
