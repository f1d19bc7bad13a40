import type { Agent } from 'node:http';
import type { SecureContext } from 'node:tls';
import { exportCluster } from '@kubernetes/client-node/dist/config_types.js';
import pMemoize from 'p-memoize';
import pTimeout from 'p-timeout';
import { messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Redactor } from '../../api/redactor.js';
import { authoritiesOf, createAgent, proxyFor, retireAgent, trusting } from '../../lib/net/agent.js';
import { readTextFile } from '../../lib/text/decode.js';
import type { Environment } from '../../lib/text/environment.js';
import { basicAuthorization, unescaped, withoutCredentials } from '../../lib/text/url.js';
import type { ClusterAccess, Credentials } from '../access.js';
import type { ResolvedContext } from './context.js';
import { type Identity, runExecPlugin } from './exec-plugin.js';
import { CORRECT_IT } from './files.js';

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
    const provider = ['id-token', 'refresh-token', 'client-secret'].map((key) => user.authProvider?.config?.[key]);
    const pluginSecrets = user.exec?.env.filter(({ name }) => /secret|token|passw|key/i.test(name)) ?? [];
    const proxyPassword = this.proxy && URL.canParse(this.proxy) && unescaped(new URL(this.proxy).password);
    this.hide(user.token, user.password, user.keyData, proxyPassword, ...provider);
    this.hide(...pluginSecrets.map(({ value }) => value));
  }

  async credentials(signal?: AbortSignal): Promise<Credentials> {
    if (this.cached && Date.now() < this.cached.until) return this.cached.credentials;
    signal?.throwIfAborted();
    // The signal ends only this caller's wait. Others may share the work.
    return pTimeout(this.sharedRefresh(), { milliseconds: Number.POSITIVE_INFINITY, signal });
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
    const identity: Identity = fromPlugin ?? { ...own, token: own.token ?? (await this.oidcToken()) };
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
    const { cluster, user, name: context } = this.resolved;
    const pem = async (data: string | undefined, file: string | undefined, what: string) => {
      const text = data ? Buffer.from(data, 'base64').toString() : file && (await readTextFile(file, `the ${what}`));
      if (text === undefined || text.includes('-----BEGIN ')) return text;
      const fault = say`The ${{ what }} of context "${{ context }}" is not ${data ? 'base64 of ' : ''}PEM.`;
      throw refusal('kubeconfig/not-pem', fault, CORRECT_IT);
    };
    const found = {
      ca: await pem(cluster.caData, cluster.caFile, 'certificate authority'),
      cert: await pem(user.certData, user.certFile, 'client certificate'),
      key: await pem(user.keyData, user.keyFile, 'client key'),
      token: ((user.tokenFile && (await readTextFile(user.tokenFile, 'the token file'))) || user.token)?.trim(),
    };
    this.hide(found.key, found.token);
    if (Boolean(found.cert) !== Boolean(found.key)) {
      const fault = say`The user of context "${{ context }}" needs both a client certificate and its key.`;
      throw refusal('kubeconfig/incomplete-certificate', fault, CORRECT_IT);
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

  private async oidcToken(): Promise<string | undefined> {
    const { authProvider, file } = this.resolved.user;
    if (authProvider?.name !== 'oidc') return undefined;
    const settings = authProvider.config ?? {};
    const token = await (await import('./oidc.js')).oidcToken(settings, file, this.options.env);
    this.hide(settings['refresh-token']);
    return token;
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
      const fault = say`The certificates of context "${{ context: this.context }}" cannot be used: ${messageOf(error)}.`;
      throw refusal('kubeconfig/bad-certificate', fault, CORRECT_IT);
    }
    const servername = cluster.tlsServerName && { servername: cluster.tlsServerName };
    const options = { secureContext, rejectUnauthorized: !cluster.skipTLSVerify, ...servername };
    const agent = await createAgent(new URL(this.server), options, this.proxy, system);
    if (this.connection) retireAgent(this.connection.agent);
    this.connection = { agent, tls };
    return agent;
  }

  private headersFor(token: string | undefined): Credentials['headers'] {
    const { username, password = '', impersonate = {} } = this.resolved.user;
    const headers: Credentials['headers'] = {};
    if (token) headers.authorization = `Bearer ${token}`;
    else if (username) headers.authorization = basicAuthorization(username, password);
    if (token && /[^\x20-\x7e]/.test(token)) {
      const fault = say`The token of context "${{ context: this.context }}" holds a line break or another invalid character.`;
      throw refusal('kubeconfig/bad-token', fault, CORRECT_IT);
    }
    for (const [name, values] of Object.entries(impersonate)) {
      // Node writes a header's characters as single bytes, and the API server reads UTF-8.
      if (values.length > 0)
        headers[`impersonate-${name}`] = values.map((each) => Buffer.from(each).toString('latin1'));
    }
    return headers;
  }

  private hide(...secrets: unknown[]): void {
    for (const secret of secrets) if (typeof secret === 'string') this.options.redactor.add(secret);
  }
}
