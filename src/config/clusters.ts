import pMemoize from 'p-memoize';
import type { ApprovalRule } from '../api/approval.js';
import { refusal } from '../api/errors.js';
import { listed, say } from '../api/reasons.js';
import { Redactor } from '../api/redactor.js';
import { hasLabels } from '../api/selector.js';
import type { ClusterAccess } from '../kube/access.js';
import { KubeClient } from '../kube/client.js';
import { UnreachableError } from '../kube/errors.js';
import {
  type ContextSource,
  inClusterContext,
  listContexts,
  loadContext,
  openContext,
  type ResolvedContext,
} from '../kube/kubeconfig/kubeconfig.js';
import type { Environment } from '../lib/text/environment.js';
import { type ClusterctlConfig, loadClusterctlConfig } from './clusterctl.js';
import { type LocalFlags, localEntry } from './embedded.js';
import type { GitConfig } from './git.js';
import { contextFromSecret } from './kubeconfig-secret.js';
import type { Tables } from './shipped-tables.js';
import { tablesOf } from './tables.js';
import { hideValue, type VariableScope, variableOf } from './variables.js';
import {
  type ClusterConfig,
  type ConstellationConfig,
  defaultWorkerConfig,
  type WorkerConfig,
} from './worker-config.js';
import type { WorkloadsConfig } from './workloads.js';

export interface ClusterSettings {
  certManager: 'managed' | 'external';
  constellation: ConstellationConfig;
  workloads: WorkloadsConfig;
  waiveUnknown: string[];
  tables: Tables;
  retention: WorkerConfig['retention'];
  approvals: ApprovalRule[];
  git?: GitConfig;
}

export interface ClusterSession {
  name: string;
  kube: KubeClient;
  redactor: Redactor;
  settings: ClusterSettings;
  /** All that the worker knows. A gate is defined there, and may run in another cluster. */
  clusters: Clusters;
  /** Reads the clusterctl config anew. Nothing else does, so a worker without it can still resume a run. */
  clusterctlConfig(signal?: AbortSignal): Promise<ClusterctlConfig>;
}

export interface ClusterEntry {
  name: string;
  labels: Record<string, string>;
  taskQueue?: string;
  needsSecondPerson?: true;
}

/** Of `clusters`, only the entry for the context counts. */
export interface LocalCluster extends Pick<ClusterConfig, 'kubeconfig' | 'context'>, Partial<WorkerConfig> {
  /** What the command line says, which outranks the file. */
  flags?: LocalFlags;
  env: Environment;
}

/** Stands for the worker's own cluster, where that holds kubeconfig Secrets. No configured cluster has this name. */
const HOST = '';

/** Turns the cluster names of workflow inputs into connections, credentials and variables. */
export class Clusters {
  private readonly sessions = new Map<string, { session: ClusterSession; context: string }>();
  private readonly share = pMemoize(
    (name: string, cluster: ClusterConfig): Promise<ClusterSession> => this.refresh(name, cluster),
    { cache: false },
  );
  private localContext: ResolvedContext | undefined;

  constructor(
    readonly config: WorkerConfig,
    readonly env: Environment,
    private readonly only?: ClusterConfig & LocalFlags & { namesakes?: WorkerConfig['clusters'] },
  ) {}

  /** For the embedded command line: every name resolves to this one cluster. */
  static local(local: LocalCluster): Clusters {
    const { kubeconfig, context, env, clusters, flags, ...rest } = local;
    // The rules bind a worker. No console can reach an embedded run to approve it.
    return new Clusters({ ...defaultWorkerConfig(), ...rest, approvals: undefined }, env, {
      kubeconfig,
      context,
      ...flags,
      namesakes: clusters,
    });
  }

  /** What the embedded command's own flags said. */
  get localFlags(): LocalFlags {
    return this.only ?? {};
  }

  /** The namespace of the local context, once that has been opened. */
  get localNamespace(): string {
    return this.localContext?.namespace ?? 'default';
  }

  async list(): Promise<ClusterEntry[]> {
    if (this.only) return [{ name: (await this.contextOf(this.only)).name, labels: {} }];
    const rules = this.config.approvals?.filter(({ notRequester }) => notRequester) ?? [];
    const entry = (name: string, labels: ClusterEntry['labels'], taskQueue?: string): ClusterEntry => ({
      name,
      labels,
      ...(taskQueue && { taskQueue }),
      ...(rules.some((rule) => hasLabels(labels, rule.labels)) && { needsSecondPerson: true }),
    });
    if (!this.config.clusters) return (await listContexts({ env: this.env })).map((name) => entry(name, {}));
    return Object.entries(this.config.clusters).map(([name, { labels = {}, taskQueue }]) =>
      entry(name, labels, taskQueue),
    );
  }

  /** The repository of each configured cluster that has one. */
  repositories(): [name: string, git: GitConfig][] {
    const clusters = this.only?.namesakes ?? this.config.clusters ?? {};
    return Object.entries(clusters).flatMap(([name, { git }]) => (git ? [[name, git] as [string, GitConfig]] : []));
  }

  /** Reads the kubeconfig on every call, and keeps the session and its connections while that is unchanged. */
  async open(name: string): Promise<ClusterSession> {
    return this.share(name, this.clusterNamed(name));
  }

  close(): void {
    for (const { session } of this.sessions.values()) session.kube.access.close();
    this.sessions.clear();
  }

  private clusterNamed(name: string): ClusterConfig {
    const { clusters } = this.config;
    if (this.only) return this.only;
    if (!clusters && name) return { context: name };
    const cluster = clusters && Object.hasOwn(clusters, name) ? clusters[name] : undefined;
    if (!cluster) {
      const names = Object.keys(clusters ?? {}).sort();
      const remedy = `Add it to the worker's configuration${names.length > 0 ? `, or name one of: ${listed(names, 20)}` : ''}.`;
      throw refusal('cluster/unknown', say`The worker knows no cluster "${{ cluster: name }}".`, remedy);
    }
    if (cluster.kubeconfig || cluster.context || cluster.inCluster || cluster.kubeconfigSecret) return cluster;
    if (!cluster.taskQueue) return { ...cluster, context: name };
    const text = say`This worker has no credentials for cluster "${{ cluster: name }}", which is served on the task queue "${{ taskQueue: cluster.taskQueue }}".`;
    throw refusal('cluster/other-task-queue', text, 'Start the workflow on that task queue.');
  }

  private async refresh(name: string, cluster: ClusterConfig): Promise<ClusterSession> {
    const known = this.sessions.get(name);
    let resolved: ResolvedContext;
    try {
      resolved = await this.contextOf(cluster, name);
    } catch (error) {
      // An outage of the cluster that holds the Secret need not stop work on this one.
      if (known && error instanceof UnreachableError) return known.session;
      throw error;
    }
    const context = JSON.stringify(resolved);
    if (known?.context === context) return known.session;
    const redactor = known?.session.redactor ?? new Redactor();
    const entry = this.only ? await localEntry(this.only, this.only.namesakes, resolved, this.env) : cluster;
    const session = this.sessionOf(name, entry, await openContext(resolved, { env: this.env, redactor }), redactor);
    known?.session.kube.access.close();
    this.sessions.set(name, { session, context });
    return session;
  }

  private async contextOf(cluster: ClusterConfig, name?: string): Promise<ResolvedContext> {
    const { kubeconfig, context, inCluster, kubeconfigSecret: secret } = cluster;
    if (inCluster) return inClusterContext(this.env);
    const source = { paths: kubeconfig ? [kubeconfig] : undefined, context, env: this.env };
    if (this.only) return this.localContextOf(source);
    if (!secret) return loadContext(source);
    const holder = await (secret.cluster ? this.open(secret.cluster) : this.share(HOST, { inCluster: true }));
    return contextFromSecret(holder.kube, secret, context, name ?? '');
  }

  /** Stays on the context that it began with, whatever `kubectl config use-context` does in another terminal. */
  private async localContextOf(source: ContextSource): Promise<ResolvedContext> {
    try {
      this.localContext = await loadContext({ ...source, context: this.localContext?.name ?? source.context });
    } catch (error) {
      // The file may be gone by now, or have been a pipe.
      if (!this.localContext) throw error;
    }
    return this.localContext;
  }

  private sessionOf(name: string, cluster: ClusterConfig, access: ClusterAccess, redactor: Redactor): ClusterSession {
    const { config, env } = this;
    const isolated = config.clusters !== undefined;
    const { variables, secretVariables = [] } = cluster;
    const scope: VariableScope = { env, variables, environment: cluster.environment ?? (isolated ? {} : undefined) };
    for (const variable of secretVariables) hideValue(redactor, variableOf(scope, variable) ?? '');
    return {
      name,
      kube: new KubeClient(access),
      redactor,
      clusters: this,
      settings: {
        certManager: cluster.certManager ?? 'managed',
        constellation: { ...config.constellation, ...cluster.constellation },
        workloads: { ...config.workloads, ...cluster.workloads },
        waiveUnknown: [...(config.waiveUnknown ?? []), ...(cluster.waiveUnknown ?? [])],
        tables: tablesOf(config.tables),
        retention: config.retention,
        approvals: (config.approvals ?? []).flatMap(({ labels, ...rule }) =>
          hasLabels(cluster.labels ?? {}, labels) ? rule : [],
        ),
        git: cluster.git,
      },
      clusterctlConfig(signal) {
        const path = cluster.clusterctlConfig ?? config.clusterctlConfig;
        // A file found in the worker's home folder would hand its variables to every cluster.
        return loadClusterctlConfig({ ...scope, path, search: !isolated, secretVariables, signal });
      },
    };
  }
}
