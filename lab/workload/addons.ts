/** A stand-in for Cluster API's add-on provider for Helm. It keeps the real one's objects and order, and runs no Helm. */
import { selects } from '../../src/api/selector.js';
import { getCrd } from '../../src/kube/crds.js';
import { dig, type JsonObject, type KubeObject, refOf } from '../../src/kube/objects.js';
import { CRD } from '../../src/kube/types.js';
import { canonicalJson } from '../../src/releases/digest.js';
import {
  ADDON_PROVIDER,
  CHART_PROXY,
  CHART_PROXY_NAME,
  type ChartProxy,
  RELEASE_PROXY,
} from '../../src/upgrades/workload/addons/proxies.js';
import type { Lab } from '../lab.js';
import type { Reconciler } from '../reconciler.js';
import { waitFor } from '../wait.js';
import type { Informer } from '../watch.js';
import { CORE, type Contract, textOf } from './flavour.js';
import { isPaused } from './site.js';

const CLUSTER_NAME = `${CORE}/cluster-name`;
const OWN = { fieldManager: 'lab' };
/** A release proxy that differs in one of these is deleted, which uninstalls its chart. */
const IDENTITY = ['chartName', 'repoURL', 'releaseName', 'namespace'];

/** A CRD that takes any spec and status. */
export function openCrd(apiVersion: string, kind: string, plural: string): KubeObject {
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, subresources: { status: {} }, schema }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return { ...CRD, metadata: { name: `${plural}.${group}` }, spec };
}

export class AddonProvider {
  /** Versions whose upgrade fails. */
  readonly failing = new Set<string>();
  /** What was done to each cluster, as `NAMESPACE/CLUSTER CHART VERSION`, with `uninstalled` for a version. */
  readonly done: string[] = [];
  /** Hears of each upgrade before it is reported. */
  onUpgrade: ((release: KubeObject) => unknown) | undefined;
  private loop: Reconciler | undefined;
  private watches: Informer[] = [];

  constructor(
    private readonly lab: Lab,
    private readonly contract: Contract,
  ) {}

  async start(): Promise<this> {
    const { apiVersion } = CHART_PROXY;
    const crds = [
      // Cluster API's own kind in that group, whose version is the one that discovery prefers.
      openCrd(`${ADDON_PROVIDER}/${this.contract}`, 'ClusterResourceSet', 'clusterresourcesets'),
      openCrd(apiVersion, CHART_PROXY.kind, 'helmchartproxies'),
      openCrd(apiVersion, RELEASE_PROXY.kind, 'helmreleaseproxies'),
    ];
    if (!(await getCrd(this.lab.kube, `helmchartproxies.${ADDON_PROVIDER}`))) await this.lab.load(crds, OWN);
    this.loop = this.lab.world.reconcile([], () => this.pass());
    this.watches = [CHART_PROXY, RELEASE_PROXY, this.clusterType].map((type) =>
      this.lab.watch(type, { metadataOnly: true }).onChange(this.trigger),
    );
    return this;
  }

  readonly trigger = (): void => this.loop?.trigger();

  stop(): void {
    this.loop?.stop();
    for (const watch of this.watches) watch.stop();
  }

  /** Makes a HelmChartProxy for one Cluster of the lab, and waits until its chart is installed. */
  async install({ namespace, name: cluster }: { namespace: string; name: string }, name: string, spec: JsonObject) {
    const defaults = { repoURL: 'https://charts.example', releaseName: name, namespace: 'kube-system' };
    const clusterSelector = { matchLabels: { [CLUSTER_NAME]: cluster } };
    const { kube } = this.lab;
    await kube.create(
      { ...CHART_PROXY, metadata: { name, namespace }, spec: { ...defaults, clusterSelector, ...spec } },
      OWN,
    );
    const labels = { [CHART_PROXY_NAME]: name, [CLUSTER_NAME]: cluster };
    await waitFor(
      `${name} to be installed`,
      async () => (await kube.list(RELEASE_PROXY, { namespace, labels }))[0]?.status,
    );
  }

  private get clusterType() {
    return { apiVersion: `${CORE}/${this.contract}`, kind: 'Cluster' };
  }

  private async pass(): Promise<void> {
    const { kube } = this.lab;
    const [proxies, releases, clusters] = await Promise.all([
      kube.list<ChartProxy>(CHART_PROXY),
      kube.list(RELEASE_PROXY),
      kube.list(this.clusterType),
    ]);
    for (const release of releases) await this.upgrade(release);
    for (const proxy of proxies.filter((each) => !isPaused(each))) {
      const isBeside = ({ metadata }: KubeObject) => metadata.namespace === proxy.metadata.namespace;
      const own = releases
        .filter(isBeside)
        .filter(({ metadata }) => metadata.labels?.[CHART_PROXY_NAME] === proxy.metadata.name);
      // Of a Cluster, only its spec pauses other objects.
      for (const cluster of clusters.filter(isBeside).filter((each) => dig(each, 'spec', 'paused') !== true))
        await this.handOn(
          proxy,
          cluster,
          own.find(({ metadata }) => metadata.labels?.[CLUSTER_NAME] === cluster.metadata.name),
        );
      await this.report(proxy, {});
    }
  }

  private async handOn(proxy: ChartProxy, cluster: KubeObject, release: KubeObject | undefined): Promise<unknown> {
    const { kube } = this.lab;
    const { clusterSelector = {}, valuesTemplate: values, reconcileStrategy, ...rest } = proxy.spec ?? {};
    const spec = { ...rest, values };
    const isSelected = selects(clusterSelector, cluster.metadata.labels);
    if (!release) {
      const { name, namespace } = proxy.metadata;
      const labels = { [CLUSTER_NAME]: cluster.metadata.name, [CHART_PROXY_NAME]: name };
      const metadata = { name: `${name}-${cluster.metadata.name}`, namespace, labels };
      return isSelected && kube.create({ ...RELEASE_PROXY, metadata, spec }, OWN);
    }
    if (reconcileStrategy === 'InstallOnce') return undefined;
    const differs = (key: string) => textOf(release, 'spec', key) !== textOf(spec, key);
    if (!isSelected || IDENTITY.some(differs)) {
      this.note(release, 'uninstalled');
      return kube.delete(refOf(release));
    }
    const patch = [{ op: 'add', path: '/spec', value: spec }];
    return ['version', 'values'].some(differs) && kube.patch(refOf(release), 'json', patch, OWN);
  }

  /** As with Helm, a chart that cannot be fetched leaves the last release `deployed`. */
  private async upgrade(release: KubeObject): Promise<void> {
    const version = textOf(release, 'spec', 'version');
    const ready = { type: 'HelmReleaseReady', observedGeneration: release.metadata.generation };
    const condition = this.failing.has(version)
      ? { ...ready, status: 'False', reason: 'HelmInstallOrUpgradeFailed', message: `no chart version ${version}` }
      : { ...ready, status: 'True', reason: 'Ready' };
    await this.report(release, { status: 'deployed', conditions: [condition] }, async () => {
      if (this.failing.has(version)) return;
      await this.onUpgrade?.(release);
      this.note(release, version);
    });
  }

  private note(release: KubeObject, what: string): void {
    const { namespace, labels } = release.metadata;
    this.done.push(`${namespace}/${labels?.[CLUSTER_NAME]} ${textOf(release, 'spec', 'chartName')} ${what}`);
  }

  private async report(live: KubeObject, fields: JsonObject, first?: () => Promise<void>): Promise<void> {
    const status = { ...fields, observedGeneration: live.metadata.generation };
    if (canonicalJson(live.status) === canonicalJson(status)) return;
    await first?.();
    const patch = [{ op: 'add', path: '/status', value: status }];
    await this.lab.kube.patch(refOf(live), 'json', patch, { ...OWN, subresource: 'status' });
  }
}
